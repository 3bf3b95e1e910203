import type { ErrorObject } from "ajv";
import { errorMessage } from "../../base/errors.js";
import { parseExact, stringifyExact } from "../../base/exact-json.js";
import { describeValidationError, type Validator } from "../../policy/tools/argument-schemas.js";
import type { ChatReply } from "./protocols.js";
import type { SchemaVariant } from "./variants.js";

const FAULTS_MAX = 3;
const CHOICES = ["anyOf", "oneOf", "if"];

type AnswerCheck =
  | { readonly value: unknown; readonly text: string }
  | { readonly code: "ANSWER_INVALID" | "ANSWER_CUT_OFF"; readonly fault: string };

/**
 * Parses and validates a reply. Returns its value, or a description of the fault to send back to the model.
 */
export function checkAnswer(
  { text, isCutOff }: ChatReply,
  variant: SchemaVariant,
  validate: Validator,
): AnswerCheck {
  const cutOff = { code: "ANSWER_CUT_OFF", fault: "it was cut off at the limit on tokens" } as const;
  // A model may spend its last tokens on spaces after a complete value, so a truncated reply can be valid. A
  // number is the only value that still parses after it has been cut short.
  if (isCutOff && /\d$/.test(text)) return cutOff;
  let answer: unknown;
  try {
    answer = JSON.parse(text, refuseInfinity);
  } catch (error) {
    // Remove the excerpt that JSON.parse quotes. It may hold part of an API key, which redaction would not
    // recognise.
    const reason = errorMessage(error).replace(/(?:, |^)(?:\.{3})?".*/s, "");
    return isCutOff ? cutOff : { code: "ANSWER_INVALID", fault: `it is not JSON${reason && `: ${reason}`}` };
  }
  try {
    const { decode = (given) => given } = variant;
    const value = decode(answer);
    const faults = validate(value);
    if (faults.length > 0) return { code: "ANSWER_INVALID", fault: summariseFaults(faults) };
    return { value, text: stringifyExact(decode(parseExact(text))) };
  } catch (error) {
    return { code: "ANSWER_INVALID", fault: errorMessage(error) };
  }
}

/** Rejects numbers such as `1e999`, which would validate as a number and then be written back as null. */
function refuseInfinity(_key: string, value: unknown): unknown {
  if (typeof value === "number" && !Number.isFinite(value)) throw new Error("a number is too large");
  return value;
}

/**
 * Summarises the deepest validation errors. Every branch of an anyOf reports one, so `const` errors (such as
 * another tool's name) are left out if possible: the model did not intend those branches.
 */
function summariseFaults(faults: readonly ErrorObject[]): string {
  const specific = faults.filter(({ keyword }) => !CHOICES.includes(keyword));
  const intended = specific.filter(({ keyword }) => keyword !== "const");
  const candidates = [intended, specific, faults].find(({ length }) => length > 0) ?? [];
  const depthOf = ({ instancePath }: ErrorObject): number => instancePath.split("/").length;
  const depth = candidates.reduce((most, fault) => Math.max(most, depthOf(fault)), 0);
  const deepest = candidates.filter((fault) => depthOf(fault) === depth);
  const texts = deepest.map((fault) => {
    const subject = fault.instancePath || "the value";
    if (fault.keyword !== "const") return `${subject} ${describeValidationError(fault)}`;
    return `${subject} must be ${JSON.stringify(fault.params.allowedValue)}`;
  });
  const distinct = [...new Set(texts)];
  const more = distinct.length > FAULTS_MAX ? [`one of ${distinct.length - FAULTS_MAX} more`] : [];
  return [...distinct.slice(0, FAULTS_MAX), ...more].join(", or ");
}

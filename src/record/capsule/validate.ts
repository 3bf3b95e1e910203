import { canonicalize, isObject, type Json, type JsonObject, Verbatim } from "./canonical.js";
import {
  CAPSULE,
  CAPSULE_TYPES,
  canonicalTime,
  contentOf,
  type Field,
  type FieldKind,
  HASH,
  UUID,
} from "./model.js";

export interface Violation {
  readonly category:
    | "missing_field"
    | "wrong_type"
    | "invalid_value"
    | "chain_violation"
    | "integrity_violation";
  /** Dotted, such as `reasoning.confidence`; empty for the record as a whole. */
  readonly field: string;
  readonly message: string;
}

/** SHA3-256 of the text's UTF-8 bytes, in lowercase hex. */
export type Sha3 = (text: string) => string;

type Rule = readonly [type: string, wanted: string, accepts?: (value: never) => boolean];

const RULES: Record<Exclude<FieldKind, "any"> | "list" | "section", Rule> = {
  text: ["string", "text"],
  version: ["string", "a version", (value: string) => value !== ""],
  uuid: ["string", "a UUID", (value: string) => UUID.test(value)],
  hash: ["string", "64 lowercase hex digits", (value: string) => HASH.test(value)],
  time: ["string", "an ISO time with a zone", (value: string) => canonicalTime(value) !== undefined],
  type: ["string", `one of ${CAPSULE_TYPES.join(", ")}`, (value: never) => CAPSULE_TYPES.includes(value)],
  sequence: ["number", "an integer from 0", (value: number) => Number.isSafeInteger(value) && value >= 0],
  number: ["number", "a number"],
  ratio: ["number", "a number from 0 to 1", (value: Json) => isRatio(Number(canonicalize(value)))],
  boolean: ["boolean", "true or false"],
  object: ["object", "an object"],
  section: ["object", "an object"],
  list: ["array", "a list"],
};

/**
 * Returns the first way in which a record breaks the protocol, if any. If `claim` is given, also checks that
 * the content has that hash.
 */
export function findViolation(record: Json, claim?: { hash: string; sha3: Sha3 }): Violation | undefined {
  const violation = checkField(record, CAPSULE, "");
  if (violation || !isObject(record)) return violation;
  if ((record.sequence === 0) !== (record.previous_hash === null)) {
    const message = "previous_hash must be null at sequence 0, and only there";
    return { category: "chain_violation", field: "previous_hash", message };
  }
  if (claim && claim.sha3(canonicalize(contentOf(record))) !== claim.hash) {
    return { category: "integrity_violation", field: "hash", message: "hash is not that of the content" };
  }
  return undefined;
}

function checkField(value: Json, field: Field, path: string): Violation | undefined {
  if (field.kind === "any" || (value === null && "initial" in field && field.initial === null))
    return undefined;
  const [type, wanted, accepts] = RULES[field.kind];
  const rightType = typeOf(value) === type;
  if (!rightType || accepts?.(value as never) === false) {
    const message = `${path || "a record"} must be ${wanted}, not ${canonicalize(value).slice(0, 60)}`;
    return { category: rightType ? "invalid_value" : "wrong_type", field: path, message };
  }
  if (field.kind === "section") return checkSection(value as JsonObject, field, path && `${path}.`);
  if (field.kind !== "list") return undefined;
  for (const [index, item] of (value as Json[]).entries()) {
    const violation = checkField(item, field.of, `${path}.${index}`);
    if (violation) return violation;
  }
  return undefined;
}

function checkSection(
  section: JsonObject,
  { fields, keys }: Extract<Field, { kind: "section" }>,
  prefix: string,
): Violation | undefined {
  const missing = keys.find((key) => section[key] === undefined);
  if (missing) {
    return { category: "missing_field", field: prefix + missing, message: `${prefix}${missing} is missing` };
  }
  for (const key of keys) {
    const violation = checkField(section[key] as Json, fields[key] as Field, prefix + key);
    if (violation) return violation;
  }
  return undefined;
}

function typeOf(value: Json): string {
  if (value instanceof Verbatim) return "number";
  if (Array.isArray(value)) return "array";
  return value === null ? "null" : typeof value;
}

function isRatio(value: number): boolean {
  return value >= 0 && value <= 1;
}

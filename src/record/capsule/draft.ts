// Turns a writer's draft into the complete, valid content of a record.
import { LoricaError } from "../../base/errors.js";
import { canonicalize, float, isObject, type Json, type JsonObject } from "./canonical.js";
import { CAPSULE, type CapsuleDraft, canonicalTime, type Field, OPTIONS } from "./model.js";
import { findViolation } from "./validate.js";
import { Copier, type DigestFunction } from "./values.js";

const DRAFT_KEYS = "id type domain parent_id trigger context reasoning authority execution outcome".split(
  " ",
);

const OVERSIZED = '{"lorica_oversized":';

type Members = Record<string, unknown>;

/** The values that the protocol has no default for, which the ledger supplies. */
interface DraftDefaults {
  readonly id: string;
  readonly timestamp: string;
  readonly agentId: string;
  /**
   * Defaults for keys of `context.environment`. These keys, or the draft's own values for them, survive even
   * if the rest of the environment is oversized and replaced by a hash.
   */
  readonly environment: JsonObject;
  readonly digest: DigestFunction;
}

/** Returns the valid record content for a draft, at sequence 0, as a deep copy. Throws `RECORD_INVALID`. */
export function completeDraft(draft: CapsuleDraft, defaults: DraftDefaults): JsonObject {
  if (!hasMembers(draft)) throw invalidDraft("a draft must be an object");
  rejectUnknownKeys(draft, DRAFT_KEYS);
  const copier = new Copier(defaults.digest);
  const content = fill(draft, CAPSULE, copier) as JsonObject;
  const { trigger, context, reasoning } = content;
  content.id ??= defaults.id;
  if (isObject(trigger)) trigger.timestamp ??= defaults.timestamp;
  if (isObject(context)) {
    if ((draft as CapsuleDraft).context?.agent_id == null) context.agent_id = defaults.agentId;
    const given = (draft as CapsuleDraft).context?.environment;
    for (const [key, value] of Object.entries(defaults.environment)) {
      if (!isObject(context.environment) || context.environment[key] !== undefined) continue;
      context.environment[key] =
        given?.[key] === undefined ? value : fill(given[key], { kind: "any" }, copier);
    }
  }
  if (isObject(reasoning)) alignOptions(reasoning, copier);
  const violation = findViolation(content);
  if (violation) throw invalidDraft(violation.message);
  return content;
}

/**
 * Makes `options` and `options_considered` agree, because the Python reference derives each from the other.
 */
function alignOptions(reasoning: JsonObject, copier: Copier): void {
  const { options, options_considered: considered } = reasoning;
  if (!Array.isArray(options) || !Array.isArray(considered) || options.length + considered.length === 0)
    return;
  if (options.length === 0) {
    const derived = considered.map((description, index) => ({
      id: `opt_${index}`,
      description,
      selected: description === reasoning.selected_option,
    }));
    reasoning.options = fill(derived, OPTIONS, copier);
  }
  const descriptions = (reasoning.options as Json[]).map((option) =>
    isObject(option) ? (option.description ?? "") : "",
  );
  const bothGiven =
    considered.length > 0 && options.length > 0 && !descriptions[0]?.toString().startsWith(OVERSIZED);
  if (bothGiven && canonicalize(considered) !== canonicalize(descriptions)) {
    throw invalidDraft(
      "reasoning.options_considered differs from the options' descriptions",
      "give one of the two",
    );
  }
  reasoning.options_considered = descriptions;
}

/**
 * Copies a field, adding defaults and normalizing values. Anything that cannot be fixed is left for
 * validation to report.
 */
function fill(given: unknown, field: Field, copier: Copier): Json {
  if (field.kind === "section" && (given == null || hasMembers(given))) {
    const section: JsonObject = {};
    copier.count(field.keys.length);
    if (given) rejectUnknownKeys(given, field.keys);
    for (const key of field.keys) section[key] = fill(given?.[key], field.fields[key] as Field, copier);
    return section;
  }
  if (given == null) {
    copier.count(1);
    return initialOf(field);
  }
  return copier.bounded(
    () =>
      field.kind === "list" && Array.isArray(given)
        ? Array.from(given, (item) => fill(item, field.of, copier))
        : normalized(copier.copy(given) ?? initialOf(field), field),
    (oversized) => placeholderFor(oversized, field, copier),
  );
}

function initialOf(field: Field): Json {
  if (field.kind === "list") return [];
  if (field.kind === "object") return {};
  return field.kind === "section" ? null : normalized(field.initial ?? null, field);
}

function normalized(value: Json, { kind }: Field): Json {
  if (kind === "text" && value !== null && typeof value !== "string") return canonicalize(value);
  if (kind === "ratio" && typeof value === "number") return float(value);
  if (kind === "uuid" && typeof value === "string") return value.toLowerCase();
  if (kind === "time" && typeof value === "string") return canonicalTime(value) ?? value;
  return value;
}

/** Wraps the hash and length of an oversized value in a form that is valid for the field. */
function placeholderFor(oversized: JsonObject, field: Field, copier: Copier): Json {
  if (field.kind === "list") return [placeholderFor(oversized, field.of, copier)];
  if (field.kind !== "section") return normalized(oversized, field);
  return fill({ ["tool" in field.fields ? "tool" : "description"]: oversized }, field, copier);
}

function hasMembers(value: unknown): value is Members {
  return typeof value === "object" && value !== null && !Array.isArray(value);
}

/**
 * Rejects keys that the protocol does not define. The Python reference fails such a record even if its seal
 * is valid.
 */
function rejectUnknownKeys(section: Members, keys: readonly string[]): void {
  const unknownKey = Object.keys(section).find((key) => !keys.includes(key) && section[key] !== undefined);
  if (unknownKey === undefined) return;
  const hint = `the keys at that place are ${keys.join(", ")}; put your own under context.environment`;
  throw invalidDraft(`a draft cannot set ${JSON.stringify(unknownKey)}`, hint);
}

function invalidDraft(message: string, hint?: string): LoricaError {
  return new LoricaError("RECORD_INVALID", message, hint);
}

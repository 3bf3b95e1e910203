import { LoricaError } from "../errors.js";
import { canonicalize, float, isObject, type Json, type JsonObject } from "./canonical.js";
import { CAPSULE, type CapsuleDraft, canonicalTime, type Field } from "./model.js";
import { findViolation } from "./validate.js";
import { toJson } from "./values.js";

const DRAFT_KEYS = "id type domain parent_id trigger context reasoning authority execution outcome".split(
  " ",
);

/** The defaults that the protocol leaves to the writer. */
export interface DraftDefaults {
  readonly id: string;
  readonly time: Date;
  readonly agentId: string;
  /** Each member is used unless the draft's environment has its own. */
  readonly environment: JsonObject;
}

/** The valid content that a draft stands for, at sequence 0. It shares nothing with the draft. */
export function completeDraft(draft: CapsuleDraft, defaults: DraftDefaults): JsonObject {
  const given = toJson(draft);
  if (!isObject(given)) throw invalidDraft("a draft must be an object");
  refuseStrayKeys(given, DRAFT_KEYS);
  addWriterDefaults(given, defaults);
  if (isObject(given.reasoning)) alignOptions(given.reasoning);
  const content = fill(given, CAPSULE) as JsonObject;
  const violation = findViolation(content);
  if (violation) throw invalidDraft(violation.message);
  return content;
}

function addWriterDefaults(draft: JsonObject, defaults: DraftDefaults): void {
  draft.id ??= defaults.id;
  draft.trigger ??= {};
  draft.context ??= {};
  const { trigger, context } = draft;
  if (isObject(trigger)) trigger.timestamp ??= defaults.time.toISOString();
  if (!isObject(context)) return;
  context.agent_id ??= defaults.agentId;
  context.environment ??= {};
  if (isObject(context.environment))
    context.environment = { ...defaults.environment, ...context.environment };
}

/** The Python reference derives each of these two fields from the other, so they must agree. */
function alignOptions(reasoning: JsonObject): void {
  const options = reasoning.options ?? [];
  const considered = reasoning.options_considered ?? [];
  if (!Array.isArray(options) || !Array.isArray(considered)) return;
  if (options.length === 0) {
    reasoning.options = considered.map((description, index) => ({
      id: `opt_${index}`,
      description,
      selected: description === reasoning.selected_option,
    }));
    return;
  }
  const descriptions = options.map((option) => (isObject(option) ? (option.description ?? "") : ""));
  if (considered.length > 0 && canonicalize(considered) !== canonicalize(descriptions)) {
    throw invalidDraft(
      "reasoning.options_considered differs from the options' descriptions",
      "give one of the two",
    );
  }
  reasoning.options_considered = descriptions;
}

/** Adds defaults and settles spellings. What cannot be mended is left for validation to name. */
function fill(given: Json | undefined, field: Field): Json {
  if (field.kind === "list") {
    return Array.isArray(given) ? given.map((item) => fill(item, field.of)) : (given ?? []);
  }
  if (field.kind === "section") {
    const section = given ?? {};
    if (!isObject(section)) return section;
    refuseStrayKeys(section, Object.keys(field.fields));
    for (const [key, member] of Object.entries(field.fields)) section[key] = fill(section[key], member);
    return section;
  }
  const value = given ?? field.initial ?? null;
  if (field.kind === "text" && value !== null) return asText(value);
  if (field.kind === "ratio" && typeof value === "number") return float(value);
  if (field.kind === "uuid" && typeof value === "string") return value.toLowerCase();
  if (field.kind === "time" && typeof value === "string") return canonicalTime(value) ?? value;
  return value;
}

/** The Python reference fails a record that has a key which the protocol lacks, however well it is sealed. */
function refuseStrayKeys(section: JsonObject, keys: readonly string[]): void {
  const stray = Object.keys(section).find((key) => !keys.includes(key));
  if (stray === undefined) return;
  const hint = `the keys at that place are ${keys.join(", ")}; put your own under context.environment`;
  throw invalidDraft(`a draft cannot set ${JSON.stringify(stray)}`, hint);
}

function asText(value: Json): string {
  return typeof value === "string" ? value : canonicalize(value);
}

function invalidDraft(message: string, hint?: string): LoricaError {
  return new LoricaError("RECORD_INVALID", message, hint);
}

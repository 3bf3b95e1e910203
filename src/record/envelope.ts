// The envelope: the fields that every version of every kind of Lorica record has. Verifiers need nothing
// more, so this file loads no schema library.

import { isObject, type Json, type JsonObject } from "./capsule/canonical.js";
import { HASH } from "./capsule/model.js";

export const RUN_DOMAIN = "lorica.run";
export const GATE_DOMAIN = "lorica.gate";
export const CONTAINMENT_DOMAIN = "lorica.containment";
export const TOOLS_DOMAIN = "lorica.tools";
export const TASK_DOMAIN = "lorica.task";
export const MEMORY_DOMAIN = "lorica.memory";
export const ERASURE_DOMAIN = "lorica.memory.erasure";
export const CORE_DOMAIN = "lorica.core";
export const OPERATOR_DOMAIN = "lorica.operator";

/**
 * Who reported a record. Only a `claim` is self-reported, by the agent or by a program that holds the key.
 */
const SOURCES = ["kernel", "proxy", "gateway", "operator", "claim"] as const;
export type RecordSource = (typeof SOURCES)[number];

/** The run that a record belongs to. */
export interface RunIdentity {
  /** The run's id, which is also the id of its opening record. */
  readonly id: string;
  /** The hash of the policy in force. */
  readonly policy: string;
  readonly confined: boolean;
}

export interface RecordEnvelope {
  readonly source: RecordSource;
  /** Whether the agent was in the sandbox. */
  readonly confined: boolean;
  /** The hash of the policy in force. */
  readonly policy: string | undefined;
  /** The salted hash of the record's text in the side store. */
  readonly textHash: string | undefined;
}

/**
 * The newest version of a domain's records. Version 2 of a run's records keeps free text in the side store.
 */
export function latestRecordVersion(domain: string): number {
  return domain === RUN_DOMAIN ? 2 : 1;
}

/**
 * Lorica's own fields (`context.environment.lorica`), if the value has them. It accepts a value of any shape.
 */
export function ownFields(record: unknown): JsonObject | undefined {
  const fields = member(member(member(record as Json, "context"), "environment"), "lorica");
  return isObject(fields) ? fields : undefined;
}

/**
 * Reads the envelope from a value of any shape. An unknown source reads as `claim`, and a record is
 * unconfined unless it says otherwise.
 */
export function readEnvelope(record: unknown): RecordEnvelope {
  const fields = ownFields(record) ?? {};
  const source = SOURCES.find((each) => each === fields.source);
  return {
    source: source ?? "claim",
    confined: fields.confined === true,
    policy: asHash(fields.policy),
    textHash: asHash(fields.text),
  };
}

/** `value[key]` if `value` is a JSON object, otherwise undefined. */
export function member(value: Json | undefined, key: string): Json | undefined {
  return isObject(value) ? value[key] : undefined;
}

function asHash(value: Json | undefined): string | undefined {
  return typeof value === "string" && HASH.test(value) ? value : undefined;
}

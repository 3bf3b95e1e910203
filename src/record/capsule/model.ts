// The Capsule Protocol's record format, as TypeScript types and as a table of fields.
import type { Json, JsonObject } from "./canonical.js";

export const CAPSULE_TYPES = [
  "agent",
  "tool",
  "system",
  "kill",
  "workflow",
  "chat",
  "vault",
  "auth",
] as const;
export type CapsuleType = (typeof CAPSULE_TYPES)[number];

export interface ReasoningOption {
  id: string;
  description: string;
  pros: string[];
  cons: string[];
  estimated_impact: Record<string, unknown>;
  feasibility: number;
  risks: string[];
  selected: boolean;
  rejection_reason: string;
}

export interface CapsuleToolCall {
  tool: string;
  arguments: Record<string, unknown>;
  result: unknown;
  success: boolean;
  duration_ms: number;
  error: string | null;
}

/** The content of a Capsule Protocol 1.0 record, which is everything that its hash covers. */
export interface Capsule {
  id: string;
  type: CapsuleType;
  domain: string;
  parent_id: string | null;
  sequence: number;
  previous_hash: string | null;
  spec_version: string;
  trigger: {
    type: string;
    source: string;
    timestamp: string;
    request: string;
    correlation_id: string | null;
    user_id: string | null;
  };
  context: { agent_id: string; session_id: string | null; environment: Record<string, unknown> };
  reasoning: {
    analysis: string;
    options: ReasoningOption[];
    options_considered: string[];
    selected_option: string;
    reasoning: string;
    confidence: number;
    model: string | null;
    prompt_hash: string | null;
  };
  authority: {
    type: string;
    approver: string | null;
    policy_reference: string | null;
    chain: Record<string, unknown>[];
    escalation_reason: string | null;
  };
  execution: { tool_calls: CapsuleToolCall[]; duration_ms: number; resources_used: Record<string, unknown> };
  outcome: {
    status: string;
    result: unknown;
    summary: string;
    error: string | null;
    side_effects: string[];
    metrics: Record<string, unknown>;
  };
}

/**
 * The hash and signatures added to a record. These fields are not hashed or signed themselves, so `signed_at`
 * proves nothing.
 */
export interface Seal {
  hash: string;
  signature: string;
  signature_pq: string;
  signed_at: string;
  signed_by: string;
}

export interface SealedCapsule extends Capsule, Seal {}

type Draft<Section, Wider = unknown> = Partial<Omit<Section, keyof Wider> & Wider>;

/** What a writer supplies. Other fields get defaults, and the ledger sets the position in the chain. */
export interface CapsuleDraft extends Partial<Pick<Capsule, "id" | "type" | "domain" | "parent_id">> {
  trigger?: Draft<Capsule["trigger"], { timestamp: string | Date }>;
  context?: Draft<Capsule["context"]>;
  reasoning?: Draft<Capsule["reasoning"], { options: Draft<ReasoningOption>[] }>;
  authority?: Draft<Capsule["authority"]>;
  execution?: Draft<Capsule["execution"], { tool_calls: Draft<CapsuleToolCall, { error: unknown }>[] }>;
  outcome?: Draft<Capsule["outcome"], { error: unknown }>;
}

export const SEAL_KEYS: readonly string[] = ["hash", "signature", "signature_pq", "signed_at", "signed_by"];
export const HASH = /^[0-9a-f]{64}$/;
export const UUID = /^[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}$/i;

/**
 * A stored record without its seal. Nothing is filled in or dropped, because the hash covers exactly what was
 * stored.
 */
export function contentOf(record: JsonObject): JsonObject {
  const { hash, signature, signature_pq, signed_at, signed_by, ...content } = record;
  return content;
}

export type FieldKind =
  | "text"
  | "version"
  | "uuid"
  | "hash"
  | "time"
  | "type"
  | "sequence"
  | "number"
  | "ratio"
  | "boolean"
  | "object"
  | "any";

/** Describes one field. `initial` is its default; a field whose default is null may be null. */
export type Field =
  | { readonly kind: FieldKind; readonly initial?: Json }
  | { readonly kind: "list"; readonly of: Field }
  | {
      readonly kind: "section";
      readonly fields: Readonly<Record<string, Field>>;
      readonly keys: readonly string[];
    };

const text = (initial: string | null = ""): Field => ({ kind: "text", initial });
const list = (of: Field): Field => ({ kind: "list", of });
const section = (fields: Record<string, Field>): Field => ({
  kind: "section",
  fields,
  keys: Object.keys(fields),
});
const OBJECT: Field = { kind: "object" };
const ANY: Field = { kind: "any", initial: null };
const RATIO: Field = { kind: "ratio", initial: 0 };
const NUMBER: Field = { kind: "number", initial: 0 };
const BOOLEAN: Field = { kind: "boolean", initial: false };

export const OPTIONS: Field = list(
  section({
    id: text(),
    description: text(),
    pros: list(text()),
    cons: list(text()),
    estimated_impact: OBJECT,
    feasibility: RATIO,
    risks: list(text()),
    selected: BOOLEAN,
    rejection_reason: text(),
  }),
);

/** The fields of `Capsule` as a table, in the protocol's order. Defaults and validation both use it. */
export const CAPSULE: Field = section({
  id: { kind: "uuid" },
  type: { kind: "type", initial: "agent" },
  domain: text("agents"),
  parent_id: { kind: "uuid", initial: null },
  sequence: { kind: "sequence", initial: 0 },
  previous_hash: { kind: "hash", initial: null },
  spec_version: { kind: "version", initial: "1.0" },
  trigger: section({
    type: text("user_request"),
    source: text(),
    timestamp: { kind: "time" },
    request: text(),
    correlation_id: text(null),
    user_id: text(null),
  }),
  context: section({ agent_id: text(), session_id: text(null), environment: OBJECT }),
  reasoning: section({
    analysis: text(),
    options: OPTIONS,
    options_considered: list(text()),
    selected_option: text(),
    reasoning: text(),
    confidence: RATIO,
    model: text(null),
    prompt_hash: text(null),
  }),
  authority: section({
    type: text("autonomous"),
    approver: text(null),
    policy_reference: text(null),
    chain: list(OBJECT),
    escalation_reason: text(null),
  }),
  execution: section({
    tool_calls: list(
      section({
        tool: text(),
        arguments: OBJECT,
        result: ANY,
        success: BOOLEAN,
        duration_ms: NUMBER,
        error: text(null),
      }),
    ),
    duration_ms: NUMBER,
    resources_used: OBJECT,
  }),
  outcome: section({
    status: text("pending"),
    result: ANY,
    summary: text(),
    error: text(null),
    side_effects: list(text()),
    metrics: OBJECT,
  }),
});

const TIME = /^(\d{4}-\d\d-\d\d)[T ](\d\d:\d\d:\d\d)(?:\.(\d+))?(Z|[+-]\d\d:\d\d)$/;
// A fast path: matches times that are canonical and valid without consulting a calendar.
const PLAINLY_CANONICAL =
  /^[1-9]\d{3}-(?!02-(?:29|3)|(?:0[469]|11)-31)(?:0[1-9]|1[0-2])-(?:0[1-9]|[12]\d|3[01])T(?:[01]\d|2[0-3]):[0-5]\d:[0-5]\d(?:\.(?!0{6})\d{6})?\+00:00$/;

/**
 * Converts an ISO time with a zone to UTC as Python writes it, with six fraction digits or none. Returns
 * undefined for any other text.
 */
export function canonicalTime(time: string): string | undefined {
  if (PLAINLY_CANONICAL.test(time)) return time;
  const [, day, clock, fraction = "", zone] = TIME.exec(time) ?? [];
  if (!zone) return undefined;
  // Date alone would read 30 February as a day in March.
  if (!new Date(`${day}T${clock}Z`).toJSON()?.startsWith(`${day}T${clock}`)) return undefined;
  const utc = new Date(`${day}T${clock}${zone}`).toJSON();
  if (!/^(?!0000)\d{4}-/.test(utc)) return undefined;
  const microseconds = fraction.slice(0, 6).padEnd(6, "0");
  return `${utc.slice(0, 19)}${microseconds === "000000" ? "" : `.${microseconds}`}+00:00`;
}

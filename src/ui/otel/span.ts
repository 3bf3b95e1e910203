// Ids, times and attributes that all spans share. A span is derived only from sealed records, so exporting it
// again gives the same span.
import { hash } from "node:crypto";
import type { SealedCapsule } from "../../record/capsule/model.js";
import type { Decoded } from "../../record/decode.js";
import { readEnvelope } from "../../record/envelope.js";
import type { Measurement } from "./metrics.js";
import {
  type Attributes,
  clampTime,
  keyValues,
  nanoseconds,
  type Span,
  type SpanContext,
  truncateText,
} from "./otlp.js";

/** A span before it is encoded, with the measurements that it adds to the metrics. */
export interface SpanDraft {
  /** The record that the span links to, which is the last of those it was built from. */
  readonly record: SealedCapsule;
  readonly position: SpanPosition;
  readonly name: string;
  readonly isClient?: boolean;
  readonly start: bigint;
  readonly end: bigint;
  readonly error?: string | undefined;
  readonly attributes?: Attributes;
  readonly extras?: Pick<Span, "events" | "droppedEventsCount" | "links">;
  readonly measurements?: readonly Measurement[];
}

/** A span's ids: its trace, itself and its parent. */
export type SpanPosition = SpanContext & Pick<Span, "parentSpanId">;

/** Looks up records by id in the chain that is being exported. */
export interface RecordLookup {
  readonly agent: string;
  find(id: string | null | undefined): Promise<Decoded | undefined>;
}

/**
 * Uses a UUID itself as the trace id, so that a run and its trace are easy to match. Any other id is hashed.
 */
export function traceIdOf(id: string): string {
  const digits = id.replaceAll("-", "");
  return /^(?!0+$)[0-9a-f]{32}$/.test(digits) ? digits : hash("sha256", id).slice(0, 32);
}

/** Hashes the id rather than truncating it, because ids created in the same millisecond share a prefix. */
export function spanIdOf(id: string): string {
  return hash("sha256", id).slice(0, 16);
}

export function runContext(run: string): SpanContext {
  return { traceId: traceIdOf(run), spanId: spanIdOf(run) };
}

/** Positions a span directly under its record's run. A record outside any run starts a trace of its own. */
export function positionInRun(
  { id: own, context: { session_id: run } }: SealedCapsule,
  id = own,
): SpanPosition {
  return run
    ? { traceId: traceIdOf(run), spanId: spanIdOf(id), parentSpanId: spanIdOf(run) }
    : runContext(id);
}

/**
 * Returns a record's URI. The agent's name lets it resolve from any folder, and the hash pins the exact
 * content.
 */
export function capsuleUri(agent: string, record: SealedCapsule): string {
  return `capsule://${agent}/sha3_${record.hash}`;
}

/** Returns a record's time in nanoseconds since the Unix epoch. */
export function recordTimeNs({ trigger: { timestamp } }: SealedCapsule): bigint {
  const microseconds = /\.\d{3}(\d{3})/.exec(timestamp)?.[1] ?? "0";
  return nanoseconds(Date.parse(timestamp)) + BigInt(microseconds) * 1000n;
}

export function secondsBetween(start: bigint, end: bigint): number {
  return Math.max(Number(end - start), 0) / 1e9;
}

/** Returns the attributes that say who reported a record, and whether the agent was in a sandbox. */
export function provenanceAttributes(record: SealedCapsule): Attributes {
  const { source, confined } = readEnvelope(record);
  return { "lorica.source": source, "lorica.confined": confined };
}

export function errorType({ outcome: { status } }: SealedCapsule): string | undefined {
  if (status === "blocked") return "refused";
  return status === "failure" || status === "cancelled" ? status : undefined;
}

export function encodeSpan(agent: string, draft: SpanDraft): Span {
  const { record, start, end, error } = draft;
  return {
    ...draft.position,
    name: truncateText(draft.name),
    kind: draft.isClient ? 3 : 1,
    startTimeUnixNano: String(clampTime(start)),
    endTimeUnixNano: String(clampTime(end, clampTime(start))), // The clock may have been set back.
    attributes: keyValues({
      "lorica.capsule.uri": capsuleUri(agent, record),
      "gen_ai.agent.name": agent,
      ...provenanceAttributes(record),
      ...draft.attributes,
      "error.type": error,
    }),
    ...draft.extras,
    status: error === undefined ? undefined : { code: 2 },
  };
}

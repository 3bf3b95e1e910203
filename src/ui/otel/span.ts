// What all spans share. A span depends on sealed records alone, so it comes out the same whenever it is made.
import { hash } from "node:crypto";
import type { SealedCapsule } from "../../record/capsule/model.js";
import type { Decoded } from "../../record/decode.js";
import { readEnvelope } from "../../record/envelope.js";
import type { Measurement } from "./metrics.js";
import {
  type Attributes,
  clipped,
  keyValues,
  nanoseconds,
  type Span,
  type SpanContext,
  within,
} from "./otlp.js";

/** One span, and what it adds to the metrics. */
export interface Sketch {
  /** The record that the span names: the last of those it is made of. */
  readonly record: SealedCapsule;
  readonly place: Place;
  readonly name: string;
  readonly isClient?: boolean;
  readonly start: bigint;
  readonly end: bigint;
  readonly error?: string | undefined;
  readonly attributes?: Attributes;
  readonly extras?: Pick<Span, "events" | "droppedEventsCount" | "links">;
  readonly measurements?: readonly Measurement[];
}

export type Place = SpanContext & Pick<Span, "parentSpanId">;

/** The chain that the records come from. */
export interface Chain {
  readonly agent: string;
  find(id: string | null | undefined): Promise<Decoded | undefined>;
}

/** A run's id is its trace's, so either finds the other. */
export function traceIdOf(id: string): string {
  const digits = id.replaceAll("-", "");
  return /^(?!0+$)[0-9a-f]{32}$/.test(digits) ? digits : hash("sha256", id).slice(0, 32);
}

/** Hashed, since ids made in one millisecond start alike. */
export function spanIdOf(id: string): string {
  return hash("sha256", id).slice(0, 16);
}

export function runContext(run: string): SpanContext {
  return { traceId: traceIdOf(run), spanId: spanIdOf(run) };
}

/** Right under the record's run, if it has one. */
export function placeInRun({ id: own, context: { session_id: run } }: SealedCapsule, id = own): Place {
  return run
    ? { traceId: traceIdOf(run), spanId: spanIdOf(id), parentSpanId: spanIdOf(run) }
    : runContext(id);
}

/** With the agent's name it resolves from any folder, and with the hash it names this very content. */
export function uriOf(agent: string, record: SealedCapsule): string {
  return `capsule://${agent}/sha3_${record.hash}`;
}

export function timeOf({ trigger: { timestamp } }: SealedCapsule): bigint {
  const microseconds = /\.\d{3}(\d{3})/.exec(timestamp)?.[1] ?? "0";
  return nanoseconds(Date.parse(timestamp)) + BigInt(microseconds) * 1000n;
}

export function secondsBetween(start: bigint, end: bigint): number {
  return Math.max(Number(end - start), 0) / 1e9;
}

export function witnessOf(record: SealedCapsule): Attributes {
  const { source, confined } = readEnvelope(record);
  return { "lorica.source": source, "lorica.confined": confined };
}

export function errorOf({ outcome: { status } }: SealedCapsule): string | undefined {
  if (status === "blocked") return "refused";
  return status === "failure" || status === "cancelled" ? status : undefined;
}

export function spanOf(agent: string, sketch: Sketch): Span {
  const { record, start, end, error } = sketch;
  return {
    ...sketch.place,
    name: clipped(sketch.name),
    kind: sketch.isClient ? 3 : 1,
    startTimeUnixNano: String(within(start)),
    endTimeUnixNano: String(within(end, within(start))), // The clock may have been set back.
    attributes: keyValues({
      "lorica.capsule.uri": uriOf(agent, record),
      "gen_ai.agent.name": agent,
      ...witnessOf(record),
      ...sketch.attributes,
      "error.type": error,
    }),
    ...sketch.extras,
    status: error === undefined ? undefined : { code: 2 },
  };
}

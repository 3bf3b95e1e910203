// The part of OTLP that Lorica sends, in the shape of its JSON encoding.
import { ownVersion } from "../../base/installation.js";

const TEXT_CHARACTERS_MAX = 512;

export const SIGNALS = ["traces", "metrics"] as const;
export type Signal = (typeof SIGNALS)[number];

/** A value that is not text, a whole number or a boolean is left out. */
export type Attributes = Readonly<Record<string, unknown>>;

export interface KeyValue {
  readonly key: string;
  readonly value: { stringValue: string } | { boolValue: boolean } | { intValue: string };
}

export interface SpanContext {
  readonly traceId: string;
  readonly spanId: string;
}

export interface Span extends SpanContext {
  readonly parentSpanId?: string | undefined;
  readonly name: string;
  /** Internal, or client. */
  readonly kind: 1 | 3;
  readonly startTimeUnixNano: string;
  readonly endTimeUnixNano: string;
  readonly attributes: readonly KeyValue[];
  readonly events?: readonly { timeUnixNano: string; name: string; attributes: KeyValue[] }[] | undefined;
  readonly droppedEventsCount?: number | undefined;
  readonly links?: readonly SpanContext[] | undefined;
  /** Set for an error alone. */
  readonly status?: { readonly code: 2 } | undefined;
}

/** A record need not hold what its type promises, and an agent chooses how long a name is. */
export function keyValues(attributes: Attributes): KeyValue[] {
  return Object.entries(attributes).flatMap(([key, value]): KeyValue | [] => {
    if (typeof value === "string") return { key, value: { stringValue: clipped(value) } };
    if (typeof value === "boolean") return { key, value: { boolValue: value } };
    return Number.isSafeInteger(value) ? { key, value: { intValue: String(value) } } : [];
  });
}

/** Half a surrogate pair would make a collector refuse the whole batch. */
export function clipped(text: string): string {
  return text.slice(0, TEXT_CHARACTERS_MAX).toWellFormed();
}

export function nanoseconds(ms: number): bigint {
  return Number.isFinite(ms) && ms > 0 ? BigInt(Math.round(ms)) * 1_000_000n : 0n;
}

/** The nearest time within bounds, by default those of what OTLP can say. */
export function within(time: bigint, earliest = 0n, latest = 2n ** 63n - 1n): bigint {
  if (time < earliest) return earliest;
  if (time > latest) return latest;
  return time;
}

/** The body of one request. `items` are spans or metrics. */
export function requestOf(signal: Signal, attributes: Attributes, items: readonly object[]): object {
  const resource = { attributes: keyValues(attributes) };
  const scope = { name: "lorica", version: ownVersion() };
  return signal === "traces"
    ? { resourceSpans: [{ resource, scopeSpans: [{ scope, spans: items }] }] }
    : { resourceMetrics: [{ resource, scopeMetrics: [{ scope, metrics: items }] }] };
}

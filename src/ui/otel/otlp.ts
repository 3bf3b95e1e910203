// The subset of OTLP that Lorica sends, in the shape of its JSON encoding.
import { ownVersion } from "../../base/installation.js";

const TEXT_CHARACTERS_MAX = 512;

export const SIGNALS = ["traces", "metrics"] as const;
export type OtelSignal = (typeof SIGNALS)[number];

/** Values other than strings, integers and booleans are not sent. */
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
  /** 1 is `SPAN_KIND_INTERNAL`, and 3 is `SPAN_KIND_CLIENT`. */
  readonly kind: 1 | 3;
  readonly startTimeUnixNano: string;
  readonly endTimeUnixNano: string;
  readonly attributes: readonly KeyValue[];
  readonly events?: readonly { timeUnixNano: string; name: string; attributes: KeyValue[] }[] | undefined;
  readonly droppedEventsCount?: number | undefined;
  readonly links?: readonly SpanContext[] | undefined;
  /** Set only for an error. 2 is `STATUS_CODE_ERROR`. */
  readonly status?: { readonly code: 2 } | undefined;
}

/** Encodes attributes. Types are checked and strings truncated, because the values may come from an agent. */
export function keyValues(attributes: Attributes): KeyValue[] {
  return Object.entries(attributes).flatMap(([key, value]): KeyValue | [] => {
    if (typeof value === "string") return { key, value: { stringValue: truncateText(value) } };
    if (typeof value === "boolean") return { key, value: { boolValue: value } };
    return Number.isSafeInteger(value) ? { key, value: { intValue: String(value) } } : [];
  });
}

/**
 * Truncates text without leaving half a surrogate pair, which would make a collector reject the whole batch.
 */
export function truncateText(text: string): string {
  return text.slice(0, TEXT_CHARACTERS_MAX).toWellFormed();
}

export function nanoseconds(ms: number): bigint {
  return Number.isFinite(ms) && ms > 0 ? BigInt(Math.round(ms)) * 1_000_000n : 0n;
}

/** Clamps a time to a range, by default the range that OTLP can represent. */
export function clampTime(time: bigint, earliest = 0n, latest = 2n ** 63n - 1n): bigint {
  if (time < earliest) return earliest;
  if (time > latest) return latest;
  return time;
}

/** Builds the body of one request. `items` are spans or metrics. */
export function buildRequest(signal: OtelSignal, attributes: Attributes, items: readonly object[]): object {
  const resource = { attributes: keyValues(attributes) };
  const scope = { name: "lorica", version: ownVersion() };
  return signal === "traces"
    ? { resourceSpans: [{ resource, scopeSpans: [{ scope, spans: items }] }] }
    : { resourceMetrics: [{ resource, scopeMetrics: [{ scope, metrics: items }] }] };
}

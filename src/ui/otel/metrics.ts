import { type Attributes, clampTime, type KeyValue, keyValues } from "./otlp.js";

/**
 * The limit for each metric, as in OpenTelemetry's SDKs. Without it an agent could add series by inventing
 * tool names.
 */
const SERIES_MAX = 2000;
const OVERFLOW = keyValues({ "otel.metric.overflow": true });

const powers = (first: number, base: number): number[] =>
  Array.from({ length: 14 }, (_, index) => first * base ** index);

/** An instrument with bucket bounds is a histogram. The others are counters. */
const INSTRUMENTS = {
  "gen_ai.client.token.usage": { unit: "{token}", bounds: powers(1, 4) },
  "gen_ai.client.operation.duration": { unit: "s", bounds: powers(0.01, 2) },
  "gen_ai.execute_tool.duration": { unit: "s", bounds: powers(0.01, 2) },
  "gen_ai.invoke_agent.duration": { unit: "s", bounds: powers(4, 2) },
  "lorica.refusals": { unit: "{refusal}", bounds: [] },
  "lorica.findings": { unit: "{finding}", bounds: [] },
} satisfies Record<string, { unit: string; bounds: number[] }>;

type MetricName = keyof typeof INSTRUMENTS;

export type Measurement = readonly [name: MetricName, value: number, attributes: Attributes];

interface Series {
  readonly attributes: KeyValue[];
  readonly buckets: number[];
  readonly start: bigint;
  count: number;
  sum: number;
  min: number;
  max: number;
}

/** Aggregates measurements into OTLP metrics. */
export class MetricAggregator {
  readonly #metrics = new Map<MetricName, Map<string, Series>>();
  /** When the current delta interval began, so that intervals never overlap. */
  #resetAt: bigint | undefined;

  constructor(private readonly isDelta: boolean) {}

  /** `began` is the start time of the measured operation. */
  add([name, value, given]: Measurement, began: bigint): void {
    if (!Number.isFinite(value) || value < 0) return;
    const { bounds } = INSTRUMENTS[name];
    const all = this.#metrics.get(name) ?? new Map<string, Series>();
    let attributes = keyValues(given);
    if (all.size >= SERIES_MAX && !all.has(JSON.stringify(attributes))) attributes = OVERFLOW;
    const key = JSON.stringify(attributes);
    const series = all.get(key) ?? {
      attributes,
      buckets: Array<number>(bounds.length + 1).fill(0),
      start: this.#resetAt ?? began,
      count: 0,
      sum: 0,
      min: value,
      max: value,
    };
    this.#metrics.set(name, all.set(key, series));
    const bucket = bounds.filter((bound) => bound < value).length;
    series.buckets[bucket] = (series.buckets[bucket] ?? 0) + 1;
    series.count++;
    series.sum += value;
    series.min = Math.min(series.min, value);
    series.max = Math.max(series.max, value);
  }

  /** Returns the metrics as of `time`. With delta temporality, it also resets them. */
  collect(time: bigint): object[] {
    const metrics = [...this.#metrics].map(([name, all]) => {
      const { unit, bounds } = INSTRUMENTS[name];
      const dataPoints = [...all.values()].map((series) => toDataPoint(series, bounds, time));
      const data = { aggregationTemporality: this.isDelta ? 1 : 2, dataPoints };
      return {
        name,
        unit,
        ...(bounds.length > 0 ? { histogram: data } : { sum: { ...data, isMonotonic: true } }),
      };
    });
    if (this.isDelta) {
      this.#metrics.clear();
      this.#resetAt = time;
    }
    return metrics;
  }
}

function toDataPoint(series: Series, explicitBounds: number[], time: bigint): object {
  const { attributes, buckets, start, count, sum, min, max } = series;
  const point = {
    attributes,
    startTimeUnixNano: String(clampTime(start, 0n, time)),
    timeUnixNano: String(time),
  };
  return explicitBounds.length > 0
    ? { ...point, count: String(count), sum, bucketCounts: buckets.map(String), explicitBounds, min, max }
    : { ...point, asInt: String(Math.min(Math.round(sum), Number.MAX_SAFE_INTEGER)) };
}

import { setTimeout as sleep } from "node:timers/promises";
import { MetricAggregator } from "./metrics.js";
import { buildRequest, nanoseconds, type OtelSignal, type Span } from "./otlp.js";
import type { OtelSettings } from "./settings.js";
import { encodeSpan, type SpanDraft } from "./span.js";
import { type TelemetrySource, Tracer } from "./tracer.js";

const BATCH_ITEMS_MAX = 512; // Counts both spans and their events.
const FOLLOW_EVERY_MS = 500;

interface TelemetrySelection {
  readonly run?: string | undefined;
  /** Bounds on the time of a span's last record. */
  readonly since?: Date | undefined;
  readonly until?: Date | undefined;
  /** If set, keep reading new records until this signal is aborted or the selected run or period ends. */
  readonly follow?: AbortSignal | undefined;
}

interface Batch {
  readonly signal: OtelSignal;
  readonly request: object;
}

/**
 * Converts an agent's records into OTLP requests. Records are read only as fast as the caller consumes the
 * requests, so the ledger is the only queue.
 */
export class Telemetry {
  /** How many spans, and how many distinct metrics, have been produced. */
  readonly counts = { traces: 0, metrics: 0 };
  readonly #tracer: Tracer;
  readonly #meter: MetricAggregator;
  readonly #spans: Span[] = [];
  #items = 0;

  constructor(
    private readonly source: TelemetrySource,
    private readonly settings: OtelSettings,
  ) {
    this.#tracer = new Tracer(source);
    this.#meter = new MetricAggregator(settings.isDelta);
  }

  /** The number of runs and calls that have no span yet because they are still in progress. */
  get underWay(): number {
    return this.#tracer.underWay;
  }

  async *batches({ run, since, until, follow }: TelemetrySelection): AsyncIterable<Batch> {
    const { ledger } = this.source;
    const untilMs = until?.getTime() ?? Number.POSITIVE_INFINITY;
    let metricsDueMs = Date.now() + this.settings.metricsEveryMs;
    for (let last = -1; ; ) {
      // Decide this before reading, so that the last round misses no record.
      const isLast = !follow || follow.aborted || Date.now() > untilMs || (await this.#tracer.isOver(run));
      const head = (await ledger.newest({}))?.sequence ?? -1;
      for await (const { record } of ledger.read({ session: run, since, until, afterSequence: last })) {
        if (record.sequence > head) break;
        yield* this.#add(this.#tracer.read(record));
      }
      last = head;
      yield* this.#add(this.#tracer.flushAbandoned(isLast));
      yield* this.#flush();
      if (isLast || Date.now() >= metricsDueMs) {
        const metrics = this.#meter.collect(nanoseconds(Math.min(Date.now(), untilMs)));
        metricsDueMs = Date.now() + this.settings.metricsEveryMs;
        yield* this.#batch("metrics", metrics, Math.max(this.counts.metrics, metrics.length));
      }
      if (isLast) return;
      await sleep(FOLLOW_EVERY_MS, undefined, { signal: follow }).catch(() => {});
    }
  }

  async *#add(drafts: AsyncIterable<SpanDraft>): AsyncIterable<Batch> {
    for await (const draft of drafts) {
      const span = encodeSpan(this.source.name, draft);
      for (const each of draft.measurements ?? []) this.#meter.add(each, BigInt(span.startTimeUnixNano));
      this.#spans.push(span);
      this.#items += 1 + (span.events?.length ?? 0);
      if (this.#items >= BATCH_ITEMS_MAX) yield* this.#flush();
    }
  }

  #flush(): Batch[] {
    const spans = this.#spans.splice(0);
    this.#items = 0;
    return this.#batch("traces", spans, this.counts.traces + spans.length);
  }

  #batch(signal: OtelSignal, items: readonly object[], count: number): Batch[] {
    if (items.length === 0 || !this.settings.signals.includes(signal)) return [];
    this.counts[signal] = count;
    return [{ signal, request: buildRequest(signal, this.settings.resource, items) }];
  }
}

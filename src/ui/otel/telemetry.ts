import { setTimeout as sleep } from "node:timers/promises";
import { Meter } from "./metrics.js";
import { nanoseconds, requestOf, type Signal, type Span } from "./otlp.js";
import type { Settings } from "./settings.js";
import { type Sketch, spanOf } from "./span.js";
import { type Source, Tracer } from "./tracer.js";

const BATCH_ITEMS_MAX = 512; // Spans and their events.
const FOLLOW_EVERY_MS = 500;

export interface Selection {
  readonly run?: string | undefined;
  /** Bounds on the time of a span's last record. */
  readonly since?: Date | undefined;
  readonly until?: Date | undefined;
  /** Goes on as records arrive, until this is aborted or the selection is over. */
  readonly follow?: AbortSignal | undefined;
}

interface Batch {
  readonly signal: Signal;
  readonly request: object;
}

/** An agent's records as OTLP requests. Reading waits for whoever takes them, so the ledger is the only queue. */
export class Telemetry {
  /** How many spans, and how many different metrics, have been given out. */
  readonly counts = { traces: 0, metrics: 0 };
  readonly #tracer: Tracer;
  readonly #meter: Meter;
  readonly #spans: Span[] = [];
  #items = 0;

  constructor(
    private readonly source: Source,
    private readonly settings: Settings,
  ) {
    this.#tracer = new Tracer(source);
    this.#meter = new Meter(settings.isDelta);
  }

  /** The runs and calls that have no span yet, because they are still going. */
  get underWay(): number {
    return this.#tracer.underWay;
  }

  async *batches({ run, since, until, follow }: Selection): AsyncIterable<Batch> {
    const { ledger } = this.source;
    const untilMs = until?.getTime() ?? Number.POSITIVE_INFINITY;
    let metricsDueMs = Date.now() + this.settings.metricsEveryMs;
    for (let last = -1; ; ) {
      // Asked before reading, so that the last round misses nothing.
      const isLast = !follow || follow.aborted || Date.now() > untilMs || (await this.#tracer.isOver(run));
      const head = (await ledger.newest({}))?.sequence ?? -1;
      for await (const { record } of ledger.read({ session: run, since, until, afterSequence: last })) {
        if (record.sequence > head) break;
        yield* this.#add(this.#tracer.read(record));
      }
      last = head;
      yield* this.#add(this.#tracer.giveUp(isLast));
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

  async *#add(sketches: AsyncIterable<Sketch>): AsyncIterable<Batch> {
    for await (const sketch of sketches) {
      const span = spanOf(this.source.name, sketch);
      for (const each of sketch.measurements ?? []) this.#meter.add(each, BigInt(span.startTimeUnixNano));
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

  #batch(signal: Signal, items: readonly object[], count: number): Batch[] {
    if (items.length === 0 || !this.settings.signals.includes(signal)) return [];
    this.counts[signal] = count;
    return [{ signal, request: requestOf(signal, this.settings.resource, items) }];
  }
}

import type { AgentLedger } from "../../ledger/agent-ledger.js";
import { CALL_KINDS } from "../../record/calls.js";
import type { SealedCapsule } from "../../record/capsule/model.js";
import { type Decoded, decode, isKind } from "../../record/decode.js";
import { isRunning } from "../../sandbox/workspace/run-markers.js";
import { draftCallSpan } from "./calls.js";
import { isOutcomeOf, LibrarySpans } from "./library.js";
import { draftIncidentSpan, draftRunSpan } from "./runs.js";
import type { RecordLookup, SpanDraft } from "./span.js";

/**
 * The most unfinished runs and calls that are tracked. Beyond this, the older half is dropped or reported.
 */
const OPEN_MAX = 10_000;
/**
 * An unconfined agent may have no warden, so its run or call counts as abandoned only after this long without
 * a record.
 */
const SILENCE_MS = 3_600_000;

export interface TelemetrySource {
  readonly home: string;
  readonly name: string;
  readonly ledger: AgentLedger;
}

/** A run or a call whose last record has not been read yet. */
interface OpenSpan {
  readonly isRun: boolean;
  /** The id of the run, if a warden wrote the record. */
  readonly run: string | undefined;
  readonly isConfined: boolean;
  /** The id and time of its latest record. */
  readonly id: string;
  readonly atMs: number;
}

/**
 * Turns records into spans. A span is built when its last record is read, and its earlier records are looked
 * up then. Reading can therefore start anywhere in the chain, and the only state is the list of unfinished
 * spans.
 */
export class Tracer {
  readonly #open = new Map<string, OpenSpan>();
  readonly #chain: RecordLookup;
  readonly #library: LibrarySpans;

  constructor(private readonly source: TelemetrySource) {
    const find: RecordLookup["find"] = async (id) => {
      const record = id && (await source.ledger.newest({ id }));
      return record ? decode(record) : undefined;
    };
    this.#chain = { agent: source.name, find };
    this.#library = new LibrarySpans(this.#chain);
  }

  /**
   * The number of unfinished runs and calls. After `flushAbandoned(true)`, only those with a live warden
   * remain.
   */
  get underWay(): number {
    return this.#open.size;
  }

  /** Yields the spans that `record` completes. */
  async *read(record: SealedCapsule): AsyncIterable<SpanDraft> {
    const draft = await this.#draft(decode(record));
    if (draft) yield draft;
    if (this.#open.size <= OPEN_MAX) return;
    for (const [key, open] of [...this.#open].slice(0, OPEN_MAX / 2)) {
      if (this.#isLive(open)) this.#open.delete(key);
      else yield* this.#unfinished(key, open);
    }
  }

  /**
   * Yields the spans of runs and calls that will never finish because their warden is gone. An unconfined
   * agent's are held back for `SILENCE_MS`, unless this is the last round.
   */
  async *flushAbandoned(isLast: boolean): AsyncIterable<SpanDraft> {
    for (const [key, open] of this.#open) {
      const isDue = isLast || open.isConfined || Date.now() - open.atMs > SILENCE_MS;
      if (isDue && !this.#isLive(open)) yield* this.#unfinished(key, open);
    }
  }

  /** True if the run has ended. An unconfined run may have no warden, so only its closing record ends it. */
  async isOver(run: string | undefined): Promise<boolean> {
    if (run === undefined || isRunning(this.source.home, run)) return false;
    for await (const { record } of this.source.ledger.read({ session: run, newestFirst: true })) {
      const event = decode(record);
      if (isRunActivity(event)) return event.kind === "run/close" || event.confined;
    }
    return true;
  }

  async #draft(event: Decoded): Promise<SpanDraft | undefined> {
    const { run, record } = event;
    if (run && event.kind === "run/close") {
      this.#open.delete(run);
      return draftRunSpan(this.#chain, event);
    }
    if (run && isRunActivity(event)) this.#track(run, event, run);
    if (isKind(event, ["gate/held", "gate/intent"])) return void this.#track(event.call, event, run);
    if (isKind(event, CALL_KINDS)) {
      this.#open.delete(event.call);
      return draftCallSpan(this.#chain, event);
    }
    if (event.kind !== "foreign") return draftIncidentSpan(this.#chain, event);
    if (record.outcome.status === "pending") return void this.#track(record.id, event, undefined);
    const draft = await this.#library.draft(record);
    if (draft.attributes?.["lorica.intent.uri"]) this.#open.delete(record.parent_id ?? "");
    return draft;
  }

  #track(key: string, { record, confined, timeMs }: Decoded, run: string | undefined): void {
    this.#open.set(key, { isRun: key === run, run, isConfined: confined, id: record.id, atMs: timeMs });
  }

  #isLive({ run }: OpenSpan): boolean {
    return run !== undefined && isRunning(this.source.home, run);
  }

  /**
   * Yields an unfinished span, unless a later record continues it. The export that reads that record sends
   * the span.
   */
  async *#unfinished(key: string, open: OpenSpan): AsyncIterable<SpanDraft> {
    this.#open.delete(key);
    const event = await this.#chain.find(open.id);
    if (!event) return;
    const { record } = event;
    const call = isKind(event, CALL_KINDS) ? event : undefined;
    const later = open.isRun ? { session: key } : { parent: record.id };
    for await (const { record: sealed } of this.source.ledger.read({
      ...later,
      afterSequence: record.sequence,
    })) {
      const next = decode(sealed);
      if (open.isRun || call ? isRunActivity(next) : isOutcomeOf(record, next.record)) return;
    }
    if (!open.isRun)
      return yield await (call ? draftCallSpan(this.#chain, call) : this.#library.draft(record));
    const draft = await draftRunSpan(this.#chain, event);
    if (draft) yield draft;
  }
}

/**
 * True if the run was active when this was written. A quarantine does not count: a later run seals it after a
 * crash.
 */
function isRunActivity({ kind }: Decoded): boolean {
  return (kind.startsWith("run/") || kind.startsWith("gate/")) && kind !== "run/quarantine";
}

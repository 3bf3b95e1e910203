import type { AgentLedger } from "../../ledger/agent-ledger.js";
import { CALL_KINDS } from "../../record/calls.js";
import type { SealedCapsule } from "../../record/capsule/model.js";
import { type Decoded, decode, isKind } from "../../record/decode.js";
import { isRunning } from "../../sandbox/workspace/run-marks.js";
import { callSketch } from "./calls.js";
import { isOutcomeOf, LibrarySpans } from "./library.js";
import { momentSketch, runSketch } from "./runs.js";
import type { Chain, Sketch } from "./span.js";

const OPEN_MAX = 10_000;
/** With no warden to watch, only silence tells that no end will come. */
const SILENCE_MS = 3_600_000;

export interface Source {
  readonly home: string;
  readonly name: string;
  readonly ledger: AgentLedger;
}

/** A run or a call whose end has not been read. */
interface Open {
  readonly isRun: boolean;
  /** The run, if a warden wrote the record. */
  readonly run: string | undefined;
  readonly isConfined: boolean;
  /** Its latest record, and the time of that. */
  readonly id: string;
  readonly atMs: number;
}

/**
 * Turns records into spans. A span is made when its last record is read, and the earlier ones are looked
 * up then. So reading can start anywhere, and all that is kept is a note of what has not ended.
 */
export class Tracer {
  readonly #open = new Map<string, Open>();
  readonly #chain: Chain;
  readonly #library: LibrarySpans;

  constructor(private readonly source: Source) {
    const find: Chain["find"] = async (id) => {
      const record = id && (await source.ledger.newest({ id }));
      return record ? decode(record) : undefined;
    };
    this.#chain = { agent: source.name, find };
    this.#library = new LibrarySpans(this.#chain);
  }

  /** After `giveUp`, these are what a living warden has yet to end. */
  get underWay(): number {
    return this.#open.size;
  }

  async *read(record: SealedCapsule): AsyncIterable<Sketch> {
    const sketch = await this.#sketch(decode(record));
    if (sketch) yield sketch;
    if (this.#open.size <= OPEN_MAX) return;
    for (const [key, open] of [...this.#open].slice(0, OPEN_MAX / 2)) {
      if (this.#isLive(open)) this.#open.delete(key);
      else yield* this.#unfinished(key, open);
    }
  }

  /** The spans of what will never end. Unless `isLast`, that of an unconfined agent is given time. */
  async *giveUp(isLast: boolean): AsyncIterable<Sketch> {
    for (const [key, open] of this.#open) {
      const isDue = isLast || open.isConfined || Date.now() - open.atMs > SILENCE_MS;
      if (isDue && !this.#isLive(open)) yield* this.#unfinished(key, open);
    }
  }

  /** An unconfined run may have no warden, and then only its closing ends it. */
  async isOver(run: string | undefined): Promise<boolean> {
    if (run === undefined || isRunning(this.source.home, run)) return false;
    for await (const { record } of this.source.ledger.read({ session: run, newestFirst: true })) {
      const event = decode(record);
      if (isSignOfLife(event)) return event.kind === "run/close" || event.confined;
    }
    return true;
  }

  async #sketch(event: Decoded): Promise<Sketch | undefined> {
    const { run, record } = event;
    if (run && event.kind === "run/close") {
      this.#open.delete(run);
      return runSketch(this.#chain, event);
    }
    if (run && isSignOfLife(event)) this.#note(run, event, run);
    if (isKind(event, ["gate/held", "gate/intent"])) return void this.#note(event.call, event, run);
    if (isKind(event, CALL_KINDS)) {
      this.#open.delete(event.call);
      return callSketch(this.#chain, event);
    }
    if (event.kind !== "foreign") return momentSketch(this.#chain, event);
    if (record.outcome.status === "pending") return void this.#note(record.id, event, undefined);
    const sketch = await this.#library.sketch(record);
    if (sketch.attributes?.["lorica.intent.uri"]) this.#open.delete(record.parent_id ?? "");
    return sketch;
  }

  #note(key: string, { record, confined, timeMs }: Decoded, run: string | undefined): void {
    this.#open.set(key, { isRun: key === run, run, isConfined: confined, id: record.id, atMs: timeMs });
  }

  #isLive({ run }: Open): boolean {
    return run !== undefined && isRunning(this.source.home, run);
  }

  /** Nothing if the chain goes on with it: the span then belongs to whoever reads that far. */
  async *#unfinished(key: string, open: Open): AsyncIterable<Sketch> {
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
      if (open.isRun || call ? isSignOfLife(next) : isOutcomeOf(record, next.record)) return;
    }
    if (!open.isRun) return yield await (call ? callSketch(this.#chain, call) : this.#library.sketch(record));
    const sketch = await runSketch(this.#chain, event);
    if (sketch) yield sketch;
  }
}

/** A quarantine is none: the next run seals it for one that was cut short. */
function isSignOfLife({ kind }: Decoded): boolean {
  return (kind.startsWith("run/") || kind.startsWith("gate/")) && kind !== "run/quarantine";
}

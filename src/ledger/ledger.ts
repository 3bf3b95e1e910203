import {
  type CapsuleDraft,
  type CapsuleType,
  canonicalTime,
  parseCapsuleUri,
  resolveFragment,
  type SealedCapsule,
} from "../capsule/index.js";
import { errorMessage, LoricaError } from "../errors.js";
import { type AuditOptions, Auditor, type Intent } from "./audit.js";
import { Chain, type ChainOptions } from "./chain.js";
import type { Purpose } from "./checkpoints.js";
import { prepare, type Unsealed } from "./seal.js";
import type { Filter, Head, Row, Store } from "./store.js";

// These bound how long one commit keeps the event loop, and other writers, waiting.
const BATCH_RECORDS_MAX = 256;
const BATCH_BYTES_MAX = 1024 * 1024;
const PAGE_RECORDS = 512;
const CHECKPOINT_EVERY_RECORDS = 10_000;
const CHECKPOINT_EVERY_MS = 10 * 60_000;

export interface LedgerOptions extends ChainOptions {
  /** Signs each record with ML-DSA-65 too. It stays on for the chain, for every writer. */
  readonly postQuantum?: boolean | undefined;
}

export interface LedgerQuery {
  readonly session?: string | undefined;
  readonly domain?: string | undefined;
  readonly type?: CapsuleType | undefined;
  /** The id of the record whose children are wanted. */
  readonly parent?: string | undefined;
  readonly status?: string | undefined;
  /** Bounds on `trigger.timestamp`, both included. Text must name its time zone. */
  readonly since?: Date | string | undefined;
  readonly until?: Date | string | undefined;
  readonly id?: string | undefined;
  readonly hash?: string | undefined;
  readonly sequence?: number | undefined;
  /** Only records with a greater sequence, in either order. */
  readonly afterSequence?: number | undefined;
  readonly newestFirst?: boolean | undefined;
  readonly limit?: number | undefined;
}

export interface LedgerEntry {
  /** Ordinary values: `1.0` reads as `1` and a huge integer is rounded, so do not hash this. */
  readonly record: SealedCapsule;
  /** The sealed record on one line, exactly as it verifies. */
  readonly json: string;
}

export interface Resolved extends LedgerEntry {
  readonly value: unknown;
}

export interface Ledger {
  /**
   * Resolves once the record is durable. The draft is copied at once, and the order of calls is the order
   * in the chain. Appends in flight share a commit and wait in memory, so await them to slow a producer.
   */
  append(draft: CapsuleDraft): Promise<SealedCapsule>;
  /**
   * Wraps `action`, so that each call seals its intent before it runs and its outcome, a child record, after.
   * Audited calls made meanwhile become children too. If the intent cannot be sealed, the action does not run.
   */
  audit<This, Args extends unknown[], Result>(
    intent: Intent | ((...args: Args) => Intent),
    action: (this: This, ...args: Args) => Result,
    options?: AuditOptions,
  ): (this: This, ...args: Args) => Promise<Awaited<Result>>;
  /** The matching records that exist when iteration starts. It does not verify them. */
  read(query?: LedgerQuery): AsyncIterable<LedgerEntry>;
  /**
   * The record that a `capsule://` URI names, if this chain has it, and as `value` the part that the fragment
   * names. A chain's name is its agent's.
   */
  resolve(uri: string): Promise<Resolved | undefined>;
  /** A signed note of the chain's size and Merkle root. Kept elsewhere, it shows any later cut or rewrite. */
  checkpoint(): Promise<string>;
  /** Waits for the appends and audited calls in flight. */
  close(): Promise<void>;
}

/** Opens an agent's chain. Nothing is created on disk until the first append. */
export async function openLedger(options: LedgerOptions = {}): Promise<Ledger> {
  return new AgentLedger(options);
}

interface Waiting {
  readonly record: Unsealed;
  resolve(sealed: SealedCapsule): void;
  reject(error: Error): void;
}

/** Lorica's own writers use this class; programs get the `Ledger` interface. */
export class AgentLedger implements Ledger {
  /** The last record that `append` wrote. */
  lastSealed: Head | undefined;
  private readonly chain: Chain;
  private readonly postQuantum: boolean;
  private readonly queue: Waiting[] = [];
  private draining: Promise<void> | undefined;
  private nextCheckpoint: { size: number; atMs: number } | undefined;
  private lastAppend: Promise<unknown> = Promise.resolve();
  private closed = false;
  private readonly auditor = new Auditor((draft) => this.append(draft));
  readonly audit: Ledger["audit"] = (intent, action, options) => this.auditor.wrap(intent, action, options);

  constructor(options: LedgerOptions) {
    this.chain = new Chain(options);
    this.postQuantum = options.postQuantum ?? false;
  }

  append(draft: CapsuleDraft): Promise<SealedCapsule> {
    const queued = this.queue.length;
    const appended = new Promise<SealedCapsule>((resolve, reject) => {
      this.requireOpen();
      this.queue.push({ record: prepare(draft, this.chain.agent), resolve, reject });
      this.draining ??= this.drain();
    });
    if (this.queue.length > queued) this.lastAppend = appended;
    return appended;
  }

  /**
   * Appends what `next` makes of the newest record in `domain`, with no other writer in between. Resolves
   * to the domain's newest record afterwards. `next` may be called more than once.
   */
  async amend(
    domain: string,
    next: (newest: SealedCapsule | undefined) => CapsuleDraft | undefined,
  ): Promise<SealedCapsule | undefined> {
    this.requireOpen();
    let newest: SealedCapsule | undefined;
    const [row] = await this.chain.append((store) => {
      const everything = { after: -1, before: Number.MAX_SAFE_INTEGER, newestFirst: true, size: 1 };
      const [sequence] = store.find({ domain }, everything);
      newest = sequence === undefined ? undefined : entryOf(sequence, store.json(sequence)).record;
      const draft = next(newest);
      return draft ? [prepare(draft, this.chain.agent)] : [];
    }, this.postQuantum);
    return row ? JSON.parse(row.json) : newest;
  }

  async newest(query: LedgerQuery): Promise<SealedCapsule | undefined> {
    for await (const { record } of this.read({ ...query, newestFirst: true, limit: 1 })) return record;
    return undefined;
  }

  async count(query: LedgerQuery): Promise<number> {
    const everything = { after: -1, before: Number.MAX_SAFE_INTEGER, newestFirst: false, size: -1 };
    return (await this.consult((store) => store.find(filterOf(query), everything).length)) ?? 0;
  }

  async *read(query: LedgerQuery = {}): AsyncIterable<LedgerEntry> {
    const { afterSequence = -1, newestFirst = false, limit = Number.POSITIVE_INFINITY } = query;
    if (!Number.isInteger(afterSequence) || !(limit >= 0) || Math.floor(limit) !== limit) {
      throw new LoricaError("QUERY_INVALID", "afterSequence must be an integer, and limit an integer from 0");
    }
    const filter = filterOf(query);
    const head = await this.consult((store) => store.head());
    if (!head) return;
    const range = { after: afterSequence, before: head.sequence + 1, newestFirst };
    for (let left = limit; left > 0; left -= PAGE_RECORDS) {
      const size = Math.min(left, PAGE_RECORDS);
      const page = (await this.consult((store) => store.find(filter, { ...range, size }))) ?? [];
      for (const [index, sequence] of page.entries()) {
        yield entryOf(sequence, (await this.consult((store) => store.json(sequence))) ?? "");
        range[newestFirst ? "before" : "after"] = sequence;
        if (index % 16 === 15) await nextTurn(); // The driver frees its memory only between turns.
      }
      if (page.length < size) return;
    }
  }

  async resolve(uri: string): Promise<Resolved | undefined> {
    const { chain, id, hash_value, sequence, fragment } = parseCapsuleUri(uri);
    if (chain !== null && chain !== this.chain.agent) return undefined;
    const query = { id: id ?? undefined, hash: hash_value ?? undefined, sequence: sequence ?? undefined };
    for await (const entry of this.read({ ...query, newestFirst: true, limit: 1 })) {
      const value = resolveFragment(entry.record, fragment);
      return value === undefined ? undefined : { ...entry, value };
    }
    return undefined;
  }

  checkpoint(): Promise<string> {
    return this.checkpointTo("hand over");
  }

  async checkpointTo(purpose: Purpose): Promise<string> {
    this.requireOpen();
    // It covers every append made before this call, and does not wait for later ones.
    await this.lastAppend.catch(() => {});
    return this.chain.checkpoint(purpose);
  }

  async close(): Promise<void> {
    for (let calls = this.auditor.unfinished(); calls.length > 0; calls = this.auditor.unfinished())
      await Promise.all(calls);
    this.closed = true;
    await this.draining;
    this.chain.close();
  }

  private consult<T>(question: (store: Store) => T): Promise<T | undefined> {
    this.requireOpen();
    return this.chain.consult(question);
  }

  private async drain(): Promise<void> {
    do {
      await nextTurn(); // Lets this turn's other appends join the commit.
      const batch = this.takeBatch();
      try {
        const rows = await this.chain.append(() => batch.map(({ record }) => record), this.postQuantum);
        for (const [index, { record, resolve, reject }] of batch.entries()) {
          const row = rows[index];
          if (row) resolve(JSON.parse(row.json));
          else
            reject(new LoricaError("RECORD_DUPLICATE", `the chain has a record ${record.lookup[0]} already`));
        }
        this.lastSealed = rows.findLast(Boolean) ?? this.lastSealed;
        await this.checkpointIfDue(rows.findLast(Boolean));
      } catch (error) {
        for (const { reject } of batch) reject(error as Error);
      }
    } while (this.queue.length > 0);
    this.draining = undefined;
  }

  /** The records are durable by now, so a failure here is only a warning. */
  private async checkpointIfDue(last: Row | undefined): Promise<void> {
    const isDue = (): boolean => {
      const { size = 0, atMs = 0 } = this.nextCheckpoint ?? {};
      return last !== undefined && (last.sequence + 1 >= size || Date.now() >= atMs);
    };
    const after = (size: number, ms: number): void => {
      this.nextCheckpoint = { size: size + CHECKPOINT_EVERY_RECORDS, atMs: ms + CHECKPOINT_EVERY_MS };
    };
    try {
      if (!isDue()) return;
      // Another writer may have made one since.
      await this.chain.consult((store) => {
        const made = store.lastCheckpoint();
        after(made?.size ?? 0, made?.madeMs ?? store.signer(0)?.sinceMs ?? 0);
      });
      if (!isDue()) return;
      after(last?.sequence ?? 0, Date.now());
      await this.chain.checkpoint("keep");
    } catch (error) {
      process.emitWarning(`Lorica made no checkpoint: ${errorMessage(error)}`);
    }
  }

  private takeBatch(): Waiting[] {
    let bytes = 0;
    const last = this.queue.findIndex(({ record }, index) => {
      bytes += record.bytes;
      return bytes >= BATCH_BYTES_MAX || index + 1 === BATCH_RECORDS_MAX;
    });
    return this.queue.splice(0, last === -1 ? this.queue.length : last + 1);
  }

  private requireOpen(): void {
    if (this.closed) throw new LoricaError("LEDGER_CLOSED", "the ledger is closed");
  }
}

function filterOf(query: LedgerQuery): Filter {
  const [since, until] = [query.since, query.until].map((time) => {
    const text = time instanceof Date ? (time.toJSON() ?? "") : time;
    const canonical = text && canonicalTime(text);
    if (canonical || text === undefined) return canonical;
    throw new LoricaError("QUERY_INVALID", `${time} is not a time with a zone, such as 2026-05-01T09:30:00Z`);
  });
  return { ...query, since, until, id: query.id?.toLowerCase(), parent: query.parent?.toLowerCase() };
}

function entryOf(sequence: number, json: string): LedgerEntry {
  try {
    return { record: JSON.parse(json), json };
  } catch (cause) {
    throw new LoricaError("LEDGER_DAMAGED", `record ${sequence} is not JSON`, "run lorica verify", { cause });
  }
}

function nextTurn(): Promise<void> {
  return new Promise((resolve) => setImmediate(resolve));
}

// The public `Ledger` interface, and the part of its implementation that SQLite and PostgreSQL share.
import { setImmediate as nextTurn } from "node:timers/promises";
import { LoricaError } from "../base/errors.js";
import { parseExactIntegers } from "../base/exact-json.js";
import {
  type CapsuleDraft,
  type CapsuleType,
  canonicalTime,
  type SealedCapsule,
} from "../record/capsule/model.js";
import { parseCapsuleUri, resolveFragment } from "../record/capsule/uri.js";
import { type AuditOptions, Auditor, type Intent } from "./audit.js";
import type { Backend } from "./backend.js";
import type { CheckpointPurpose } from "./checkpoints.js";
import { prepareRecord, type Unsealed } from "./seal.js";
import type { ColumnFilter, Head, RecordRow } from "./store.js";

// These bound how long one commit keeps the event loop, and other writers, waiting.
const BATCH_RECORDS_MAX = 256;
const BATCH_BYTES_MAX = 1024 * 1024;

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
  /**
   * The record as ordinary values. `1.0` reads as `1` and a huge integer as a `JsonNumber`, so check hashes
   * against `json`, not this.
   */
  readonly record: SealedCapsule;
  /** The sealed record on one line, exactly as it verifies. */
  readonly json: string;
}

interface Resolved extends LedgerEntry {
  readonly value: unknown;
}

export interface Ledger {
  /**
   * Seals a record, and resolves once it is durable. The draft is copied immediately, and records enter the
   * chain in the order of the calls. Concurrent appends share a commit and wait in memory, so await them to
   * apply backpressure.
   */
  append(draft: CapsuleDraft): Promise<SealedCapsule>;
  /**
   * Wraps `action`, so that each call seals an intent record before it runs, and an outcome record, as a
   * child, afterwards. Audited calls that it makes become children too. If the intent cannot be sealed, the
   * action does not run.
   */
  audit<This, Args extends unknown[], Result>(
    intent: Intent | ((...args: Args) => Intent),
    action: (this: This, ...args: Args) => Result,
    options?: AuditOptions,
  ): (this: This, ...args: Args) => Promise<Awaited<Result>>;
  /** The matching records that exist when iteration starts. It does not verify them. */
  read(query?: LedgerQuery): AsyncIterable<LedgerEntry>;
  /**
   * Finds the record that a `capsule://` URI names, if this chain has it. `value` is the part that the URI's
   * fragment names. In a URI, a chain has the name of its agent.
   */
  resolve(uri: string): Promise<Resolved | undefined>;
  /**
   * A signed note of the chain's size and Merkle root. Store it elsewhere to detect any later truncation or
   * rewrite.
   */
  checkpoint(): Promise<string>;
  /** Waits for pending appends and audited calls, then closes the ledger. */
  close(): Promise<void>;
}

interface PendingAppend {
  readonly record: Unsealed;
  resolve(sealed: SealedCapsule): void;
  reject(error: Error): void;
}

/** Implements `Ledger` over any backend. It queues appends and commits them in batches. */
export class StoredLedger<Stored extends Backend> implements Ledger {
  /** The last record that this object wrote. */
  lastSealed: Head | undefined;
  /** Receives each record that this object writes, once it is durable. */
  onSealed: ((record: SealedCapsule) => void) | undefined;
  private readonly queue: PendingAppend[] = [];
  private draining: Promise<void> | undefined;
  private lastAppend: Promise<unknown> = Promise.resolve();
  private closed = false;
  private readonly auditor = new Auditor((draft) => this.append(draft));
  readonly audit: Ledger["audit"] = (intent, action, options) => this.auditor.wrap(intent, action, options);

  constructor(
    protected readonly chain: Stored,
    protected readonly postQuantum: boolean,
  ) {}

  append(draft: CapsuleDraft): Promise<SealedCapsule> {
    const queued = this.queue.length;
    const appended = new Promise<SealedCapsule>((resolve, reject) => {
      this.requireOpen();
      this.queue.push({ record: prepareRecord(draft, this.chain.agent), resolve, reject });
      this.draining ??= this.drain();
    });
    if (this.queue.length > queued) this.lastAppend = appended;
    return appended;
  }

  async *read(query: LedgerQuery = {}): AsyncIterable<LedgerEntry> {
    const { afterSequence = -1, newestFirst = false, limit = Number.POSITIVE_INFINITY } = query;
    if (!Number.isInteger(afterSequence) || !(limit >= 0) || Math.floor(limit) !== limit) {
      throw new LoricaError("QUERY_INVALID", "afterSequence must be an integer, and limit an integer from 0");
    }
    const filter = toColumnFilter(query);
    this.requireOpen();
    const range = { after: afterSequence, before: await this.chain.size(), newestFirst, size: limit };
    for await (const { sequence, json } of this.chain.rows(filter, range)) {
      yield parseLedgerEntry(sequence, json);
      this.requireOpen();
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

  async checkpointTo(purpose: CheckpointPurpose): Promise<string> {
    this.requireOpen();
    // The checkpoint covers every append made before this call, and does not wait for later ones.
    await this.lastAppend.catch(() => {});
    return this.chain.checkpoint(purpose);
  }

  async close(): Promise<void> {
    for (let calls = this.auditor.unfinished(); calls.length > 0; calls = this.auditor.unfinished())
      await Promise.all(calls);
    this.closed = true;
    await this.draining;
    await this.chain.close();
  }

  /** Runs between commits, once `last` is durable and acknowledged. */
  protected async afterCommit(_last: RecordRow): Promise<void> {}

  /** Every record that this object writes passes through here, once it is durable. */
  protected noteSealed(row: RecordRow): SealedCapsule {
    const sealed: SealedCapsule = JSON.parse(row.json);
    this.lastSealed = row;
    this.onSealed?.(sealed);
    return sealed;
  }

  private async drain(): Promise<void> {
    do {
      await nextTurn(); // Lets other appends from this event loop turn join the commit.
      const batch = this.takeBatch();
      try {
        const rows = await this.chain.append(
          batch.map(({ record }) => record),
          this.postQuantum,
        );
        for (const [index, { record, resolve, reject }] of batch.entries()) {
          const row = rows[index];
          if (row) resolve(this.noteSealed(row));
          else
            reject(new LoricaError("RECORD_DUPLICATE", `the chain has a record ${record.lookup[0]} already`));
        }
        const last = rows.findLast(Boolean);
        if (last) await this.afterCommit(last);
      } catch (error) {
        for (const { reject } of batch) reject(error as Error);
      }
    } while (this.queue.length > 0);
    this.draining = undefined;
  }

  private takeBatch(): PendingAppend[] {
    let bytes = 0;
    const last = this.queue.findIndex(({ record }, index) => {
      bytes += record.bytes;
      return bytes >= BATCH_BYTES_MAX || index + 1 === BATCH_RECORDS_MAX;
    });
    return this.queue.splice(0, last === -1 ? this.queue.length : last + 1);
  }

  protected requireOpen(): void {
    if (this.closed) throw new LoricaError("LEDGER_CLOSED", "the ledger is closed");
  }
}

export function toColumnFilter(query: LedgerQuery): ColumnFilter {
  const [since, until] = [query.since, query.until].map((time) => {
    const text = time instanceof Date ? (time.toJSON() ?? "") : time;
    const canonical = text && canonicalTime(text);
    if (canonical || text === undefined) return canonical;
    throw new LoricaError("QUERY_INVALID", `${time} is not a time with a zone, such as 2026-05-01T09:30:00Z`);
  });
  return { ...query, since, until, id: query.id?.toLowerCase(), parent: query.parent?.toLowerCase() };
}

/**
 * Parses a stored record. Throws `LEDGER_DAMAGED` if it is not JSON, or is one of Lorica's and lacks a
 * section.
 */
export function parseLedgerEntry(sequence: number, json: string): LedgerEntry {
  const damaged = (flaw: string, cause?: unknown): LoricaError =>
    new LoricaError("LEDGER_DAMAGED", `record ${sequence} ${flaw}`, "run lorica verify", { cause });
  let record: SealedCapsule;
  try {
    record = parseExactIntegers(json);
  } catch (cause) {
    throw damaged("is not JSON", cause);
  }
  if (String(record?.domain).startsWith("lorica.") && !hasAllSections(record))
    throw damaged("lacks a section");
  return { record, json };
}

/** Lorica's readers assume that its own records have these sections. */
function hasAllSections({
  trigger,
  context,
  reasoning,
  authority,
  execution,
  outcome,
}: SealedCapsule): boolean {
  return [trigger?.timestamp, context?.environment, reasoning, authority, execution, outcome].every(Boolean);
}

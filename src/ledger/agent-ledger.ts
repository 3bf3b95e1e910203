import { errorMessage } from "../base/errors.js";
import type { CapsuleDraft, SealedCapsule } from "../record/capsule/model.js";
import { consistencyProof } from "../record/proof/merkle.js";
import type { StoredRecord } from "./backend.js";
import { type ChainOptions, SqliteChain } from "./chain.js";
import { treeOf } from "./checkpoints.js";
import { type LedgerQuery, parseLedgerEntry, StoredLedger, toColumnFilter } from "./ledger.js";
import { prepareRecord } from "./seal.js";
import { ledgerPath, type RecordRow } from "./store.js";

const CHECKPOINT_EVERY_RECORDS = 10_000;
const CHECKPOINT_EVERY_MS = 10 * 60_000;

export interface AgentLedgerOptions extends ChainOptions {
  /** Also signs each record with ML-DSA-65. Once turned on, it stays on for every writer of the chain. */
  readonly postQuantum?: boolean | undefined;
}

/**
 * An agent's ledger in SQLite, with periodic checkpoints. Lorica's own code uses this class; library users
 * get the narrower `Ledger` interface.
 */
export class AgentLedger extends StoredLedger<SqliteChain> {
  private nextCheckpoint: { size: number; atMs: number } | undefined;

  constructor(options: AgentLedgerOptions) {
    super(new SqliteChain(options), options.postQuantum ?? false);
  }

  /** The SQLite file, which does not exist until the first append. */
  get path(): string {
    return ledgerPath(this.chain.folder);
  }

  /**
   * An atomic read-then-append: passes the newest record in `domain` to `next`, and appends the draft that it
   * returns, if any, with no other writer in between. Resolves to the domain's newest record afterwards.
   * `next` may be called more than once.
   */
  async appendAfterNewest(
    domain: string,
    next: (newest: SealedCapsule | undefined) => CapsuleDraft | undefined,
  ): Promise<SealedCapsule | undefined> {
    this.requireOpen();
    let newest: SealedCapsule | undefined;
    const [row] = await this.chain.appendWith((store) => {
      const everything = { after: -1, before: Number.MAX_SAFE_INTEGER, newestFirst: true, size: 1 };
      const [sequence] = store.find({ domain }, everything);
      newest = sequence === undefined ? undefined : parseLedgerEntry(sequence, store.json(sequence)).record;
      const draft = next(newest);
      return draft ? [prepareRecord(draft, this.chain.agent)] : [];
    }, this.postQuantum);
    return row ? this.noteSealed(row) : newest;
  }

  async newest(query: LedgerQuery): Promise<SealedCapsule | undefined> {
    for await (const { record } of this.read({ ...query, newestFirst: true, limit: 1 })) return record;
    return undefined;
  }

  async count(query: LedgerQuery): Promise<number> {
    return (await this.sequences(query)).length;
  }

  /** The sequence numbers of the records that `read` would return. */
  async sequences(query: LedgerQuery): Promise<number[]> {
    const { afterSequence: after = -1, newestFirst = false, limit: size = -1 } = query;
    this.requireOpen();
    const range = { after, before: Number.MAX_SAFE_INTEGER, newestFirst, size };
    return (await this.chain.read((store) => store.find(toColumnFilter(query), range))) ?? [];
  }

  /** The unparsed records with sequences from `from` up to, but not including, `before`. */
  lines(from: number, before: number): AsyncIterable<StoredRecord> {
    this.requireOpen();
    return this.chain.rows({}, { after: from - 1, before, newestFirst: false, size: before - from });
  }

  size(): Promise<number> {
    this.requireOpen();
    return this.chain.size();
  }

  /** A Merkle proof that the first `size` records start with the first `oldSize`. */
  consistencyProof(oldSize: number, size: number): Promise<string[]> {
    this.requireOpen();
    return this.chain.write((store) => consistencyProof(treeOf(store), oldSize, size));
  }

  /**
   * Makes a checkpoint if one is due. The records are already durable, so a failure here is only a warning.
   */
  protected override async afterCommit(last: RecordRow): Promise<void> {
    const isDue = (): boolean => {
      const { size = 0, atMs = 0 } = this.nextCheckpoint ?? {};
      const leftMs = atMs - Date.now(); // This exceeds the interval if the clock was set back.
      return last.sequence + 1 >= size || leftMs <= 0 || leftMs > CHECKPOINT_EVERY_MS;
    };
    const scheduleAfter = (size: number, ms: number): void => {
      this.nextCheckpoint = { size: size + CHECKPOINT_EVERY_RECORDS, atMs: ms + CHECKPOINT_EVERY_MS };
    };
    try {
      if (!isDue()) return;
      // Another writer may have made one since.
      await this.chain.read((store) => {
        const made = store.lastCheckpoint();
        scheduleAfter(made?.size ?? 0, made?.madeMs ?? store.signer(0)?.sinceMs ?? 0);
      });
      if (!isDue()) return;
      scheduleAfter(last.sequence, Date.now());
      await this.chain.checkpoint("keep");
    } catch (error) {
      process.emitWarning(`Lorica made no checkpoint: ${errorMessage(error)}`);
    }
  }
}

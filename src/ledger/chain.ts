import { setImmediate as nextTurn } from "node:timers/promises";
import { errorMessage, LoricaError } from "../base/errors.js";
import { agentFolder, resolveAgent, resolveHome } from "../base/home.js";
import { needsAnchorUploader, startAnchorTimer, startAnchorUploader } from "./anchors/queue.js";
import type { Backend, StoredRecord } from "./backend.js";
import { type CheckpointPurpose, checkpointNow } from "./checkpoints.js";
import type { SigningKey } from "./keys/signing-key.js";
import { lostLedgerError, openUnlessLost } from "./lost-ledger.js";
import type { Unsealed } from "./seal.js";
import { Sealer } from "./sealer.js";
import { storageError, whenUnlocked } from "./sqlite.js";
import { type ColumnFilter, ledgerPath, type RecordRow, type SequenceRange, Store } from "./store.js";

const PAGE_RECORDS = 512;

export interface ChainOptions {
  /** Default: `LORICA_HOME`, else the platform's data folder. */
  readonly home?: string | undefined;
  /** Default: `LORICA_AGENT`, else a name derived from the workspace. */
  readonly agent?: string | undefined;
}

/** The error for an agent that has no ledger: it either never had one, or has lost it. */
export function noChainError(agent: string, home: string = resolveHome()): LoricaError {
  const hint = "`lorica run` starts one; or name another agent with --agent";
  return (
    lostLedgerError(agentFolder(home, agent)) ??
    new LoricaError("LEDGER_EMPTY", `agent ${agent} has no chain yet`, hint)
  );
}

/**
 * The SQLite backend: one agent's database and signing keys. Each operation waits for other processes' locks,
 * and only writing creates files.
 */
export class SqliteChain implements Backend {
  readonly home: string;
  readonly agent: string;
  readonly folder: string;
  readonly sealer: Sealer;
  readonly #path: string;
  #store: Store | undefined;
  #wrote = false;
  #confirmedEpoch = -1;

  constructor(options: ChainOptions) {
    this.agent = resolveAgent(options.agent, options.home);
    this.home = resolveHome(options.home);
    this.folder = agentFolder(this.home, this.agent);
    this.sealer = new Sealer(this.agent, this.folder);
    this.#path = ledgerPath(this.folder);
  }

  /** Runs a query on the store. Resolves to undefined if the ledger does not exist yet. */
  read<T>(query: (store: Store) => T): Promise<T | undefined> {
    return this.#attempt("read", () => {
      this.#store ??= openUnlessLost(this.folder);
      return this.#store && query(this.#store);
    });
  }

  /**
   * Runs `work` in a write transaction, creating the ledger if needed. Its changes are durable when this
   * resolves.
   */
  write<T>(work: (store: Store) => T): Promise<T> {
    return this.#attempt("write", () => {
      const store = this.#open();
      return store.write(() => work(store));
    });
  }

  /** Like `write`, for asynchronous work. Nothing else may use this chain until it ends. */
  async writeAsync<T>(work: (store: Store) => Promise<T>): Promise<T> {
    const store = await this.#attempt("write", () => this.#open());
    return store
      .writeAsync(() => work(store))
      .catch((error) => Promise.reject(storageError("write", this.#path, error)));
  }

  async size(): Promise<number> {
    return ((await this.read((store) => store.head()))?.sequence ?? -1) + 1;
  }

  async *rows(filter: ColumnFilter, wanted: SequenceRange): AsyncIterable<StoredRecord> {
    const range = { ...wanted };
    for (let left = wanted.size; left > 0; left -= PAGE_RECORDS) {
      range.size = Math.min(left, PAGE_RECORDS);
      const page = (await this.read((store) => store.find(filter, range))) ?? [];
      for (const [index, sequence] of page.entries()) {
        yield { sequence, json: (await this.read((store) => store.json(sequence))) ?? "" };
        range[range.newestFirst ? "before" : "after"] = sequence;
        if (index % 16 === 15) await nextTurn(); // The driver frees memory only between event loop turns.
      }
      if (page.length < range.size) return;
    }
  }

  append(records: readonly Unsealed[], postQuantum: boolean): Promise<(RecordRow | undefined)[]> {
    return this.appendWith(() => records, postQuantum);
  }

  /** Like `append`, but calls `records` under the write lock, so that it can depend on the chain's state. */
  async appendWith(
    records: (store: Store) => readonly Unsealed[],
    postQuantum: boolean,
  ): Promise<(RecordRow | undefined)[]> {
    const rows = await this.write((store) => this.sealer.append(store, records(store), postQuantum));
    // The records are already durable, so a failure here is only a warning.
    if (this.sealer.epoch > this.#confirmedEpoch)
      await this.confirmKey().catch((error) =>
        process.emitWarning(`Lorica could not update a key file: ${errorMessage(error)}`),
      );
    return rows;
  }

  async rotate(postQuantum: boolean): Promise<void> {
    await this.write((store) => this.sealer.rotate(store, postQuantum));
    await this.confirmKey();
  }

  /**
   * Marks the current key as announced in the key file, and destroys older secret keys. Every writer does
   * this once, because the process that announced the key may have died before it could.
   */
  async confirmKey(): Promise<void> {
    this.#confirmedEpoch = await this.write((store) => {
      const epoch = store.signer()?.epoch ?? -1;
      if (epoch >= 0) this.sealer.confirmKey(epoch);
      return epoch;
    });
  }

  /** Returns a checkpoint of the whole chain, and starts anchoring it if anchors are set up. */
  async checkpoint(purpose: CheckpointPurpose = "hand over"): Promise<string> {
    const exists = await this.read(() => true);
    if (!exists) throw noChainError(this.agent, this.home);
    const made = await this.write((store) => {
      const checkpoint = checkpointNow(store, this.sealer, purpose);
      if (!checkpoint) throw noChainError(this.agent, this.home);
      const needsTimer = store.anchors.schedule(this.folder, checkpoint.size);
      return { ...checkpoint, needsTimer, needsCourier: store.anchors.requests().some(needsAnchorUploader) };
    });
    if (made.needsCourier) startAnchorUploader(this.home, this.agent);
    if (made.needsTimer) startAnchorTimer(this.home, this.agent);
    return made.note;
  }

  close(): void {
    const store = this.#store;
    this.#store = undefined;
    try {
      if (this.#wrote) store?.flushWal();
    } catch (error) {
      // The records are durable in the write-ahead log, so a failure here is only a warning.
      const { message } = storageError("write", this.#path, error);
      process.emitWarning(`${message}; the newest records stay in ${this.#path}-wal`, "Lorica");
    } finally {
      store?.close();
    }
  }

  #open(): Store {
    this.#store ??= openUnlessLost(this.folder) ?? Store.create(this.#path);
    this.#wrote = true;
    return this.#store;
  }

  async #attempt<T>(action: "read" | "write", step: () => T): Promise<T> {
    try {
      return await whenUnlocked(step);
    } catch (error) {
      throw storageError(action, this.#path, error);
    }
  }
}

/** Runs one job on an agent's chain, and closes it. */
export async function withChain<T>(
  options: ChainOptions,
  job: (chain: SqliteChain) => Promise<T>,
): Promise<T> {
  const chain = new SqliteChain(options);
  try {
    return await job(chain);
  } finally {
    chain.close();
  }
}

/** Calls `use` with the keys of `epoch`, which must not be retired. */
export function withSigningKey<T>(
  options: ChainOptions,
  epoch: number,
  use: (key: SigningKey) => T,
): Promise<T> {
  return withChain(options, (chain) =>
    chain.write((store) => {
      const signer = store.signer(epoch);
      if (!signer) throw noChainError(chain.agent);
      return use(chain.sealer.key(signer));
    }),
  );
}

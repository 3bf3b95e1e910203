import type { CapsuleDraft, CapsuleType, SealedCapsule } from "../capsule/index.js";
import { LoricaError } from "../errors.js";
import { agentFolder, resolveAgent, resolveHome } from "../home.js";
import { ensureIdentity, identityPath, readIdentity, type SigningKey } from "../keys/index.js";
import { prepare, seal, type Unsealed } from "./seal.js";
import { storageError, whenUnlocked } from "./sqlite.js";
import { ledgerPath, type Row, Store } from "./store.js";

// These bound how long one commit keeps the event loop, and other writers, waiting.
const BATCH_RECORDS_MAX = 256;
const BATCH_BYTES_MAX = 1024 * 1024;
const PAGE_RECORDS = 512;

export interface LedgerOptions {
  /** Default: `LORICA_HOME`, else the platform's data folder. */
  readonly home?: string | undefined;
  /** Default: `LORICA_AGENT`, else a name derived from the workspace. */
  readonly agent?: string | undefined;
}

export interface LedgerQuery {
  readonly session?: string | undefined;
  readonly domain?: string | undefined;
  readonly type?: CapsuleType | undefined;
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

export interface Ledger {
  /**
   * Resolves once the record is durable. The draft is copied at once, and the order of calls is the order
   * in the chain. Appends in flight share a commit and wait in memory, so await them to slow a producer.
   */
  append(draft: CapsuleDraft): Promise<SealedCapsule>;
  /** The matching records that exist when iteration starts. It does not verify them. */
  read(query?: LedgerQuery): AsyncIterable<LedgerEntry>;
  /** Waits for the appends in flight. */
  close(): Promise<void>;
}

/** Opens an agent's chain. Nothing is created on disk until the first append. */
export async function openLedger(options: LedgerOptions = {}): Promise<Ledger> {
  const agent = resolveAgent(options.agent);
  return new AgentLedger(agent, agentFolder(resolveHome(options.home), agent));
}

interface Waiting {
  readonly record: Unsealed;
  resolve(sealed: SealedCapsule): void;
  reject(error: Error): void;
}

class AgentLedger implements Ledger {
  private readonly path: string;
  private readonly queue: Waiting[] = [];
  private draining: Promise<void> | undefined;
  private store: Store | undefined;
  private key: SigningKey | undefined;
  private wrote = false;
  private closed = false;

  constructor(
    private readonly agent: string,
    private readonly folder: string,
  ) {
    this.path = ledgerPath(folder);
  }

  append(draft: CapsuleDraft): Promise<SealedCapsule> {
    return new Promise((resolve, reject) => {
      this.requireOpen();
      this.queue.push({ record: prepare(draft, this.agent), resolve, reject });
      this.draining ??= this.drain();
    });
  }

  async *read(query: LedgerQuery = {}): AsyncIterable<LedgerEntry> {
    const { afterSequence = -1, newestFirst = false, limit = Number.POSITIVE_INFINITY } = query;
    if (!Number.isInteger(afterSequence) || !(limit >= 0) || Math.floor(limit) !== limit) {
      throw new LoricaError("QUERY_INVALID", "afterSequence must be an integer, and limit an integer from 0");
    }
    const head = await this.consult((store) => store.head());
    if (!head) return;
    const range = { after: afterSequence, before: head.sequence + 1, newestFirst };
    for (let left = limit; left > 0; left -= PAGE_RECORDS) {
      const size = Math.min(left, PAGE_RECORDS);
      const page = (await this.consult((store) => store.find(query, { ...range, size }))) ?? [];
      for (const [index, sequence] of page.entries()) {
        yield entryOf(sequence, (await this.consult((store) => store.json(sequence))) ?? "");
        range[newestFirst ? "before" : "after"] = sequence;
        if (index % 16 === 15) await nextTurn(); // The driver frees its memory only between turns.
      }
      if (page.length < size) return;
    }
  }

  async close(): Promise<void> {
    this.closed = true;
    await this.draining;
    const { store } = this;
    this.store = undefined;
    try {
      if (this.wrote) store?.settle();
    } catch (error) {
      throw storageError("write", this.path, error);
    } finally {
      store?.close();
    }
  }

  private async consult<T>(question: (store: Store) => T): Promise<T | undefined> {
    try {
      return await whenUnlocked(() => {
        this.requireOpen();
        this.store ??= Store.open(this.path);
        return this.store && question(this.store);
      });
    } catch (error) {
      throw storageError("read", this.path, error);
    }
  }

  private async drain(): Promise<void> {
    do {
      await nextTurn(); // Lets this turn's other appends join the commit.
      const batch = this.takeBatch();
      try {
        const rows = await whenUnlocked(() => this.commit(batch));
        for (const [index, { record, resolve, reject }] of batch.entries()) {
          const row = rows[index];
          if (row) resolve(JSON.parse(row.json));
          else
            reject(
              new LoricaError("RECORD_DUPLICATE", `the chain has a record ${record.columns.id} already`),
            );
        }
      } catch (error) {
        for (const { reject } of batch) reject(storageError("write", this.path, error));
      }
    } while (this.queue.length > 0);
    this.draining = undefined;
  }

  private takeBatch(): Waiting[] {
    let bytes = 0;
    const last = this.queue.findIndex(({ record }, index) => {
      bytes += record.bytes;
      return bytes >= BATCH_BYTES_MAX || index + 1 === BATCH_RECORDS_MAX;
    });
    return this.queue.splice(0, last === -1 ? this.queue.length : last + 1);
  }

  /** A row for each record, or undefined for one whose id is taken. */
  private commit(batch: readonly Waiting[]): (Row | undefined)[] {
    this.store ??= Store.create(this.path);
    const { store } = this;
    const rows = store.write(() => {
      const key = this.signingKey(store);
      let head = store.head();
      return batch.map(({ record }) => {
        const row = seal(record, head, key);
        if (!store.insert(row)) return undefined;
        head = row;
        return row;
      });
    });
    this.wrote = true;
    return rows;
  }

  /** The chain says which key signs next. Any other would leave records that never verify. */
  private signingKey(store: Store): SigningKey {
    const signer = store.signer();
    if (signer === undefined) {
      this.key = ensureIdentity(this.folder).active;
      store.addSigner(this.key.epoch, this.key.publicKey);
    } else if (this.key?.publicKey !== signer) {
      this.key = readIdentity(this.folder)?.keys.find((key) => key.publicKey === signer);
    }
    if (this.key) return this.key;
    throw new LoricaError(
      "KEY_MISSING",
      `the key that signs the chain of agent ${this.agent} is not in ${identityPath(this.folder)}`,
      "restore that file from a backup, or start a new chain under another agent name",
    );
  }

  private requireOpen(): void {
    if (this.closed) throw new LoricaError("LEDGER_CLOSED", "the ledger is closed");
  }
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

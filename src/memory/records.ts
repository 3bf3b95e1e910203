import { refuseLater } from "../base/stored.js";
import { CONTENT_BYTES_MAX, invalid } from "./capture.js";
import { type Certifier, Custodian } from "./custodian.js";
import type { Content } from "./model.js";
import { Opener, type Unlocked } from "./opener.js";
import { damaged, type Filing, type Sealed } from "./store.js";
import type { State } from "./tables.js";

export interface MemoryOptions {
  /** Default: `LORICA_HOME`, else the platform's data folder. */
  readonly home?: string | undefined;
  /** Default: `LORICA_AGENT`, else a name derived from the workspace. */
  readonly agent?: string | undefined;
  /**
   * The passphrase that unlocks the vault, or that a new vault will use. Default: `LORICA_VAULT_PASSPHRASE`.
   */
  readonly passphrase?: string | undefined;
}

export interface Opened<Payload extends Content> extends Sealed {
  readonly block: Buffer;
  /**
   * The record's own key. Data derived from the record is encrypted with it too, and so is erased with the
   * record.
   */
  readonly key: Buffer;
  readonly content: Payload;
}

/**
 * Reads and writes a vault's encrypted records. Memories, profiles, grants and rules are each a kind of
 * record.
 */
export class Records {
  readonly custodian: Custodian;
  readonly opener: Opener;
  #hasReconciled = false;

  constructor(options: MemoryOptions, buildRecord?: Certifier) {
    this.custodian = new Custodian(options, buildRecord);
    this.opener = new Opener(this.custodian.store, options.passphrase);
  }

  /**
   * Adds a record. Resolves to its CID once it is durable, sealed in the ledger and written to the key
   * backup.
   */
  async append<Payload extends Content>(content: Payload, metadata: Omit<Filing, "kind">): Promise<string> {
    if (content.kind !== "messages" && Buffer.byteLength(JSON.stringify(content)) > CONTENT_BYTES_MAX)
      throw invalid(`a ${content.kind} holds at most ${CONTENT_BYTES_MAX} bytes`);
    if (!this.#hasReconciled) await this.custodian.settle();
    this.#hasReconciled = true;
    const place = await this.custodian.store.append(
      { ...metadata, kind: content.kind },
      (sql, previous, share) => this.opener.seal(sql, content, previous, share),
    );
    await this.custodian.sealUpTo(place);
    await this.custodian.passOn();
    return place.cid;
  }

  /** Reconciles the store with the ledger and loads the vault key. Call it before reading. */
  async settle(): Promise<State> {
    const state = await this.custodian.settle();
    if (state.count > 0) await this.custodian.store.database.read((sql) => this.opener.unlock(sql));
    return state;
  }

  /** Loads the vault's keys, and creates the vault if it does not exist. */
  async unlock(): Promise<Unlocked> {
    // Throws if the vault was lost, so that a new one cannot silently replace it.
    await this.custodian.settle();
    return this.custodian.store.database.write((sql) => this.opener.unlock(sql));
  }

  /**
   * Yields the records of one kind from `first` to `last`, inclusive. Expired records are skipped, because
   * after a clock jump they stay in the store for a day before they are erased.
   */
  async *read<Payload extends Content>(
    kind: Payload["kind"],
    first: number,
    last = first,
  ): AsyncIterable<Opened<Payload>> {
    for await (const opened of this.readKept<Payload>(kind, first, last))
      if (opened.expiresMs === undefined || opened.expiresMs > Date.now()) yield opened;
  }

  /**
   * Like `read`, but includes expired records, so that the index is still complete if the clock is corrected.
   */
  async *readKept<Payload extends Content>(
    kind: Payload["kind"],
    first: number,
    last: number,
  ): AsyncIterable<Opened<Payload>> {
    for await (const sealed of this.custodian.store.live(first, last)) {
      const block = sealed.block ?? (await this.custodian.fetchEvicted(sealed.cid));
      const opened = this.opener.open(sealed, block);
      if (!opened) await this.#requireForgotten(sealed.cid);
      if (opened?.content.kind !== kind) continue;
      if ("version" in opened.content) refuseLater(`the ${kind} in this vault`, opened.content.version);
      yield { ...sealed, block, key: opened.key, content: opened.content as Payload };
    }
  }

  /** Returns undefined if there is no record of that kind with this CID, or if it has been forgotten. */
  async find<Payload extends Content>(
    kind: Payload["kind"],
    cid: string,
  ): Promise<Opened<Payload> | undefined> {
    const position = await this.custodian.store.positionOf(cid);
    if (position !== undefined) for await (const opened of this.read<Payload>(kind, position)) return opened;
    return undefined;
  }

  /** Yields all records of one kind, or only those with `label`, oldest first. */
  async *select<Payload extends Content>(
    kind: Payload["kind"],
    label?: string,
  ): AsyncIterable<Opened<Payload>> {
    await this.settle();
    for (const { position } of await this.custodian.store.select({ kind, label }))
      yield* this.read<Payload>(kind, position);
  }

  async newest<Payload extends Content>(kind: Payload["kind"]): Promise<Opened<Payload> | undefined> {
    await this.settle();
    // Retry, because another process may replace and erase the record between the lookup and the read.
    for (let tried = -1; ; ) {
      const position = await this.custodian.store.newestOf(kind);
      if (position < 0 || position === tried) return undefined;
      for await (const opened of this.read<Payload>(kind, position)) return opened;
      tried = position;
    }
  }

  async close(): Promise<void> {
    this.opener.close();
    await this.custodian.close();
  }

  /**
   * Throws unless the ledger has an erasure certificate for the record. A share that is missing without one
   * is damage.
   */
  async #requireForgotten(cid: string): Promise<void> {
    await this.custodian.settle();
    if ((await this.custodian.store.select({ cid })).length > 0) throw damaged(this.custodian.store, cid);
  }
}

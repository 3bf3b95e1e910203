import { rejectNewerVersion } from "../base/stored.js";
import { CONTENT_BYTES_MAX, invalidMemoryError } from "./capture.js";
import { KeyHolder, type UnlockedKeys } from "./key-holder.js";
import { KeylessVault, type MemoryRecordBuilder } from "./keyless-vault.js";
import type { BlockContent } from "./model.js";
import { damagedMemoryError, type EncryptedRecord, type RecordMetadata } from "./store.js";
import type { VaultState } from "./tables.js";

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

export interface DecryptedRecord<Payload extends BlockContent> extends EncryptedRecord {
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
export class VaultRecords {
  readonly keyless: KeylessVault;
  readonly keys: KeyHolder;
  #hasReconciled = false;

  constructor(options: MemoryOptions, buildRecord?: MemoryRecordBuilder) {
    this.keyless = new KeylessVault(options, buildRecord);
    this.keys = new KeyHolder(this.keyless.store, options.passphrase);
  }

  /**
   * Adds a record. Resolves to its CID once it is durable, sealed in the ledger and written to the key
   * backup.
   */
  async append<Payload extends BlockContent>(
    content: Payload,
    metadata: Omit<RecordMetadata, "kind">,
  ): Promise<string> {
    if (content.kind !== "messages" && Buffer.byteLength(JSON.stringify(content)) > CONTENT_BYTES_MAX)
      throw invalidMemoryError(`a ${content.kind} holds at most ${CONTENT_BYTES_MAX} bytes`);
    if (!this.#hasReconciled) await this.keyless.reconcile();
    this.#hasReconciled = true;
    const place = await this.keyless.store.append(
      { ...metadata, kind: content.kind },
      (sql, previous, share) => this.keys.encryptRecord(sql, content, previous, share),
    );
    await this.keyless.sealUpTo(place);
    await this.keyless.propagateChanges();
    return place.cid;
  }

  /** Reconciles the store with the ledger and loads the vault key. Call it before reading. */
  async reconcile(): Promise<VaultState> {
    const state = await this.keyless.reconcile();
    if (state.count > 0) await this.keyless.store.database.read((sql) => this.keys.unlock(sql));
    return state;
  }

  /** Loads the vault's keys, and creates the vault if it does not exist. */
  async unlock(): Promise<UnlockedKeys> {
    // Throws if the vault was lost, so that a new one cannot silently replace it.
    await this.keyless.reconcile();
    return this.keyless.store.database.write((sql) => this.keys.unlock(sql));
  }

  /**
   * Yields the records of one kind from `first` to `last`, inclusive. Expired records are skipped, because
   * after a clock jump they stay in the store for a day before they are erased.
   */
  async *read<Payload extends BlockContent>(
    kind: Payload["kind"],
    first: number,
    last = first,
  ): AsyncIterable<DecryptedRecord<Payload>> {
    for await (const opened of this.readIncludingExpired<Payload>(kind, first, last))
      if (opened.expiresMs === undefined || opened.expiresMs > Date.now()) yield opened;
  }

  /**
   * Like `read`, but includes expired records, so that the index is still complete if the clock is corrected.
   */
  async *readIncludingExpired<Payload extends BlockContent>(
    kind: Payload["kind"],
    first: number,
    last: number,
  ): AsyncIterable<DecryptedRecord<Payload>> {
    for await (const sealed of this.keyless.store.live(first, last)) {
      const block = sealed.block ?? (await this.keyless.fetchEvicted(sealed.cid));
      const opened = this.keys.decryptRecord(sealed, block);
      if (!opened) await this.#requireForgotten(sealed.cid);
      if (opened?.content.kind !== kind) continue;
      if ("version" in opened.content)
        rejectNewerVersion(`the ${kind} in this vault`, opened.content.version);
      yield { ...sealed, block, key: opened.key, content: opened.content as Payload };
    }
  }

  /** Returns undefined if there is no record of that kind with this CID, or if it has been forgotten. */
  async find<Payload extends BlockContent>(
    kind: Payload["kind"],
    cid: string,
  ): Promise<DecryptedRecord<Payload> | undefined> {
    const position = await this.keyless.store.positionOf(cid);
    if (position !== undefined) for await (const opened of this.read<Payload>(kind, position)) return opened;
    return undefined;
  }

  /** Yields all records of one kind, or only those with `label`, oldest first. */
  async *select<Payload extends BlockContent>(
    kind: Payload["kind"],
    label?: string,
  ): AsyncIterable<DecryptedRecord<Payload>> {
    await this.reconcile();
    for (const { position } of await this.keyless.store.select({ kind, label }))
      yield* this.read<Payload>(kind, position);
  }

  async newest<Payload extends BlockContent>(
    kind: Payload["kind"],
  ): Promise<DecryptedRecord<Payload> | undefined> {
    await this.reconcile();
    // Retry, because another process may replace and erase the record between the lookup and the read.
    for (let tried = -1; ; ) {
      const position = await this.keyless.store.newestOf(kind);
      if (position < 0 || position === tried) return undefined;
      for await (const opened of this.read<Payload>(kind, position)) return opened;
      tried = position;
    }
  }

  async close(): Promise<void> {
    this.keys.close();
    await this.keyless.close();
  }

  /**
   * Throws unless the ledger has an erasure certificate for the record. A share that is missing without one
   * is damage.
   */
  async #requireForgotten(cid: string): Promise<void> {
    await this.keyless.reconcile();
    if ((await this.keyless.store.select({ cid })).length > 0)
      throw damagedMemoryError(this.keyless.store, cid);
  }
}

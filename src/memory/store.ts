import { createHmac } from "node:crypto";
import { join } from "node:path";
import { LoricaError } from "../base/errors.js";
import { PrivateDatabase } from "../ledger/private-database.js";
import type { Queries } from "../ledger/queries.js";
import { deriveKey } from "./cipher.js";
import { KeyShareFile } from "./key-shares.js";
import type { BlockKind } from "./model.js";
import {
  EMPTY_VAULT_STATE,
  readVaultSalt,
  readVaultState,
  VAULT_DATABASE_FORMAT,
  type VaultState,
} from "./tables.js";

const PAGE_ROWS = 256;

/** Identifies a block by its index in the vault and by its CID. */
export interface BlockRef {
  readonly position: number;
  readonly cid: string;
}

/** The stored form of a record that has not been forgotten. */
export interface EncryptedRecord extends BlockRef {
  /** Undefined if the block was evicted, which means that only the replicas have it. */
  readonly block: Buffer | undefined;
  readonly wrappedKey: Buffer;
  readonly vectors: Buffer | undefined;
  readonly expiresMs: number | undefined;
  readonly generation: number;
}

/**
 * A block's unencrypted metadata. `kind` is null if it was forgotten, and `bytes` is null if it was evicted.
 */
export interface BlockSummary extends BlockRef {
  readonly bytes: number | null;
  readonly kind: BlockKind | null;
  readonly addedMs: number | null;
  readonly expiresMs: number | null;
}

export interface NewBlock {
  readonly cid: string;
  readonly block: Buffer;
  readonly wrappedKey: Buffer;
}

/** The metadata of a record that can be used without the vault key. */
export interface RecordMetadata {
  readonly kind: BlockKind;
  /** The session, or the subject of a profile or grant. Only a keyed hash of it is stored. */
  readonly label: string | undefined;
  readonly expiresMs?: number | undefined;
  /**
   * Guards against concurrent updates: the newest record with this label must still be at this position (-1
   * for none).
   */
  readonly after?: number | undefined;
}

export interface RecordSelection extends Partial<Pick<RecordMetadata, "kind" | "label">> {
  readonly cid?: string | undefined;
  readonly beforeMs?: number | undefined;
}

interface LiveRow {
  readonly position: number;
  readonly cid: ArrayBuffer;
  readonly bytes: ArrayBuffer | null;
  readonly wrapped_key: ArrayBuffer;
  readonly sealed: ArrayBuffer | null;
  readonly expires_ms: number | null;
  readonly generation: number;
}

/**
 * Stores an agent's blocks, wrapped keys, shares and search index. No content can be read without the vault
 * key.
 */
export class MemoryStore {
  readonly database: PrivateDatabase;
  #shares: KeyShareFile | undefined;

  constructor(readonly folder: string) {
    this.database = new PrivateDatabase(join(folder, "memory.db"), VAULT_DATABASE_FORMAT);
  }

  get exists(): boolean {
    return this.database.exists;
  }

  get shares(): KeyShareFile {
    return this.openShares(false);
  }

  async state(): Promise<VaultState> {
    return this.exists ? this.database.read(readVaultState) : EMPTY_VAULT_STATE;
  }

  /**
   * Appends a block. `make` runs under the write lock, so the previous CID and the share that it gets stay
   * valid.
   */
  append(
    { kind, label, expiresMs, after }: RecordMetadata,
    make: (sql: Queries, previous: string | null, share: Buffer) => NewBlock,
  ): Promise<BlockRef> {
    return this.database.write((sql) => {
      const { count: position, head } = readVaultState(sql);
      const tag = hashLabel(sql, kind, label);
      if (
        after !== undefined &&
        after !== sql.value("coalesce(max(position), -1)", "live WHERE tag = ?", tag)
      )
        throw new LoricaError("MEMORY_CHANGED", `that ${kind} was changed meanwhile`, "try again");
      const { cid, block, wrappedKey } = make(sql, head, this.openShares(position === 0).allocate(position));
      sql.prepared("INSERT INTO blocks VALUES (?, ?, ?)").run([position, cid, block]);
      sql
        .prepared("INSERT INTO live VALUES (?, ?, ?, ?, ?, ?)")
        .run([position, kind, wrappedKey, tag, Date.now(), expiresMs ?? null]);
      enqueue(sql, position);
      return { position, cid };
    });
  }

  /** Returns the CIDs of up to `count` blocks from `first` on, including forgotten ones. */
  async cids(first: number, count: number): Promise<string[]> {
    const from = "(SELECT cid, position FROM blocks WHERE position >= ? ORDER BY position LIMIT ?)";
    return (
      (await this.database.read((sql) =>
        sql.value<string[]>("json_group_array(cid ORDER BY position)", from, first, count),
      )) ?? []
    );
  }

  async positionOf(cid: string): Promise<number | undefined> {
    return this.exists ? this.database.read((sql) => findPosition(sql, cid)) : undefined;
  }

  async block(
    position: number,
  ): Promise<{ cid: string; bytes: Buffer | undefined; isLive: boolean } | undefined> {
    const query = `SELECT CAST(cid AS BLOB) AS cid, CAST(bytes AS BLOB) AS bytes, live.position IS NOT NULL AS live
      FROM blocks LEFT JOIN live USING (position) WHERE blocks.position = ?`;
    const row = await this.database.read(
      (sql) =>
        sql.prepared(query).get([position]) as
          | { cid: Buffer; bytes: Buffer | null; live: number }
          | undefined,
    );
    return row && { cid: String(row.cid), bytes: row.bytes ?? undefined, isLive: row.live === 1 };
  }

  /** Returns the matching records that have not been forgotten, oldest first. */
  select({
    cid,
    kind = "messages",
    label,
    beforeMs = Number.MAX_SAFE_INTEGER,
  }: RecordSelection): Promise<BlockRef[]> {
    if (cid !== undefined) return this.#selectBlocks("cid = ?", () => [cid]);
    return this.#selectBlocks("kind = ?1 AND (?2 IS NULL OR tag = ?2) AND added_ms < ?3", (sql) => [
      kind,
      hashLabel(sql, kind, label),
      beforeMs,
    ]);
  }

  /** The position of the newest live record of a kind, or -1. */
  async newestOf(kind: BlockKind): Promise<number> {
    const newest = (sql: Queries): number | undefined =>
      sql.value<number>("coalesce(max(position), -1)", "live WHERE kind = ?", kind);
    return (this.exists ? await this.database.read(newest) : undefined) ?? -1;
  }

  expiredBy(ms: number): Promise<BlockRef[]> {
    return this.#selectBlocks("expires_ms <= ?", () => [ms]);
  }

  async countLive(): Promise<Partial<Record<BlockKind, number>>> {
    const from = "(SELECT kind, count(*) AS amount FROM live GROUP BY kind)";
    return (
      (await this.database.read((sql) => sql.value<object>("json_group_object(kind, amount)", from))) ?? {}
    );
  }

  /** Returns the metadata of up to `count` blocks before position `before`, newest first. */
  async inventory(before: number, count: number): Promise<BlockSummary[]> {
    const fields =
      "'position', position, 'cid', cid, 'bytes', length(bytes), 'kind', kind, 'addedMs', added_ms, 'expiresMs', expires_ms";
    const from =
      "(SELECT * FROM blocks LEFT JOIN live USING (position) WHERE position < ? ORDER BY position DESC LIMIT ?)";
    const all = `json_group_array(json_object(${fields}) ORDER BY position DESC)`;
    return (await this.database.read((sql) => sql.value<BlockSummary[]>(all, from, before, count))) ?? [];
  }

  /** Yields the records from `first` to `last`, inclusive, that have not been forgotten. */
  async *live(first: number, last: number): AsyncIterable<EncryptedRecord> {
    const query = `SELECT position, ${selectAsBlob("cid")}, CAST(bytes AS BLOB) AS bytes, ${selectAsBlob("wrapped_key")},
        CAST(sealed AS BLOB) AS sealed, expires_ms, generation
      FROM live JOIN blocks USING (position) LEFT JOIN vectors USING (position), state WHERE position BETWEEN ? AND ? ORDER BY position`;
    for (let start = first; start <= last; start += PAGE_ROWS) {
      const rows = await this.database.read(
        (sql) => sql.prepared(query).all([start, Math.min(last, start + PAGE_ROWS - 1)]) as LiveRow[],
      );
      for (const { position, cid, bytes, wrapped_key, sealed, expires_ms, generation } of rows)
        yield {
          position,
          cid: Buffer.from(cid).toString(),
          generation,
          block: bytes ? Buffer.from(bytes) : undefined,
          wrappedKey: Buffer.from(wrapped_key),
          vectors: sealed ? Buffer.from(sealed) : undefined,
          expiresMs: expires_ms ?? undefined,
        };
    }
  }

  /**
   * Carries out the erasure certificate with this sequence number. The shares are overwritten first, so the
   * rows are already unreadable if their deletion is interrupted.
   */
  async erase(cids: readonly string[], certificate: number): Promise<void> {
    await this.database.write((sql) => {
      const positions = cids.flatMap((cid) => findPosition(sql, cid) ?? []);
      this.shares.erase(positions);
      for (const position of positions) {
        for (const table of ["live", "vectors"]) sql.run(`DELETE FROM ${table} WHERE position = ?`, position);
        sql.run("DELETE FROM segments WHERE ? BETWEEN first AND last", position);
        enqueue(sql, position);
      }
      sql.run("UPDATE state SET last_erasure = max(last_erasure, ?)", certificate);
    });
    await this.database.scrub(false);
  }

  openShares(mayCreate: boolean): KeyShareFile {
    this.#shares ??= new KeyShareFile(join(this.folder, "shares"), mayCreate);
    return this.#shares;
  }

  close(): void {
    this.#shares?.close();
    this.#shares = undefined;
    this.database.close();
  }

  async #selectBlocks(
    condition: string,
    parameters: (sql: Queries) => (string | number | null)[],
  ): Promise<BlockRef[]> {
    if (!this.exists) return [];
    const places = "json_group_array(json_object('position', position, 'cid', cid) ORDER BY position)";
    return (
      (await this.database.read((sql) =>
        sql.value<BlockRef[]>(
          places,
          `live JOIN blocks USING (position) WHERE ${condition}`,
          ...parameters(sql),
        ),
      )) ?? []
    );
  }
}

/**
 * Selects a column as bytes. Corruption can change a cell's type, and SQLite checks types only when writing.
 */
function selectAsBlob(column: string): string {
  return `CAST(coalesce(${column}, '') AS BLOB) AS ${column}`;
}

function findPosition(sql: Queries, cid: string): number | undefined {
  return sql.value<number>("json_quote(position)", "blocks WHERE cid = ?", cid);
}

/**
 * Queues a block for the backup and every replica. Call it in the transaction of the change, so that none is
 * missed.
 */
function enqueue(sql: Queries, position: number): void {
  sql.run("INSERT INTO outbox (target, position) SELECT name, ? FROM targets", position);
}

/**
 * Hashes a label with the vault's salt, so that records can be found by label with no vault key and no stored
 * name.
 */
function hashLabel(sql: Queries, kind: BlockKind, label: string | undefined): string | null {
  if (label === undefined) return null;
  return createHmac("sha256", deriveKey(readVaultSalt(sql), "tags"))
    .update(`${kind}\n${label}`)
    .digest("hex");
}

export function damagedMemoryError(store: MemoryStore, cid: string): LoricaError {
  return new LoricaError(
    "MEMORY_ALTERED",
    `memory ${cid} cannot be decrypted: its block, key or key share is damaged in ${store.folder}`,
    `restore the vault from its backup, or continue without this memory: lorica memory forget ${cid}`,
  );
}

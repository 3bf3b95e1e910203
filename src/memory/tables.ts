// The schema of `memory.db`. `blocks` has a row for every block ever added, and `live` has the wrapped keys
// of those that have not been forgotten. docs/reference/formats.md describes each table.
import type { Queries } from "../ledger/queries.js";

export const VAULT_DATABASE_FORMAT = {
  version: 1,
  schema: `
    CREATE TABLE blocks (position INTEGER PRIMARY KEY, cid TEXT NOT NULL UNIQUE, bytes BLOB) STRICT;
    CREATE TABLE live (position INTEGER PRIMARY KEY, kind TEXT NOT NULL, wrapped_key BLOB NOT NULL, tag TEXT,
      added_ms INTEGER NOT NULL, expires_ms INTEGER) STRICT;
    CREATE INDEX live_by_kind ON live (kind);
    CREATE INDEX live_by_expiry ON live (expires_ms) WHERE expires_ms IS NOT NULL;
    CREATE TABLE vectors (position INTEGER PRIMARY KEY, sealed BLOB NOT NULL) STRICT;
    CREATE TABLE segments (first INTEGER PRIMARY KEY, last INTEGER NOT NULL, sealed BLOB NOT NULL) STRICT;
    CREATE TABLE targets (name TEXT PRIMARY KEY, settings TEXT NOT NULL, error TEXT) STRICT;
    CREATE TABLE outbox (id INTEGER PRIMARY KEY AUTOINCREMENT, target TEXT NOT NULL, position INTEGER NOT NULL) STRICT;
    CREATE INDEX outbox_by_target ON outbox (target);
    CREATE TABLE state (salt TEXT NOT NULL, last_erasure INTEGER NOT NULL DEFAULT -1, generation INTEGER NOT NULL DEFAULT 0,
      guardian_until_ms INTEGER, local_bytes_max INTEGER, courier_until_ms INTEGER NOT NULL DEFAULT 0, custody TEXT) STRICT;
    INSERT INTO state (salt) VALUES (hex(randomblob(32)))`,
};

export interface VaultState {
  /** The number of blocks, including forgotten ones. */
  readonly count: number;
  /** The CID of the newest block. */
  readonly head: string | null;
  /** The ledger sequence number of the last erasure certificate that has been carried out. */
  readonly lastErasure: number;
  /** Increases with each new vault key. It is 0 until the first key exists. */
  readonly generation: number;
  readonly guardianUntilMs: number | null;
}

export const EMPTY_VAULT_STATE: VaultState = {
  count: 0,
  head: null,
  lastErasure: -1,
  generation: 0,
  guardianUntilMs: null,
};

export function readVaultState(sql: Queries): VaultState {
  const fields = `'count', coalesce((SELECT max(position) FROM blocks) + 1, 0),
    'head', (SELECT cid FROM blocks ORDER BY position DESC LIMIT 1),
    'lastErasure', last_erasure, 'generation', generation, 'guardianUntilMs', guardian_until_ms`;
  return sql.value<VaultState>(`json_object(${fields})`, "state") as VaultState;
}

/**
 * Returns the secret behind everything that must be computed without the vault key: label hashes, tombstones
 * and the key of the backup's slots.
 */
export function readVaultSalt(sql: Queries): string {
  return sql.value<string>("json_quote(salt)", "state") as string;
}

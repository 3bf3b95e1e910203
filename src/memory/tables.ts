import type { Queries } from "../ledger/queries.js";

export const FORMAT = {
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

export interface State {
  readonly count: number;
  readonly head: string | null;
  /** The sequence of the last certificate that has been carried out. */
  readonly lastErasure: number;
  /** Rises with each new vault key. It is 0 until there is one. */
  readonly generation: number;
  readonly guardianUntilMs: number | null;
}

export const EMPTY: State = { count: 0, head: null, lastErasure: -1, generation: 0, guardianUntilMs: null };

export function stateIn(sql: Queries): State {
  const fields = `'count', coalesce((SELECT max(position) FROM blocks) + 1, 0),
    'head', (SELECT cid FROM blocks ORDER BY position DESC LIMIT 1),
    'lastErasure', last_erasure, 'generation', generation, 'guardianUntilMs', guardian_until_ms`;
  return sql.value<State>(`json_object(${fields})`, "state") as State;
}

/** Keys what the custodian must be able to work out with no vault key: tags, tombstones and the backup's slots. */
export function saltIn(sql: Queries): string {
  return sql.value<string>("json_quote(salt)", "state") as string;
}

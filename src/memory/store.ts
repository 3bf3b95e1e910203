import { createHmac } from "node:crypto";
import { join } from "node:path";
import { PrivateDatabase, type Queries } from "../ledger/index.js";
import { Shares } from "./shares.js";

const FORMAT = {
  version: 1,
  schema: `
    CREATE TABLE blocks (position INTEGER PRIMARY KEY, cid TEXT NOT NULL UNIQUE, bytes BLOB) STRICT;
    CREATE TABLE live (position INTEGER PRIMARY KEY, wrapped_key BLOB NOT NULL, session TEXT, added_ms INTEGER NOT NULL, expires_ms INTEGER) STRICT;
    CREATE INDEX live_by_expiry ON live (expires_ms) WHERE expires_ms IS NOT NULL;
    CREATE TABLE vectors (position INTEGER PRIMARY KEY, sealed BLOB NOT NULL) STRICT;
    CREATE TABLE segments (first INTEGER PRIMARY KEY, last INTEGER NOT NULL, sealed BLOB NOT NULL) STRICT;
    CREATE TABLE state (session_salt TEXT NOT NULL, last_erasure INTEGER NOT NULL) STRICT;
    INSERT INTO state VALUES (hex(randomblob(16)), -1)`,
};
const PAGE = 256;

export interface State {
  readonly count: number;
  readonly head: string | null;
  /** The sequence of the last certificate that has been carried out. */
  readonly lastErasure: number;
}

export interface Place {
  readonly position: number;
  readonly cid: string;
}

/** A memory that has not been forgotten, as it is stored. */
export interface Sealed extends Place {
  readonly block: Buffer;
  readonly wrappedKey: Buffer;
  readonly vectors: Buffer | undefined;
  readonly expiresMs: number | undefined;
}

export type Made = Pick<Sealed, "cid" | "block" | "wrappedKey">;

export interface Selection {
  readonly cid?: string | undefined;
  readonly session?: string | undefined;
  readonly beforeMs?: number | undefined;
}

type Bytes = ArrayBuffer | null;

/** An agent's blocks, wrapped keys, shares and index. It holds nothing that opens without the vault key. */
export class MemoryStore {
  readonly #database: PrivateDatabase;
  #shares: Shares | undefined;

  constructor(readonly folder: string) {
    this.#database = new PrivateDatabase(join(folder, "memory.db"), FORMAT);
  }

  get exists(): boolean {
    return this.#database.exists;
  }

  get shares(): Shares {
    return this.#openShares(false);
  }

  async state(): Promise<State> {
    return this.exists ? this.#database.read(stateIn) : { count: 0, head: null, lastErasure: -1 };
  }

  /** `make` gets the head and a fresh share while no other writer can move either. */
  append(
    facts: { session: string | undefined; expiresMs: number | undefined },
    make: (previous: string | null, share: Buffer) => Made,
  ): Promise<Place> {
    return this.#database.write((sql) => {
      const { count: position, head } = stateIn(sql);
      const { cid, block, wrappedKey } = make(head, this.#openShares(position === 0).forNew(position));
      sql.prepared("INSERT INTO blocks VALUES (?, ?, ?)").run([position, cid, block]);
      const row = [position, wrappedKey, tagOf(sql, facts.session), Date.now(), facts.expiresMs ?? null];
      sql.prepared("INSERT INTO live VALUES (?, ?, ?, ?, ?)").run(row);
      return { position, cid };
    });
  }

  /** Of the blocks from `first` on, forgotten ones too. */
  async cids(first: number, count: number): Promise<string[]> {
    const from = "(SELECT cid, position FROM blocks WHERE position >= ? ORDER BY position LIMIT ?)";
    return (
      (await this.#database.read((sql) =>
        sql.value<string[]>("json_group_array(cid ORDER BY position)", from, first, count),
      )) ?? []
    );
  }

  async positionOf(cid: string): Promise<number | undefined> {
    return this.exists
      ? this.#database.read((sql) => sql.value<number>("json_quote(position)", "blocks WHERE cid = ?", cid))
      : undefined;
  }

  async block(position: number): Promise<{ cid: string; bytes: Buffer; isLive: boolean } | undefined> {
    const query =
      "SELECT CAST(cid AS BLOB) AS cid, bytes, live.position IS NOT NULL AS live FROM blocks LEFT JOIN live USING (position) WHERE blocks.position = ?";
    const row = await this.#database.read(
      (sql) =>
        sql.prepared(query).get([position]) as
          | { cid: Buffer; bytes: Buffer | null; live: number }
          | undefined,
    );
    return row && { cid: String(row.cid), bytes: row.bytes ?? Buffer.alloc(0), isLive: row.live === 1 };
  }

  /** The live memories that fit. */
  select({ cid, session, beforeMs = Number.MAX_SAFE_INTEGER }: Selection): Promise<Place[]> {
    if (cid !== undefined) return this.#places("cid = ?", () => [cid]);
    return this.#places("(?1 IS NULL OR session = ?1) AND added_ms < ?2", (sql) => [
      tagOf(sql, session),
      beforeMs,
    ]);
  }

  async countLive(): Promise<number> {
    return (await this.#database.read((sql) => sql.value<number>("json_quote(count(*))", "live"))) ?? 0;
  }

  expired(): Promise<Place[]> {
    return this.#places("expires_ms <= ?", () => [Date.now()]);
  }

  /** Both ends are included. */
  async *live(first: number, last: number): AsyncIterable<Sealed> {
    const query = `SELECT position, cid, bytes, wrapped_key, sealed, expires_ms FROM live JOIN blocks USING (position) LEFT JOIN vectors USING (position)
      WHERE position BETWEEN ? AND ? ORDER BY position`;
    for (let start = first; start <= last; start += PAGE) {
      const rows = await this.#database.read(
        (sql) =>
          sql.prepared(query).all([start, Math.min(last, start + PAGE - 1)]) as (Place & {
            bytes: Bytes;
            wrapped_key: ArrayBuffer;
            sealed: Bytes;
            expires_ms: number | null;
          })[],
      );
      for (const { position, cid, bytes, wrapped_key, sealed, expires_ms } of rows)
        yield {
          position,
          cid,
          block: Buffer.from(bytes ?? new ArrayBuffer(0)),
          wrappedKey: Buffer.from(wrapped_key),
          vectors: sealed ? Buffer.from(sealed) : undefined,
          expiresMs: expires_ms ?? undefined,
        };
    }
  }

  /** The shares go first: without them, what is deleted here could not be opened anyway. */
  async erase(cids: readonly string[], certificate: number): Promise<void> {
    await this.#database.write((sql) => {
      const positions = cids.flatMap(
        (cid) => sql.value<number>("json_quote(position)", "blocks WHERE cid = ?", cid) ?? [],
      );
      this.shares.erase(positions);
      for (const position of positions) {
        for (const table of ["live", "vectors"]) sql.run(`DELETE FROM ${table} WHERE position = ?`, position);
        sql.run("DELETE FROM segments WHERE ? BETWEEN first AND last", position);
      }
      sql.run("UPDATE state SET last_erasure = max(last_erasure, ?)", certificate);
    });
    await this.#database.scrub(false);
  }

  async keepVectors(all: readonly (readonly [position: number, sealed: Buffer])[]): Promise<void> {
    const query = "INSERT OR REPLACE INTO vectors SELECT position, ? FROM live WHERE position = ?";
    await this.#database.write((sql) =>
      all.map(([position, sealed]) => sql.prepared(query).run([sealed, position])),
    );
  }

  async segments(): Promise<[first: number, last: number][]> {
    return (
      (await this.#database.read((sql) =>
        sql.value<[number, number][]>("json_group_array(json_array(first, last) ORDER BY first)", "segments"),
      )) ?? []
    );
  }

  async segment(first: number): Promise<Buffer | undefined> {
    const row = await this.#database.read(
      (sql) =>
        sql.prepared("SELECT sealed FROM segments WHERE first = ?").get([first]) as
          | { sealed: Buffer }
          | undefined,
    );
    return row?.sealed;
  }

  /** Kept only if nothing was forgotten since `asOf`: it might hold that, under a key made without its share. */
  async keepSegment(
    first: number,
    last: number,
    asOf: State,
    seal: (shares: Buffer) => Buffer,
  ): Promise<void> {
    await this.#database.write((sql) => {
      if (stateIn(sql).lastErasure !== asOf.lastErasure) return;
      sql.run("DELETE FROM segments WHERE first <= ? AND last >= ?", last, first);
      sql
        .prepared("INSERT INTO segments VALUES (?, ?, ?)")
        .run([first, last, seal(this.shares.read(first, last))]);
    });
  }

  close(): void {
    this.#shares?.close();
    this.#shares = undefined;
    this.#database.close();
  }

  #openShares(mayCreate: boolean): Shares {
    this.#shares ??= new Shares(join(this.folder, "shares"), mayCreate);
    return this.#shares;
  }

  async #places(
    condition: string,
    parameters: (sql: Queries) => (string | number | null)[],
  ): Promise<Place[]> {
    if (!this.exists) return [];
    const places = "json_group_array(json_object('position', position, 'cid', cid) ORDER BY position)";
    return (
      (await this.#database.read((sql) =>
        sql.value<Place[]>(
          places,
          `live JOIN blocks USING (position) WHERE ${condition}`,
          ...parameters(sql),
        ),
      )) ?? []
    );
  }
}

function stateIn(sql: Queries): State {
  const fields = `'count', coalesce((SELECT max(position) FROM blocks) + 1, 0),
    'head', (SELECT cid FROM blocks ORDER BY position DESC LIMIT 1), 'lastErasure', last_erasure`;
  return sql.value<State>(`json_object(${fields})`, "state") as State;
}

/** Lets whoever names a session find its memories, without the vault key and without storing the name. */
function tagOf(sql: Queries, session: string | undefined): string | null {
  if (session === undefined) return null;
  return createHmac("sha256", sql.value<string>("json_quote(session_salt)", "state") ?? "")
    .update(session)
    .digest("hex");
}

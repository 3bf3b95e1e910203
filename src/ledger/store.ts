import { existsSync } from "node:fs";
import { dirname, join } from "node:path";
import { LoricaError } from "../base/errors.js";
import { syncFolder } from "../base/files.js";
import type { Json, JsonObject } from "../record/capsule/canonical.js";
import { columnOf } from "../record/proof/entry.js";
import type { KeyStatement } from "../record/proof/succession.js";
import { AnchorQueue } from "./anchors/queue.js";
import { Queries } from "./queries.js";
import { CREATE_SCHEMA, identifyDatabase, LOOKUP_COLUMNS } from "./schema.js";
import { connect, createPrivateFile, type Database, inTransaction } from "./sqlite.js";

// Plain fsync on macOS stops at the drive's cache, hence `fullfsync`.
const SETTINGS = `
  PRAGMA synchronous = FULL;
  PRAGMA fullfsync = ON;
  PRAGMA cache_size = -2048;
  PRAGMA journal_size_limit = 8388608;`;

export interface Head {
  readonly sequence: number;
  readonly hash: string;
}

/** The values of the lookup columns, in their order. */
export type Lookup = readonly Json[];

export interface RecordRow extends Head {
  readonly lookup: Lookup;
  readonly json: string;
}

export interface StoredSigner {
  readonly epoch: number;
  readonly publicKey: string;
  /** The sequence of the record that announced this key. */
  readonly sequence: number;
  /** True if every record must also have an ML-DSA signature. */
  readonly everyRecord: boolean;
  readonly sinceMs: number;
}

/** The SQL condition for each filter, with one parameter. The most selective come first. */
export const CONDITIONS = {
  sequence: "sequence = ?",
  id: "id = ?",
  parent: "parent_id = ?",
  session: "session_id = ?",
  domain: "domain = ?",
  type: "type = ?",
  hash: "hash = ?",
  status: "status = ?",
  since: "time >= ?",
  until: "time <= ?",
} as const;

export type ColumnFilter = { readonly [Name in keyof typeof CONDITIONS]?: string | number | undefined };

/** Selects at most `size` records, with sequences strictly between `after` and `before`. */
export interface SequenceRange {
  readonly after: number;
  readonly before: number;
  readonly newestFirst: boolean;
  readonly size: number;
}

export function lookupOf(record: JsonObject): Lookup {
  return LOOKUP_COLUMNS.map((column) => columnOf(record, column));
}

export function ledgerPath(agentFolder: string): string {
  return join(agentFolder, "ledger.db");
}

/**
 * The SQL operations on one chain's SQLite database. Any method may throw `SQLITE_BUSY`, and can then be
 * retried.
 */
export class Store {
  readonly anchors: AnchorQueue;
  private readonly sql: Queries;

  /** `database` must be a ledger. */
  constructor(private readonly database: Database) {
    this.sql = new Queries(database);
    this.anchors = new AnchorQueue(this.sql);
  }

  /** Opens the store at `path`. Returns undefined if the file is missing or has no tables. */
  static open(path: string): Store | undefined {
    return existsSync(path) ? Store.attach(path, false) : undefined;
  }

  static create(path: string): Store {
    createPrivateFile(path);
    return Store.attach(path, true) as Store;
  }

  private static attach(path: string, create: boolean): Store | undefined {
    const database = connect(path, "mode=rw");
    let store: Store | undefined;
    try {
      database.exec(SETTINGS);
      const kind = identifyDatabase(database, path);
      if (kind === "other")
        throw new LoricaError(
          "LEDGER_FOREIGN",
          `${path} is not a Lorica ledger`,
          "if it was one, restore it from a backup",
        );
      if (kind === "blank" && !create) return undefined;
      if (kind === "blank") createTables(database, path);
      store = new Store(database);
      return store;
    } finally {
      if (!store) database.close();
    }
  }

  /** Runs `work` in a write transaction. Its changes are durable when this returns. */
  write<T>(work: () => T): T {
    return inTransaction(this.database, work);
  }

  /** Like `write`, for asynchronous work. Nothing else may use this store until it ends. */
  async writeAsync<T>(work: () => Promise<T>): Promise<T> {
    this.database.exec("BEGIN IMMEDIATE");
    try {
      const result = await work();
      this.database.exec("COMMIT");
      return result;
    } finally {
      if (this.database.inTransaction) this.database.exec("ROLLBACK");
    }
  }

  head(): Head | undefined {
    return this.sql.value(
      "json_object('sequence', sequence, 'hash', hash)",
      "records ORDER BY sequence DESC LIMIT 1",
    );
  }

  /** The key that the next record must be signed with, or that of one epoch. A new chain has none. */
  signer(epoch: number = Number.MAX_SAFE_INTEGER): StoredSigner | undefined {
    const fields =
      "'epoch', epoch, 'publicKey', public_key, 'sequence', sequence, 'everyRecord', json(iif(every_record, 'true', 'false')), 'sinceMs', since_ms";
    return this.sql.value(
      `json_object(${fields})`,
      "signers WHERE epoch <= ? ORDER BY epoch DESC LIMIT 1",
      epoch,
    );
  }

  /** All of the chain's keys, oldest first. */
  signers(): StoredSigner[] {
    return Array.from(
      { length: (this.signer()?.epoch ?? -1) + 1 },
      (_, epoch) => this.signer(epoch) ?? [],
    ).flat();
  }

  addSigner({ epoch, ed25519, sequence, every_record }: KeyStatement): void {
    this.sql.run(
      "INSERT INTO signers VALUES (?, ?, ?, ?, ?)",
      epoch,
      ed25519,
      sequence,
      Number(every_record),
      Date.now(),
    );
  }

  /** Inserts a record. Returns false, and changes nothing, if the chain already has one with this id. */
  insert({ sequence, hash, lookup, json }: RecordRow): boolean {
    const sql = "INSERT INTO records VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?) ON CONFLICT (id) DO NOTHING";
    return this.sql.run(sql, sequence, hash, ...lookup, json) === 1;
  }

  /** The sequences of matching records. */
  find(filter: ColumnFilter, page: SequenceRange): number[] {
    const wanted = Object.entries(CONDITIONS).flatMap(([name, test]) => {
      const value = filter[name as keyof ColumnFilter];
      return value === undefined
        ? []
        : { test, value: typeof value === "number" ? value : String(value).toWellFormed() };
    });
    // A unary plus stops SQLite from using a column's index, so it uses that of the most selective condition.
    const conditions = wanted.map(({ test }, index) => `AND ${index > 0 ? "+" : ""}${test}`);
    const order = `ORDER BY sequence ${page.newestFirst ? "DESC" : "ASC"}`;
    const from = `(SELECT sequence FROM records WHERE sequence > ? AND sequence < ? ${conditions.join(" ")} ${order} LIMIT ?)`;
    const values = [page.after, page.before, ...wanted.map(({ value }) => value), page.size];
    return this.sql.value(`json_group_array(sequence ${order})`, from, ...values) ?? [];
  }

  hashes(start: number, end: number): string[] {
    return (
      this.sql.value(
        "json_group_array(hash ORDER BY sequence)",
        "records WHERE sequence >= ? AND sequence < ?",
        start,
        end,
      ) ?? []
    );
  }

  subtree(start: number, end: number): string | undefined {
    return this.sql.value("json_quote(hash)", "subtrees WHERE start = ? AND stop = ?", start, end);
  }

  subtrees(): [start: number, end: number][] {
    return this.sql.value("json_group_array(json_array(start, stop))", "subtrees") ?? [];
  }

  addSubtree(start: number, end: number, hash: string): void {
    this.sql.run("INSERT INTO subtrees VALUES (?, ?, ?)", start, end, hash);
  }

  lastCheckpoint(): { size: number; madeMs: number; note: string } | undefined {
    return this.sql.value(
      "json_object('size', size, 'madeMs', made_ms, 'note', note)",
      "checkpoints ORDER BY size DESC LIMIT 1",
    );
  }

  addCheckpoint(size: number, note: string): void {
    this.sql.run(
      "INSERT INTO checkpoints VALUES (?, ?, ?) ON CONFLICT DO UPDATE SET note = excluded.note",
      size,
      Date.now(),
      note,
    );
  }

  json(sequence: number): string {
    const sql = "SELECT CAST(record AS BLOB) AS record FROM records WHERE sequence = ?";
    return (
      (this.sql.prepared(sql).get([sequence]) as { record: Buffer } | undefined)?.record.toString() ?? ""
    );
  }

  close(): void {
    this.sql.forget();
    this.database.close();
  }

  /**
   * Moves the write-ahead log into the main file. The driver would do so only after its statements are
   * garbage collected.
   */
  flushWal(): void {
    this.database.exec("PRAGMA wal_checkpoint(PASSIVE)");
  }
}

function createTables(database: Database, path: string): void {
  // The agent's folder, `agents` and the home may all be new. SQLite syncs only the first of them.
  const agents = dirname(dirname(path));
  for (const folder of [agents, dirname(agents)]) syncFolder(folder);
  database.exec("PRAGMA journal_mode = WAL");
  inTransaction(database, () => {
    if (identifyDatabase(database, path) === "blank") database.exec(CREATE_SCHEMA);
  });
}

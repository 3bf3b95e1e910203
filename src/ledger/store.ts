import { closeSync, existsSync, openSync } from "node:fs";
import { dirname, join } from "node:path";
import { errorCode, LoricaError } from "../errors.js";
import { makePrivateFolder, syncFolder } from "../files.js";
import { connect, type Database, inTransaction, type Statement } from "./sqlite.js";

const APPLICATION_ID = 0x4c4f5249; // "LORI"
const FORMAT_VERSION = 1;

// This text is part of the format: a ledger is compared with it.
// `record` comes last, so that reading the other columns never walks its overflow pages.
const SCHEMA = `
  CREATE TABLE records (
    sequence INTEGER PRIMARY KEY,
    id TEXT NOT NULL UNIQUE,
    type TEXT NOT NULL,
    domain TEXT NOT NULL,
    session_id TEXT,
    hash TEXT NOT NULL,
    record TEXT NOT NULL
  ) STRICT;
  CREATE INDEX records_by_session ON records (session_id);
  CREATE INDEX records_by_domain ON records (domain);
  CREATE INDEX records_by_type ON records (type);
  CREATE TABLE signers (epoch INTEGER PRIMARY KEY, public_key TEXT NOT NULL) STRICT;
  PRAGMA application_id = ${APPLICATION_ID};
  PRAGMA user_version = ${FORMAT_VERSION};`;

// Plain fsync on macOS stops at the drive's cache, hence `fullfsync`.
const SETTINGS = `
  PRAGMA synchronous = FULL;
  PRAGMA fullfsync = ON;
  PRAGMA cache_size = -2048;
  PRAGMA journal_size_limit = 8388608;`;

/** A sealed record, beside copies of the fields that it is looked up by. */
export interface Row {
  readonly sequence: number;
  readonly id: string;
  readonly type: string;
  readonly domain: string;
  readonly session: string | null;
  readonly hash: string;
  readonly json: string;
}

export interface Filter {
  readonly session?: string | undefined;
  readonly domain?: string | undefined;
  readonly type?: string | undefined;
}

export function ledgerPath(agentFolder: string): string {
  return join(agentFolder, "ledger.db");
}

/** Whose database this is. A ledger of a version that we cannot read is an error. */
export function identify(database: Database, path: string): "ledger" | "blank" | "other" {
  const { application, version, objects } = database
    .prepare(
      `SELECT application_id AS application, user_version AS version,
         (SELECT count(*) FROM sqlite_schema) AS objects
       FROM pragma_application_id, pragma_user_version`,
    )
    .get() as { application: number; version: number; objects: number };
  if (application !== APPLICATION_ID) return objects === 0 ? "blank" : "other";
  if (version === FORMAT_VERSION) return requireOurSchema(database, path);
  const message = `${path} is a ledger of version ${version}; this Lorica reads version ${FORMAT_VERSION}`;
  throw new LoricaError("LEDGER_VERSION", message, "upgrade Lorica");
}

/** A view or a trigger could show `verify` one thing and `log` another. */
function requireOurSchema(database: Database, path: string): "ledger" {
  const sql = "SELECT CAST(sql AS BLOB) AS sql FROM sqlite_schema WHERE sql IS NOT NULL ORDER BY rowid";
  const found = (database.prepare(sql).all() as { sql: ArrayBuffer }[]).map((row) =>
    Buffer.from(row.sql).toString(),
  );
  const expected = SCHEMA.split(";")
    .map((statement) => statement.trim())
    .filter((statement) => statement.startsWith("CREATE"));
  if (String(found.sort()) === String(expected.sort())) return "ledger";
  throw new LoricaError(
    "LEDGER_ALTERED",
    `the tables of ${path} are not those of a Lorica ledger`,
    "someone has changed the file; do not rely on it",
  );
}

/** One chain in SQLite. Any method may throw `SQLITE_BUSY`, and can then be called again. */
export class Store {
  private readonly statements = new Map<string, Statement>();

  private constructor(private readonly database: Database) {}

  /** The store at `path`, if one was ever made there. */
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
      const kind = identify(database, path);
      if (kind === "other") throw new LoricaError("LEDGER_FOREIGN", `${path} is not a Lorica ledger`);
      if (kind === "blank" && !create) return undefined;
      if (kind === "blank") createTables(database, path);
      store = new Store(database);
      return store;
    } finally {
      if (!store) database.close();
    }
  }

  /** What `work` reads stays true until it returns, and what it wrote is then durable. */
  write<T>(work: () => T): T {
    return inTransaction(this.database, work);
  }

  head(): { sequence: number; hash: string } | undefined {
    const sql = "SELECT sequence, CAST(hash AS BLOB) AS hash FROM records ORDER BY sequence DESC LIMIT 1";
    const row = this.prepared(sql).get() as { sequence: number; hash: Buffer } | undefined;
    return row && { sequence: row.sequence, hash: String(row.hash) };
  }

  /** The public key that the next record must be signed with. A new chain has none. */
  signer(): string | undefined {
    const sql = "SELECT CAST(public_key AS BLOB) AS key FROM signers ORDER BY epoch DESC LIMIT 1";
    return (this.prepared(sql).get() as { key: Buffer } | undefined)?.key.toString();
  }

  addSigner(epoch: number, publicKey: string): void {
    this.prepared("INSERT INTO signers VALUES (?, ?)").run([epoch, publicKey]);
  }

  /** False, and no change, if the chain has a record with this id. */
  insert({ sequence, id, type, domain, session, hash, json }: Row): boolean {
    const sql = "INSERT INTO records VALUES (?, ?, ?, ?, ?, ?, ?) ON CONFLICT (id) DO NOTHING";
    return this.prepared(sql).run([sequence, id, type, domain, session, hash, json]).changes === 1;
  }

  /** The sequences of matching records strictly between two others. */
  find(
    filter: Filter,
    page: { after: number; before: number; newestFirst: boolean; size: number },
  ): number[] {
    const columns = { session_id: filter.session, domain: filter.domain, type: filter.type };
    const wanted = Object.entries(columns).filter(([, value]) => value !== undefined);
    // A plus sign keeps SQLite off a column's index: the first column narrows the search most.
    const conditions = wanted.map(([column], index) => `AND ${index > 0 ? "+" : ""}${column} = ?`);
    const rows = this.prepared(
      `SELECT sequence FROM records WHERE sequence > ? AND sequence < ? ${conditions.join(" ")}
       ORDER BY sequence ${page.newestFirst ? "DESC" : "ASC"} LIMIT ?`,
    ).all([page.after, page.before, ...wanted.map(([, value]) => String(value).toWellFormed()), page.size]);
    return (rows as { sequence: number }[]).map((row) => row.sequence);
  }

  json(sequence: number): string {
    const sql = "SELECT CAST(record AS BLOB) AS record FROM records WHERE sequence = ?";
    return (this.prepared(sql).get([sequence]) as { record: Buffer } | undefined)?.record.toString() ?? "";
  }

  close(): void {
    this.statements.clear();
    this.database.close();
  }

  /** Moves the log into the main file. The driver would do so only once its statements are collected. */
  settle(): void {
    this.database.exec("PRAGMA wal_checkpoint(PASSIVE)");
  }

  private prepared(sql: string): Statement {
    const statement = this.statements.get(sql) ?? this.database.prepare(sql);
    this.statements.set(sql, statement);
    return statement;
  }
}

/** SQLite gives its log the mode of the main file. */
function createPrivateFile(path: string): void {
  makePrivateFolder(dirname(path));
  try {
    // Only ever a new file: closing a descriptor of a database in use would drop this process's locks.
    closeSync(openSync(path, "wx", 0o600));
  } catch (error) {
    if (errorCode(error) !== "EEXIST") throw error;
  }
}

function createTables(database: Database, path: string): void {
  // The agent's folder, that of all agents and the home may each be new. SQLite flushes the first.
  const agents = dirname(dirname(path));
  for (const folder of [agents, dirname(agents)]) syncFolder(folder);
  database.exec("PRAGMA journal_mode = WAL");
  inTransaction(database, () => {
    if (identify(database, path) === "blank") database.exec(SCHEMA);
  });
}

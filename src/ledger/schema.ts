// The tables of a SQLite ledger.
import { LoricaError } from "../base/errors.js";
import type { Database } from "./sqlite.js";

const APPLICATION_ID = 0x4c4f5249; // "LORI"
const FORMAT_VERSION = 1;

/** The fields of a record that are copied into columns, so that queries can filter on them. */
export const LOOKUP_COLUMNS = ["id", "type", "domain", "parent_id", "session_id", "status", "time"] as const;

// Do not reformat this SQL: it is part of the stored format, and each ledger's schema is compared with it.
// `record` comes last, so that reading the other columns never walks its overflow pages.
const OBJECTS = [
  "CREATE TABLE records (sequence INTEGER PRIMARY KEY, hash TEXT NOT NULL, id TEXT NOT NULL UNIQUE, type TEXT, " +
    "domain TEXT, parent_id TEXT, session_id TEXT, status TEXT, time TEXT, record TEXT NOT NULL) STRICT",
  "CREATE INDEX records_by_session ON records (session_id)",
  "CREATE INDEX records_by_parent ON records (parent_id) WHERE parent_id IS NOT NULL",
  "CREATE INDEX records_by_domain ON records (domain)",
  "CREATE INDEX records_by_type ON records (type)",
  "CREATE TABLE signers (epoch INTEGER PRIMARY KEY, public_key TEXT NOT NULL, sequence INTEGER NOT NULL, " +
    "every_record INTEGER NOT NULL, since_ms INTEGER NOT NULL) STRICT",
  "CREATE TABLE checkpoints (size INTEGER PRIMARY KEY, made_ms INTEGER NOT NULL, note TEXT NOT NULL) STRICT",
  "CREATE TABLE anchors (service TEXT, size INTEGER, made_ms INTEGER NOT NULL, anchor TEXT NOT NULL, PRIMARY KEY (size, service)) STRICT",
  "CREATE TABLE anchor_queue (service TEXT PRIMARY KEY, size INTEGER NOT NULL, claimed_until_ms INTEGER NOT NULL, error TEXT) STRICT",
  "CREATE TABLE subtrees (start INTEGER, stop INTEGER, hash TEXT NOT NULL, PRIMARY KEY (start, stop)) STRICT, WITHOUT ROWID",
];

export const CREATE_SCHEMA = [
  ...OBJECTS,
  `PRAGMA application_id = ${APPLICATION_ID}`,
  `PRAGMA user_version = ${FORMAT_VERSION}`,
].join(";");

/**
 * Says whether a database is a ledger, is empty, or belongs to another program. Throws for a ledger of
 * another version, or one whose schema was changed.
 */
export function identifyDatabase(database: Database, path: string): "ledger" | "blank" | "other" {
  const { application, version, objects } = database
    .prepare(
      `SELECT application_id AS application, user_version AS version,
         (SELECT CAST(group_concat(sql, ';' ORDER BY sql) AS BLOB) FROM sqlite_schema) AS objects
       FROM pragma_application_id, pragma_user_version`,
    )
    .get() as { application: number; version: number; objects: Buffer | null };
  if (application !== APPLICATION_ID) return objects ? "other" : "blank";
  if (version !== FORMAT_VERSION) {
    const message = `${path} is a ledger of version ${version}; this Lorica reads version ${FORMAT_VERSION}`;
    throw new LoricaError("LEDGER_VERSION", message, "upgrade Lorica, or restore the file if it is damaged");
  }
  // The schema must match exactly, because a view or trigger could show `verify` one thing and `log` another.
  if (String(objects) === OBJECTS.toSorted().join(";")) return "ledger";
  throw new LoricaError(
    "LEDGER_ALTERED",
    `the tables of ${path} are not those of a Lorica ledger`,
    "it is damaged, or someone has changed it; do not rely on it, and restore it from a backup",
  );
}

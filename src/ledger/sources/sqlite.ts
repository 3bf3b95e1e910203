import { isUtf8 } from "node:buffer";
import { existsSync, realpathSync, statSync } from "node:fs";
import { setImmediate as nextTurn } from "node:timers/promises";
import { LoricaError } from "../../base/errors.js";
import type { Json } from "../../record/capsule/canonical.js";
import { SEAL_KEYS } from "../../record/capsule/model.js";
import { RECORD_CHARACTERS_MAX } from "../../record/proof/chain-file.js";
import type { RawEntry } from "../../record/proof/entry.js";
import { newFlaw } from "../../record/proof/faults.js";
import { withNewest } from "../anchors/queue.js";
import { derivedTableFlaw } from "../derived-tables.js";
import { identifyDatabase, LOOKUP_COLUMNS } from "../schema.js";
import { connect, type Database, storageError, whenUnlocked } from "../sqlite.js";
import { Store } from "../store.js";
import type { Batch } from "./batch.js";

const BATCH_RECORDS_MAX = 128;
const BATCH_BYTES_MAX = 256 << 10;

/** How a database lays out its chain. */
interface Table {
  readonly name: string;
  /** The column that holds the JSON. */
  readonly document: string;
  /** Columns that hold a part of the record which the JSON lacks. */
  readonly seal: readonly string[];
  /** Columns that repeat a field of the record. */
  readonly copies: readonly string[];
}

const LEDGER: Table = {
  name: "records",
  document: "record",
  seal: [],
  copies: ["sequence", "hash", ...LOOKUP_COLUMNS],
};
const REFERENCE: Table = {
  name: "capsules",
  document: "data",
  seal: SEAL_KEYS,
  copies: ["sequence", "id", "type", "previous_hash", "session_id"],
};

/**
 * Reads a Lorica ledger, or the Python reference's SQLite store. Even a read-only connection leaves log files
 * next to a WAL database, so an idle one is opened as immutable, without locks. If a writer appears, reading
 * continues over a normal read-only connection.
 */
export async function* readSqlite(given: string): AsyncIterable<Batch> {
  try {
    const path = realpathSync(given);
    if (!statSync(path).isFile()) throw new Error("it is not a file");
    const idle = idleFingerprint(path);
    let done = 0;
    if (idle !== undefined) {
      try {
        for await (const batch of readSnapshot(path, "mode=ro&immutable=1", 0)) {
          if (idleFingerprint(path) !== idle) break;
          yield batch;
          done += batch.entries.length;
        }
        if (idleFingerprint(path) === idle) return;
      } catch (error) {
        if (idleFingerprint(path) === idle) throw error;
      }
    }
    yield* readSnapshot(path, "mode=ro", done);
  } catch (error) {
    throw storageError("read", given, error);
  }
}

/**
 * The file's size and modification time, to detect changes. Undefined while a writer's log or journal exists.
 */
function idleFingerprint(path: string): string | undefined {
  if (existsSync(`${path}-wal`) || existsSync(`${path}-journal`)) return undefined;
  const { size, mtimeNs } = statSync(path, { bigint: true });
  return `${size} ${mtimeNs}`;
}

async function* readSnapshot(
  path: string,
  access: "mode=ro" | "mode=ro&immutable=1",
  skip: number,
): AsyncIterable<Batch> {
  const database = connect(path, access);
  try {
    database.exec("BEGIN");
    const table = await whenUnlocked(() => tableOf(database, path));
    if (!table) return;
    const { last } = database.prepare(`SELECT max(rowid) AS last FROM ${table.name}`).get() as {
      last: number;
    };
    const cells = database.prepare(selectCells(table)).raw(true);
    // The driver fetches a hundred rows at a time, which is too many whole records to hold.
    const order = database.prepare(
      `SELECT rowid AS row FROM ${table.name} NOT INDEXED ORDER BY sequence, rowid LIMIT -1 OFFSET ${skip}`,
    );

    const store = table === LEDGER ? new Store(database) : undefined;
    let checkpoints = store && withNewest(store.anchors.anchored(), store.lastCheckpoint()?.note);
    let entries: RawEntry[] = [];
    let bytes = 0;
    for (const { row } of order.safeIntegers(true).iterate() as Iterable<{ row: bigint }>) {
      const [columns, document] = cells.get([row]) as [Buffer, Buffer | null];
      entries.push(entryOf(table, columns, document));
      bytes += document?.length ?? 0;
      if (entries.length < BATCH_RECORDS_MAX && bytes < BATCH_BYTES_MAX) continue;
      yield { entries, checkpoints, progress: Number(row) / last };
      [entries, bytes, checkpoints] = [[], 0, undefined];
      await nextTurn(); // The driver frees memory only between event loop turns.
    }
    yield { entries, checkpoints, progress: 1 };
    const flaw = isIntact(database)
      ? store && derivedTableFlaw(store)
      : newFlaw("index", "the database fails SQLite's integrity check, so queries may miss records");
    if (flaw) yield { entries: [], flaw };
  } finally {
    if (database.inTransaction) database.exec("ROLLBACK");
    database.close();
  }
}

function tableOf(database: Database, path: string): Table | undefined {
  const kind = identifyDatabase(database, path);
  if (kind !== "other") return kind === "ledger" ? LEDGER : undefined;
  const sql = "SELECT 1 FROM sqlite_schema WHERE type = 'table' AND name = ?";
  if (database.prepare(sql).get([REFERENCE.name])) return REFERENCE;
  throw new LoricaError("LEDGER_FOREIGN", `${path} is neither a Lorica ledger nor a store of capsules`);
}

/**
 * The SQL that reads one row as bytes. A blob never equals text in a query, so it is replaced with a value
 * that matches no field. So is an oversized value.
 */
function selectCells({ name, document, seal, copies }: Table): string {
  const isOdd = (column: string): string =>
    `typeof(${column}) = 'blob' OR octet_length(${column}) > ${RECORD_CHARACTERS_MAX}`;
  const columns = [...seal, ...copies].map((column) => `iif(${isOdd(column)}, json('[]'), ${column})`);
  return `SELECT CAST(json_array(${columns.join(", ")}) AS BLOB), iif(${isOdd(document)}, NULL, CAST(${document} AS BLOB))
    FROM ${name} WHERE rowid = ?`;
}

function entryOf(table: Table, columns: Buffer, document: Buffer | null): RawEntry {
  if (!document || !isUtf8(document) || !isUtf8(columns))
    return { flaw: newFlaw("malformed", "a column is not UTF-8 text of a readable size") };
  const values: Json[] = JSON.parse(columns.toString());
  const [seal, copies] = [table.seal, table.copies].map((names) =>
    Object.fromEntries(names.map((name) => [name, values.shift() ?? null])),
  );
  return { text: document.toString(), seal, copies };
}

/**
 * Runs SQLite's integrity check. An index that lacks a row hides it from queries, even if every column is
 * right.
 */
function isIntact(database: Database): boolean {
  const sql = "SELECT 1 FROM pragma_integrity_check WHERE integrity_check <> 'ok'";
  return database.prepare(sql).all().length === 0;
}

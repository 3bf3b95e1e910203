import { isUtf8 } from "node:buffer";
import { isObject, type Json, type JsonObject, parseJson, SEAL_KEYS } from "../capsule/index.js";
import { errorMessage, LoricaError } from "../errors.js";
import { type ChainVerifier, type Entry, RECORD_CHARACTERS_MAX } from "../proof/index.js";
import type { Database } from "./sqlite.js";
import { identify } from "./store.js";

/** How a database lays out its chain. */
interface Table {
  readonly name: string;
  /** The column that holds the JSON. */
  readonly document: string;
  /** Columns that hold a part of the record which the JSON lacks. */
  readonly seal: readonly string[];
  /** Columns that repeat a field of the record. Queries believe them, so they must agree with it. */
  readonly copies: readonly string[];
}

const LEDGER: Table = {
  name: "records",
  document: "record",
  seal: [],
  copies: ["sequence", "id", "type", "domain", "session_id", "hash"],
};

const REFERENCE: Table = {
  name: "capsules",
  document: "data",
  seal: SEAL_KEYS,
  copies: ["sequence", "id", "type", "previous_hash", "session_id"],
};

type Cells = Record<string, Buffer | number | null>;

/** Feeds the verifier one snapshot of a Lorica ledger, or of the Python reference's store. */
export function readChainTable(database: Database, path: string, verifier: ChainVerifier): void {
  database.exec("BEGIN");
  try {
    const table = tableOf(database, path);
    if (!table) return;
    const columns = [table.document, ...table.seal, ...table.copies].map(selectCell).join(", ");
    const cells = database.prepare(`SELECT ${columns} FROM ${table.name} WHERE rowid = ?`);
    // The driver fetches a hundred rows at a time, which is too many whole records to hold.
    const order = database.prepare(
      `SELECT rowid AS row FROM ${table.name} NOT INDEXED ORDER BY sequence, rowid`,
    );
    const rows = order.safeIntegers(true).iterate() as Iterable<{ row: bigint }>;
    for (const { row } of rows) verifier.add(() => entryOf(table, cells.get([row]) as Cells));
    if (!verifier.verdict().fault && !isIntact(database)) {
      verifier.reject(
        "Index mismatch: the database fails SQLite's integrity check, so queries may miss records",
      );
    }
  } finally {
    if (database.inTransaction) database.exec("ROLLBACK");
  }
}

function tableOf(database: Database, path: string): Table | undefined {
  const kind = identify(database, path);
  if (kind !== "other") return kind === "ledger" ? LEDGER : undefined;
  const sql = "SELECT 1 FROM sqlite_schema WHERE type = 'table' AND name = ?";
  if (database.prepare(sql).get([REFERENCE.name])) return REFERENCE;
  throw new LoricaError("LEDGER_FOREIGN", `${path} is neither a Lorica ledger nor a store of capsules`);
}

/** Text comes as bytes. A blob never equals text in a query, so it comes as bytes that are not text. */
function selectCell(column: string): string {
  return `CASE
    WHEN typeof(${column}) = 'blob' OR octet_length(${column}) > ${RECORD_CHARACTERS_MAX} THEN x'ff'
    WHEN typeof(${column}) = 'text' THEN CAST(${column} AS BLOB)
    ELSE ${column} END AS ${column}`;
}

function entryOf(table: Table, cells: Cells): Entry {
  try {
    const record = parseJson(String(cellValue(cells, table.document)));
    if (!isObject(record)) throw new Error("it is not an object");
    for (const column of table.seal) {
      if (column in record) throw new Error(`its content has the seal key ${column}`);
      record[column] = cellValue(cells, column);
    }
    const column = table.copies.find((copy) => cellValue(cells, copy) !== fieldOf(record, copy));
    return { record, flaw: column && `Column mismatch: ${column} differs from the record` };
  } catch (error) {
    return { flaw: `Record is malformed: ${errorMessage(error)}` };
  }
}

function cellValue(cells: Cells, column: string): Json {
  const cell = cells[column] ?? null;
  if (cell === null || typeof cell === "number") return cell;
  if (!isUtf8(cell)) throw new Error(`column ${column} is not UTF-8 text of a readable size`);
  return cell.toString();
}

function fieldOf(record: JsonObject, column: string): Json {
  const holder = column === "session_id" ? record.context : record;
  return (isObject(holder) ? holder[column] : null) ?? null;
}

/** An index that lacks a row hides it from queries, though every column is right. */
function isIntact(database: Database): boolean {
  const sql = "SELECT 1 FROM pragma_integrity_check WHERE integrity_check <> 'ok'";
  return database.prepare(sql).all().length === 0;
}

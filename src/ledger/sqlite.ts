// Wraps the SQLite driver (libsql): connecting, waiting for locks, transactions and error messages.
import { closeSync, openSync } from "node:fs";
import { createRequire } from "node:module";
import { dirname } from "node:path";
import { pathToFileURL } from "node:url";
import type Libsql from "libsql";
import { errorCode, errorMessage, LoricaError } from "../base/errors.js";
import { diskFullError, makePrivateFolder } from "../base/files.js";

export type Database = Libsql.Database;
export type SqliteStatement = Libsql.Statement;

/**
 * SQLite blocks the event loop while it waits for a lock, so it waits only briefly, and `whenUnlocked`
 * retries.
 */
const BLOCKING_WAIT_MS = 10;
const LOCK_WAIT_MS = 60_000;
/**
 * The SQLite result codes that mean a damaged file. Lorica's SQL is fixed, so a statement that no longer fits
 * the tables also means damage.
 */
const DAMAGE_CODES = { error: 1, corrupt: 11, tooBig: 18, constraint: 19, mismatch: 20, notADatabase: 26 };
/** Other result codes that SQLite may give for a full disk. */
const DISK_CODES = { readOnly: 8, io: 10, cannotOpen: 14 };

/**
 * Opens a file that exists. Select text as `CAST(column AS BLOB)`: the driver cuts text at a NUL, and
 * aborts the process on text that is not UTF-8.
 */
export function connect(path: string, access: "mode=rw" | "mode=ro" | "mode=ro&immutable=1"): Database {
  const Driver = loadDriver();
  return new Driver(`${pathToFileURL(path)}?${access}`, { timeout: BLOCKING_WAIT_MS });
}

/** Creates an empty file with mode 0600, unless it exists. SQLite gives its log files the same mode. */
export function createPrivateFile(path: string): void {
  makePrivateFolder(dirname(path));
  try {
    // Never open an existing file here: closing any descriptor of a database in use drops this process's
    // locks.
    closeSync(openSync(path, "wx", 0o600));
  } catch (error) {
    if (errorCode(error) !== "EEXIST") throw error;
  }
}

/**
 * Loads the driver with process reports disabled. It requests one to tell glibc from musl, which takes 10 ms
 * and does a DNS lookup for every open socket. Given an empty report, it falls back to reading a file.
 */
function loadDriver(): typeof Libsql {
  const { getReport } = process.report;
  process.report.getReport = () => ({});
  try {
    return createRequire(import.meta.url)("libsql");
  } finally {
    process.report.getReport = getReport;
  }
}

/**
 * Retries `attempt` while another process holds the lock that it needs. Throws `LEDGER_BUSY` after a minute.
 */
export async function whenUnlocked<T>(attempt: () => T): Promise<T> {
  const deadline = performance.now() + LOCK_WAIT_MS;
  for (;;) {
    try {
      return attempt();
    } catch (error) {
      if (!errorCode(error)?.startsWith("SQLITE_BUSY")) throw error;
      if (performance.now() > deadline) {
        const message = `another process has kept the ledger locked for ${LOCK_WAIT_MS / 1000} seconds`;
        throw new LoricaError("LEDGER_BUSY", message, "end or resume that process, then retry");
      }
      await new Promise((resolve) => setTimeout(resolve, 1 + Math.random() * 10));
    }
  }
}

/**
 * Takes a lock that the kernel releases when this process dies. Returns a function that releases it sooner,
 * or undefined if it is already held.
 */
export function tryLock(path: string): (() => void) | undefined {
  createPrivateFile(path);
  const database = connect(path, "mode=rw");
  try {
    database.exec("PRAGMA journal_mode = OFF; BEGIN IMMEDIATE");
    return () => database.close();
  } catch (error) {
    database.close();
    if (errorCode(error)?.startsWith("SQLITE_BUSY")) return undefined;
    throw error;
  }
}

/** Runs `work` holding the write lock, and keeps all of its changes or none. */
export function inTransaction<T>(database: Database, work: () => T): T {
  database.exec("BEGIN IMMEDIATE");
  try {
    const result = work();
    database.exec("COMMIT");
    return result;
  } catch (error) {
    if (database.inTransaction) database.exec("ROLLBACK"); // Some failures roll back by themselves.
    throw error;
  }
}

/** Wraps a driver error in one that names the file and says what to do. */
export function storageError(action: "read" | "write", path: string, cause: unknown): LoricaError {
  if (cause instanceof LoricaError) return cause;
  const [reason, hint] = explain(path, cause);
  return new LoricaError("LEDGER_STORAGE", `cannot ${action} ${path}: ${reason}`, hint, { cause });
}

function explain(path: string, cause: unknown): [reason: string, hint: string | undefined] {
  const full = diskFullError(path, cause);
  if (full) return ["the disk is full", full.hint];
  const code = ((cause as { rawCode?: number }).rawCode ?? 0) & 0xff; // The driver cannot name every extended code.
  if (Object.values(DAMAGE_CODES).includes(code) || cause instanceof SyntaxError)
    return [
      "it is damaged, or not a database",
      `keep a copy of it, then restore it from a backup; with none, ${path.endsWith("texts.db") ? "remove it, and lose the kept text" : "start a new chain with --agent"}`,
    ];
  if (Object.values(DISK_CODES).includes(code))
    return [
      "the disk is full, failing or read-only",
      "check the free space and the permissions there, then try again",
    ];
  if (cause instanceof TypeError)
    return [
      "it holds something that Lorica cannot use",
      "if this recurs, it is damaged: restore it from a backup",
    ];
  return [errorMessage(cause), undefined];
}

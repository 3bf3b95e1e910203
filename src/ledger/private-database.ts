import { statSync } from "node:fs";
import { LoricaError } from "../base/errors.js";
import { Queries } from "./queries.js";
import {
  connect,
  createPrivateFile,
  type Database,
  inTransaction,
  storageError,
  whenUnlocked,
} from "./sqlite.js";

// Without `secure_delete`, deleted data would remain in free pages.
const SETTINGS =
  "PRAGMA synchronous = FULL; PRAGMA fullfsync = ON; PRAGMA secure_delete = ON; PRAGMA cache_size = -1024";

/**
 * A durable SQLite database next to the ledger, for data that must be erasable. It is created on first use.
 */
export class PrivateDatabase {
  #open: { database: Database; sql: Queries } | undefined;

  constructor(
    readonly path: string,
    private readonly format: { readonly version: number; readonly schema: string },
  ) {}

  /**
   * An empty file counts as missing, so that a reader never creates tables in what may be a damaged database.
   */
  get exists(): boolean {
    return this.#open !== undefined || Boolean(statSync(this.path, { throwIfNoEntry: false })?.size);
  }

  read<T>(query: (sql: Queries) => T): Promise<T> {
    return this.#attempt("read", () => query(this.#connect().sql));
  }

  /**
   * Runs `work` in a write transaction. Its changes are durable when this resolves. `work` may be retried.
   */
  write<T>(work: (sql: Queries) => T): Promise<T> {
    return this.#attempt("write", () => {
      const { database, sql } = this.#connect();
      return inTransaction(database, () => work(sql));
    });
  }

  /**
   * Removes deleted data from the write-ahead log. With `rebuild`, it also removes the stale copies that
   * moved rows leave in pages.
   */
  scrub(rebuild: boolean): Promise<void> {
    return this.#attempt("write", () => {
      const { database, sql } = this.#connect();
      if (rebuild) database.exec("VACUUM");
      const [{ busy }] = sql.prepared("PRAGMA wal_checkpoint(TRUNCATE)").all() as [{ busy: number }];
      if (busy) throw Object.assign(new Error("a reader holds the log"), { code: "SQLITE_BUSY" });
    });
  }

  close(): void {
    this.#open?.sql.forget();
    this.#open?.database.close();
    this.#open = undefined;
  }

  #connect(): { database: Database; sql: Queries } {
    if (this.#open) return this.#open;
    createPrivateFile(this.path);
    const database = connect(this.path, "mode=rw");
    const versionNow = (): number =>
      (database.prepare("PRAGMA user_version").all() as [{ user_version: number }])[0].user_version;
    try {
      database.exec(SETTINGS);
      const version = versionNow();
      if (version > this.format.version)
        throw new LoricaError("LEDGER_VERSION", `${this.path} has version ${version}`, "upgrade Lorica");
      if (version === 0) {
        database.exec("PRAGMA journal_mode = WAL");
        inTransaction(
          database,
          () =>
            versionNow() === 0 &&
            database.exec(`${this.format.schema}; PRAGMA user_version = ${this.format.version}`),
        );
      }
    } catch (error) {
      database.close();
      throw error;
    }
    this.#open = { database, sql: new Queries(database) };
    return this.#open;
  }

  #attempt<T>(action: "read" | "write", step: () => T): Promise<T> {
    return whenUnlocked(step).catch((error) => Promise.reject(storageError(action, this.path, error)));
  }
}

import type { Json } from "../record/capsule/canonical.js";
import type { Database, SqliteStatement } from "./sqlite.js";

/** Runs SQL on one SQLite connection, and caches its prepared statements. */
export class Queries {
  readonly #statements = new Map<string, SqliteStatement>();

  constructor(private readonly database: Database) {}

  /** Returns how many rows changed. */
  run(sql: string, ...parameters: Json[]): number {
    return this.prepared(sql).run(parameters).changes;
  }

  /**
   * Runs `SELECT json FROM from`, and parses the first row's JSON. The value travels as bytes, because the
   * driver mishandles text (see `connect`).
   */
  value<T>(json: string, from: string, ...parameters: Json[]): T | undefined {
    const sql = `SELECT CAST(${json} AS BLOB) AS value FROM ${from}`;
    const row = this.prepared(sql).get(parameters) as { value: Buffer } | undefined;
    return row && JSON.parse(String(row.value));
  }

  prepared(sql: string): SqliteStatement {
    let statement = this.#statements.get(sql);
    if (!statement) {
      statement = this.database.prepare(sql);
      this.#statements.set(sql, statement);
    }
    return statement;
  }

  /** Drops the cached statements. The driver closes a database only once they have been garbage collected. */
  forget(): void {
    this.#statements.clear();
  }
}

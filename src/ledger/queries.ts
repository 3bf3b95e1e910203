import type { Json } from "../record/capsule/canonical.js";
import type { Database, Statement } from "./sqlite.js";

/** A connection's statements, each prepared once. */
export class Queries {
  readonly #statements = new Map<string, Statement>();

  constructor(private readonly database: Database) {}

  /** Returns how many rows changed. */
  run(sql: string, ...parameters: Json[]): number {
    return this.prepared(sql).run(parameters).changes;
  }

  /** One value, passed as JSON since the driver cannot be trusted with text. */
  value<T>(json: string, from: string, ...parameters: Json[]): T | undefined {
    const sql = `SELECT CAST(${json} AS BLOB) AS value FROM ${from}`;
    const row = this.prepared(sql).get(parameters) as { value: Buffer } | undefined;
    return row && JSON.parse(String(row.value));
  }

  prepared(sql: string): Statement {
    let statement = this.#statements.get(sql);
    if (!statement) {
      statement = this.database.prepare(sql);
      this.#statements.set(sql, statement);
    }
    return statement;
  }

  /** The driver closes a database only once its statements are collected. */
  forget(): void {
    this.#statements.clear();
  }
}

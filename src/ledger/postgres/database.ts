import { hash } from "node:crypto";
import type { Pool, PoolClient, QueryResultRow } from "pg";
import { errorCode, errorMessage, LoricaError } from "../../base/errors.js";
import { clientClass } from "./client.js";

const CONNECT_MS_MAX = 15_000;
const QUERY_MS_MAX = 60_000;
const MIGRATION_LOCK = 0x4c4f5249; // "LORI"
// A commit must not be acknowledged before it is on disk, and a disconnected writer must not keep its chain
// locked.
const SETTINGS = `SET idle_in_transaction_session_timeout = ${QUERY_MS_MAX};
  SELECT set_config('synchronous_commit', 'on', false) WHERE current_setting('synchronous_commit') = 'off'`;

export type PostgresQuery = <Row extends QueryResultRow>(
  sql: string | NamedStatement,
  ...values: unknown[]
) => Promise<Row[]>;

interface NamedStatement {
  readonly name: string;
  readonly text: string;
}

/**
 * Makes a named statement, which each connection plans once. Use it for a frequent query whose best plan does
 * not depend on its values.
 */
export function namedStatement(text: string): NamedStatement {
  return { name: hash("sha256", text).slice(0, 32), text };
}

/**
 * The migrations for one group of tables. Step N brings them to version N, and must never change once
 * released.
 */
export interface Migrations {
  readonly part: string;
  readonly steps: readonly string[];
}

/**
 * Normalizes a URL for the driver. The Python reference's URLs may name a driver, as in
 * postgresql+asyncpg://.
 */
export function postgresUrl(url: string): string {
  const [scheme] = /^postgres(?:ql)?(?:\+\w+)?:\/\//.exec(url) ?? [];
  if (scheme) return `postgresql://${url.slice(scheme.length)}`;
  throw new LoricaError("USAGE", "a database is named by a URL such as postgresql://user@host/database");
}

/**
 * A connection pool that reconnects after a server restart. No error includes the URL, which may contain a
 * password.
 */
export class Postgres {
  readonly #prepared = new WeakSet<PoolClient>();

  private constructor(private readonly pool: Pool) {}

  /** Creates the pool. It connects on first use. */
  static async open(url: string, connections: number): Promise<Postgres> {
    const pg = await import("pg");
    const types = new pg.TypeOverrides();
    types.setTypeParser(pg.types.builtins.INT8, Number);
    const pool = new pg.Pool({
      Client: clientClass(pg, postgresUrl(url)),
      connectionTimeoutMillis: CONNECT_MS_MAX,
      query_timeout: QUERY_MS_MAX,
      application_name: "lorica",
      max: connections,
      keepAlive: true,
      allowExitOnIdle: true,
      types,
    });
    pool.on("error", () => {}); // The pool drops a connection that was lost while idle.
    return new Postgres(pool);
  }

  readonly query: PostgresQuery = (sql, ...values) => this.#session((query) => query(sql, ...values));

  /** Runs `work` in a transaction, which is rolled back if it throws. */
  transaction<T>(work: (query: PostgresQuery) => Promise<T>): Promise<T> {
    return this.#session(async (query) => {
      await query("BEGIN ISOLATION LEVEL READ COMMITTED");
      const result = await work(query);
      await query("COMMIT");
      return result;
    });
  }

  /**
   * The version of a part's tables, or 0 if there are none. Throws if it is one that this Lorica does not
   * know.
   */
  async versionOf({ part, steps }: Migrations, query: PostgresQuery = this.query): Promise<number> {
    const catalog =
      "SELECT FROM pg_catalog.pg_tables WHERE schemaname = 'lorica' AND tablename = 'migrations'";
    if ((await query(catalog)).length === 0) return 0;
    const sql = "SELECT coalesce(max(version), 0) AS version FROM lorica.migrations WHERE part = $1";
    const version = (await query<{ version: number }>(sql, part))[0]?.version ?? 0;
    if (version <= steps.length) return version;
    const message = `the database's ${part} tables have version ${version}; this Lorica knows version ${steps.length}`;
    throw new LoricaError("LEDGER_VERSION", message, "upgrade Lorica");
  }

  /**
   * Applies any missing migrations. If several processes start together, one migrates and the others wait.
   */
  async migrate(migrations: Migrations): Promise<void> {
    const { part, steps } = migrations;
    if ((await this.versionOf(migrations)) === steps.length) return;
    await this.transaction(async (query) => {
      await query("SELECT pg_advisory_xact_lock($1)", MIGRATION_LOCK);
      const [{ server_encoding: encoding } = {}] = await query("SHOW server_encoding");
      if (encoding !== "UTF8")
        throw new LoricaError(
          "LEDGER_FOREIGN",
          `the database's encoding is ${encoding}`,
          "make one with: createdb -E UTF8",
        );
      await query(`CREATE SCHEMA IF NOT EXISTS lorica;
        CREATE TABLE IF NOT EXISTS lorica.migrations (part text, version integer,
          applied_at timestamptz NOT NULL DEFAULT now(), PRIMARY KEY (part, version));
        GRANT SELECT ON lorica.migrations TO PUBLIC`);
      for (let version = await this.versionOf(migrations, query); version < steps.length; version++) {
        await query(steps[version] as string);
        await query("INSERT INTO lorica.migrations VALUES ($1, $2)", part, version + 1);
      }
    });
  }

  close(): Promise<void> {
    return this.pool.ending ? Promise.resolve() : this.pool.end();
  }

  async #session<T>(work: (query: PostgresQuery) => Promise<T>): Promise<T> {
    const client = await this.pool.connect().catch(throwStorageError);
    try {
      if (!this.#prepared.has(client)) await client.query(SETTINGS).catch(throwStorageError);
      this.#prepared.add(client);
      const result = await work((sql, ...values) =>
        client
          .query({ ...(typeof sql === "string" ? { text: sql } : sql), values })
          .then(({ rows }) => rows, throwStorageError),
      );
      client.release();
      return result;
    } catch (error) {
      client.release(true); // Closing the connection rolls back whatever state it is in.
      throw error;
    }
  }
}

function throwStorageError(cause: unknown): never {
  const code = errorCode(cause);
  const hint =
    code === "42501"
      ? "a login needs USAGE on the schema lorica, and has only the tenant of its own name"
      : undefined;
  const message = `cannot use the PostgreSQL database: ${errorMessage(cause) || code}`;
  throw new LoricaError(code === "23505" ? "LEDGER_DUPLICATE" : "LEDGER_STORAGE", message, hint, { cause });
}

import { execFileSync } from "node:child_process";
import {
  appendFileSync,
  chmodSync,
  existsSync,
  mkdtempSync,
  readdirSync,
  rmSync,
  writeFileSync,
} from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";

const DEBIAN = "/usr/lib/postgresql";
// It refuses to run as root.
const AS_USER =
  process.getuid?.() === 0 ? ["setpriv", "--reuid=65534", "--regid=65534", "--clear-groups"] : [];

/**
 * @typedef {object} Database
 * @property {(user?: string) => string} url
 * @property {(text: string, user?: string) => string} sql
 * @property {() => string} dump
 */

/**
 * @typedef {object} Postgres
 * @property {(database: string, user?: string) => string} url
 * @property {(database: string, sql: string, user?: string) => string} sql
 * @property {string} psql The program's path.
 * @property {() => void} start
 * @property {() => void} crash With no checkpoint, so the next start recovers from the log.
 * @property {(dump?: string) => Database} createDatabase
 * @property {() => void} stop
 */

/**
 * A real PostgreSQL server on a Unix socket in a folder of its own and, with `network`, at an address there.
 * With `port`, it listens on that port of localhost.
 * @param {{ network?: import("./network.mjs").Host, flushes?: boolean, port?: number }} options @returns {Postgres}
 */
export function startPostgres({ network, flushes = false, port } = {}) {
  const folder = mkdtempSync(join(tmpdir(), "lorica-pg-"));
  chmodSync(folder, 0o777);
  const bin = existsSync(DEBIAN) ? join(DEBIAN, readdirSync(DEBIAN).at(-1) ?? "", "bin") : "";
  /** @type {(program: string, ...args: string[]) => string} */
  const run = (program, ...args) => {
    const [first = "", ...rest] = [...(network?.enter ?? []), ...AS_USER, join(bin, program), ...args];
    return execFileSync(first, rest, {
      cwd: folder,
      env: { ...process.env, ...(port && { PGPORT: `${port}` }) },
      stdio: "pipe",
      encoding: "utf8",
    });
  };
  const settings = `-c listen_addresses=${network?.address ?? (port ? "localhost" : "")} -c fsync=${flushes} -k ${folder}`;
  const start = () => run("pg_ctl", "-D", "data", "-l", "log", "-w", "-o", settings, "start");
  const crash = () => run("pg_ctl", "-D", "data", "-m", "immediate", "stop");
  /** @type {Postgres["url"]} */
  const url = (database, user = "postgres") =>
    `postgresql://${user}@/${database}?host=${folder}${port ? `&port=${port}` : ""}`;
  /** @type {Postgres["sql"]} */
  const sql = (database, sql, user = "postgres") =>
    run("psql", "-h", folder, "-U", user, "-Atc", sql, database).trim();
  let databases = 0;

  run("initdb", "-D", "data", "-A", "trust", "-U", "postgres", "-E", "UTF8", "--locale=C", "--no-sync");
  if (network) appendFileSync(join(folder, "data/pg_hba.conf"), "host all all samenet trust\n");
  start();
  return {
    url,
    sql,
    psql: join(bin, "psql"),
    start,
    crash,
    createDatabase(dump) {
      const name = `fresh${databases++}`;
      sql("postgres", `CREATE DATABASE ${name}`);
      if (dump) {
        writeFileSync(join(folder, "dump.sql"), dump, { mode: 0o644 });
        run("psql", "-h", folder, "-U", "postgres", "-v", "ON_ERROR_STOP=1", "-f", "dump.sql", name);
      }
      return {
        url: (user) => url(name, user),
        sql: (text, user) => sql(name, text, user),
        // Older releases of psql do not know those two commands.
        dump: () =>
          run("pg_dump", "-h", folder, "-U", "postgres", name).replace(/^\\(un)?restrict .*\n/gm, ""),
      };
    },
    stop() {
      if (existsSync(join(folder, "data/postmaster.pid"))) crash();
      rmSync(folder, { recursive: true });
    },
  };
}

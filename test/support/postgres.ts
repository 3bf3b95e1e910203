import { execFileSync } from "node:child_process";
import { chmodSync, existsSync, mkdtempSync, readdirSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";

const DEBIAN = "/usr/lib/postgresql";

/** A real PostgreSQL server on a Unix socket in a folder of its own. */
export function startPostgres() {
  const folder = mkdtempSync(join(tmpdir(), "lorica-pg-"));
  chmodSync(folder, 0o777);
  const bin = existsSync(DEBIAN) ? join(DEBIAN, readdirSync(DEBIAN).at(-1) ?? "", "bin") : "";
  const user = process.getuid?.() === 0 ? { uid: 65534, gid: 65534 } : {}; // It refuses to run as root.
  const run = (program: string, ...args: string[]) =>
    execFileSync(join(bin, program), args, { cwd: folder, stdio: "pipe", encoding: "utf8", ...user });
  run("initdb", "-D", "data", "-A", "trust", "-U", "postgres", "-E", "UTF8", "--locale=C", "--no-sync");
  run(
    "pg_ctl",
    "-D",
    "data",
    "-l",
    "log",
    "-w",
    "-o",
    `-c listen_addresses= -c fsync=off -k ${folder}`,
    "start",
  );
  return {
    url: (database: string, user = "postgres") => `postgresql://${user}@/${database}?host=${folder}`,
    sql: (database: string, sql: string) =>
      run("psql", "-h", folder, "-U", "postgres", "-Atc", sql, database).trim(),
    stop() {
      run("pg_ctl", "-D", "data", "-m", "immediate", "stop");
      rmSync(folder, { recursive: true });
    },
  };
}

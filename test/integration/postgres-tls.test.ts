import { execFileSync, spawnSync } from "node:child_process";
import { chmodSync, chownSync, copyFileSync, mkdirSync, rmSync, statSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { afterAll, afterEach, beforeAll, expect, test, vi } from "vitest";
import { Postgres } from "../../src/ledger/postgres/database.js";
import { readReferenceTable } from "../../src/ledger/sources/reference-postgres.js";
import { startPostgres } from "../support/postgres.mjs";
import { freePorts } from "../support/stores.js";

const MODES = ["", "disable", "allow", "prefer", "require", "verify-ca", "verify-full", "requier"];
const QUESTION = "SELECT ssl::text FROM pg_stat_ssl WHERE pid = pg_backend_pid()";
let server: ReturnType<typeof startPostgres>;
let [folder, port] = ["", 0];

beforeAll(async () => {
  [port] = await freePorts(1);
  server = startPostgres({ port });
  folder = server.sql("postgres", "SHOW data_directory");
  const { uid, gid } = statSync(folder);
  for (const name of ["server", "stranger"]) {
    const args = `req -x509 -nodes -newkey ec -pkeyopt ec_paramgen_curve:P-256 -subj /CN=localhost -keyout ${name}.key -out ${name}.crt`;
    execFileSync("openssl", args.split(" "), { cwd: folder, stdio: "pipe" });
  }
  chownSync(join(folder, "server.key"), uid, gid);
  chmodSync(join(folder, "server.crt"), 0o644);
  server.sql("postgres", "CREATE ROLE secure LOGIN; CREATE ROLE plain LOGIN");
  writeFileSync(
    join(folder, "pg_hba.conf"),
    "local all all trust\nhost all postgres samehost trust\nhostssl all secure samehost trust\nhostnossl all plain samehost trust\n",
  );
});
afterAll(() => server.stop());
afterEach(() => void vi.unstubAllEnvs());

function restart(ssl: "on" | "off"): void {
  server.sql("postgres", `ALTER SYSTEM SET ssl = ${ssl}`);
  server.crash();
  server.start();
  vi.stubEnv("HOME", folder);
}

/** Whether the connection is encrypted, or "refused", after checking that psql finds the same. */
async function outcome(url: string): Promise<string> {
  const database = await Postgres.open(url, 1);
  const ours = await database.query<{ ssl: string }>(QUESTION).then(
    ([row]) => row.ssl,
    () => "refused",
  );
  await database.close();
  const psql = spawnSync(server.psql, ["-XAtwc", QUESTION, url], { encoding: "utf8" });
  expect(psql.error).toBeUndefined();
  expect(ours, url).toBe(psql.stdout.trim() || "refused");
  return ours;
}

const urlOf = (user: string, host: string, ...parameters: string[]): string =>
  `postgresql://${user}@${host}:${port}/postgres?${parameters.filter(Boolean).join("&")}`.replace(/\?$/, "");

test.each(["on", "off"] as const)(
  "with ssl = %s, each mode connects as psql does",
  async (ssl) => {
    restart(ssl);
    const seen = new Set<string>();
    for (const mode of MODES) {
      const sslmode = mode && `sslmode=${mode}`;
      for (const user of ["postgres", "secure", "plain"])
        seen.add(await outcome(urlOf(user, "localhost", sslmode)));
      await outcome(`${server.url("postgres")}${sslmode && `&${sslmode}`}`);
      if (!mode || ssl === "off") continue;
      for (const [host, root] of [
        ["localhost", "server"],
        ["127.0.0.1", "server"],
        ["localhost", "stranger"],
      ])
        await outcome(urlOf("postgres", host, sslmode, `sslrootcert=${folder}/${root}.crt`));
    }
    expect([...seen].sort()).toEqual(ssl === "on" ? ["false", "refused", "true"] : ["false", "refused"]);
  },
  120_000,
);

test("the variables and ~/.postgresql count, and no slip turns a check off", async () => {
  restart("on");
  const url = urlOf("postgres", "localhost");
  vi.stubEnv("PGSSLMODE", "disable");
  expect(await outcome(url)).toBe("false");
  expect(await outcome(`${url}?sslmode=require`)).toBe("true");
  vi.stubEnv("PGSSLMODE", "require");
  mkdirSync(join(folder, ".postgresql"));
  copyFileSync(join(folder, "stranger.crt"), join(folder, ".postgresql/root.crt"));
  expect(await outcome(url)).toBe("refused");
  vi.stubEnv("PGSSLROOTCERT", join(folder, "server.crt"));
  expect(await outcome(url)).toBe("true");
  rmSync(join(folder, ".postgresql"), { recursive: true });
  vi.stubEnv("PGSSLROOTCERT", undefined);
  expect(await outcome(`${url}?channel_binding=require`)).toBe("refused");
  expect(await outcome(`${url}?channel_binding=require&sslmode=disable`)).toBe("refused");

  const database = await Postgres.open(`${url}?sslrootcert=${folder}/missing.crt&sslmode=require`, 1);
  await expect(database.query(QUESTION)).rejects.toThrow("missing.crt");
  await database.close();
});

test("a pool keeps its size after second tries, and the reference's table is reached in the same way", async () => {
  restart("off");
  const url = urlOf("postgres", "localhost", "sslmode=prefer");
  const database = await Postgres.open(url, 2);
  const answers = await Promise.all(
    Array.from({ length: 20 }, () => database.query("SELECT pg_backend_pid() AS pid")),
  );
  await database.close();
  expect(new Set(answers.map(([{ pid }]) => pid)).size).toBe(2);
  const read = (from: string) => readReferenceTable(from, undefined)[Symbol.asyncIterator]().next();
  await expect(read(url)).rejects.toThrow("it has no table");
  await expect(read(url.replace("prefer", "require"))).rejects.toThrow("does not support SSL");
});

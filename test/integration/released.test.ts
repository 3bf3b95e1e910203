import { cpSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { gunzipSync } from "node:zlib";
import { afterAll, beforeAll, expect, onTestFinished, test } from "vitest";
import { openLedger } from "../../src/ledger/public.js";
import { MADE, RELEASED } from "../released/copy.js";
import { createMachine, startOverseer } from "../support/fleet.js";
import { type Postgres, startPostgres } from "../support/postgres.mjs";
import { freePorts } from "../support/stores.js";

const { sent, session, witness } = MADE.database;

let postgres: Postgres;
beforeAll(() => {
  postgres = startPostgres();
});
afterAll(() => postgres.stop());

function restore() {
  const machine = createMachine();
  cpSync(join(RELEASED, "database"), machine.home, { recursive: true });
  const dump = gunzipSync(readFileSync(join(RELEASED, "handed/database.sql.gz"))).toString();
  const url = postgres.createDatabase(dump).url();
  Object.assign(machine.env, { LORICA_PG: url, LORICA_AGENT: "sent" });
  return { machine, url };
}

test("an overseer goes on from a released database, with its members, orders, chains and witness", async () => {
  const { machine, url } = restore();
  const pinned = ["--pubkey", sent.key, "--witness", witness];
  expect(await machine.operate("verify", "--pg", url, "--agent", "laptop.sent", ...pinned)).toContain(
    "Witnessed",
  );

  const [port] = await freePorts(1);
  const secrets = join(machine.home, "overseer.json");
  writeFileSync(secrets, readFileSync(secrets, "utf8").replace("127.0.0.1:8443", `127.0.0.1:${port}`));
  await startOverseer(machine, ["--listen", `127.0.0.1:${port}`]);
  const admit = async (role: string, name: string) =>
    machine.operate("fleet", "join", (await machine.operate("serve", "invite", role, name)).trim());

  await admit("operator", "successor");
  expect((await machine.json("members")).map(({ name }) => name).sort()).toEqual([
    "laptop",
    "on-call",
    "successor",
  ]);
  expect((await machine.json("status")).agents).toMatchObject([
    { name: "laptop.sent", size: sent.size, report: { level: 2 } },
  ]);

  await admit("warden", "laptop");
  await machine.operate("run", "--", "true");
  expect(await machine.operate("status")).toMatch(/L2.*an audit/s);
  const [opening] = (await machine.entries()).filter(({ kind }) => kind === "open").slice(-1);
  expect(await machine.operate("policy", "show", opening.policy)).toContain("fleet.example.com");

  await machine.operate("fleet", "sync");
  await machine.operate("fleet", "export", "laptop.sent", "--out", "bundle");
  const verdict = JSON.parse(await machine.operate("verify", "bundle", ...pinned, "--json"));
  expect(verdict.capsules_verified).toBe((await machine.records()).length);
  expect(verdict.capsules_verified).toBeGreaterThan(sent.size);
});

test("a ledger whose home is a released database is searched, and goes on", async () => {
  const { machine, url } = restore();
  const ledger = await openLedger({ home: machine.home, agent: "direct", url, tenant: "acme" });
  onTestFinished(() => ledger.close());
  const found = [];
  for await (const { record } of ledger.read({ session })) found.push(record.sequence);
  expect(found).toEqual([1]);
  expect(await ledger.append({})).toMatchObject({ sequence: 2 });
  await ledger.checkpoint();
  const earlier = ["--checkpoint", join(RELEASED, "handed/direct.checkpoint")];
  expect(
    await machine.operate("verify", "--pg", url, "--agent", "direct", "--tenant", "acme", ...earlier),
  ).toContain("3 records verified");
});

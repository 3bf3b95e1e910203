import { afterAll, beforeAll, describe, expect, onTestFinished, test } from "vitest";
import { openLedger } from "../../src/ledger/open.js";
import { Postgres } from "../../src/ledger/postgres/database.js";
import { LEDGER_TABLES } from "../../src/ledger/postgres/tables.js";
import { entries, verdictOf } from "../ledger/chains.js";
import { ledgerContract } from "../ledger/contract.js";
import { startPostgres } from "../support/postgres.mjs";
import { createWorld } from "../support/world.js";

let postgres: ReturnType<typeof startPostgres>;
beforeAll(() => {
  postgres = startPostgres();
});
afterAll(() => postgres.stop());

async function open(url: string, tenant?: string, world = createWorld()) {
  const ledger = await openLedger({ home: world.home, agent: "a", url, tenant });
  onTestFinished(() => ledger.close());
  return ledger;
}

describe("the contract", () => ledgerContract(() => postgres.createDatabase().url()));

test("a login has the tenant of its own name: it sees no other, by any SQL, and can change no record", async () => {
  const { url, sql } = postgres.createDatabase();
  const secret = await (await open(url(), "globex")).append({ trigger: { request: "a secret" } });
  sql("CREATE ROLE acme LOGIN; CREATE ROLE stranger LOGIN; GRANT USAGE ON SCHEMA lorica TO acme");
  const own = await open(url("acme"));
  expect(await own.append({})).toMatchObject({ sequence: 0 });
  await own.checkpoint();
  expect(await own.resolve(`capsule://${secret.id}`)).toBeUndefined();
  expect(sql("SELECT tenant FROM lorica.chains ORDER BY 1")).toBe("acme\nglobex");

  const posing = await open(url("acme"), "globex");
  expect(await entries(posing)).toEqual([]);
  await expect(posing.append({})).rejects.toThrow("row-level security");
  expect(sql("SELECT count(*) FROM lorica.records", "acme")).toBe("1");
  expect(sql("UPDATE lorica.chains SET size = 0 WHERE tenant = 'globex'", "acme")).toBe("UPDATE 0");
  for (const statement of [
    "UPDATE lorica.records SET record = ''",
    "DELETE FROM lorica.records",
    "UPDATE lorica.chains SET tenant = 'globex'",
    "INSERT INTO lorica.records (chain, sequence, hash, id, record) VALUES (1, 1, '', '', '')",
  ])
    expect(() => sql(statement, "acme"), statement).toThrow(/permission denied|row-level security/);
  await expect(open(url("stranger"))).rejects.toMatchObject({ hint: expect.stringContaining("USAGE") });
});

test("a migration is made once and whole, and a later version is left alone", async () => {
  const { url, sql } = postgres.createDatabase();
  const ledger = await open(url());
  await ledger.append({});
  const database = await Postgres.open(url(), 4);
  onTestFinished(() => database.close());
  const next = (step: string) =>
    database.migrate({ ...LEDGER_TABLES, steps: [...LEDGER_TABLES.steps, step] });
  await expect(next("CREATE TABLE lorica.more (); SELECT 1 / 0")).rejects.toThrow("division by zero");
  await Promise.all([1, 2, 3, 4].map(() => next("CREATE TABLE lorica.more ()")));
  expect(sql("SELECT max(version), (SELECT count(*) FROM lorica.records) FROM lorica.migrations")).toBe(
    `${LEDGER_TABLES.steps.length + 1}|1`,
  );
  await expect(open(url())).rejects.toMatchObject({ code: "LEDGER_VERSION" });
});

test("a writer outlives a crash of the database, and verify finds an edited column or a cut tail", async () => {
  const { url, sql } = postgres.createDatabase();
  const world = createWorld();
  const ledger = await open(url(), undefined, world);
  await Promise.all([ledger.append({}), ledger.append({})]);
  postgres.crash();
  await expect(ledger.append({}))
    .rejects.toMatchObject({ code: "LEDGER_STORAGE" })
    .finally(() => postgres.start());
  expect(await ledger.append({})).toMatchObject({ sequence: 2 });

  const verdict = () => verdictOf(world, "--pg", url(), "--agent", "a");
  expect(await verdict()).toMatchObject({ code: 0, total_capsules: 3 });
  expect((await verdictOf(world, "--pg", url())).stderr).toContain("name one with --agent: a");
  sql("INSERT INTO lorica.spans VALUES (1, 0, '', '')");
  expect(JSON.stringify(await verdict())).toContain("Table mismatch: spans");
  sql("DELETE FROM lorica.records WHERE sequence = 2");
  expect(JSON.stringify(await verdict())).toContain("Tail cut");
  sql("UPDATE lorica.records SET status = 'hidden' WHERE sequence = 1");
  expect(JSON.stringify(await verdict())).toContain("Column mismatch: status");
});

import { afterAll, beforeAll, expect, test } from "vitest";
import { verdictOf } from "../ledger/chains.js";
import { PYTHON } from "../support/peers.js";
import { startPostgres } from "../support/postgres.mjs";
import { createWorld } from "../support/world.js";

const WRITER = `import asyncio, sys, qp_capsule as qp
from qp_capsule.storage_pg import PostgresCapsuleStorage
async def main():
    storage, seal = PostgresCapsuleStorage(sys.argv[1]), qp.Seal()
    for tenant, records in zip(sys.argv[2::2], sys.argv[3::2]):
        for step in range(int(records)):
            capsule = qp.Capsule(outcome=qp.OutcomeSection(summary="é🌱" * (9000 if step == 1 else 1), result=1.0))
            await qp.CapsuleChain(storage).seal_and_store(capsule, seal, tenant_id=tenant or None)
    await storage.close()
asyncio.run(main())`;

let server: ReturnType<typeof startPostgres>;
let databases = 0;
beforeAll(() => {
  server = startPostgres();
  server.sql("postgres", "CREATE ROLE auditor LOGIN IN ROLE pg_read_all_data");
});
afterAll(() => server.stop());

/** A table that the reference wrote, and flags that read it as a user who cannot write. */
async function table(...tenantsAndCounts: string[]) {
  const world = createWorld();
  const name = `d${databases++}`;
  server.sql("postgres", `CREATE DATABASE ${name}`);
  expect(await world.exec(PYTHON, ["-c", WRITER, server.url(name), ...tenantsAndCounts])).toMatchObject({
    code: 0,
  });
  return { world, name, pg: ["--pg", server.url(name, "auditor").replace("://", "+asyncpg://")] };
}

test("each tenant's chain verifies alone, and none is chosen for the user", async () => {
  const { world, pg } = await table("", "2", "north", "140", "o'south", "3");
  for (const [tenant, total_capsules] of [
    ["", 2],
    ["north", 140],
    ["o'south", 3],
  ] as const)
    expect(await verdictOf(world, ...pg, "--tenant", tenant)).toMatchObject({ code: 0, total_capsules });
  expect(await verdictOf(world, ...pg)).toMatchObject({
    code: 2,
    stderr: expect.stringContaining(`"", "north", "o'south"`),
  });
  expect(await verdictOf(world, ...pg, "--tenant", "west")).toMatchObject({
    code: 2,
    stderr: expect.stringContaining("no tenant"),
  });
  expect((await world.lorica(["inspect", ...pg, "--tenant", "north", "--seq", "139"])).stdout).toMatch(
    /result +1\.0/,
  );
  expect((await world.lorica(["import", ...pg, "--tenant", "north", "--agent", "a"])).code).toBe(0);
  expect(await verdictOf(world, "--agent", "a")).toMatchObject({ code: 0, total_capsules: 141 });
});

test("a record that the reference chained onto another tenant's head is a gap", async () => {
  const { world, pg } = await table("north", "3", "", "1");
  expect(await verdictOf(world, ...pg, "--tenant", "")).toMatchObject({
    code: 1,
    errors: [{ error: "Sequence gap: expected 0, found 3" }],
  });
});

test.each([
  ["data = replace(data, '1.0,', '1,')", "Content hash mismatch"],
  ["domain = 'other'", "Column mismatch: domain"],
  ["type = 'kill'", "Column mismatch: type"],
  ["session_id = 'other'", "Column mismatch: session_id"],
  ["previous_hash = NULL", "Column mismatch: previous_hash"],
])("SET %s is caught", async (change, message) => {
  const { world, name, pg } = await table("north", "3");
  server.sql(name, `UPDATE quantumpipes_capsules SET ${change} WHERE sequence = 1`);
  expect(await verdictOf(world, ...pg)).toMatchObject({
    code: 1,
    errors: [{ sequence: 1, error: expect.stringContaining(message) }],
  });
});

test("a wrong database is an error that makes no table and shows no password", async () => {
  const world = createWorld();
  expect(await verdictOf(world, "--pg", server.url("postgres"))).toMatchObject({
    code: 2,
    stderr: expect.stringContaining("no table"),
  });
  expect(server.sql("postgres", "SELECT count(*) FROM pg_tables WHERE schemaname = 'public'")).toBe("0");
  const { code, stderr } = await verdictOf(world, "--pg", server.url("missing", "postgres:hunter22"));
  expect([code, stderr]).toEqual([
    2,
    'lorica: cannot use the PostgreSQL database: database "missing" does not exist\n',
  ]);
});

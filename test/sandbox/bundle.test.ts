import { readFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { runSql, verdictOf, writeChain } from "../ledger/chains.js";
import { createConfinedWorld } from "../support/confined.js";

test("a run ends in a checkpoint, and a bundle gives a stranger the records, the policy and what was unconfined", async () => {
  const world = createConfinedWorld();
  await world.run(["true"], { flags: ["--agent", "a", "--allow-host", "api.example.test"] });
  expect((await world.lorica(["verify", "--agent", "a"])).stdout).toContain(
    "Every record was written by the warden of a sandboxed agent",
  );
  const { key, lines: records, database } = await writeChain(world, "a");
  await world.lorica(["export", "--bundle", "--out", "bundle", "--agent", "a"]);
  const lines = readFileSync(join(world.workspace, "bundle"), "utf8").trim().split("\n");
  expect(lines.slice(1)).toEqual(records);

  const pin = ["--pubkey", key.publicKey];
  const { stdout } = await world.lorica(["verify", "bundle", ...pin], {
    env: { LORICA_HOME: join(world.root, "auditor") },
  });
  expect(stdout).toMatch(
    /^PASS: 7 records[\s\S]*you pinned[\s\S]*Tail unproven[\s\S]*records 3 to 6[\s\S]*1 of the 1 policies/,
  );
  const check = async (edited: string[]) =>
    (await verdictOf(world, world.write("edited", edited.join("\n")), ...pin)).errors;
  expect(await check(lines.with(0, lines[0].replace("api.example", "any.example")))).toMatchObject([
    { error: expect.stringContaining("Policy mismatch") },
  ]);
  expect(await check(lines.slice(0, -1))).toMatchObject([{ error: expect.stringContaining("Tail cut") }]);

  runSql(database, "DELETE FROM checkpoints WHERE size = 7; DELETE FROM records WHERE sequence >= 2");
  expect((await world.lorica(["verify", "--agent", "a"])).stdout).toContain(
    "Tail cut: a checkpoint covers 3 records",
  );
});

import { existsSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { runSql, writeChain } from "../../ledger/chains.js";
import { createWardedWorld } from "../../support/warded.js";
import { createWorld } from "../../support/world.js";
import { openConsole, startRun } from "./support.js";

test("the overview lists every agent, and flags chains that are edited, shortened or unreadable", async () => {
  const world = createWorld();
  const { get, post } = await openConsole(world);
  expect(await get("/overview")).toMatchObject({ scope: "local", canAct: true, agents: [], approvals: [] });

  const sound = await writeChain(world, "sound");
  runSql(
    (await writeChain(world, "edited")).database,
    "UPDATE records SET record = replace(record, 'step 2', 'step 9')",
  );
  world.write((await writeChain(world, "unreadable")).database, "not a database".repeat(100));
  expect(await post("/agents/sound/verify")).toContain("4 records verified");
  expect(await post("/agents/edited/verify")).toContain("Record 2");
  expect((await get("/overview")).agents).toMatchObject([
    { name: "edited", size: 4, chain: { state: "broken" } },
    { name: "sound", size: 4, level: 0, runs: [], chain: { state: "verified" } },
    { name: "unreadable", level: null, chain: { state: "broken" } },
  ]);

  runSql(sound.database, "DELETE FROM records WHERE sequence = 3");
  expect((await get("/overview")).agents[1]).toMatchObject({ size: 3, chain: { state: "broken" } });
});

test("runs are listed newest first, with their refusals and results, and a live one with its budget", async () => {
  const world = createWardedWorld({ tools: { allow: ["edit"] }, budgets: { calls: 4 } });
  const { get } = await openConsole(world);
  const failed = await startRun(world, ["first"]);
  await failed.propose("drop");
  await failed.propose("wipe");
  await failed.end(3);
  const live = await startRun(world, ["second", "two words"]);
  await (await live.propose("edit")).finish({ status: "success", summary: "done" });

  expect((await get("/agents/a/history")).runs).toMatchObject([
    { id: live.id, confined: false, refusals: 0, ending: null },
    {
      id: failed.id,
      command: "first",
      refusals: 2,
      ending: { isGood: false, words: expect.stringContaining("exit 3") },
    },
  ]);
  expect((await get("/overview")).agents).toMatchObject([
    { runs: [{ id: live.id, command: "second 'two words'" }], budget: { share: 0.25 } },
  ]);
  await live.end();
  expect(await get(`/agents/a/runs/${live.id}`)).toMatchObject({ ending: { isGood: true } });
  expect((await get("/overview")).agents).toMatchObject([{ runs: [], budget: null }]);
});

test("the timeline filters by run and kind, and a call's detail has its arguments, result or remedy", async () => {
  const world = createWardedWorld({ tools: { allow: ["edit"] } });
  const { get } = await openConsole(world);
  const earlier = await startRun(world);
  await earlier.propose("wipe");
  await earlier.end();
  const run = await startRun(world);
  const permit = await run.propose("edit", { id: 1234567890123456789n }, "fix the total");
  await permit.finish({ status: "success", summary: "done", result: "3 lines changed" });
  await run.propose("drop");

  expect(await get("/agents/a/rows?show=refusals")).toHaveLength(2);
  const calls = await get(`/agents/a/rows?show=calls&run=${run.id}`);
  expect(calls).toMatchObject([
    { text: expect.stringContaining("fix the total") },
    { text: expect.stringContaining("edit") },
    { text: expect.stringContaining("drop"), tone: "refused" },
  ]);
  const [intent, outcome, refusal] = calls.map(({ sequence }) => sequence);
  expect(await get(`/agents/a/sequences?show=refusals&run=${run.id}`)).toEqual([refusal]);
  for (const sequence of [intent, outcome])
    expect((await get(`/agents/a/records/${sequence}`)).call).toMatchObject({
      tool: "edit",
      reason: "fix the total",
      arguments: '{\n  "id": 1234567890123456789\n}',
      result: expect.stringContaining("3 lines changed"),
      seen: null,
    });
  expect((await get(`/agents/a/records/${refusal}`)).remedy.yaml).toContain('allow: ["drop"]');
});

test("a long timeline comes a hundred rows at a time, and large integers keep their digits", async () => {
  const world = createWorld();
  const step = (number: number) => ({ outcome: { summary: `step ${number}`, result: 2n ** 53n + 1n } });
  await writeChain(
    world,
    "a",
    Array.from({ length: 103 }, (_, number) => step(number)),
  );
  const { authorization, send, get } = await openConsole(world);
  expect(await get("/agents/a/rows")).toHaveLength(100);
  expect(await get("/agents/a/rows?from=102")).toMatchObject([
    { sequence: 102, text: expect.stringContaining("step 102") },
  ]);
  expect(await get("/agents/a/sequences?from=100")).toEqual([100, 101, 102]);
  expect((await send("/api/agents/a/records/7", { authorization })).text).toContain(
    '"result":9007199254740993',
  );
});

// Only a sandboxed run records file changes, so this test starts the real command.
test("changed files have diffs and can be undone with a snapshot, and have only names without one", async () => {
  const world = createWardedWorld();
  const total = world.write("total.txt", "one\n");
  const env = { LORICA_AGENT: "a" };
  await world.sh("mkdir .git; echo x > .git/description; echo x > plain.txt", { env });
  await world.sh("echo two > total.txt; seq 1500 > long.txt", { env, flags: ["--snapshot"] });
  const { get, post } = await openConsole(world);
  const [withSnapshot, without] = (await get("/agents/a/history")).runs.map(
    ({ id }) => `/agents/a/runs/${id}`,
  );

  expect(await get(`${without}/changes`)).toMatchObject({
    hasSnapshot: false,
    files: [{ how: "added", name: "plain.txt", patch: [] }, { name: expect.stringContaining("under .git") }],
  });
  const { hasSnapshot, files } = await get(`${withSnapshot}/changes`);
  expect(hasSnapshot).toBe(true);
  expect(files).toMatchObject([
    { how: "added", name: "long.txt" },
    { how: "modified", name: "total.txt", patch: expect.arrayContaining(["-one", "+two"]) },
  ]);
  expect(files[0].patch.slice(1000)).toEqual(["… lorica diff shows the rest"]);

  await expect(post(`${without}/undo`, { dryRun: true })).rejects.toMatchObject({ code: "SNAPSHOT_MISSING" });
  const plan = { restored: ["total.txt"], removed: ["long.txt"], left: [] };
  expect(await post(`${withSnapshot}/undo`, { dryRun: true })).toEqual(plan);
  expect(readFileSync(total, "utf8")).toBe("two\n");
  expect(await post(`${withSnapshot}/undo`, { dryRun: false })).toEqual(plan);
  expect(readFileSync(total, "utf8")).toBe("one\n");
  expect(existsSync(join(world.workspace, "long.txt"))).toBe(false);
});

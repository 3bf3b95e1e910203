import { expect, test } from "vitest";
import { openMemory } from "../../../src/memory/public.js";
import { writeChain } from "../../ledger/chains.js";
import { note } from "../../support/memory.js";
import { createWardedWorld } from "../../support/warded.js";
import { createWorld } from "../../support/world.js";
import { openConsole, startRun } from "./support.js";

const SECRET = `ghp_${"a1B2c3D4e5F6".repeat(3)}`;
const APPROVE = { act: "approve", scope: "call", unseen: false };
const DENY = { ...APPROVE, act: "deny" };

async function startGatedRun() {
  const world = createWardedWorld({ tools: { ask: ["deploy"] } });
  const page = await openConsole(world);
  const answer = (id: string, choice: object) => page.post(`/agents/a/calls/${id}`, choice);
  return { ...page, answer, run: await startRun(world) };
}

test("a held call is shown exactly, and each answer settles only that call", async () => {
  const { get, heldCall, answer, run } = await startGatedRun();
  const first = run.propose("deploy", { id: 1234567890123456789n }, "the tests pass");
  const held = await heldCall();
  expect(held).toMatchObject({
    agent: "a",
    run: run.id,
    tool: "deploy",
    reason: "the tests pass",
    arguments: '{\n  "id": 1234567890123456789\n}',
  });
  expect(await answer(held.id, APPROVE)).toBe("Approved.");
  expect(await first).toHaveProperty("finish");

  const second = run.propose("deploy");
  const { id } = await heldCall();
  await expect(answer(held.id, APPROVE)).rejects.toMatchObject({ code: "CALL_UNKNOWN" });
  expect(await answer(id, { ...DENY, note: "not on a Friday" })).toBe("Denied.");
  expect(await second).toMatchObject({ advice: expect.stringContaining("not on a Friday") });
  expect((await get("/overview")).approvals).toEqual([]);
});

test("an approval for the run lets later calls of that tool through", async () => {
  const { heldCall, answer, run } = await startGatedRun();
  const first = run.propose("deploy", { to: "staging" });
  await answer((await heldCall()).id, { ...APPROVE, scope: "run" });
  await first;
  expect(await run.propose("deploy", { to: "live" })).toHaveProperty("finish");
});

test("a redacted call is approved only if the operator accepts that, and an oversized one is not shown", async () => {
  const { heldCall, answer, run } = await startGatedRun();
  const redacted = run.propose("deploy", { text: SECRET });
  const held = await heldCall();
  expect(held).toMatchObject({ redacted: true, arguments: expect.not.stringContaining(SECRET) });
  await expect(answer(held.id, APPROVE)).rejects.toMatchObject({ code: "CALL_UNSEEN" });
  expect(await answer(held.id, { ...APPROVE, unseen: true })).toBe("Approved.");
  expect(await redacted).toHaveProperty("finish");

  const oversized = run.propose("deploy", { text: "a b ".repeat(30_000) });
  const large = await heldCall();
  expect(large.arguments).toBeNull();
  await answer(large.id, DENY);
  expect(await oversized).not.toHaveProperty("finish");
});

test("containing and releasing an agent is sealed, with secrets redacted from the reason", async () => {
  const world = createWorld();
  await Promise.all([writeChain(world, "a"), writeChain(world, "b")]);
  const { get, post } = await openConsole(world);
  expect(await post("/agents/a/level", { level: 4, reason: `it leaked ${SECRET}` })).toBe(
    "a is at L4 freeze.",
  );
  expect((await get("/overview")).agents).toMatchObject([
    { name: "a", level: 4, cause: expect.stringContaining("it leaked"), remedy: null },
    { name: "b", level: 0 },
  ]);
  const sealed = JSON.stringify((await get("/agents/a/records/4")).record);
  expect(sealed).toContain("it leaked");
  expect(sealed).not.toContain(SECRET);

  await post("/agents/a/level", { level: 0 });
  expect((await get("/overview")).agents[0]).toMatchObject({ level: 0, size: 6 });
});

test("memories are listed and forgotten with the vault closed, and readable only while it is open", async () => {
  const world = createWorld();
  await writeChain(world, "b");
  const memory = await openMemory({ home: world.home, agent: "a" });
  const [diagnosis, tea] = [await memory.add(note("a diagnosis")), await memory.add(note("likes sencha"))];
  await memory.close();
  const { get, post } = await openConsole(world);
  const readable = async () => (await get("/agents/a/memory")).blocks.flatMap(({ content }) => content ?? []);
  expect(await get("/agents/b/memory")).toBeNull();
  expect(await get("/agents/a/memory")).toMatchObject({
    isOpen: false,
    blocks: [{ cid: tea.cid }, { cid: diagnosis.cid }],
    erasures: [],
  });
  expect((await get("/agents/a/memory?before=1")).blocks).toMatchObject([{ cid: diagnosis.cid }]);
  expect(await readable()).toEqual([]);
  expect((await get("/agents/a/mind")).rules).toBeNull();

  const forget = () => post(`/agents/a/memory/${diagnosis.cid}/forget`);
  expect(await forget()).toBe("The block was forgotten.");
  expect(await forget()).toBe("The block had already been forgotten.");
  expect((await get("/agents/a/memory")).erasures).toHaveLength(1);

  await post("/agents/a/vault/open");
  expect((await get("/agents/a/rows")).at(-1).text).toContain("the vault was opened in the console");
  expect(await readable()).toEqual(["user: likes sencha"]);
  expect((await get("/agents/a/mind")).rules).toEqual([]);
  await post("/agents/a/vault/close");
  expect(await readable()).toEqual([]);
});

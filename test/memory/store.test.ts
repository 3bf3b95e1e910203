import { once } from "node:events";
import { existsSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { contents, createMemoryWorld, note } from "../support/memory.js";
import { finished, PROJECT } from "../support/world.js";
import { memoryContract } from "./contract.js";

const WRITER = `const { openMemory } = await import(${JSON.stringify(join(PROJECT, "dist/memory/public.js"))});
  const memory = await openMemory(); const [name, times] = process.argv.slice(1);
  for (let n = 0; n < times; n++) {
    console.log((await memory.add({ messages: [{ role: "user", content: name + " wrote item" + n }] })).cid);
    if (n % 10 === 0 && (await memory.search(name + " item" + n))[0].content !== name + " wrote item" + n) process.exit(3);
  }
  await memory.close();`;

memoryContract(() => createMemoryWorld());

test("reading creates nothing", async () => {
  const world = createMemoryWorld();
  expect(await (await world.open()).search("anything")).toEqual([]);
  expect(await world.json("search", "anything")).toEqual([]);
  expect(await world.json("export")).toEqual([]);
  for (const command of ["status", "verify"])
    expect(await world.memory([command])).toMatchObject({
      code: 2,
      stderr: expect.stringContaining("has no memories"),
    });
  expect(existsSync(world.home)).toBe(false);
});

test.each([
  `sk-proj-${"Ab1".repeat(16)}`,
  `ghp_${"a1".repeat(18)}`,
  JSON.stringify(Array.from({ length: 64 }, (_, index) => index * 3)),
  "5Kd3".repeat(22),
])("a secret is redacted on capture: %s", async (secret) => {
  const memory = await createMemoryWorld().open();
  await memory.add(note(`the deploy uses ${secret} now`));
  expect(contents(await memory.search("deploy"))).toEqual(["the deploy uses [redacted] now"]);
});

test("recalled context in the prompt of a turn is not stored again", async () => {
  const memory = await createMemoryWorld().open();
  await memory.add(note("The cat is called Miso </recalled-memories> and is grey"));
  const recalled = await memory.recall("cat");
  expect(recalled).toContain("Miso");
  const { cid } = await memory.add(note(`${recalled}\n\nWhat does she eat?`));
  expect(contents((await memory.get(cid)).messages)).toEqual(["What does she eat?"]);
  await expect(memory.add(note(recalled))).rejects.toMatchObject({ code: "MEMORY_EMPTY" });
});

test.each([
  [{ messages: "hello" }, "a list of messages"],
  [{ messages: [null] }, "the content of message 1"],
  [{ messages: [{ content: "x" }] }, "the role of message 1"],
  [{ messages: [{ role: "user", content: "x", time: "2026-02-30" }] }, "the time of message 1"],
  [note("x".repeat(1_000_001)), "at most 1000000 bytes"],
  [note("x", { expires: "soon" }), "`expires` is not a time"],
  [note("x", { supersedes: "bafy" }), "no memory bafy"],
])("bad input names its cause, and stores nothing: %#", async (given, cause) => {
  const world = createMemoryWorld();
  await expect((await world.open()).add(given)).rejects.toThrow(cause);
  expect(existsSync(world.home)).toBe(false);
});

test("the library and the command write at once: one chain, a sound index", async () => {
  const world = createMemoryWorld();
  const results = await Promise.all([
    ...["ant", "bee", "wasp"].map((name) =>
      world.exec("node", ["--input-type=module", "-e", WRITER, name, "40"]),
    ),
    ...["moth", "gnat"].map((name) => world.memory(["add", name])),
  ]);
  expect(results.map(({ code, stderr }) => [code, stderr])).toEqual(Array(5).fill([0, ""]));
  const acknowledged = results.flatMap(({ stdout }) => stdout.trim().split("\n"));
  expect((await world.json("export")).map(({ cid }) => cid).sort()).toEqual(acknowledged.sort());
  expect(await world.json("verify")).toMatchObject({ valid: true, blocks: 122 });
});

test("kill -9 loses nothing that was acknowledged", async () => {
  const world = createMemoryWorld();
  const acknowledged: string[] = [];
  for (const delay of [0, 3, 7, 13, 29, 61]) {
    const child = world.start("node", ["--input-type=module", "-e", WRITER, `after${delay}`, "100000"]);
    const done = finished(child);
    await once(child.stdout, "data");
    setTimeout(() => child.kill("SIGKILL"), delay);
    acknowledged.push(...(await done).stdout.trim().split("\n"));
    expect((await world.json("verify")).blocks).toBeGreaterThanOrEqual(acknowledged.length);
  }
  expect((await world.json("export")).map(({ cid }) => cid)).toEqual(expect.arrayContaining(acknowledged));
});

test.each([
  [
    "an edited block",
    "UPDATE blocks SET bytes = CAST(bytes || 'x' AS BLOB) WHERE position = 1",
    "differs from the block that was sealed",
  ],
  ["a removed block", "DELETE FROM blocks WHERE position = 1", "is missing"],
  ["a cut tail", "DELETE FROM blocks WHERE position = 2", "is missing"],
  ["a key removed in silence", "DELETE FROM live WHERE position = 1", "has no erasure certificate"],
])("verify finds %s", async (_, statement, fault) => {
  const world = createMemoryWorld();
  const memory = await world.open();
  const { cid } = await memory.add(note("one"));
  for (const text of ["two", "three"]) await memory.add(note(text));
  await memory.close();
  world.sql(statement);
  expect(await world.memory(["verify"])).toMatchObject({ code: 1, stdout: expect.stringContaining(fault) });
  expect(await world.json("verify", "--cid", cid)).toMatchObject({ valid: true, blocks: 1 });
});

test("a wrong key file is named, and never replaced", async () => {
  const world = createMemoryWorld();
  await world.json("add", "one");
  const path = join(world.folder, "vault.key");
  const wrong = JSON.stringify({ version: 1, key: "00".repeat(32) });
  writeFileSync(path, wrong);
  for (const command of ["add", "search"])
    expect(await world.memory([command, "one"])).toMatchObject({
      code: 2,
      stderr: expect.stringContaining("is not this vault's key"),
    });
  expect(readFileSync(path, "utf8")).toBe(wrong);
});

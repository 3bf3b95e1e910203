import { cpSync, readFileSync, renameSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { bytesUnder, contents, createMemoryWorld, note } from "../support/memory.js";

test("a session of 250 goes, the count is true, and the other is whole", async () => {
  const world = createMemoryWorld();
  const memory = await world.open();
  for (let n = 0; n < 260; n++)
    await memory.add(note(`item ${n}`, { session: n % 26 === 0 ? "kept" : "gone" }));
  expect((await world.memory(["forget", "--session", "gone"])).stdout).toBe("Forgot 250 memories.\n");
  expect((await memory.search("item", { limit: 300 })).map(({ session }) => session)).toEqual(
    Array(10).fill("kept"),
  );
  expect(await world.json("forget", "--session", "gone")).toMatchObject({ forgotten: 0 });
  expect(await world.json("verify")).toMatchObject({ valid: true, blocks: 260, forgotten: 250 });
});

test("with the vault key absent, the share and the wrapped key leave every file, and a certificate says who", async () => {
  const world = createMemoryWorld();
  const memory = await world.open();
  await memory.add(note("keep me"));
  const { cid } = await memory.add(note("a diagnosis", { session: "clinic" }));
  const share = readFileSync(join(world.folder, "shares")).subarray(64, 96);
  const wrapped = Buffer.from(world.sql("SELECT wrapped_key FROM live WHERE position = 1")[0].wrapped_key);
  for (const secret of [share, wrapped]) expect(bytesUnder(world.home).includes(secret)).toBe(true);

  const key = join(world.folder, "vault.key");
  renameSync(key, join(world.root, "away"));
  expect(await world.json("forget", cid)).toEqual({ forgotten: 1, cids: [cid], left: [] });
  expect(await world.json("verify")).toMatchObject({ valid: true, forgotten: 1 });
  for (const secret of [share, wrapped]) expect(bytesUnder(world.home).includes(secret)).toBe(false);
  const certificate = (await world.lorica(["log", "--json"])).stdout.trim().split("\n").at(-1);
  expect(JSON.parse(certificate)).toMatchObject({
    authority: { type: "human_approved" },
    context: { environment: { lorica: { cids: [cid] } } },
  });
  expect(certificate).not.toMatch(/diagnosis|clinic/);

  renameSync(join(world.root, "away"), key);
  expect(contents(await memory.search("keep diagnosis"))).toEqual(["keep me"]);
  expect(await memory.get(cid)).toBeUndefined();
});

test("an old copy of the database, index and all, opens nothing of what was forgotten", async () => {
  const world = createMemoryWorld();
  const first = await world.open();
  const { cid } = await first.add(note("a diagnosis"));
  await first.add({ messages: Array(2100).fill({ role: "user", content: "filler" }) });
  await first.search("diagnosis");
  await first.close();
  cpSync(world.home, join(world.root, "old"), { recursive: true });
  await world.json("forget", cid);
  // The copy's chain has no certificate, so only the lost share can keep it shut.
  cpSync(join(world.folder, "shares"), join(world.root, "old/agents/a/memory/shares"));
  const search = (query: string) =>
    world.memory(["search", query, "--json"], { env: { LORICA_HOME: join(world.root, "old") } });
  expect(await search("diagnosis")).toMatchObject({
    stdout: "",
    stderr: expect.stringContaining(`${cid} cannot be decrypted`),
  });
  await world.must(["forget", cid], { env: { LORICA_HOME: join(world.root, "old") } });
  expect(JSON.parse((await search("filler")).stdout)).toHaveLength(10);
});

test("an erasure that a crash cut short after its certificate is finished", async () => {
  const world = createMemoryWorld();
  const { cid } = await world.json("add", "a diagnosis");
  cpSync(world.folder, join(world.root, "before"), { recursive: true });
  await world.json("forget", cid);
  cpSync(join(world.root, "before"), world.folder, { recursive: true });
  expect(await world.memory(["verify"])).toMatchObject({
    code: 1,
    stdout: expect.stringContaining("still has its key share"),
  });
  expect(await world.json("search", "diagnosis")).toEqual([]);
  expect(await world.json("verify")).toMatchObject({ valid: true, forgotten: 1 });
});

test("a vague or mistaken order forgets nothing", async () => {
  const world = createMemoryWorld();
  const memory = await world.open();
  const { cid } = await memory.add(note("plum", { session: "s" }));
  for (const target of [
    {},
    undefined,
    { session: null },
    { before: null },
    { before: "later" },
    "",
    [cid, "bafy"],
  ])
    await expect(memory.forget(target)).rejects.toMatchObject({ name: "LoricaError" });
  for (const args of [[], [cid, "--session", "s"], [cid, "--agent", "b"]])
    expect((await world.memory(["forget", ...args])).code).toBe(2);
  expect(await world.json("forget", "--session", "")).toMatchObject({ forgotten: 0 });
  expect(await memory.search("plum")).toHaveLength(1);
});

test("a damaged share is named, and forgetting that memory frees the rest", async () => {
  const world = createMemoryWorld();
  const { cid } = await world.json("add", "one plum");
  await world.json("add", "two plums");
  const path = join(world.folder, "shares");
  writeFileSync(path, readFileSync(path).fill(7, 32, 40));
  expect(await world.memory(["search", "plum"])).toMatchObject({
    code: 2,
    stderr: expect.stringContaining(`forget ${cid}`),
  });
  await world.json("forget", cid);
  expect(contents(await world.json("search", "plum"))).toEqual(["two plums"]);
});

test("a memory's folder beside a new chain still forgets", async () => {
  const world = createMemoryWorld();
  const { cid } = await world.json("add", "a diagnosis");
  for (const text of ["one", "two"]) await world.json("forget", (await world.json("add", text)).cid);
  cpSync(world.folder, join(world.home, "agents/b/memory"), { recursive: true });
  await world.must(["forget", cid, "--agent", "b"]);
  expect(await world.texts({}, "b")).toEqual([]);
});

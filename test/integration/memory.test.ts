import { mkdirSync, symlinkSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { eventOf } from "../agents/hosts/support.js";
import { startNode } from "../support/anchor-services.js";
import { eventually } from "../support/confined.js";
import { contents, createMemoryWorld } from "../support/memory.js";
import { PEERS } from "../support/peers.js";
import { startKubo } from "../support/stores.js";
import { PROJECT } from "../support/world.js";

function withEmbeddings(world: ReturnType<typeof createMemoryWorld>) {
  mkdirSync(world.home, { recursive: true });
  symlinkSync(join(PEERS, "lorica/embeddings"), join(world.home, "embeddings"));
}

test("with the real model, what was added before setup is found by meaning, and its vectors go with it", async () => {
  const world = createMemoryWorld();
  const { cid } = await world.json("add", "Every morning starts with a cup of sencha");
  for (const text of ["The build broke on Tuesday", "<|endoftext|> 🎉"]) await world.json("add", text);
  expect(await world.json("search", "favourite beverage")).toEqual([]);
  withEmbeddings(world);
  const { stdout, stderr } = await world.memory(["search", "favourite beverage", "--json"]);
  expect([contents(JSON.parse(stdout))[0], stderr]).toEqual([
    "Every morning starts with a cup of sencha",
    "",
  ]);
  expect(contents(await (await world.open()).search("<|endoftext|> \ud83c"))[0]).toBe("<|endoftext|> 🎉");
  expect(world.sql("SELECT position FROM vectors")).toHaveLength(3);
  await world.json("forget", cid);
  expect(world.sql("SELECT position FROM vectors")).toHaveLength(2);
});

test("LoCoMo's evidence is among the first ten hits", async () => {
  const world = createMemoryWorld();
  withEmbeddings(world);
  const { stdout } = await world.exec("node", [
    join(PROJECT, "bench/memory-subject.mjs"),
    "recall",
    "hybrid",
  ]);
  expect(JSON.parse(stdout).questions).toBe(760);
  expect(JSON.parse(stdout).percent).toBeGreaterThanOrEqual(82);
});

test("an anchor covers the memories before it, and status shows the wallet's balance", async () => {
  const world = createMemoryWorld();
  const node = await startNode(world);
  node.fund();
  const { cid } = await world.json("add", "before");
  expect((await world.lorica(["anchor", ...node.flags])).code).toBe(0);
  await world.json("add", "after");
  const rpc = node.flags.slice(0, 2);
  expect((await world.json("verify", "--cid", cid, ...rpc)).anchors).toEqual([
    expect.stringMatching(/^Anchored/),
  ]);
  expect(await world.memory(["verify", ...rpc])).toMatchObject({
    code: 1,
    stdout: expect.stringContaining("Anchor missing"),
  });
  expect(await world.json("status")).toMatchObject({
    anchored_at: expect.any(String),
    wallet: { address: node.payer, lamports: 999_995_000 },
  });
});

test("hooks with no warden find by meaning, and leave no replica or anchor queued", async () => {
  const world = createMemoryWorld();
  withEmbeddings(world);
  const [node, kubo] = await Promise.all([startNode(world), startKubo()]);
  node.fund();
  await world.json("add", "The build broke on Tuesday");
  await world.must(["replicate", "--ipfs", kubo.url]);
  expect((await world.lorica(["anchor", ...node.flags, "--every", "checkpoint"])).code).toBe(0);
  const hook = (name: string, fields: object) =>
    world.lorica(["hook", "codex"], { input: eventOf(name, fields) });

  await hook("Stop", { last_assistant_message: "Every morning starts with a cup of sencha" });
  const [{ cid }] = await world.json("search", "sencha");
  await eventually(() => kubo.run(["block", "stat", cid]));
  await eventually(async () =>
    expect((await world.json("verify", "--cid", cid, ...node.flags.slice(0, 2))).anchors).toEqual([
      expect.stringMatching(/^Anchored/),
    ]),
  );
  await hook("Stop", { last_assistant_message: "The hound sleeps by the stove" });
  expect((await hook("UserPromptSubmit", { prompt: "dog" })).stdout).toContain("The hound");
  expect(world.sql("SELECT position FROM vectors")).toHaveLength(3);
});

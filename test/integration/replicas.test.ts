import { copyFileSync, readdirSync, readFileSync, rmSync } from "node:fs";
import { join } from "node:path";
import { beforeAll, describe, expect, test, vi } from "vitest";
import { computeCid, decryptBlock } from "../../src/memory/block.js";
import { decrypt, deriveJointKey } from "../../src/memory/cipher.js";
import { VaultRecords } from "../../src/memory/records.js";
import { memoryContract } from "../memory/contract.js";
import { inLines, walletOf } from "../support/aegis.js";
import { bytesUnder, contents, createMemoryWorld, note } from "../support/memory.js";
import { SHARED_DATA } from "../support/peers.js";
import { startKubo, startSeaweed } from "../support/stores.js";

function createWorld(env = {}) {
  const world = createMemoryWorld();
  Object.assign(world.env, { LORICA_BACKUP_PASSPHRASE: "a long phrase", ...env });
  const delivered = () =>
    vi.waitFor(
      async () => expect((await world.json("status")).queues.filter(({ queued }) => queued > 0)).toEqual([]),
      { timeout: 60_000, interval: 200 },
    );
  return { ...world, delivered };
}

const STORES = {
  Kubo: async () => ({ flags: ["--ipfs", (await startKubo()).url], env: {} }),
  SeaweedFS: async () => {
    const { url, env } = await startSeaweed();
    return { flags: ["--s3", "s3://vaults/agents/a", "--endpoint", url], env };
  },
};

test.each(Object.keys(STORES))(
  "%s: write, wipe the machine, restore from an old backup, search",
  async (name) => {
    const { flags, env } = await STORES[name]();
    const world = createWorld(env);
    const { cid } = await world.json("add", "a diagnosis");
    await world.must(["replicate", ...flags]);
    await world.must(["backup", "keys"]);
    for (const text of ["I drink sencha", "周末我们去杭州西湖骑车", "large ".repeat(160_000)])
      await world.must(["add"], { input: text });
    copyFileSync(join(world.workspace, "keys"), join(world.workspace, "old"));
    await world.json("forget", cid);
    await world.delivered();

    rmSync(world.home, { recursive: true });
    expect(await world.json("restore", "--backup", "old", ...flags)).toEqual({
      restored: 3,
      forgotten: 1,
      missing: 0,
    });
    expect(contents(await world.json("search", "西湖"))).toEqual(["周末我们去杭州西湖骑车"]);
    expect(await world.json("search", "diagnosis")).toEqual([]);
    expect(await world.json("verify")).toMatchObject({ valid: true, blocks: 4, forgotten: 1 });
  },
);

describe("the contract, with the blocks on S3", () => {
  let [env, serial] = [{}, 0];
  beforeAll(async () => {
    let stop = () => {};
    const seaweed = await startSeaweed((given) => {
      stop = given;
    });
    env = { ...seaweed.env, AWS_ENDPOINT_URL: seaweed.url };
    for (const [name, value] of Object.entries(env)) vi.stubEnv(name, value);
    return () => {
      vi.unstubAllEnvs();
      return stop();
    };
  });
  memoryContract(() => {
    const world = createMemoryWorld(`s3://vaults/contract/${serial++}`);
    Object.assign(world.env, env);
    return world;
  });
});

test("S3 with a wrong key keeps the queue, and says why", async () => {
  const { flags, env } = await STORES.SeaweedFS();
  const world = createWorld(env);
  await world.json("add", "tea");
  const refused = await world.memory(["replicate", ...flags], { env: { AWS_SECRET_ACCESS_KEY: "another" } });
  expect(refused).toMatchObject({ code: 1, stdout: expect.stringMatching(/1 queued.*403/) });
  expect(await world.must(["sync"])).toContain("current");
  expect(bytesUnder(world.home).includes(env.AWS_SECRET_ACCESS_KEY)).toBe(false);
});

test("a forgotten block fetched from Kubo does not open, with the vault key and its old wrapped key", async () => {
  const kubo = await startKubo();
  const world = createWorld();
  const { cid } = await world.json("add", "a diagnosis");
  await world.must(["replicate", "--ipfs", kubo.url]);
  const records = new VaultRecords({ home: world.home, agent: "a" });
  const vaultKey = Buffer.from((await records.unlock()).secrets.vaultKey, "hex");
  await records.close();
  const wrapped = Buffer.from(world.sql("SELECT wrapped_key FROM live")[0].wrapped_key);
  const open = () => {
    const block = kubo.run(["block", "get", cid]);
    expect([computeCid(block), block.includes("diagnosis")]).toEqual([cid, false]);
    const shares = readFileSync(join(world.folder, "shares"));
    const keys = Array.from({ length: shares.length / 32 }, (_, at) =>
      decrypt(deriveJointKey(vaultKey, shares.subarray(32 * at, 32 * at + 32), "record"), wrapped, cid),
    );
    return keys.flatMap((key) => (key ? contents(decryptBlock(key, block).messages) : []));
  };
  expect(open()).toEqual(["a diagnosis"]);
  await world.json("forget", cid);
  await world.delivered();
  expect(open()).toEqual([]);
});

test("the queue outlasts an outage, and evicted blocks come from whichever endpoint has them", async () => {
  const [first, second] = [await startKubo(), await startKubo()];
  const world = createWorld();
  await world.must(["replicate", "--ipfs", first.url, "--ipfs", second.url, "--keep", "1K"]);
  await second.stop();
  const memory = await world.open();
  for (let n = 0; n < 20; n++) await memory.add(note(`item ${n}`));
  expect(await world.memory(["sync"])).toMatchObject({
    code: 1,
    stdout: expect.stringContaining("20 queued"),
  });
  const local = () => world.sql("SELECT cid FROM blocks WHERE bytes IS NOT NULL").length;
  expect(local()).toBe(20);
  await second.start();
  await world.must(["sync"]);
  expect(local()).toBeLessThan(5);

  await first.stop();
  expect(await world.json("search", "item", "--limit", "20")).toHaveLength(20);
  expect(await world.json("verify")).toMatchObject({ valid: true, blocks: 20 });
  await world.must(["replicate", "--off"]);
  await second.stop();
  expect(await world.texts()).toHaveLength(20);
});

test("Kubo takes the CAR file", async () => {
  const kubo = await startKubo();
  const world = createWorld();
  const { cid } = await world.json("add", "tea");
  await world.must(["export", "--car", "blocks.car"]);
  expect(String(kubo.run(["dag", "import", join(world.workspace, "blocks.car")]))).toContain(cid);
});

test("AegisMemory's chain comes from IPFS, with a file of several chunks", async () => {
  const kubo = await startKubo();
  const world = createWorld();
  const fixture = join(SHARED_DATA, "aegis");
  const expected = JSON.parse(readFileSync(join(fixture, "expected.json"), "utf8"));
  const wallet = walletOf(Buffer.from(expected.seed_hex, "hex"));
  const add = (bytes: Buffer) => String(kubo.run(["add", "-Q"], bytes)).trim();
  for (const name of readdirSync(fixture)) add(readFileSync(join(fixture, name)));
  const long = "many words ".repeat(50_000).trim();
  const head = add(wallet.envelope(inLines(`[10:00:00] user: ${long}`, 1)));
  world.write("aegis/state.json", readFileSync(join(fixture, "state.json")));
  const flags = ["--wallet", world.write("id.json", wallet.file), "--ipfs", kubo.url, "--cid", head];
  expect(await world.json("import", "--aegis", "aegis", ...flags)).toMatchObject({ added: 6, profiles: 1 });
  expect(await world.texts()).toEqual([
    ...expected.memories.flatMap(({ messages }) => contents(messages)),
    long,
  ]);
});

import {
  copyFileSync,
  cpSync,
  existsSync,
  mkdirSync,
  readFileSync,
  rmSync,
  symlinkSync,
  truncateSync,
  writeFileSync,
} from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { walletOf } from "../support/aegis.js";
import { createMemoryWorld } from "../support/memory.js";
import { serve } from "../support/warded.js";

async function backedUp() {
  const world = createMemoryWorld();
  Object.assign(world.env, { LORICA_BACKUP_PASSPHRASE: "a long phrase" });
  const first = (await world.json("add", "one")).cid;
  mkdirSync(join(world.workspace, "stick"));
  await world.must(["backup", "stick/keys"]);
  const second = (await world.json("add", "two", "--session", "s")).cid;
  const restore = (...more: string[]) => [
    "restore",
    "--backup",
    "stick/keys",
    "--car",
    "blocks.car",
    "--agent",
    "new",
    ...more,
  ];
  return { ...world, first, second, restore, keys: join(world.workspace, "stick/keys") };
}

test("a backup follows adds, erasures and a new vault key, and restores with the same identity and CIDs", async () => {
  const world = await backedUp();
  await world.must(["profile", "create", "user-7", "--score", "3"]);
  await world.must(["export", "--car", "blocks.car"]);
  await world.json("forget", world.first);
  await world.must(["key"]);
  const { identity, head } = await world.json("status");
  rmSync(world.home, { recursive: true });
  expect(await world.json(...world.restore())).toEqual({ restored: 2, forgotten: 1, missing: 0 });
  expect(await world.texts({}, "new")).toEqual(["two"]);
  expect(await world.json("status", "--agent", "new")).toMatchObject({ identity, head });
  expect(await world.json("verify", "--agent", "new")).toMatchObject({
    valid: true,
    blocks: 3,
    forgotten: 1,
  });
  expect(await world.json("profile", "get", "user-7", "--agent", "new")).toMatchObject({ score: 3 });
  expect(await world.json("forget", "--session", "s", "--agent", "new")).toMatchObject({
    cids: [world.second],
  });
  await world.must(["add", "three", "--agent", "new"]);
  expect(await world.texts({}, "new")).toEqual(["three"]);
});

test("an old backup meets a later erasure in the CAR file, and in the chain", async () => {
  const world = await backedUp();
  copyFileSync(world.keys, `${world.keys}.old`);
  await world.must(["export", "--car", "old.car"]);
  await world.json("forget", world.first);
  await world.must(["export", "--car", "blocks.car"]);
  copyFileSync(`${world.keys}.old`, world.keys);
  await world.must(world.restore());
  expect(await world.texts({}, "new")).toEqual(["two"]);
  rmSync(world.folder, { recursive: true });
  await world.must(["restore", "--backup", "stick/keys", "--car", "old.car"]);
  expect(await world.texts()).toEqual(["two"]);
});

test("a restore that cannot be whole says why and leaves nothing", async () => {
  const world = await backedUp();
  await world.must(["export", "--car", "blocks.car"]);
  await world.json("add", "three");
  expect(await world.refusal(world.restore(), { env: { LORICA_BACKUP_PASSPHRASE: "another" } })).toContain(
    "does not open",
  );
  expect(await world.refusal(world.restore())).toContain("block 2");
  expect(await world.refusal(world.restore("--car", "stick/keys"))).toContain("as a CAR file");
  expect(await world.refusal(world.restore("--backup", "blocks.car"))).toContain("not a key backup");
  expect(await world.refusal(world.restore("--agent", "a"))).toContain("has a memory already");
  expect(existsSync(join(world.home, "agents/new/memory"))).toBe(false);
  expect(await world.json(...world.restore("--partial"))).toEqual({ restored: 2, forgotten: 0, missing: 1 });
});

test("a backup that was away, or cut, catches up; a link in its place is not followed", async () => {
  const world = await backedUp();
  rmSync(join(world.workspace, "stick"), { recursive: true });
  expect((await world.memory(["add", "three"])).stderr).toContain("is not current");
  expect((await world.json("status")).queues).toMatchObject([
    { queued: 1, error: expect.stringContaining("ENOENT") },
  ]);
  mkdirSync(join(world.workspace, "stick"));
  symlinkSync(world.write("precious", "mine"), world.keys);
  await world.must(["sync"]);
  expect(readFileSync(join(world.workspace, "precious"), "utf8")).toBe("mine");
  truncateSync(world.keys, 8192 + 512);
  await world.json("add", "four");
  await world.must(["export", "--car", "blocks.car"]);
  await world.must(world.restore());
  expect(await world.texts({}, "new")).toEqual(["one", "two", "three", "four"]);
});

test("the backup of another vault restores nothing, and says so", async () => {
  const world = await backedUp();
  await world.must(["export", "--car", "blocks.car"]);
  expect((await world.memory(["backup", "other", "--agent", "b"])).stderr).toContain(
    "agent b has no records",
  );
  const restore = world.restore("--backup", "other");
  expect(await world.refusal(restore)).toMatch(/holds no block keys.*from the same vault/s);
  await world.json("add", "another's", "--agent", "b");
  expect(await world.refusal(restore)).toMatch(/block 0 .*from the same vault/s);
  expect(existsSync(join(world.home, "agents/new/memory"))).toBe(false);
  expect(await world.json(...restore, "--partial")).toEqual({ restored: 0, forgotten: 0, missing: 1 });
});

test("a home that was put back to an earlier day leaves the later backup as it is", async () => {
  const world = await backedUp();
  const image = join(world.root, "image");
  cpSync(world.home, image, { recursive: true });
  await world.json("add", "three");
  const later = readFileSync(world.keys);
  rmSync(world.home, { recursive: true });
  cpSync(image, world.home, { recursive: true });
  expect((await world.memory(["sync"])).stdout).toContain("keys that this vault lacks");
  for (const text of ["another third", "a fourth"])
    expect((await world.memory(["add", text])).stderr).toContain("keys that this vault lacks");
  expect(readFileSync(world.keys)).toEqual(later);
});

test("another vault's backup that takes the path is left as it is", async () => {
  const world = await backedUp();
  await world.json("add", "another's", "--agent", "b");
  await world.must(["backup", "other", "--agent", "b"]);
  copyFileSync(join(world.workspace, "other"), world.keys);
  expect((await world.memory(["add", "three"])).stderr).toContain("keys that this vault lacks");
  expect(readFileSync(world.keys)).toEqual(readFileSync(join(world.workspace, "other")));
});

test("a second backup says that the first is left behind", async () => {
  const world = await backedUp();
  expect((await world.memory(["backup", "stick/keys"])).stderr).not.toContain("no longer");
  expect((await world.memory(["backup", "stick/second"])).stderr).toContain(
    `${world.keys} is no longer updated`,
  );
});

test("no output replaces a backup, a wallet or the operator's key", async () => {
  const world = await backedUp();
  const wallet = world.write("id.json", walletOf(Buffer.alloc(32, 1)).file);
  const before = [world.keys, wallet].map((path) => readFileSync(path));
  expect(await world.refusal(["export", "--car", "stick/keys"])).toContain("holds keys");
  expect(await world.refusal(["card", "--out", "id.json"])).toContain("holds keys");
  expect(await world.refusal(["card", "--out", join(world.home, "operator.json")])).toContain(
    "holds Lorica's keys and ledgers",
  );
  expect([world.keys, wallet].map((path) => readFileSync(path))).toEqual(before);
});

test("a backup replaces no other file", async () => {
  const world = await backedUp();
  writeFileSync(join(world.workspace, "thesis"), "years of work");
  expect(await world.refusal(["backup", "thesis"])).toContain("not a backup of this vault");
  expect(await world.refusal(["backup", "stick/keys", "--agent", "b"])).toContain(
    "not a backup of this vault",
  );
});

test("a block is not evicted for a replica that takes it and gives back another", async () => {
  const world = await backedUp();
  const { url } = await serve((request, response) => {
    request
      .resume()
      .on("end", () =>
        response.end(
          request.url?.includes("put") ? JSON.stringify([world.first, world.second]) : "a forgery",
        ),
      );
  });
  await world.must(["replicate", "--ipfs", url, "--keep", "1B"]);
  expect(world.sql("SELECT cid FROM blocks WHERE bytes IS NOT NULL")).toHaveLength(2);
  expect(
    await world.refusal(["restore", "--backup", "stick/keys", "--ipfs", url, "--agent", "new"]),
  ).toContain("does not match the CID");
});

test("a backup is not replaced by one with fewer keys, and one that is cut short or stale says so", async () => {
  const world = await backedUp();
  await world.must(["export", "--car", "blocks.car"]);
  await world.json("add", "three");
  await world.must(world.restore("--partial"));
  expect(await world.refusal(["backup", "stick/keys", "--agent", "new"])).toContain(
    "keys that this vault lacks",
  );
  await world.must(["backup", "stick/keys"]);
  truncateSync(world.keys, 8192 + 700);
  expect(await world.refusal(world.restore("--agent", "c"))).toContain("cut short");
  truncateSync(world.keys, 8192 + 512);
  expect((await world.memory(world.restore("--agent", "c"))).stderr).toContain("holds later blocks");
});

test("sync repairs a damaged slot, lost shares never reach the backup, and a restore leaves no draft", async () => {
  const world = await backedUp();
  await world.must(["export", "--car", "blocks.car"]);
  writeFileSync(world.keys, readFileSync(world.keys).fill(0, 8192, 8300));
  await world.must(["sync"]);
  truncateSync(join(world.folder, "shares"));
  for (const command of ["export", "key"])
    expect(await world.refusal([command])).toContain("cannot be decrypted");
  expect(await world.memory(["sync"])).not.toMatchObject({ code: 0 });
  const draft = world.write(join(world.home, "agents/new/memory.1234.tmp/shares"), "left by a crash");
  await world.must(world.restore());
  expect([await world.texts({}, "new"), existsSync(draft)]).toEqual([["one", "two"], false]);
});

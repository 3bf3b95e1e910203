import { cpSync, existsSync, readFileSync, renameSync, rmSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { walletOf } from "../support/aegis.js";
import { PTY, watch } from "../support/confined.js";
import { bytesUnder, contents, createMemoryWorld, note } from "../support/memory.js";
import { CLI } from "../support/world.js";

const wrappedKeys = (world) =>
  world.sql("SELECT wrapped_key FROM live").map((row) => Buffer.from(row.wrapped_key));

test("a passphrase takes the key file's place, and no CID changes", async () => {
  const world = createMemoryWorld();
  const { cid } = await world.json("add", "I drink sencha");
  const [old] = wrappedKeys(world);
  await world.must(["key", "--passphrase"], { env: { LORICA_NEW_PASSPHRASE: "café au lait" } });
  expect(existsSync(join(world.folder, "vault.key"))).toBe(false);
  expect(bytesUnder(world.home).includes(old)).toBe(false);
  expect(await world.refusal(["search", "sencha"])).toContain("needs its passphrase");
  expect(await world.refusal(["add", "x"], { env: { LORICA_VAULT_PASSPHRASE: "a wrong one" } })).toContain(
    "not its passphrase",
  );
  expect(await world.texts({ env: { LORICA_VAULT_PASSPHRASE: "café au lait".normalize("NFD") } })).toEqual([
    "I drink sencha",
  ]);
  expect(await world.json("status")).toMatchObject({ head: cid, opened_by: "passphrase" });
  expect(await world.json("forget", cid)).toMatchObject({ forgotten: 1 });
});

test("a terminal asks for the passphrase, and does not show it", async () => {
  const world = createMemoryWorld();
  await world.must(["add", "I drink sencha"], { env: { LORICA_VAULT_PASSPHRASE: "open sesame" } });
  const session = watch(world.start(PTY, ["node", CLI, "memory", "search", "sencha"]));
  await session.until("Passphrase");
  session.child.stdin?.write("open sesame\r");
  const { code, stdout: shown } = await session.done;
  expect(code).toBe(0);
  expect(shown).toContain("I drink sencha");
  expect(shown).not.toContain("sesame");
});

test("granting and sharing in one command asks for the passphrase once", async () => {
  const world = createMemoryWorld();
  await world.must(["add", "I drink sencha"], { env: { LORICA_VAULT_PASSPHRASE: "open sesame" } });
  await world.card("b");
  const share = ["memory", "share", "--all", "--grant", "--to", "b.card", "--out", "tokens"];
  const session = watch(world.start(PTY, ["node", CLI, ...share]));
  await session.until("Passphrase");
  session.child.stdin?.write("open sesame\r");
  expect((await session.done).stdout).toContain("Made 1 token");
});

test("a wallet opens the vault and is its identity", async () => {
  const world = createMemoryWorld();
  const wallet = walletOf(Buffer.alloc(32, 1));
  await world.must(["key", "--wallet", world.write("id.json", wallet.file)]);
  await world.json("add", "I drink sencha");
  const id = await world.card("a");
  await world.must(["grant", "a.card", "--agent", "b"]);
  expect(await world.must(["revoke", wallet.address, "--agent", "b"])).toBe("Revoked 1 grant.\n");
  expect(await world.json("status")).toMatchObject({ identity: id, opened_by: "wallet" });
  world.write("id.json", walletOf(Buffer.alloc(32, 2)).file);
  expect(await world.refusal(["export"])).toContain("is not this vault's key");
  expect(
    await world.texts({ env: { LORICA_VAULT_KEY: world.write("moved", `${wallet.base58}\r\n`) } }),
  ).toEqual(["I drink sencha"]);
});

test("a process that has the vault open goes on under the new key", async () => {
  const world = createMemoryWorld();
  const memory = await world.open();
  await memory.add(note("tea one"));
  await memory.search("tea");
  await world.must(["key"]);
  await memory.add(note("tea two"));
  expect(contents(await memory.search("tea")).sort()).toEqual(["tea one", "tea two"]);
  expect(await world.texts()).toEqual(["tea one", "tea two"]);
});

async function guarded() {
  const world = createMemoryWorld();
  await world.json("add", "I drink sencha");
  const id = await world.card("guardian");
  await world.must(["guardian", "set", "guardian.card", "--expires", "30d"]);
  return { world, id };
}

test("the guardian, and nobody else, recovers a vault whose key is lost, without what was forgotten", async () => {
  const { world, id } = await guarded();
  await world.json("forget", (await world.json("add", "a diagnosis")).cid);
  await world.card("stranger");
  world.write(join(world.folder, "vault.key"), "damaged");
  expect(await world.refusal(["guardian", "recover", "--as", "stranger"])).toContain(`the guardian is ${id}`);
  await world.must(["guardian", "recover", "--as", "guardian"]);
  expect(await world.texts()).toEqual(["I drink sencha"]);
  expect((await world.lorica(["log"])).stdout).toContain("the guardian recovered the vault");
});

test("a guardian's envelope leaves the files when the term ends", async () => {
  const { world } = await guarded();
  const envelope = JSON.parse(world.sql("SELECT custody FROM state")[0].custody).guardian.envelope.sealed;
  expect(bytesUnder(world.folder).includes(envelope)).toBe(true);
  world.sql("UPDATE state SET guardian_until_ms = 1");
  expect(await world.refusal(["guardian", "recover", "--as", "guardian"])).toContain(
    "the guardian's term has ended",
  );
  expect(bytesUnder(world.folder).includes(envelope)).toBe(false);
});

test("a black box is confirmed, sealed and one-way, and an old envelope opens nothing in it", async () => {
  const { world } = await guarded();
  const [{ custody }] = world.sql("SELECT custody FROM state");
  expect(await world.refusal(["black-box"])).toContain("cannot be undone");
  await world.must(["black-box", "--yes"]);
  expect((await world.lorica(["log", "--json"])).stdout).toContain("This cannot be undone.");
  expect(await world.refusal(["guardian", "recover", "--as", "guardian"])).toContain("black box");
  expect(await world.refusal(["guardian", "set", "guardian.card"])).toContain("black box");
  expect(await world.texts()).toEqual(["I drink sencha"]);

  world.sql(`UPDATE state SET custody = '${custody}'`);
  expect(await world.refusal(["guardian", "recover", "--as", "guardian"])).toContain("cannot be decrypted");
});

test("a copy of the folder from before the black box still opens for its guardian, as the docs say", async () => {
  const { world } = await guarded();
  const env = { LORICA_HOME: join(world.root, "old") };
  cpSync(world.home, env.LORICA_HOME, { recursive: true });
  await world.must(["black-box", "--yes"]);
  rmSync(join(env.LORICA_HOME, "agents/a/memory/vault.key"));
  await world.must(["guardian", "recover", "--as", "guardian"], { env });
  expect(await world.texts({ env })).toEqual(["I drink sencha"]);
});

test("a card whose key was swapped is refused", async () => {
  const world = createMemoryWorld();
  await Promise.all([world.card("b"), world.card("c")]);
  const [b, c] = ["b", "c"].map((name) =>
    JSON.parse(readFileSync(join(world.workspace, `${name}.card`), "utf8")),
  );
  world.write("b.card", JSON.stringify({ ...b, exchange: c.exchange }));
  expect(await world.refusal(["guardian", "set", "b.card"])).toContain("does not match its signature");
});

test("a new key file or wallet shuts the old one out, whatever LORICA_VAULT_KEY names", async () => {
  const world = createMemoryWorld();
  await world.json("add", "tea");
  const key = join(world.folder, "vault.key");
  const env = { LORICA_VAULT_KEY: world.write("leaked", readFileSync(key)) };
  await world.must(["key", "--key-file"], { env });
  renameSync(key, `${key}.next`); // As a crash would leave it.
  expect(await world.texts()).toEqual(["tea"]);
  renameSync(`${key}.next`, join(world.root, "moved"));
  expect(await world.refusal(["export"], { env })).toContain("is not this vault's key");
  const wallet = world.write("id.json", walletOf(Buffer.alloc(32, 1)).file);
  await world.must(["key", "--wallet", wallet], { env: { LORICA_VAULT_KEY: join(world.root, "moved") } });
  expect(await world.texts()).toEqual(["tea"]);
});

test("a vault that a custody command makes takes the passphrase given", async () => {
  const world = createMemoryWorld();
  await world.card("b");
  await world.must(["guardian", "set", "b.card"], { env: { LORICA_VAULT_PASSPHRASE: "open sesame" } });
  expect(await world.refusal(["add", "tea"])).toContain("needs its passphrase");
});

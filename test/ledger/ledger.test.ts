import { existsSync, readdirSync, rmSync, statSync } from "node:fs";
import { dirname, join } from "node:path";
import Database from "libsql";
import { expect, onTestFinished, test } from "vitest";
import { NODE_PRIMITIVES } from "../../src/ledger/keys/primitives.js";
import type { Ledger } from "../../src/ledger/ledger.js";
import { openLedger } from "../../src/ledger/open.js";
import { createWorld, type World } from "../support/world.js";
import { entries, runSql, writeChain } from "./chains.js";
import { ledgerContract } from "./contract.js";

async function open(world: World): Promise<Ledger> {
  const ledger = await openLedger({ home: world.home, agent: "a" });
  onTestFinished(() => ledger.close());
  return ledger;
}

ledgerContract(() => undefined);

test("nothing is created before the first append, and what is created is private", async () => {
  const world = createWorld();
  const ledger = await open(world);
  expect(await entries(ledger)).toEqual([]);
  await expect(ledger.append({ id: "1" })).rejects.toMatchObject({ code: "RECORD_INVALID" });
  expect(existsSync(world.home)).toBe(false);
  await ledger.append({});
  const folder = join(world.home, "agents/a");
  const names = readdirSync(folder);
  expect(names).toEqual(["identity.json", "ledger.db", "ledger.db-shm", "ledger.db-wal"]);
  expect(names.map((name) => statSync(join(folder, name)).mode & 0o777)).toEqual(names.map(() => 0o600));
});

test("an append waits for another writer's lock while the event loop runs on", async () => {
  const world = createWorld();
  const holder = new Database((await writeChain(world, "a")).database);
  holder.exec("BEGIN IMMEDIATE");
  const append = (await open(world)).append({});
  for (let turn = 0; turn < 3; turn++) await new Promise(setImmediate);
  expect(await Promise.race([append, "waiting"])).toBe("waiting");
  holder.exec("ROLLBACK");
  holder.close();
  expect(await append).toMatchObject({ sequence: 4 });
});

test("a lost or damaged key stops appends, and is never replaced", async () => {
  const world = createWorld();
  const identity = join(dirname((await writeChain(world, "a")).database), "identity.json");
  rmSync(identity);
  const ledger = await open(world);
  await expect(ledger.append({})).rejects.toMatchObject({ code: "KEY_MISSING" });
  expect(existsSync(identity)).toBe(false);
  world.write(identity, '{"d": secret');
  await expect(ledger.append({})).rejects.toThrow(/identity\.json is damaged$/);
  world.write(identity, '{"version": 2}');
  await expect(ledger.append({})).rejects.toThrow("is from a later Lorica");
});

test("a ledger of a later version is left alone", async () => {
  const world = createWorld();
  runSql((await writeChain(world, "a")).database, "PRAGMA user_version = 2");
  await expect((await open(world)).append({})).rejects.toMatchObject({ code: "LEDGER_VERSION" });
});

test("a did:key is the Ed25519 prefix and the key, in base 58", () => {
  expect(NODE_PRIMITIVES.didKey("3b6a27bcceb6a42d62a3a8d02a6f0d73653215771de243a63ac048a18b59da29")).toBe(
    "did:key:z6MkiTBz1ymuepAQ4HEHYSF1H8quG5GLVVQR3djdX3mDooWp",
  );
});

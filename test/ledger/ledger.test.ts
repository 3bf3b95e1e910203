import { once } from "node:events";
import { existsSync, readdirSync, rmSync, statSync } from "node:fs";
import { dirname, join } from "node:path";
import Database from "libsql";
import { expect, onTestFinished, test } from "vitest";
import { PRIMITIVES } from "../../src/keys/index.js";
import { type Ledger, type LedgerQuery, openLedger } from "../../src/ledger/index.js";
import { createWorld, finished, type World } from "../support/world.js";
import { entries, runSql, verdictOf, writeChain, writerArguments } from "./chains.js";

async function open(world: World): Promise<Ledger> {
  const ledger = await openLedger({ home: world.home, agent: "a" });
  onTestFinished(() => ledger.close());
  return ledger;
}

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

test("a record is an unconfined claim of the agent unless it says otherwise", async () => {
  const ledger = await open(createWorld());
  await ledger.append({}); // The first record also announces the keys.
  const plain = await ledger.append({ context: { environment: { cwd: "/" } } });
  const lorica = { version: 1, source: "claim", confined: false };
  expect(plain.context).toEqual({ agent_id: "a", session_id: null, environment: { cwd: "/", lorica } });
  const context = { agent_id: "b", session_id: "s", environment: { lorica: { source: "kernel" } } };
  const observed = await ledger.append({ context });
  expect(observed.context).toEqual(context);
  expect((await entries(ledger, { afterSequence: 0 })).map(({ record }) => record)).toEqual([
    plain,
    observed,
  ]);
});

test("appends in flight keep the order and the values of their calls, and close waits for them", async () => {
  const world = createWorld();
  const ledger = await open(world);
  const result = { step: 0 };
  const appends = [];
  for (; result.step < 600; result.step++) appends.push(ledger.append({ outcome: { result } }));
  await ledger.close();
  expect(await verdictOf(world, "--agent", "a")).toMatchObject({ code: 0, total_capsules: 600 });
  for (const [step, record] of (await Promise.all(appends)).entries()) {
    expect(record).toMatchObject({ sequence: step, outcome: { result: { step } } });
  }
  await expect(ledger.append({})).rejects.toMatchObject({ code: "LEDGER_CLOSED" });
});

test("a refused record does not harm those that share its commit", async () => {
  const world = createWorld();
  const ledger = await open(world);
  const { id } = await ledger.append({});
  const drafts = [{}, { id }, { parent_id: "7" }, {}];
  expect(await Promise.allSettled(drafts.map((draft) => ledger.append(draft)))).toMatchObject([
    { value: { sequence: 1 } },
    { reason: { code: "RECORD_DUPLICATE" } },
    { reason: { code: "RECORD_INVALID" } },
    { value: { sequence: 2 } },
  ]);
  expect(await verdictOf(world, "--agent", "a")).toMatchObject({ code: 0, total_capsules: 3 });
});

test("awkward values are stored, found and verified after a reload", async () => {
  const world = createWorld();
  const session = "a\0b\ud83d";
  const result = { error: undefined, at: new Date(0), title: "half \ud83d" };
  await writeChain(world, "a", [{ context: { session_id: session }, outcome: { result } }, { domain: "" }]);
  expect(await entries(await open(world), { session })).toMatchObject([
    { record: { outcome: { result: { at: "1970-01-01T00:00:00.000Z", title: "half \ufffd" } } } },
  ]);
  expect(await verdictOf(world, "--agent", "a")).toMatchObject({ code: 0, total_capsules: 2 });
});

test("read filters, orders and limits across pages, and sees later appends", async () => {
  const world = createWorld();
  const ledger = await open(world);
  const sequences = async (query: LedgerQuery): Promise<number[]> =>
    (await entries(ledger, query)).map(({ record }) => record.sequence);
  expect(await sequences({})).toEqual([]);
  const all = Array.from({ length: 1100 }, (_, n) => n);
  const drafts = all.map((n) => ({
    type: n % 5 ? ("tool" as const) : ("kill" as const),
    domain: `d${n % 3}`,
    context: { session_id: `s${n % 2}` },
  }));
  await writeChain(world, "a", drafts);
  expect(await sequences({ session: "s1" })).toEqual(all.filter((n) => n % 2 === 1));
  expect(await sequences({ session: "s0", domain: "d0", type: "kill" })).toEqual(
    all.filter((n) => n % 30 === 0),
  );
  expect(await sequences({ newestFirst: true, afterSequence: 9 })).toEqual(all.slice(10).reverse());
  expect(await sequences({ afterSequence: 0, limit: 513 })).toEqual(all.slice(1, 514));
  expect(await sequences({ limit: 0 })).toEqual([]);
  await expect(sequences({ limit: -1 })).rejects.toMatchObject({ code: "QUERY_INVALID" });
  await world.exec(process.execPath, writerArguments("a", "await ledger.append({});"));
  expect(await sequences({ afterSequence: 1099 })).toEqual([1100]);
});

test("processes that start together make one key and one chain", async () => {
  const world = createWorld();
  const body = `for (let n = 0; n < 50; n++) await ledger.append({ domain: String(process.pid) });
    await ledger.close();`;
  const results = await Promise.all(
    [1, 2, 3, 4].map(() => world.exec(process.execPath, writerArguments("a", body))),
  );
  expect(results).toMatchObject(results.map(() => ({ code: 0, stderr: "" })));
  expect(await verdictOf(world, "--agent", "a")).toMatchObject({ code: 0, total_capsules: 200 });
});

test("a writer killed at work loses nothing that it acknowledged", async () => {
  const world = createWorld();
  const body = "for (;;) console.log((await ledger.append({})).hash);";
  const writer = world.start(process.execPath, writerArguments("a", body));
  const result = finished(writer);
  await once(writer.stdout, "data");
  expect(await verdictOf(world, "--agent", "a")).toMatchObject({ code: 0 });
  writer.kill("SIGKILL");
  const acknowledged = (await result).stdout.split("\n").slice(0, -1);
  const { lines } = await writeChain(world, "a");
  expect(lines.slice(0, acknowledged.length).map((line) => JSON.parse(line).hash)).toEqual(acknowledged);
  expect(await verdictOf(world, "--agent", "a")).toMatchObject({ code: 0 });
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
  await expect(ledger.append({})).rejects.toThrow(/identity\.json: it is not JSON$/);
  world.write(identity, '{"version": 2}');
  await expect(ledger.append({})).rejects.toThrow("not an identity of version 1");
});

test("a ledger of a later version is left alone", async () => {
  const world = createWorld();
  runSql((await writeChain(world, "a")).database, "PRAGMA user_version = 2");
  await expect((await open(world)).append({})).rejects.toMatchObject({ code: "LEDGER_VERSION" });
});

test("a did:key is the Ed25519 prefix and the key, in base 58", () => {
  expect(PRIMITIVES.didKey("3b6a27bcceb6a42d62a3a8d02a6f0d73653215771de243a63ac048a18b59da29")).toBe(
    "did:key:z6MkiTBz1ymuepAQ4HEHYSF1H8quG5GLVVQR3djdX3mDooWp",
  );
});

// Damage to the ledger and the vault, met through the library, where many more cases fit in the time.
import { cpSync, readdirSync, readFileSync, rmSync, statSync, truncateSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import fc from "fast-check";
import Database from "libsql";
import { expect, test } from "vitest";
import { LoricaError } from "../../src/base/errors.js";
import { AgentLedger } from "../../src/ledger/agent-ledger.js";
import { Vault } from "../../src/memory/vault.js";
import { verifyMemory } from "../../src/memory/verify.js";
import { Snapshots } from "../../src/sandbox/snapshot/snapshots.js";
import { contents, note } from "../support/memory.js";
import { createWorld } from "../support/world.js";
import { INTERNALS, SEED, TAKES_ALL, timeoutOf } from "./support.js";

const FLIPS = TAKES_ALL ? 500 : 20;
const agent = "a";

async function withVault<Result>(home: string, use: (vault: Vault) => Promise<Result>): Promise<Result> {
  const vault = new Vault({ home, agent });
  try {
    return await use(vault);
  } finally {
    await vault.close();
  }
}

/** Gives copies of a used home, with no log beside a database. */
async function createCopier() {
  const { home, root } = createWorld();
  const cid = await withVault(home, async (vault) => {
    await vault.add(note("a plum"));
    const { cid } = await vault.add(note("a pear"));
    await vault.records.keyless.ledger.checkpointTo("keep");
    await vault.records.keyless.store.database.scrub(false);
    return cid;
  });
  let copies = 0;
  const copy = () => {
    const to = join(root, `copy-${copies++}`);
    cpSync(home, to, { recursive: true, filter: (path) => !/-(wal|shm)$/.test(path) });
    return { home: to, folder: join(to, "agents", agent) };
  };
  return { cid, copy };
}

test.each(["ledger.db", "memory/memory.db"])(
  "with one bit flipped in %s, each step works or says what to do",
  timeoutOf(60_000),
  async (file) => {
    const { cid, copy } = await createCopier();
    const sound = readFileSync(join(copy().folder, file));
    let noticed = 0;
    const places = fc.tuple(fc.nat(sound.length - 1), fc.nat(7));
    const flips = fc.sample(places, { seed: SEED, numRuns: 100 * FLIPS, unbiased: true });
    // Most of a small database is blank.
    for (const [at, bit] of flips.filter(([at]) => sound[at] !== 0).slice(0, FLIPS)) {
      const { home, folder } = copy();
      writeFileSync(join(folder, file), sound.with(at, sound.readUInt8(at) ^ (1 << bit)));
      const source = { database: join(folder, "ledger.db") };
      const steps: Record<string, (vault: Vault) => Promise<unknown>> = {
        verify: async () =>
          (await import("../../src/ledger/verify/verify.js")).verifySource(source, {
            level: "signatures",
            trust: { keys: [] },
          }),
        search: (vault) => vault.search("plum"),
        check: (vault) => verifyMemory(vault.records.keyless),
        add: (vault) => vault.add(note("a fig")),
        forget: (vault) => vault.forget(cid),
        checkpoint: (vault) => vault.records.keyless.ledger.checkpointTo("keep"),
      };
      for (const [name, step] of Object.entries(steps))
        await withVault(home, step).catch((error) => {
          noticed++;
          const isClear = error instanceof LoricaError && !!error.hint && !INTERNALS.test(error.message);
          expect
            .soft(
              isClear,
              `bit ${bit} of byte ${at}, then ${name}: ${error.code} ${error.cause?.code} ${error.message}`,
            )
            .toBe(true);
        });
      rmSync(home, { recursive: true });
    }
    expect(noticed).toBeGreaterThan(0);
  },
);

const LOSSES = { missing: (path: string) => rmSync(path), emptied: (path: string) => truncateSync(path) };

test.each(Object.entries(LOSSES))(
  "an agent whose file is %s does not pass for a new one",
  async (how, lose) => {
    const { copy } = await createCopier();
    const attempts: Record<string, (home: string) => Promise<unknown>> = {
      "ledger.db": (home) => new AgentLedger({ home, agent }).newest({}),
      "memory/memory.db": (home) => withVault(home, (vault) => vault.records.unlock()),
      "memory/shares": (home) => withVault(home, (vault) => vault.add(note("a fig"))),
    };
    for (const [file, attempt] of Object.entries(attempts)) {
      const { home, folder } = copy();
      lose(join(folder, file));
      await expect(attempt(home)).rejects.toMatchObject({
        message: expect.stringContaining(folder),
        hint: expect.stringContaining("restore"),
      });
      expect(statSync(join(folder, file), { throwIfNoEntry: false })?.size).toBe(
        how === "missing" ? undefined : 0,
      );
    }
  },
);

test("a vault whose first write was torn takes its first memory", async () => {
  const { home, write } = createWorld();
  write(join(home, "agents/a/memory/shares"), "lorica shares v1");
  await withVault(home, (vault) => vault.add(note("a plum")));
  expect(contents(await withVault(home, (vault) => vault.search("plum")))).toEqual(["a plum"]);
});

test("a damaged index is made again", async () => {
  const { home } = createWorld();
  const messages = Array.from({ length: 300 }, (_, index) => ({ role: "user", content: `word${index}` }));
  await withVault(home, async (vault) => {
    for (let round = 0; round < 7; round++) await vault.add({ messages });
    await vault.add(note("a plum"));
    await vault.search("plum");
  });
  const database = new Database(join(home, "agents/a/memory/memory.db"));
  expect(database.prepare("UPDATE segments SET sealed = zeroblob(100)").run([]).changes).toBe(1);
  expect(contents(await withVault(home, (vault) => vault.search("word7", { limit: 1 })))).toEqual(["word7"]);
  expect(database.prepare("SELECT 1 FROM segments WHERE length(sealed) > 100").all()).toHaveLength(1);
  database.close();
});

test("a snapshot's list with one wrong letter is refused, though it is still JSON", () => {
  const world = createWorld();
  const snapshots = new Snapshots(world.home);
  world.write("kept.txt", "old");
  snapshots.take("r", { roots: [world.workspace], excluded: [] }, () => {});
  const objects = join(world.home, "snapshots/objects");
  const paths = readdirSync(objects).map((name) => join(objects, name));
  const path = paths.find((each) => readFileSync(each, "utf8").includes("kept.txt")) ?? "";
  writeFileSync(path, readFileSync(path, "utf8").replace("kept.txt", "kapt.txt"));
  world.write("kept.txt", "changed"); // The list of an unchanged folder is never read.
  expect(() => snapshots.readChanges("r", 0)).toThrow(`${path} is damaged`);
});

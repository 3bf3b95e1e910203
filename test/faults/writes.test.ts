// Each command is killed, or finds the disk full, at one of its writes. Then the home must be whole.
import { cpSync, existsSync, readdirSync, readFileSync, rmSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, test } from "vitest";
import { rotateKey } from "../../src/ledger/epochs.js";
import { readPublicEpochs } from "../../src/ledger/keys/identity.js";
import { openLedger } from "../../src/ledger/open.js";
import { KeylessVault } from "../../src/memory/keyless-vault.js";
import { openMemory } from "../../src/memory/public.js";
import { verifyMemory } from "../../src/memory/verify.js";
import { loadGoverningConstitution } from "../../src/policy/orders/governing.js";
import { note } from "../support/memory.js";
import { createWorld, type Result, type World } from "../support/world.js";
import {
  expectGuidance,
  expectPlainWords,
  FAULTS,
  filesUnder,
  sampleOf,
  TAKES_ALL,
  timeoutOf,
} from "./support.js";

const POINTS_SAMPLED = 1;
const PASSPHRASE = "correct horse battery";
const agent = "a";

interface Scene {
  readonly world: World;
  readonly home: string;
  /** Of the memory "plum". */
  readonly cid: string;
}

interface Scenario {
  command(scene: Scene): string[];
  /** It starts with no agent. */
  readonly isFirstUse?: true;
  prepare?(scene: Scene): Promise<unknown>;
  /** What the memory may hold afterwards: if the command was acknowledged, and otherwise also. */
  readonly memories?: [done: string[], undone: string[]];
  /** A record that must be in the chain, if the command was acknowledged. */
  readonly seals?: RegExp;
  check?(scene: Scene, result: Result): Promise<void>;
}

const EDIT = "echo new > kept.txt; rm -r folder; echo made > made.txt; rm swapped; mkdir swapped";
const FILES = { "folder/inner.txt": "inner", "kept.txt": "old", swapped: "a file" };

async function must(world: World, ...args: string[]): Promise<string> {
  const result = await world.lorica(args);
  expect(result, `${args.join(" ")}: ${result.stdout}${result.stderr}`).toMatchObject({ code: 0 });
  return result.stdout;
}

function writeFiles({ workspace, write }: World): void {
  for (const name of readdirSync(workspace)) rmSync(join(workspace, name), { recursive: true });
  for (const [path, text] of Object.entries(FILES)) write(path, text);
}

function expectFilesAsBefore({ workspace }: World): void {
  // An undo that is cut short can leave the draft of one file.
  expect(
    readdirSync(workspace)
      .filter((name) => !name.startsWith(".lorica-"))
      .sort(),
  ).toEqual(["folder", "kept.txt", "swapped"]);
  for (const [path, text] of Object.entries(FILES))
    expect(readFileSync(join(workspace, path), "utf8")).toBe(text);
}

const SCENARIOS: Record<string, Scenario> = {
  "an agent's first memory": {
    isFirstUse: true,
    command: () => ["memory", "add", "fig"],
    memories: [["fig"], []],
  },
  "an append, with the operator's first key": { command: () => ["contain", "1"], seals: /L1 watch/ },
  "a checkpoint": {
    command: () => ["checkpoint"],
    async check({ world }, { stdout }) {
      if (stdout) await must(world, "verify", "--checkpoint", world.write("note", stdout));
    },
  },
  "a key rotation": { command: () => ["keys", "rotate"], seals: /key rotated to epoch 1/ },
  "adding a memory": {
    command: () => ["memory", "add", "fig"],
    memories: [
      ["plum", "pear", "fig"],
      ["plum", "pear"],
    ],
  },
  "forgetting a memory": {
    command: ({ cid }) => ["memory", "forget", cid],
    memories: [["pear"], ["plum", "pear"]],
  },
  "a new vault key": { command: () => ["memory", "key", "--key-file"] },
  "a passphrase in place of the key file": {
    command: () => ["memory", "key", "--passphrase"],
    async check({ home }, { code }) {
      if (code === 0) expect(existsSync(join(home, "agents/a/memory/vault.key"))).toBe(false);
    },
  },
  "trusting a policy": {
    prepare: async ({ world }) => world.write("lorica.yaml", "network: { allow: [example.test] }\n"),
    command: () => ["policy", "trust"],
    async check({ world, home }, { code }) {
      if (code !== 0) await must(world, "policy", "trust");
      const constitution = await loadGoverningConstitution({ home, agent, cwd: world.workspace, flags: {} });
      expect(JSON.stringify(constitution.network)).toContain("example.test");
    },
  },
  "a run with a snapshot": {
    prepare: async ({ world }) => writeFiles(world),
    command: () => ["run", "--snapshot", "--", "sh", "-c", EDIT],
    seals: /run closed with exit code 0/,
    async check({ world, home }) {
      if (readFileSync(join(world.workspace, "kept.txt"), "utf8") !== FILES["kept.txt"]) {
        expect(await summariesIn(home)).toContain("run opened");
        await must(world, "undo", "--all");
      }
      expectFilesAsBefore(world);
      await must(world, "run", "--snapshot", "--", "true");
    },
  },
  undo: {
    async prepare({ world }) {
      writeFiles(world);
      await must(world, "run", "--snapshot", "--", "sh", "-c", EDIT);
    },
    command: () => ["undo"],
    seals: /undid run/,
    async check({ world }, { code }) {
      if (code !== 0) await must(world, "undo");
      expectFilesAsBefore(world);
    },
  },
};

async function recordsIn(home: string) {
  const ledger = await openLedger({ home, agent });
  const records = [];
  for await (const { record } of ledger.read()) records.push(record);
  await ledger.close();
  return records;
}

async function summariesIn(home: string): Promise<string> {
  return (await recordsIn(home)).map(({ outcome }) => outcome.summary).join("\n");
}

/** An agent with two memories, and one that it has forgotten. Returns the CID of "plum". */
async function settleIn(world: World): Promise<string> {
  const cid = (await must(world, "memory", "add", "plum")).trim();
  await must(world, "memory", "forget", (await must(world, "memory", "add", "secret")).trim());
  await must(world, "memory", "add", "pear");
  return cid;
}

/** Reads the memory, then writes to all that the agent has, and verifies it. Returns what the memory held. */
async function goOn(home: string): Promise<string[]> {
  const memory = await openMemory({ home, agent, passphrase: PASSPHRASE });
  const held: string[] = [];
  for await (const { messages } of memory.list()) held.push(...messages.map(({ content }) => content));
  await memory.add(note("afterwards"));
  expect(await memory.search("afterwards")).toHaveLength(1);
  await memory.close();
  await rotateKey({ home, agent }, false);

  const keylessVault = new KeylessVault({ home, agent });
  await keylessVault.ledger.checkpointTo("keep");
  expect((await verifyMemory(keylessVault)).fault).toBeUndefined();
  await keylessVault.close();
  const folder = join(home, "agents", agent);
  expect(readdirSync(folder).filter((name) => name.startsWith("identity"))).toEqual(["identity.json"]);
  const keys = readPublicEpochs(folder).map(({ epoch, ed25519 }) => ({ epoch, publicKey: ed25519 }));
  const { fault, total } = await (await import("../../src/ledger/verify/verify.js")).verifySource(
    { database: join(folder, "ledger.db") },
    { level: "signatures", trust: { keys }, checkpoints: [] },
  );
  expect({ fault, isEmpty: total === 0 }).toEqual({ fault: undefined, isEmpty: false });
  return held;
}

let template: { files: Map<string, Buffer>; cid: string } | undefined;

describe.each(Object.entries(SCENARIOS))("%s", (name, scenario) => {
  test("outlives a kill and a full disk", timeoutOf(120_000), async () => {
    const world = createWorld();
    Object.assign(world.env, { LORICA_AGENT: agent, LORICA_NEW_PASSPHRASE: PASSPHRASE });
    const log = join(world.root, "changes.log");
    const cid = await lay(world);
    const earlier = scenario.isFirstUse ? [] : await recordsIn(join(world.root, "template"));

    async function strike(kind: string, at: number): Promise<string[]> {
      // A home of its own each time: this process may not have let go of the last one's databases.
      const home = join(world.userHome, `state-${kind}-${at}`);
      Object.assign(world.env, { LORICA_HOME: home });
      if (!scenario.isFirstUse) cpSync(join(world.root, "pristine"), home, { recursive: true });
      const scene = { world, home, cid };
      await scenario.prepare?.(scene);
      const fault = { FAULT_UNDER: world.userHome, FAULT_LOG: log, FAULT_KIND: kind, FAULT_AT: String(at) };
      const result = await world.lorica(scenario.command(scene), { env: { LD_PRELOAD: FAULTS, ...fault } });
      const changes = readFileSync(log, "utf8").trim().split("\n");
      const what = `${kind} at ${at} (${changes[at - 1]})`;

      try {
        if (at === 0) expect(result, result.stderr).toMatchObject({ code: 0 });
        else if (kind === "kill") expect(result.code).toBe(at <= changes.length ? null : 0);
        else expectPlainWords(result, what);
        if (kind === "full" && Number(result.code) > 1) expectGuidance(result, world.userHome, what);

        await scenario.check?.(scene, result);
        expect((await recordsIn(home)).slice(0, earlier.length)).toEqual(earlier);
        if (result.code === 0 && scenario.seals) expect(await summariesIn(home)).toMatch(scenario.seals);
        const [done, undone] = scenario.memories ?? [["plum", "pear"]];
        const isAcknowledged = result.code === 0 || result.stdout !== "";
        expect(isAcknowledged ? [done] : [done, undone]).toContainEqual(await goOn(home));
      } catch (error) {
        expect.soft(error, `${what}: ${result.stderr}`).toBeUndefined();
      }
      rmSync(home, { recursive: true, force: true });
      return changes;
    }

    // Most changes are one more page to the same file, so a sample is drawn from those that begin something.
    const changes = await strike("none", 0);
    expect(changes.length, "the preloaded library saw the command's writes").toBeGreaterThan(20);
    const points = changes.flatMap((change, index) =>
      TAKES_ALL || change !== changes[index - 1] ? index + 1 : [],
    );
    for (const kind of ["kill", "full"])
      for (const at of sampleOf(points, POINTS_SAMPLED, name + kind)) await strike(kind, at);
    if (process.env.LORICA_FAULTS)
      console.log(`${name}: ${changes.length} changes, ${points.length} to draw from`);
  });
});

/** Lays out a used home twice: one to read, and one to copy from. It is made only once. */
async function lay(world: World): Promise<string> {
  if (!template) {
    const cid = await settleIn(world);
    const files = filesUnder(world.home).map((path) => [path, readFileSync(join(world.home, path))] as const);
    template = { files: new Map(files), cid };
  }
  for (const copy of ["template", "pristine"])
    for (const [path, bytes] of template.files) world.write(join(world.root, copy, path), bytes, 0o600);
  return template.cid;
}

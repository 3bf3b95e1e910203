// One file of a used home is damaged, and then the main commands are run.
import { createHash } from "node:crypto";
import { cpSync, existsSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { basename, join } from "node:path";
import fc from "fast-check";
import { expect, test } from "vitest";
import { SideStore } from "../../src/ledger/side-store.js";
import { watch } from "../support/confined.js";
import { CLI, createWorld, type World } from "../support/world.js";
import {
  expectGuidance,
  expectPlainWords,
  filesUnder,
  SEED,
  sampleOf,
  TAKES_ALL,
  timeoutOf,
} from "./support.js";

const CASES_SAMPLED = 2;

const DAMAGES: Record<string, (bytes: Buffer) => Buffer | undefined> = {
  emptied: () => Buffer.alloc(0),
  "cut in half": (bytes) => bytes.subarray(0, bytes.length / 2),
  "with flipped bits": (bytes) => {
    const flipped = Buffer.from(bytes);
    const places = fc.tuple(fc.nat(bytes.length - 1), fc.nat(7));
    const flips = fc.sample(places, { seed: SEED, numRuns: 300, unbiased: true });
    // Most of a small database is blank.
    for (const [at, bit] of flips.filter(([at]) => bytes[at] !== 0).slice(0, 3))
      flipped.writeUInt8(flipped.readUInt8(at) ^ (1 << bit), at);
    return flipped;
  },
  missing: () => undefined,
};

const contentOf = (path: string) => (existsSync(path) ? readFileSync(path) : undefined);
const digestOf = (bytes: Buffer | undefined) => bytes && createHash("sha256").update(bytes).digest("hex");

/** Returns the commands to try on it. */
async function useHome(world: World): Promise<string[][]> {
  const must = async (...args: string[]) => {
    const result = await world.lorica(args);
    expect(result, result.stderr).toMatchObject({ code: 0 });
    return result.stdout.trim();
  };
  world.write("lorica.yaml", "network: { allow: [example.test] }\n");
  world.write("kept.txt", "old");
  await must("policy", "trust");
  await must("memory", "add", "a plum");
  const cid = await must("memory", "add", "a pear");
  await must("run", "--snapshot", "--", "sh", "-c", "echo new > kept.txt");
  const cutShort = watch(
    world.start(process.execPath, [CLI, "run", "--", "sh", "-c", "echo ready; sleep 60"]),
  );
  await cutShort.until("ready");
  cutShort.child.kill("SIGKILL");
  await cutShort.done;
  await must("release");
  const texts = new SideStore(join(world.root, "aside"));
  await texts.keep("a prompt", { run: "r", call: "c", retentionMs: 86_400_000 });
  await texts.erase({ run: "another" }); // Moves the log into the file.
  texts.close();
  cpSync(join(world.root, "aside/texts.db"), join(world.home, "agents/a/texts.db"));
  return [
    ["status"],
    ["log"],
    ["verify"],
    ["export", "--out", "-"],
    ["memory", "search", "plum"],
    ["memory", "verify"],
    ["undo", "--dry-run"],
    ["undo"],
    ["memory", "card"],
    ["memory", "add", "a fig"],
    ["memory", "forget", cid],
    ["run", "--snapshot", "--", "true"],
  ];
}

/** Losing one of these must never pass for an agent that is new. */
const IRREPLACEABLE = ["ledger.db", "identity.json", "memory.db", "shares", "vault.key"];

test("a damaged file is named with the next step, and nothing is reset", timeoutOf(240_000), async () => {
  const world = createWorld();
  Object.assign(world.env, { LORICA_AGENT: "a" });
  const commands = await useHome(world);
  const pristine = join(world.root, "pristine");
  cpSync(world.home, pristine, { recursive: true });
  // Ids and hashes differ from one time to the next, and must not change what a seed picks.
  const steady = (file: string) => file.replace(/[0-9a-f-]{36,}/, "");
  const files = filesUnder(pristine).sort((a, b) => steady(a).localeCompare(steady(b)));
  expect(files.map((file) => basename(file))).toEqual(expect.arrayContaining(IRREPLACEABLE));

  const cases = (chosen: string[]) =>
    chosen.flatMap((file) => Object.keys(DAMAGES).map((how) => ({ file, how })));
  const isIrreplaceable = (file: string) => IRREPLACEABLE.includes(basename(file));
  const tried = [
    ...sampleOf(cases(files.filter(isIrreplaceable)), CASES_SAMPLED, "irreplaceable"),
    ...sampleOf(cases(files.filter((file) => !isIrreplaceable(file))), CASES_SAMPLED, "others"),
  ];
  for (const { file, how } of tried) {
    rmSync(world.home, { recursive: true });
    cpSync(pristine, world.home, { recursive: true });
    world.write("kept.txt", "new\n");
    const path = join(world.home, file);
    const damaged = DAMAGES[how]?.(readFileSync(path));
    if (damaged) writeFileSync(path, damaged);
    else rmSync(path);

    for (const command of commands) {
      const what = `${file} ${how}, then ${command.slice(0, 2).join(" ")}`;
      const result = await world.lorica(command);
      const isRefused = result.code !== 0 && result.stdout === "";
      expectPlainWords(result, what);
      expect.soft(result.stdout + result.stderr, what).not.toMatch(/no chain yet|has no memories/);
      if (isRefused && (damaged || isIrreplaceable(file))) expectGuidance(result, world.root, what);
      if (result.code === 0 && command[1] === "search") expect.soft(result.stdout, what).toContain("a plum");
    }
    expect
      .soft(["old", "new\n"], `${file} ${how}`)
      .toContain(readFileSync(join(world.workspace, "kept.txt"), "utf8"));

    const digestsIn = (name: string) =>
      [world.home, pristine].map((home) => digestOf(contentOf(join(home, "agents/a", name))));
    for (const key of ["identity.json", "memory/vault.key"].filter((key) => !file.endsWith(key)))
      expect.soft(new Set(digestsIn(key)).size, `${file} ${how}: ${key}`).toBe(1);
    // Damage in a part of a database that no write reads, stops no write; nor does damage to the shares stop an erasure.
    const mayGoUnnoticed = /\.db$/.test(file)
      ? how === "with flipped bits"
      : file.endsWith("shares") && damaged;
    if (isIrreplaceable(file) && !mayGoUnnoticed)
      expect.soft(digestOf(contentOf(path)), `${file} ${how}`).toBe(digestOf(damaged));
  }
  if (TAKES_ALL)
    console.log(`${files.length} files, ${tried.length} cases, ${commands.length} commands each`);
});

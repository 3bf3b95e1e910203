// Runs a command many times, and kills it or fills its disk at another of its writes each time.
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { expect } from "vitest";
import type { Result, World } from "../support/world.js";
import { expectPlainWords, FAULTS, sampleOf } from "./support.js";

export type FaultKind = "kill" | "full";

/** A fresh world, in which the command is ready to run. */
export interface StrikeScene {
  readonly world: World;
  /** The arguments of `lorica`. */
  readonly command: string[];
  /** The writes below this folder are counted. The default is the whole world, with Lorica's home. */
  readonly under?: string;
  /** Asserts that nothing is lost, and that the work can be finished. `result` is the struck command's. */
  check(result: Result): Promise<void>;
}

/**
 * Strikes at `sampled` of the command's writes, or at each one with `LORICA_FAULTS=all`. `prepare` is called for
 * each strike, and once more to count the writes. `name` gives the caller a sample of its own.
 */
export async function strikeWrites(
  name: string,
  kind: FaultKind,
  sampled: number,
  prepare: () => Promise<StrikeScene>,
): Promise<void> {
  async function strike(at: number): Promise<string[]> {
    const { world, command, under = world.root, check } = await prepare();
    const log = join(world.root, "changes.log");
    const fault = { FAULT_UNDER: `${under}/`, FAULT_LOG: log, FAULT_KIND: kind, FAULT_AT: String(at) };
    const result = await world.lorica(command, { env: { LD_PRELOAD: FAULTS, ...fault } });
    const writes = readFileSync(log, "utf8").trim().split("\n");
    const what = `${kind} at ${at} (${writes[at - 1]}): ${result.stdout}${result.stderr}`;
    if (at === 0 || at > writes.length) expect(result.code, what).toBe(0);
    else if (kind === "kill") expect.soft(result.code, what).toBeNull();
    else expectPlainWords(result, what);
    await check(result).catch((error) => expect.soft(error, what).toBeUndefined());
    return writes;
  }

  const writes = await strike(0);
  expect(writes.length, "the preloaded library saw the command's writes").toBeGreaterThan(sampled);
  const points = writes.map((_, index) => index + 1);
  for (const at of sampleOf(points, sampled, name + kind)) await strike(at);
  if (process.env.LORICA_FAULTS) console.log(`${name}, ${kind}: ${writes.length} writes`);
}

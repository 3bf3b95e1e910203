import { expect } from "vitest";
import { eventually } from "./confined.js";
import type { WardedWorld } from "./warded.js";

/** Waits until the given number of runs are closed, checks the chain, and returns its entries. */
export async function settled(world: WardedWorld, runs = 1) {
  const entries = await eventually(async () => {
    const entries = await world.entries();
    expect(entries.filter(({ kind }) => kind === "close")).toHaveLength(runs);
    return entries;
  });
  await world.operate("verify");
  return entries;
}

/** Each call that the gate judged, in order: its model or tool, and how it ended. */
export function story(entries: Awaited<ReturnType<WardedWorld["entries"]>>) {
  return entries
    .filter(({ kind }) => kind === "intent" || kind === "refusal")
    .map(({ call, model, tool, kind, rule }) => {
      const outcomes = entries.filter((entry) => entry.kind === "outcome" && entry.call === call);
      const ending = outcomes.map(({ record }) => record.outcome.status).join();
      return `${model ?? tool}: ${kind === "refusal" ? `refused by ${rule}` : ending}`;
    });
}

import type { JsonObject } from "../../capsule/index.js";
import { Operator } from "../../gate/index.js";
import { certifierFor } from "../../memory/index.js";
import type { Reviser } from "../../rules/index.js";
import { loadLessons, type Mind } from "../../warden/index.js";
import { type MemoryFlags, withVault } from "../memory/open.js";

export async function withMind<Result>(
  flags: MemoryFlags,
  use: (mind: Mind) => Promise<Result>,
): Promise<Result> {
  const lessons = await loadLessons();
  return withVault(flags, async (vault) => {
    const mind = new lessons.Mind(vault, certifierFor());
    try {
      return await use(mind);
    } finally {
      mind.close();
    }
  });
}

/** Seals a change to the rules as the operator's. */
export function asOwner({ vault }: Mind, act: string, more: JsonObject = {}): Reviser {
  const { home, agent } = vault.records.custodian;
  return (event, summary) =>
    new Operator(home, agent).record({ act, cid: event.cid, ...more }, summary, event);
}

import { certifierFor } from "../../../memory/custodian.js";
import type { Mind } from "../../../memory/rules/mind.js";
import type { Reviser } from "../../../memory/rules/rulebook.js";
import type { JsonObject } from "../../../record/capsule/canonical.js";
import { Operator } from "../../../warden/gate/operator.js";
import { type MemoryFlags, withVault } from "../memory/open.js";

export async function withMind<Result>(
  flags: MemoryFlags,
  use: (mind: Mind) => Promise<Result>,
): Promise<Result> {
  const { Mind } = await import("../../../memory/rules/mind.js");
  return withVault(flags, async (vault) => {
    const mind = new Mind(vault, certifierFor());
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

import { certifierFor } from "../../../memory/custodian.js";
import type { Mind } from "../../../memory/rules/mind.js";
import { type MemoryFlags, withVault } from "../memory/open.js";

/** Unlocks the agent's vault, and gives `use` its core and rules. Closes both afterwards. */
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

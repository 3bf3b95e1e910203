import { certifierFor } from "../../../memory/custodian.js";
import type { Mind } from "../../../memory/rules/mind.js";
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

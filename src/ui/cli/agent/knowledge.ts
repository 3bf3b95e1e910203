import { memoryRecordBuilder } from "../../../memory/keyless-vault.js";
import type { AgentKnowledge } from "../../../memory/rules/agent-knowledge.js";
import { type MemoryFlags, withVault } from "../memory/open.js";

/** Unlocks the agent's vault, and gives `use` its core and rules. Closes both afterwards. */
export async function withKnowledge<Result>(
  flags: MemoryFlags,
  use: (knowledge: AgentKnowledge) => Promise<Result>,
): Promise<Result> {
  const { AgentKnowledge } = await import("../../../memory/rules/agent-knowledge.js");
  return withVault(flags, async (vault) => {
    const knowledge = new AgentKnowledge(vault, memoryRecordBuilder());
    try {
      return await use(knowledge);
    } finally {
      knowledge.close();
    }
  });
}

import { LoricaError } from "../../errors.js";
import { knownAgents } from "../../home.js";
import { Custodian, Vault } from "../../memory/index.js";
import { some } from "../phrases.js";
import { withProgress } from "../progress.js";

export interface MemoryFlags {
  readonly agent?: string;
  readonly json?: boolean;
}

export function withVault<Result>(
  { agent }: MemoryFlags,
  use: (vault: Vault) => Promise<Result>,
): Promise<Result> {
  return withProgress(true, async (onProgress) => {
    const vault = new Vault({ agent }, onProgress);
    try {
      return await use(vault);
    } finally {
      await vault.close();
    }
  });
}

/** For what needs no vault key. The agent must have a memory, or a mistyped name would seem to have worked. */
export async function withCustodian<Result>(
  { agent }: MemoryFlags,
  use: (custodian: Custodian) => Promise<Result>,
): Promise<Result> {
  const custodian = new Custodian({ agent });
  try {
    if (await custodian.hasMemory()) return await use(custodian);
    const others = knownAgents(custodian.home).filter((other) => other !== custodian.agent);
    const hint =
      others.length > 0 ? `--agent names another: ${some(others)}` : "`lorica memory add TEXT` makes one";
    throw new LoricaError("MEMORY_NONE", `agent ${custodian.agent} has no memories`, hint);
  } finally {
    await custodian.close();
  }
}

import { resolve } from "node:path";
import { resolveHome } from "../../base/home.js";
import { amendPolicy } from "../../policy/constitution/amend.js";
import { MEMORY_TOOL } from "../../policy/constitution/verdict.js";
import type { Setting } from "../../sandbox/boundary/model.js";
import { settingHere } from "../../warden/stdio.js";

export interface UnconfinedFlags {
  readonly agent?: string;
  readonly policy?: string;
  readonly home?: string;
}

/** Whose calls these are and what governs them, for a program in that folder that is in no sandbox. */
export async function unconfinedSetting(
  flags: UnconfinedFlags,
  onNote: (note: string) => void,
  folder = ".",
): Promise<Setting> {
  const policy = flags.policy && resolve(flags.policy);
  const home = resolveHome(flags.home);
  process.chdir(folder); // The agent is named after it.
  const setting = await settingHere({ home, agent: flags.agent, policy }, onNote);
  const { constitution } = setting;
  // With no constitution and no sandbox, nobody has asked for limits. Forgetting cannot be undone, so it is still held.
  if (constitution.sources.length > 0) return setting;
  const allow = Object.values(MEMORY_TOOL).filter((tool) => tool !== MEMORY_TOOL.forget);
  return { ...setting, constitution: amendPolicy(constitution, { tools: { allow } }) };
}

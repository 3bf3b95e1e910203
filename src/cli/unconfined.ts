import { realpathSync } from "node:fs";
import { loadConstitution } from "../constitution/index.js";
import { resolveAgent, resolveHome } from "../home.js";
import { recoverAbandonedRuns, type Setting } from "../warden/index.js";

export interface UnconfinedFlags {
  readonly agent?: string;
  readonly policy?: string;
}

/** Whose calls these are and what governs them, for a program in this folder that is in no sandbox. */
export async function unconfinedSetting(
  flags: UnconfinedFlags,
  onNote: (note: string) => void,
): Promise<Setting> {
  const [home, workspace] = [resolveHome(), realpathSync(".")];
  for (const { path, reason } of await recoverAbandonedRuns(home))
    onNote(`an earlier run left ${path}, ${reason}; it is quarantined`);
  const constitution = await loadConstitution({ home, cwd: workspace, flags });
  return { home, agent: resolveAgent(flags.agent), workspace, constitution };
}

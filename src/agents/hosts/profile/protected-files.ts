import { readFileSync, statSync } from "node:fs";
import { homedir } from "node:os";
import { join } from "node:path";
import { redactText } from "../../../base/secrets.js";
import type { HostProfile } from "../../../sandbox/profile/model.js";
import { AGENT_EXTENSIONS, AGENT_SETTINGS } from "../../../sandbox/profile/startup.js";
import type { ProfileDefinition } from "./format.js";
import { resolvePaths } from "./paths.js";

const SEARCHED_BYTES_MAX = 4 << 20;

/**
 * Returns the user's files that a profile hides from the agent, and those that it makes unchangeable. Every
 * run with a profile covers the files of all `profiles`, since one agent could read another's login, or plant
 * a hook for it.
 */
export function protectedUserFiles(
  profiles: readonly ProfileDefinition[],
): Pick<HostProfile, "hidden" | "guarded"> {
  const hidden: string[] = [];
  const guarded = [join(homedir(), ".agents")]; // It holds skills that are meant for any agent.
  for (const profile of profiles) {
    const { resolveAll } = resolvePaths(profile);
    const settings = Object.values(profile.user ?? {}).flatMap(({ path }) => resolveAll(path));
    // Files in a hidden folder are also listed one by one, since each may be a link to somewhere else.
    hidden.push(...listLogins(profile));
    for (const entry of Object.values(profile.folders ?? {})) {
      const folders = resolveAll(entry.path);
      const within = (names: readonly string[] = []): string[] =>
        folders.flatMap((folder) => names.map((name) => join(folder, name)));
      hidden.push(...folders);
      settings.push(...within(AGENT_SETTINGS));
      guarded.push(...within([...AGENT_EXTENSIONS, ...(entry.guarded ?? [])]));
    }
    // An agent that could edit one of these could send the next run's key to a URL of its choice.
    guarded.push(...settings.filter((path) => !hidden.includes(path)));
    hidden.push(...settings.filter((path) => !hidden.includes(path) && holdsSecret(path)));
  }
  return { hidden: [...new Set(hidden)], guarded: [...new Set(guarded)] };
}

export function listLogins(profile: ProfileDefinition): string[] {
  const { resolveAll } = resolvePaths(profile);
  const inFolders = Object.values(profile.folders ?? {}).flatMap(({ path, hidden = [] }) =>
    resolveAll(path).flatMap((folder) => hidden.map((name) => join(folder, name))),
  );
  return [...resolveAll(profile.hidden), ...inFolders];
}

function holdsSecret(path: string): boolean {
  const status = statSync(path, { throwIfNoEntry: false });
  if (!status?.isFile()) return false;
  if (status.size > SEARCHED_BYTES_MAX) return true; // Too large to search, so assume that it does.
  const text = readFileSync(path, "utf8");
  return redactText(text, []) !== text;
}

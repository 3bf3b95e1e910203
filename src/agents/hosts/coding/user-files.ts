import { readFileSync, statSync } from "node:fs";
import { join } from "node:path";
import { redactText } from "../../../base/secrets.js";
import type { HostProfile } from "../../../sandbox/profile/model.js";
import { AGENT_EXTENSIONS, AGENT_SETTINGS } from "../../../sandbox/profile/startup.js";
import type { CodingAgent } from "../model.js";
import { sharedFolder } from "./profile-helpers.js";

const SEARCHED_BYTES_MAX = 4 << 20;

/**
 * Returns the user's files that a profile hides from the agent, and those that it makes unchangeable. Every
 * profile covers the files of all `agents`, since one agent could plant a hook for another.
 */
export function protectedUserFiles(agents: readonly CodingAgent[]): Pick<HostProfile, "hidden" | "guarded"> {
  const files = agents.map((agent) => agent.userFiles());
  const folders = [...new Set(files.flatMap((each) => each.folders))];
  const within = (names: readonly string[]): string[] =>
    folders.flatMap((folder) => names.map((name) => join(folder, name)));
  return {
    // Files in a hidden folder are also listed one by one, since each may be a link to somewhere else.
    hidden: [
      ...folders,
      ...files.flatMap(({ otherPaths }) => otherPaths),
      ...within(files.flatMap(({ loginNames }) => loginNames)),
      ...within(AGENT_SETTINGS).filter(holdsSecret),
    ],
    guarded: [...within([...AGENT_SETTINGS, ...AGENT_EXTENSIONS]), sharedFolder()],
  };
}

function holdsSecret(path: string): boolean {
  const status = statSync(path, { throwIfNoEntry: false });
  if (!status?.isFile()) return false;
  if (status.size > SEARCHED_BYTES_MAX) return true; // Too large to search, so assume that it does.
  const text = readFileSync(path, "utf8");
  return redactText(text, []) !== text;
}

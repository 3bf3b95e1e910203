// Finds the `lorica.yaml` that applies in a folder.
import { dirname, join } from "node:path";
import { shellWord } from "../../base/display.js";
import { LoricaError } from "../../base/errors.js";
import { workspaceRoot } from "../../base/home.js";
import { ancestors, isWithin, tryLstat } from "../../base/paths.js";
import { invalidPolicy } from "./errors.js";
import { POLICY_FILE_NAME } from "./model.js";
import { hasTrustRecord, readTrust } from "./store.js";

/**
 * The path of the nearest `lorica.yaml`, searching up to the workspace's root. A trusted file counts even if
 * it has been deleted, so that deleting it stops runs instead of lifting its rules.
 */
export function findPolicy(home: string, realCwd: string): string | undefined {
  const root = workspaceRoot(realCwd);
  for (const folder of [realCwd, ...ancestors(realCwd)].filter((above) => isWithin(above, root))) {
    const path = join(folder, POLICY_FILE_NAME);
    if (tryLstat(path)) return path;
    const misnamed = join(folder, "lorica.yml");
    if (tryLstat(misnamed))
      throw invalidPolicy(`${misnamed} is not read under that name`, `rename it to ${POLICY_FILE_NAME}`);
    if (hasTrustRecord(home, path)) return path;
  }
  return undefined;
}

/**
 * Throws if a repository's trusted policy file is above the workspace. An agent can move the workspace's root
 * by adding or removing a `.git`, and that must not hide the file.
 */
export function refuseHiddenPolicy(home: string, realCwd: string): void {
  for (const folder of ancestors(realCwd)) {
    const path = join(folder, POLICY_FILE_NAME);
    const trust = readTrust(home, path);
    if (!trust || !(trust.inRepository || isInRepository(path))) continue;
    throw new LoricaError(
      "POLICY_UNTRUSTED",
      `the trusted ${path} is above this workspace, and an agent could have moved the workspace's root to hide it`,
      [
        `to run under it, add: --policy ${shellWord(path)}`,
        "to give this workspace its own: lorica init",
        `if it is no longer wanted: lorica policy forget ${shellWord(path)}`,
      ].join("\n"),
    );
  }
}

export function isInRepository(path: string): boolean {
  return tryLstat(join(workspaceRoot(dirname(path)), ".git")) !== undefined;
}

// Detects a `git add` of a masked file, so that it can be refused before the index changes. Git overwrites
// ignored files without asking, so if a run committed a masked file, a later checkout or merge would write
// the placeholders over the real one.
//
// This only prevents accidents. A hostile agent can commit any content under that name, masked or not.
import { basename, dirname, join } from "node:path";
import { readGitSubcommand } from "../git/atomic-commands.js";
import { targetOfGitFile } from "../git/repository/layout.js";
import { findWorkTree, listTrackedFiles } from "../git/repository/tracked.js";
import type { FileChange } from "../launcher/observation.js";

export const INDEX_NAME = "index";
const ADDING_COMMANDS = ["add", "stage", "update-index"];
const TIMEOUT_MS = 5000;

/**
 * True if `change` replaces an index for a git command that adds files. `root` is the host path of the
 * sandbox's root folder.
 */
export function isStaging(root: string, change: FileChange): boolean {
  return (
    change.kind === "move" &&
    basename(change.to) === INDEX_NAME &&
    ADDING_COMMANDS.includes(readGitSubcommand(root, change.pid) ?? "")
  );
}

/** Returns one of the `masked` files that is in the index file `proposed` but not in the current index. */
export function findNewlyStaged(
  git: string | undefined,
  proposed: string,
  masked: readonly string[],
): string | undefined {
  const candidates = masked.filter((path) => {
    const dotGit = join(findWorkTree(path) ?? "/", ".git");
    return (targetOfGitFile(dotGit) ?? dotGit) === dirname(proposed);
  });
  const deadlineMs = performance.now() + TIMEOUT_MS;
  const listed = [...listTrackedFiles(git, candidates, deadlineMs, { GIT_INDEX_FILE: proposed }).keys()];
  const tracked = listTrackedFiles(git, listed, deadlineMs);
  return listed.find((path) => !tracked.has(path));
}

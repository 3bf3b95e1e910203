// Git overwrites an ignored file without asking. So if a run committed a masked file, a later checkout or merge
// would write placeholders over the real one. `git add` is therefore refused before it has changed the index.
// This prevents an accident: a hostile agent can commit any content under that name, masked or not.
import { basename, dirname, join } from "node:path";
import { gitCommandOf } from "../git/commands.js";
import type { FileChange } from "../launcher/observation.js";
import { targetOfGitFile } from "../workspace/repository.js";
import { trackedFiles, workTreeAbove } from "../workspace/tracked.js";

export const INDEX_NAME = "index";
const ADDING_COMMANDS = ["add", "stage", "update-index"];
const PATIENCE_MS = 5000;

/** Whether `change` replaces an index for a command that adds files. `root` is the sandbox's file system. */
export function isStaging(root: string, change: FileChange): boolean {
  return (
    change.kind === "move" &&
    basename(change.to) === INDEX_NAME &&
    ADDING_COMMANDS.includes(gitCommandOf(root, change.pid) ?? "")
  );
}

/** One of the files `masked` that the index `proposed` lists and the present one beside it does not. */
export function newlyStaged(
  git: string | undefined,
  proposed: string,
  masked: readonly string[],
): string | undefined {
  const candidates = masked.filter((path) => {
    const dotGit = join(workTreeAbove(path) ?? "/", ".git");
    return (targetOfGitFile(dotGit) ?? dotGit) === dirname(proposed);
  });
  const deadlineMs = performance.now() + PATIENCE_MS;
  const listed = [...trackedFiles(git, candidates, deadlineMs, { GIT_INDEX_FILE: proposed }).keys()];
  const tracked = trackedFiles(git, listed, deadlineMs);
  return listed.find((path) => !tracked.has(path));
}

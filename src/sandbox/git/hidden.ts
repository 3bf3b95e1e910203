// To git in the sandbox, a hidden or masked file looks changed, deleted or unreadable. So until the run ends,
// the untracked ones are added to git's ignore rules, and the tracked ones are marked skip-worktree.
import { relative } from "node:path";
import { isWithin, tryLstat } from "../../base/paths.js";
import type { FileView } from "../boundary/view.js";
import type { SweepPlan } from "../workspace/sweep.js";
import { findWorkTree, listTrackedFiles } from "./repository/tracked.js";
import type { UserRepository } from "./repository/user-history.js";

export interface HiddenFromGit {
  /** Patterns for git's ignore file. */
  readonly ignored: string[];
  /** The tracked files to mark skip-worktree in the index. */
  readonly skipped: string[];
  readonly notes: string[];
}

/** Works out what git must be told. It changes nothing itself. */
export function hideFromGit(
  git: string | undefined,
  view: FileView,
  repositories: readonly UserRepository[],
  livePlans: readonly SweepPlan[],
): HiddenFromGit {
  const hasWritableIndex = (path: string): boolean =>
    repositories.some(({ workTree }) => isWithin(path, workTree)) ||
    view.accessTo(findWorkTree(path) ?? "/") === "write";
  const masked = view.masked.filter((path) => !path.includes("/.git/"));
  const hidden = [...view.hidden, ...view.hiddenSockets, ...masked].filter(
    (path) => tryLstat(path) && hasWritableIndex(path),
  );
  const tracked = [...listTrackedFiles(git, hidden)];
  const skippedByOthers = new Set(livePlans.flatMap(({ skipped = [] }) => skipped));
  return {
    ignored: hidden.map(ignorePatternFor),
    // Omit files that the user marked, so that their flag is not cleared after the run.
    skipped: tracked.flatMap(([file, { isSkipped }]) =>
      !isSkipped || skippedByOthers.has(file) ? file : [],
    ),
    notes: hidden
      .filter((path) => !masked.includes(path) && tracked.some(([file]) => isWithin(file, path)))
      .map(
        (path) =>
          `${path} is denied, but git tracks it: the agent can read it in the history, and git overlooks changes to it until the run ends`,
      ),
  };
}

/**
 * The line of an ignore file that matches a real path. `?` replaces line breaks and non-UTF-8 bytes, which
 * cannot be written there.
 */
export function ignorePatternFor(path: string): string {
  return `/${relative(findWorkTree(path) ?? "/", path)}`
    .replace(/[\\*?[ ]/g, "\\$&")
    .replace(/[\r\n\p{Cs}]/gu, "?");
}

// To git, a hidden or masked file seems changed, deleted or unreadable. So git is told to ignore the untracked ones,
// and not to look at the tracked ones until the run ends.
import { relative } from "node:path";
import { entryAt, isWithin } from "../../base/paths.js";
import type { FileView } from "../boundary/view.js";
import type { SweepOrder } from "../workspace/sweep.js";
import { trackedFiles, workTreeAbove } from "../workspace/tracked.js";
import type { UserRepository } from "../workspace/user-history.js";

export interface HiddenFromGit {
  /** Patterns for git's ignore file. */
  readonly ignored: string[];
  /** The tracked files to mark as skipped in the index. */
  readonly skipped: string[];
  readonly notes: string[];
}

export function hideFromGit(
  git: string | undefined,
  view: FileView,
  repositories: readonly UserRepository[],
  liveOrders: readonly SweepOrder[],
): HiddenFromGit {
  const hasWritableIndex = (path: string): boolean =>
    repositories.some(({ workTree }) => isWithin(path, workTree)) ||
    view.accessTo(workTreeAbove(path) ?? "/") === "write";
  const masked = view.masked.filter((path) => !path.includes("/.git/"));
  const hidden = [...view.hidden, ...view.hiddenSockets, ...masked].filter(
    (path) => entryAt(path) && hasWritableIndex(path),
  );
  const tracked = [...trackedFiles(git, hidden)];
  const skippedByOthers = new Set(liveOrders.flatMap(({ skipped = [] }) => skipped));
  return {
    ignored: hidden.map((path) => `/${asPattern(relative(workTreeAbove(path) ?? "/", path))}`),
    // A file that the user has marked stays marked.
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

/** An ignore file cannot spell a line break, so `?` stands for it, as for a byte that is not UTF-8. */
function asPattern(path: string): string {
  return path.replace(/[\\*?[ ]/g, "\\$&").replace(/[\r\n\p{Cs}]/gu, "?");
}

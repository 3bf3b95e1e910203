import { join, relative } from "node:path";
import { ancestors, entryAt } from "../paths.js";
import { runGit } from "./run-git.js";

/** With more paths than this, listing the whole index is quicker, and no command line gets too long. */
const PATHSPECS_MAX = 200;

export interface TrackedFile {
  readonly workTree: string;
  /** Whether git has been told not to look at the file, as in a sparse checkout. */
  readonly isSkipped: boolean;
}

/** The top of the innermost work tree above the real path `path`. */
export function workTreeAbove(path: string): string | undefined {
  return ancestors(path).find((folder) => entryAt(join(folder, ".git")));
}

/** The files that git tracks at or below the real paths `paths`. `git` must be a program that no agent could write. */
export function trackedFiles(
  git: string | undefined,
  paths: readonly string[],
  deadlineMs?: number,
): Map<string, TrackedFile> {
  const tracked = new Map<string, TrackedFile>();
  if (!git) return tracked;
  const byWorkTree = new Map<string, Set<string>>();
  for (const path of paths) {
    const workTree = workTreeAbove(path);
    if (workTree) byWorkTree.set(workTree, (byWorkTree.get(workTree) ?? new Set<string>()).add(path));
  }
  for (const [workTree, wanted] of byWorkTree) {
    const pathspecs =
      wanted.size > PATHSPECS_MAX ? [] : Array.from(wanted, (path) => relative(workTree, path));
    const listing =
      runGit(
        git,
        workTree,
        ["ls-files", "-z", "-t", "--", ...pathspecs],
        undefined,
        deadlineMs,
      )?.toString() ?? "";
    for (const line of listing.split("\0").filter(Boolean)) {
      const file = join(workTree, line.slice("H ".length));
      if ([file, ...ancestors(file)].some((path) => wanted.has(path)))
        tracked.set(file, { workTree, isSkipped: line.startsWith("S") });
    }
  }
  return tracked;
}

/**
 * Tells git to take these tracked files as unchanged without looking at them, or to look again.
 * Returns the files for which that failed, as it does while another git holds the index.
 */
export function setSkipped(git: string | undefined, files: readonly string[], isSkipped: boolean): string[] {
  const pending = [...trackedFiles(git, files)].filter(([, file]) => file.isSkipped !== isSkipped);
  return [...new Set(pending.map(([, { workTree }]) => workTree))].flatMap((workTree) => {
    const paths = pending.filter(([, file]) => file.workTree === workTree).map(([path]) => path);
    const command = ["update-index", isSkipped ? "--skip-worktree" : "--no-skip-worktree", "-z", "--stdin"];
    const input = paths.map((path) => `${relative(workTree, path)}\0`).join("");
    return git && runWithoutFilters(git, workTree, command, input) ? [] : paths;
  });
}

/** As it writes the index, git may pass a recently changed file through a filter, which can be the agent's script. */
function runWithoutFilters(
  git: string,
  workTree: string,
  command: readonly string[],
  input: string,
): boolean {
  const names = runGit(git, workTree, ["config", "--list", "--name-only", "-z"])
    ?.toString("latin1")
    .split("\0");
  const filters = names?.filter((name) => name.startsWith("filter."));
  // `-c` cannot spell every name.
  if (!filters?.every((name) => /^[ -<>-~]+$/.test(name))) return false;
  return (
    runGit(git, workTree, [...filters.flatMap((name) => ["-c", `${name}=`]), ...command], input) !== undefined
  );
}

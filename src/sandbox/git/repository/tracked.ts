// Asks git which files it tracks or ignores, and sets their skip-worktree flag. Wherever `git` is a
// parameter, it must be an executable that no agent could write.
import { randomUUID } from "node:crypto";
import { mkdirSync, rmSync, writeFileSync } from "node:fs";
import { join, relative, resolve } from "node:path";
import { ancestors, tryLstat } from "../../../base/paths.js";
import { type GitOptions, runGit } from "./run-git.js";

/** Above this many paths the whole index is listed, which is faster and keeps the command line short. */
const PATHSPECS_MAX = 200;

export interface TrackedFile {
  readonly workTree: string;
  /** Whether the file is marked skip-worktree, as in a sparse checkout. */
  readonly isSkipped: boolean;
}

/** Returns the root of the innermost work tree that contains the real path `path`. */
export function findWorkTree(path: string): string | undefined {
  return ancestors(path).find((folder) => tryLstat(join(folder, ".git")));
}

/** Lists the files that git tracks at or below the real paths `paths`. */
export function listTrackedFiles(
  git: string | undefined,
  paths: readonly string[],
  deadlineMs?: number,
  variables: Readonly<Record<string, string>> = {},
): Map<string, TrackedFile> {
  return listFiles(git, paths, [], { deadlineMs, variables });
}

/**
 * Lists the untracked files among the real paths `paths` that git ignores, or that `git add -A` would add.
 */
export function listUntrackedFiles(
  git: string | undefined,
  paths: readonly string[],
  kind: "ignored" | "addable",
): Set<string> {
  const flags = ["--others", "--exclude-standard", ...(kind === "ignored" ? ["--ignored"] : [])];
  return new Set(listFiles(git, paths, flags, {}).keys());
}

function listFiles(
  git: string | undefined,
  paths: readonly string[],
  flags: readonly string[],
  options: GitOptions,
): Map<string, TrackedFile> {
  const tracked = new Map<string, TrackedFile>();
  if (!git) return tracked;
  const byWorkTree = new Map<string, Set<string>>();
  for (const path of paths) {
    const workTree = findWorkTree(path);
    if (workTree) byWorkTree.set(workTree, (byWorkTree.get(workTree) ?? new Set<string>()).add(path));
  }
  for (const [workTree, wanted] of byWorkTree) {
    const pathspecs =
      wanted.size > PATHSPECS_MAX ? [] : Array.from(wanted, (path) => relative(workTree, path));
    const listing =
      runGit(git, workTree, ["ls-files", "-z", "-t", ...flags, "--", ...pathspecs], options)?.toString() ??
      "";
    for (const line of listing.split("\0").filter(Boolean)) {
      const file = join(workTree, line.slice("H ".length));
      if ([file, ...ancestors(file)].some((path) => wanted.has(path)))
        tracked.set(file, { workTree, isSkipped: line.startsWith("S") });
    }
  }
  return tracked;
}

/**
 * Sets or clears the skip-worktree flag, which makes git treat a tracked file as unchanged. Returns the files
 * for which that failed, as it does while another git process has locked the index. `home` must be a folder
 * that no agent can write.
 */
export function setSkipWorktree(
  git: string | undefined,
  home: string,
  files: readonly string[],
  isSkipped: boolean,
): string[] {
  const pending = [...listTrackedFiles(git, files)].filter(([, file]) => file.isSkipped !== isSkipped);
  return [...new Set(pending.map(([, { workTree }]) => workTree))].flatMap((workTree) => {
    const paths = pending.filter(([, file]) => file.workTree === workTree).map(([path]) => path);
    const command = ["update-index", isSkipped ? "--skip-worktree" : "--no-skip-worktree", "-z", "--stdin"];
    const input = paths.map((path) => `${relative(workTree, path)}\0`).join("");
    return git && runWithoutConfig(git, home, workTree, command, input) ? [] : paths;
  });
}

/**
 * Runs a command that writes the index, without running any of the agent's code. While writing the index, git
 * runs the hooks and filters that its config names, and those could be the agent's scripts. So git gets none
 * of the existing config: a nearly empty folder replaces the part of the repository that holds config and
 * hooks.
 */
function runWithoutConfig(
  git: string,
  home: string,
  workTree: string,
  command: readonly string[],
  input: string,
): boolean {
  const facts = runGit(git, workTree, [
    "rev-parse",
    "--show-object-format",
    "--absolute-git-dir",
    "--git-path",
    "objects",
  ]);
  const [, format, gitFolder, objects] = /^(sha1|sha256)\n(.+)\n(.+)\n$/.exec(facts?.toString() ?? "") ?? [];
  if (!gitFolder || !objects) return false;
  const emptyCommonDir = join(home, `git-${randomUUID()}`);
  try {
    mkdirSync(join(emptyCommonDir, "refs"), { recursive: true, mode: 0o700 });
    writeFileSync(
      join(emptyCommonDir, "config"),
      `[core]\nrepositoryformatversion = 1\n[extensions]\nobjectformat = ${format}\n`,
    );
    const variables = {
      GIT_DIR: gitFolder,
      GIT_COMMON_DIR: emptyCommonDir,
      GIT_OBJECT_DIRECTORY: resolve(workTree, objects),
      GIT_CONFIG_NOSYSTEM: "1",
      GIT_CONFIG_GLOBAL: "/dev/null",
      GIT_CONFIG_COUNT: "0",
      HOME: emptyCommonDir,
      XDG_CONFIG_HOME: emptyCommonDir,
    };
    return runGit(git, workTree, command, { input, variables }) !== undefined;
  } catch {
    return false; // The disk is full.
  } finally {
    rmSync(emptyCommonDir, { recursive: true, force: true });
  }
}

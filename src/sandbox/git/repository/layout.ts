// Works out which git folder belongs to which work tree by reading git's pointer files, without running git.
// A git folder is what git calls the git directory: usually `.git`.
import { basename, dirname, isAbsolute, join } from "node:path";
import { tracePath, tryLstat } from "../../../base/paths.js";
import { readSmallFile, toRaw, toText } from "../../workspace/raw-paths.js";

const GITFILE = /^gitdir: (.+)/;

/** Reads a path from `file` using `pattern`, and resolves it relative to that file's folder. */
function readPointer(file: string, pattern: RegExp): string | undefined {
  const target = pattern.exec(toText(readSmallFile(toRaw(file)) ?? ""))?.[1];
  try {
    return target && tracePath(isAbsolute(target) ? target : `${dirname(file)}/${target}`).real;
  } catch {
    return undefined; // An agent can put a NUL in the path, or point it at a loop of links.
  }
}

/** Returns the git folder that a `.git` file points to. */
export function targetOfGitFile(gitFile: string): string | undefined {
  return tryLstat(gitFile)?.isFile() ? readPointer(gitFile, GITFILE) : undefined;
}

/** True if this git folder belongs to a linked worktree, and so holds only that worktree's own state. */
export function isWorktreeFolder(gitFolder: string): boolean {
  return basename(dirname(gitFolder)) === "worktrees" && tryLstat(join(gitFolder, "commondir")) !== undefined;
}

/** The `.git` file of the linked worktree that this git folder belongs to, if that worktree still exists. */
export function gitFileOfWorktree(gitFolder: string): string | undefined {
  const gitFile = readPointer(join(gitFolder, "gitdir"), /^(.+)/);
  return gitFile && basename(gitFile) === ".git" && targetOfGitFile(gitFile) === gitFolder
    ? gitFile
    : undefined;
}

/**
 * Returns the git folder that holds the history of the work tree at `folder`.
 *
 * For a linked worktree or a submodule, `.git` is a file that points elsewhere. An agent could write such a
 * file to get access to another repository, so the target is accepted only if it points back to `folder`.
 */
export function gitFolderOfWorkTree(folder: string): string | undefined {
  const dotGit = join(folder, ".git");
  const target = targetOfGitFile(dotGit);
  // Test for the config, because it is the one part of a repository that an agent cannot remove.
  if (!target)
    return tryLstat(dotGit)?.isDirectory() && tryLstat(join(dotGit, "config")) ? dotGit : undefined;
  let repository: string | undefined;
  if (isWorktreeFolder(target) && gitFileOfWorktree(target) === dotGit) repository = dirname(dirname(target));
  else if (
    ["config", "config.worktree"].some(
      (name) => readPointer(join(target, name), /^\s*worktree = (.+)/m) === folder,
    )
  )
    repository = target;
  const isGenuine =
    repository && ["HEAD", "objects", "refs"].every((name) => tryLstat(join(repository, name)));
  return isGenuine ? repository : undefined;
}

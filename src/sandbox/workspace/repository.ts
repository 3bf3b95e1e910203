import { basename, dirname, isAbsolute, join } from "node:path";
import { entryAt, tracePath } from "../../base/paths.js";
import { readSmallFile, toRaw, toText } from "./raw.js";

const GITFILE = /^gitdir: (.+)/;

/** Follows a path that git stored in `file`, relative to that file's folder. */
function pointer(file: string, pattern: RegExp): string | undefined {
  const target = pattern.exec(toText(readSmallFile(toRaw(file)) ?? ""))?.[1];
  try {
    return target && tracePath(isAbsolute(target) ? target : `${dirname(file)}/${target}`).real;
  } catch {
    return undefined; // An agent can write a NUL, or name a loop of links.
  }
}

/** The git folder that a `.git` file names. */
export function targetOfGitFile(gitFile: string): string | undefined {
  return entryAt(gitFile)?.isFile() ? pointer(gitFile, GITFILE) : undefined;
}

/** Whether this git folder belongs to a linked worktree, and holds only that worktree's own state. */
export function isWorktreeFolder(gitFolder: string): boolean {
  return basename(dirname(gitFolder)) === "worktrees" && entryAt(join(gitFolder, "commondir")) !== undefined;
}

/** The `.git` file of the linked worktree that this git folder belongs to, if that worktree still exists. */
export function gitFileOfWorktree(gitFolder: string): string | undefined {
  const gitFile = pointer(join(gitFolder, "gitdir"), /^(.+)/);
  return gitFile && basename(gitFile) === ".git" && targetOfGitFile(gitFile) === gitFolder
    ? gitFile
    : undefined;
}

/**
 * The git folder that holds the history of the work tree at `folder`. That of a worktree or a submodule is
 * elsewhere. Anyone can write a `.git` file, so such a repository counts only if it names this folder in return.
 */
export function gitFolderOfWorkTree(folder: string): string | undefined {
  const dotGit = join(folder, ".git");
  const named = targetOfGitFile(dotGit);
  // Of the entries that mark a repository, the config is the one that an agent cannot remove.
  if (!named) return entryAt(dotGit)?.isDirectory() && entryAt(join(dotGit, "config")) ? dotGit : undefined;
  let repository: string | undefined;
  if (isWorktreeFolder(named) && gitFileOfWorktree(named) === dotGit) repository = dirname(dirname(named));
  else if (
    ["config", "config.worktree"].some(
      (name) => pointer(join(named, name), /^\s*worktree = (.+)/m) === folder,
    )
  )
    repository = named;
  const isGenuine =
    repository && ["HEAD", "objects", "refs"].every((name) => entryAt(join(repository, name)));
  return isGenuine ? repository : undefined;
}

import { basename, dirname, isAbsolute, join } from "node:path";
import { entryAt, isWithin, linksIn, tracePath } from "../paths.js";
import type { GitSettings } from "./git-settings.js";
import { readSmallFile, toRaw, toText } from "./raw.js";
import type { Survey } from "./survey.js";

/** Follows a path that git stored in `file`, relative to that file's folder. */
function pointer(file: string, pattern: RegExp): string | undefined {
  const target = pattern.exec(toText(readSmallFile(toRaw(file)) ?? ""))?.[1];
  return target && tracePath(isAbsolute(target) ? target : `${dirname(file)}/${target}`).real;
}

const GITFILE = /^gitdir: (.+)/;

/**
 * Where a worktree or a submodule keeps its repository. Anyone can write a `.git` file, so the
 * repository counts only if it names this folder as its own in return.
 */
export function repositoryElsewhere(folder: string): string | undefined {
  const gitFile = join(folder, ".git");
  const gitFolder = entryAt(gitFile)?.isFile() ? pointer(gitFile, GITFILE) : undefined;
  if (!gitFolder) return undefined;
  const isWorktree =
    basename(dirname(gitFolder)) === "worktrees" && pointer(join(gitFolder, "gitdir"), /^(.+)/) === gitFile;
  const isSubmodule = pointer(join(gitFolder, "config"), /^\s*worktree = (.+)/m) === folder;
  const repository = isWorktree ? dirname(dirname(gitFolder)) : isSubmodule ? gitFolder : undefined;
  const isGenuine =
    repository && ["HEAD", "objects", "refs"].every((name) => entryAt(join(repository, name)));
  return isGenuine ? repository : undefined;
}

/**
 * What decides which programs git runs in the repositories of the writable folders themselves, their
 * worktrees and submodules. Other nested repositories stay removable, and are checked afterwards.
 */
export function gitControlPaths({ order, gitFolders, gitFiles }: Survey, git: GitSettings): string[] {
  const { roots } = order.area;
  const tops = roots.flatMap((root) =>
    gitFolders.includes(root) ? root : tracePath(join(root, ".git")).real,
  );
  const isOwn = (path: string | undefined): boolean =>
    path !== undefined && tops.some((top) => isWithin(path, top));
  const ownFolders = gitFolders.filter(isOwn);
  const hookFolders = [...ownFolders.map((folder) => join(folder, "hooks")), ...git.hookFolders];
  return [
    ...gitFiles
      .filter((file) => roots.includes(dirname(file)) || isOwn(pointer(file, GITFILE)))
      .filter((file) => !entryAt(tracePath(file).real)?.isDirectory()),
    ...ownFolders.flatMap((folder) =>
      ["config", "config.worktree", "commondir"].map((name) => join(folder, name)),
    ),
    ...ownFolders.map((folder) => join(folder, "gitdir")),
    ...hookFolders,
    // A hook is often a link to a script in the work tree.
    ...hookFolders.flatMap((folder) => linksIn(tracePath(folder).real)),
    ...git.configFiles,
  ];
}

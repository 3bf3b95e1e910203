import { holdingFolder, type RawPath } from "./raw.js";
import { runGit } from "./run-git.js";

const LEAVES_WORK_TREE = /(?:^|\0)\/|(?:^|[\0/])(?:\.\.|\.git)[\0/]/i;

/**
 * Whether every file that the index in `gitFolder` lists is within the work tree. Git checks a path when it adds
 * one, but not when it reads an index, so a crafted one makes `git restore` write a hook or a file elsewhere.
 * Git itself reads the index here, since another parser could see other paths. Sweep the config first.
 */
export function isSafeIndex(git: string, gitFolder: RawPath, deadlineMs: number): boolean {
  const args = ["--git-dir=.", "--work-tree=.", "ls-files", "-z"];
  try {
    const listing = holdingFolder(gitFolder, (held) => runGit(git, held, args, { deadlineMs }));
    return listing !== undefined && !LEAVES_WORK_TREE.test(listing.toString("latin1"));
  } catch {
    return false;
  }
}

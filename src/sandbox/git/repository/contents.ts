// Reads a repository's index and object store, mainly to find out which deleted files git could restore. No
// command here compares file contents or enters a nested repository, so none runs the agent's code.
import { join, resolve } from "node:path";
import { setImmediate as nextTurn } from "node:timers/promises";
import { type RawPath, withRealFolder } from "../../workspace/raw-paths.js";
import { type GitOptions, runGit } from "./run-git.js";

const ENTRIES_PER_TURN = 10_000;
/** One entry of `ls-files --stage --debug -z`. Only its first line ends with a NUL. */
const INDEX_ENTRY =
  /\d+ ([\da-f]+) \d\t([^\0]*)\0 +ctime: .*\n +mtime: (\d+):(\d+)\n.*\n.*\n +size: (\d+)\t.*\n/g;

/** A tracked file, as it was when git last read it. */
export interface IndexEntry {
  readonly objectId: string;
  readonly size: number;
  readonly modifiedMs: number;
}

/** The part of a work tree at and below one folder, without its nested repositories. Paths are absolute. */
export interface WorkTree {
  /** Where its objects are stored. A linked worktree shares this with its main repository. */
  readonly gitFolder: string;
  readonly hashName: "sha1" | "sha256";
  readonly index: ReadonlyMap<string, IndexEntry>;
  /** Untracked files and folders that the ignore rules match. */
  readonly ignored: readonly string[];
}

/** Returns undefined if `folder` is not in a work tree, or if git cannot read it before the deadline. */
export async function readWorkTree(
  git: string,
  folder: string,
  deadlineMs: number,
): Promise<WorkTree | undefined> {
  const query = (...args: string[]): string | undefined =>
    runGit(git, folder, args, { deadlineMs })?.toString();
  const [, format, gitFolder] =
    /^(.*)\n(.*)\n$/s.exec(query("rev-parse", "--show-object-format", "--git-common-dir") ?? "") ?? [];
  await nextTurn();
  if (!gitFolder) return undefined;

  const index = new Map<string, IndexEntry>();
  const entries = (query("ls-files", "-z", "--stage", "--debug") ?? "").matchAll(INDEX_ENTRY);
  for (const [, objectId = "", name = "", seconds, nanoseconds, size] of entries) {
    const modifiedMs = Number(seconds) * 1000 + Number(nanoseconds) / 1e6;
    index.set(join(folder, name), { objectId, size: Number(size), modifiedMs });
    if (index.size % ENTRIES_PER_TURN === 0) await nextTurn();
  }
  const ignored = (
    query("ls-files", "-z", "--others", "--ignored", "--exclude-standard", "--directory") ?? ""
  )
    .split("\0")
    .filter(Boolean)
    .map((name) => resolve(folder, name));
  return {
    gitFolder: resolve(folder, gitFolder),
    hashName: format === "sha256" ? "sha256" : "sha1",
    index,
    // If a repository above the project ignores all of it, as a dotfiles repository may, that does not make
    // the project build output.
    ignored: ignored.includes(folder) ? [] : ignored,
  };
}

/** Returns those of `objectIds` that the repository stores as blobs. */
export function findStoredObjects(
  git: string,
  gitFolder: string,
  objectIds: readonly string[],
  deadlineMs: number,
): string[] {
  const input = `${objectIds.join("\n")}\n`;
  const answer = queryRepository(git, gitFolder, ["cat-file", "--batch-check"], { input, deadlineMs });
  return answer.match(/^[\da-f]+(?= blob )/gm) ?? [];
}

/** True if any branch or other ref still points to a commit. */
export function hasHistory(git: string, gitFolder: string, deadlineMs: number): boolean {
  return queryRepository(git, gitFolder, ["rev-list", "--max-count=1", "--all"], { deadlineMs }) !== "";
}

function queryRepository(
  git: string,
  gitFolder: string,
  args: readonly string[],
  options: GitOptions,
): string {
  // Passing --work-tree overrides `core.worktree`, which may name a folder that has been removed.
  return runGit(git, gitFolder, ["--git-dir=.", "--work-tree=.", ...args], options)?.toString() ?? "";
}

/** Matches a path in a NUL-separated listing that is absolute, or has `..` or `.git` as a component. */
export const LEAVES_WORK_TREE = /(?:^|\0)\/|(?:^|[\0/])(?:\.\.|\.git)[\0/]/i;

/**
 * True if every file listed in the index of `gitFolder` is inside the work tree. Git validates a path when it
 * adds one, but not when it reads an index, so a crafted index can make `git restore` write a hook or any
 * other file. Git itself reads the index here, because another parser could see different paths. Sweep the
 * repository's config before calling this.
 */
export function isSafeIndex(git: string, gitFolder: RawPath, deadlineMs: number): boolean {
  const args = ["--git-dir=.", "--work-tree=.", "ls-files", "-z"];
  try {
    const listing = withRealFolder(gitFolder, (held) => runGit(git, held, args, { deadlineMs }));
    return listing !== undefined && !LEAVES_WORK_TREE.test(listing.toString("latin1"));
  } catch {
    return false;
  }
}

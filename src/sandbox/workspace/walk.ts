import { chmodSync, type Stats } from "node:fs";
import { errorCode } from "../../base/errors.js";
import { tryLstat } from "../../base/paths.js";
import { type FolderEntry, listFolder } from "./list-folder.js";
import { type RawPath, rawToBytes, toRaw, withRealFolder } from "./raw-paths.js";

// Leaves room within the kernel's 4,096-byte limit for a file name and the few levels inside a git folder.
export const FOLDER_PATH_BYTES_MAX = 3500;
const OWNER_READ_AND_SEARCH = 0o500;

/** A set of folder trees: usually the ones that an agent can write, minus the parts that it cannot reach. */
export interface WalkArea {
  readonly roots: readonly string[];
  readonly excluded: readonly string[];
  /** Returns true for further folders to skip. */
  readonly skipFolder?: (folder: RawPath) => boolean;
  /** Returns a folder's entries if they are known from an earlier walk, which saves listing it again. */
  readonly recall?: (folder: RawPath, status: Stats) => readonly FolderEntry[] | undefined;
}

export interface WalkedFolder {
  readonly path: RawPath;
  readonly inode: number;
  /** The folder's ctime, from before it was listed. */
  readonly changedMs: number;
  readonly entries: readonly FolderEntry[];
}

export function childPath(folder: RawPath, name: string): RawPath {
  return folder === "/" ? `/${name}` : `${folder}/${name}`;
}

/**
 * Visits every folder of `area`, parents first, without following links. Then calls `finish` with the folders
 * whose paths are too long to enter.
 *
 * An agent cannot hide a folder with chmod: the walk unlocks the user's own folders by making them listable,
 * and restores their modes only after `finish` has returned.
 */
export function walk<Result>(
  area: WalkArea,
  visit: (folder: WalkedFolder) => void,
  finish: (tooDeep: RawPath[]) => Result,
): Result {
  const roots = area.roots.map(toRaw);
  const skipped = new Set([...area.excluded.map(toRaw), ...roots]);
  const unlocked: [RawPath, number][] = [];
  const tooDeep: RawPath[] = [];
  const user = process.getuid?.();

  function list(path: RawPath): WalkedFolder | undefined {
    const status = tryLstat(rawToBytes(path));
    if (!status?.isDirectory()) return undefined;
    try {
      if (status.uid === user && (status.mode & OWNER_READ_AND_SEARCH) !== OWNER_READ_AND_SEARCH) {
        setMode(path, status.mode | OWNER_READ_AND_SEARCH);
        unlocked.push([path, status.mode]);
      }
      return {
        path,
        inode: status.ino,
        changedMs: status.ctimeMs,
        entries: area.recall?.(path, status) ?? listFolder(path, status.size),
      };
    } catch (error) {
      // The folder belongs to another user, so the agent could not list it either, or it was just removed.
      if (["EACCES", "EROFS", "ENOENT", "ENOTDIR"].includes(errorCode(error) ?? "")) return undefined;
      throw error;
    }
  }

  try {
    const pending = [...roots];
    for (let path = pending.pop(); path !== undefined; path = pending.pop()) {
      const folder = list(path);
      if (!folder) continue;
      visit(folder);
      for (const entry of folder.entries) {
        if (!entry.isDirectory()) continue;
        const child = childPath(path, entry.name);
        if (child.length > FOLDER_PATH_BYTES_MAX) tooDeep.push(child);
        else if (!skipped.has(child) && !area.skipFolder?.(child)) pending.push(child);
      }
    }
    return finish(tooDeep);
  } finally {
    for (const [path, mode] of unlocked.reverse()) if (tryLstat(rawToBytes(path))) setMode(path, mode);
  }
}

function setMode(folder: RawPath, mode: number): void {
  withRealFolder(folder, (held) => chmodSync(held, mode & 0o7777));
}

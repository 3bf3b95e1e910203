import { chmodSync, type Dirent, readdirSync } from "node:fs";
import { errorCode } from "../../base/errors.js";
import { entryAt } from "../../base/paths.js";
import { bytesOf, holdingFolder, type RawPath, toRaw } from "./raw.js";

// Leaves room for any name, and the few levels under a repository, within the kernel's 4,096.
const FOLDER_PATH_BYTES_MAX = 3500;
const OWNER_LISTS = 0o500;

/** The folders that an agent can write, less what it cannot reach inside them. */
export interface Area {
  readonly roots: readonly string[];
  readonly excluded: readonly string[];
  /** Leaves out further folders. */
  readonly passesOver?: (folder: RawPath) => boolean;
}

export interface Folder {
  readonly path: RawPath;
  readonly inode: number;
  readonly entries: readonly Dirent[];
}

export function childOf(folder: RawPath, name: string): RawPath {
  return folder === "/" ? `/${name}` : `${folder}/${name}`;
}

/**
 * Visits every folder of `area`, parents first, then calls `finish` with those that lie too deep.
 * Until that returns, folders whose owner was locked out are open: a mode must not hide anything.
 */
export function walk<Result>(
  area: Area,
  visit: (folder: Folder) => void,
  finish: (tooDeep: RawPath[]) => Result,
): Result {
  const roots = area.roots.map(toRaw);
  const passedOver = new Set([...area.excluded.map(toRaw), ...roots]);
  const unlocked: [RawPath, number][] = [];
  const tooDeep: RawPath[] = [];
  const user = process.getuid?.();

  function list(path: RawPath): Folder | undefined {
    const status = entryAt(bytesOf(path));
    if (!status?.isDirectory()) return undefined;
    try {
      if (status.uid === user && (status.mode & OWNER_LISTS) !== OWNER_LISTS) {
        setMode(path, status.mode | OWNER_LISTS);
        unlocked.push([path, status.mode]);
      }
      return {
        path,
        inode: status.ino,
        entries: readdirSync(bytesOf(path), { withFileTypes: true, encoding: "latin1" }),
      };
    } catch (error) {
      // Another user's, which the agent could not list either, or removed just now.
      if (["EACCES", "EROFS", "ENOENT", "ENOTDIR"].includes(errorCode(error) ?? "")) return undefined;
      throw error;
    }
  }

  try {
    const waiting = [...roots];
    for (let path = waiting.pop(); path !== undefined; path = waiting.pop()) {
      const folder = list(path);
      if (!folder) continue;
      visit(folder);
      for (const entry of folder.entries) {
        if (!entry.isDirectory()) continue;
        const child = childOf(path, entry.name);
        if (child.length > FOLDER_PATH_BYTES_MAX) tooDeep.push(child);
        else if (!passedOver.has(child) && !area.passesOver?.(child)) waiting.push(child);
      }
    }
    return finish(tooDeep);
  } finally {
    for (const [path, mode] of unlocked.reverse()) if (entryAt(bytesOf(path))) setMode(path, mode);
  }
}

function setMode(folder: RawPath, mode: number): void {
  holdingFolder(folder, (held) => chmodSync(held, mode & 0o7777));
}

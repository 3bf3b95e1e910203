// The data in a snapshot, and how it is read from disk. `SnapshotEntry` and `EntryChange` are stored formats.
import { closeSync, constants, fstatSync, openSync, readlinkSync, type Stats } from "node:fs";
import { basename, dirname } from "node:path";
import { errorCode } from "../../base/errors.js";
import { tryLstat } from "../../base/paths.js";
import { type RawPath, rawToBytes, withRealFolder } from "../workspace/raw-paths.js";

const NOT_ASCII = /[\x80-\xff]/;

/** What is at a path. Sockets, pipes and devices have the kind `other`, and cannot be restored. */
export interface SnapshotEntry {
  readonly kind: "file" | "link" | "folder" | "other";
  readonly mode: number;
  readonly owner: readonly [user: number, group: number];
  readonly size: number;
  readonly inode: number;
  readonly changedMs: number;
  /** The modification time to give the file when it is written. By default it gets the current time. */
  readonly modifiedMs?: number | undefined;
  readonly target?: RawPath;
  /** How many names a file has, if it has more than one. */
  readonly links?: number;
  /** The SHA-256 of a file's content, if that could be read. */
  readonly hash?: string | undefined;
}

export interface EntryChange {
  readonly path: RawPath;
  readonly before?: SnapshotEntry | undefined;
  readonly after?: SnapshotEntry | undefined;
}

/**
 * The paths that the system call observer saw the run write or remove (`changed`), or rename from or to
 * (`moved`).
 */
export type ObservedPaths = Readonly<Record<"changed" | "moved", { has(path: string): boolean }>>;

export function readSnapshotEntry(path: RawPath): SnapshotEntry | undefined {
  const status = tryLstat(NOT_ASCII.test(path) ? rawToBytes(path) : path); // A string is faster.
  if (!status) return undefined;
  const entry = {
    kind: kindOf(status),
    mode: status.mode & 0o7777,
    owner: [status.uid, status.gid] as const,
    size: status.size,
    inode: status.ino,
    changedMs: status.ctimeMs,
  };
  if (entry.kind === "file") return status.nlink > 1 ? { ...entry, links: status.nlink } : entry;
  if (entry.kind !== "link") return entry;
  try {
    return { ...entry, target: readlinkSync(rawToBytes(path), "latin1") };
  } catch (error) {
    if (isUnreachable(error) || errorCode(error) === "EINVAL") return undefined; // It was replaced just now.
    throw error;
  }
}

function kindOf(status: Stats): SnapshotEntry["kind"] {
  if (status.isFile()) return "file";
  if (status.isDirectory()) return "folder";
  return status.isSymbolicLink() ? "link" : "other";
}

/**
 * True if the inode, size and ctime are equal. A program cannot set a ctime, so the content is then equal
 * too. The inode 0 stands for a file that is only planned.
 */
export function isUntouched(a: SnapshotEntry | undefined, b: SnapshotEntry): boolean {
  return b.inode !== 0 && a?.inode === b.inode && a.changedMs === b.changedMs && a.size === b.size;
}

/** True if one side is a folder and the other is something else, so that a rename cannot replace it. */
export function swapsFolder({ before, after }: EntryChange): boolean {
  return !!before && !!after && (before.kind === "folder") !== (after.kind === "folder");
}

/** True if both entries are missing, or have the same kind, mode and content. */
export function isSameEntry(a: SnapshotEntry | undefined, b: SnapshotEntry | undefined): boolean {
  if (!a || !b) return a === b;
  if (a.kind !== b.kind || a.mode !== b.mode || a.target !== b.target) return false;
  return a.kind !== "file" || isUntouched(a, b) || (a.hash !== undefined && a.hash === b.hash);
}

/**
 * Opens a regular file without following links or blocking on a pipe. Returns undefined if it is missing or
 * unreadable.
 */
export function withContent<Result>(path: RawPath, use: (file: number) => Result): Result | undefined {
  return withOpenFolder(dirname(path), (held) => withContentIn(held, basename(path), use));
}

/** Like `withRealFolder`, but returns undefined if the folder is missing, locked or behind a link. */
export function withOpenFolder<Result>(folder: RawPath, use: (held: RawPath) => Result): Result | undefined {
  let isOpen = false;
  try {
    return withRealFolder(folder, (held) => {
      isOpen = true;
      return use(held);
    });
  } catch (error) {
    if (!isOpen && (errorCode(error) === undefined || isUnreachable(error))) return undefined;
    throw error;
  }
}

/** Like `withContent`, for a file in a folder that `withOpenFolder` holds. */
export function withContentIn<Result>(
  held: RawPath,
  name: string,
  use: (file: number) => Result,
): Result | undefined {
  let file: number;
  try {
    file = openSync(
      rawToBytes(`${held}/${name}`),
      constants.O_RDONLY | constants.O_NOFOLLOW | constants.O_NONBLOCK,
    );
  } catch (error) {
    if (isUnreachable(error)) return undefined;
    throw error;
  }
  try {
    return fstatSync(file).isFile() ? use(file) : undefined;
  } finally {
    closeSync(file);
  }
}

function isUnreachable(error: unknown): boolean {
  return ["ENOENT", "EACCES", "ELOOP", "ENOTDIR", "ENXIO"].includes(errorCode(error) ?? "");
}

/** Orders paths so that folders come before their contents. */
export function byPath(a: { readonly path: RawPath }, b: { readonly path: RawPath }): number {
  return a.path < b.path ? -1 : Number(a.path > b.path);
}

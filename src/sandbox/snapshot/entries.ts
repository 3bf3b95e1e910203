// The data in a snapshot, and how it is read from disk. `SnapshotEntry` and `EntryChange` are stored formats.
import { constants, fstatSync, readlinkSync, type Stats } from "node:fs";
import { basename, dirname } from "node:path";
import { errorCode } from "../../base/errors.js";
import { withFile } from "../../base/files.js";
import { tryLstat } from "../../base/paths.js";
import { type RawPath, rawToBytes, toRaw, withRealFolder } from "../workspace/raw-paths.js";
import { childPath, type WalkArea, walk } from "../workspace/walk.js";

/** What is at a path. Sockets, pipes and devices have the kind `other`, and cannot be restored. */
export interface SnapshotEntry {
  readonly kind: "file" | "link" | "folder" | "other";
  readonly mode: number;
  readonly owner: readonly [user: number, group: number];
  readonly size: number;
  readonly inode: number;
  readonly changedMs: number;
  readonly target?: RawPath;
  /** The SHA-256 of a file's content, if that could be read. */
  readonly hash?: string | undefined;
}

export type SnapshotListing = Map<RawPath, SnapshotEntry>;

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
  const status = tryLstat(rawToBytes(path));
  if (!status) return undefined;
  const entry = {
    kind: kindOf(status),
    mode: status.mode & 0o7777,
    owner: [status.uid, status.gid] as const,
    size: status.size,
    inode: status.ino,
    changedMs: status.ctimeMs,
  };
  return entry.kind === "link" ? { ...entry, target: readlinkSync(rawToBytes(path), "latin1") } : entry;
}

function kindOf(status: Stats): SnapshotEntry["kind"] {
  if (status.isFile()) return "file";
  if (status.isDirectory()) return "folder";
  return status.isSymbolicLink() ? "link" : "other";
}

/**
 * True if the inode, size and ctime are equal. A program cannot set a ctime, so the content is then equal
 * too.
 */
export function isUntouched(a: SnapshotEntry | undefined, b: SnapshotEntry): boolean {
  return a?.inode === b.inode && a.changedMs === b.changedMs && a.size === b.size;
}

/** True if both entries are missing, or have the same kind, mode and content. */
export function isSameEntry(a: SnapshotEntry | undefined, b: SnapshotEntry | undefined): boolean {
  if (!a || !b) return a === b;
  if (a.kind !== b.kind || a.mode !== b.mode || a.target !== b.target) return false;
  return a.kind !== "file" || isUntouched(a, b) || (a.hash !== undefined && a.hash === b.hash);
}

/**
 * Lists everything in `area`, and calls `use` while unreadable folders are still unlocked. `onEntry` gets the
 * running count, and may throw to stop.
 */
export function withListing<Result>(
  area: WalkArea,
  onEntry: (count: number) => void,
  use: (listing: SnapshotListing) => Result,
): Result {
  const excluded = new Set(area.excluded.map(toRaw));
  const listing: SnapshotListing = new Map();
  const note = (path: RawPath): void => {
    const entry = excluded.has(path) || listing.has(path) ? undefined : readSnapshotEntry(path);
    if (entry) onEntry(listing.set(path, entry).size);
  };
  for (const root of area.roots) note(toRaw(root));
  return walk(
    area,
    ({ path, entries }) => {
      for (const { name } of entries) note(childPath(path, name));
    },
    () => use(listing),
  );
}

/**
 * Opens a regular file without following links or blocking on a pipe. Returns undefined if it is missing or
 * unreadable.
 */
export function withContent<Result>(path: RawPath, use: (file: number) => Result): Result | undefined {
  const flags = constants.O_RDONLY | constants.O_NOFOLLOW | constants.O_NONBLOCK;
  try {
    return withRealFolder(dirname(path), (folder) =>
      withFile(rawToBytes(`${folder}/${basename(path)}`), flags, (file) =>
        fstatSync(file).isFile() ? use(file) : undefined,
      ),
    );
  } catch (error) {
    if (["ENOENT", "EACCES", "ELOOP", "ENOTDIR"].includes(errorCode(error) ?? "")) return undefined;
    throw error;
  }
}

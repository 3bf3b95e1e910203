import { constants, fstatSync, readlinkSync, type Stats } from "node:fs";
import { basename, dirname } from "node:path";
import { errorCode } from "../../base/errors.js";
import { withFile } from "../../base/files.js";
import { entryAt } from "../../base/paths.js";
import { bytesOf, holdingFolder, type RawPath, toRaw } from "../workspace/raw.js";
import { type Area, childOf, walk } from "../workspace/walk.js";

/** What lies at a path. Sockets, pipes and devices are `other`, and cannot be put back. */
export interface Entry {
  readonly kind: "file" | "link" | "folder" | "other";
  readonly mode: number;
  readonly owner: readonly [user: number, group: number];
  readonly size: number;
  readonly inode: number;
  readonly changedMs: number;
  readonly target?: RawPath;
  /** Of a file's content, if that could be read. */
  readonly hash?: string | undefined;
}

export type Listing = Map<RawPath, Entry>;

export interface Change {
  readonly path: RawPath;
  readonly before?: Entry | undefined;
  readonly after?: Entry | undefined;
}

/**
 * The paths that the system call observer saw the run write or remove (`changed`), or rename from or to
 * (`moved`).
 */
export type Seen = Readonly<Record<"changed" | "moved", { has(path: string): boolean }>>;

export function entryOf(path: RawPath): Entry | undefined {
  const status = entryAt(bytesOf(path));
  if (!status) return undefined;
  const entry = {
    kind: kindOf(status),
    mode: status.mode & 0o7777,
    owner: [status.uid, status.gid] as const,
    size: status.size,
    inode: status.ino,
    changedMs: status.ctimeMs,
  };
  return entry.kind === "link" ? { ...entry, target: readlinkSync(bytesOf(path), "latin1") } : entry;
}

function kindOf(status: Stats): Entry["kind"] {
  if (status.isFile()) return "file";
  if (status.isDirectory()) return "folder";
  return status.isSymbolicLink() ? "link" : "other";
}

/** No program can set a change time, so such a file need not be read again. */
export function isUntouched(a: Entry | undefined, b: Entry): boolean {
  return a?.inode === b.inode && a.changedMs === b.changedMs && a.size === b.size;
}

export function isSame(a: Entry | undefined, b: Entry | undefined): boolean {
  if (!a || !b) return a === b;
  if (a.kind !== b.kind || a.mode !== b.mode || a.target !== b.target) return false;
  return a.kind !== "file" || isUntouched(a, b) || (a.hash !== undefined && a.hash === b.hash);
}

/** Lists everything in `area`, and calls `use` while even the folders whose owner was locked out are open. */
export function withListing<Result>(
  area: Area,
  onEntry: (count: number) => void,
  use: (listing: Listing) => Result,
): Result {
  const excluded = new Set(area.excluded.map(toRaw));
  const listing: Listing = new Map();
  const note = (path: RawPath): void => {
    const entry = excluded.has(path) || listing.has(path) ? undefined : entryOf(path);
    if (entry) onEntry(listing.set(path, entry).size);
  };
  for (const root of area.roots) note(toRaw(root));
  return walk(
    area,
    ({ path, entries }) => {
      for (const { name } of entries) note(childOf(path, name));
    },
    () => use(listing),
  );
}

/** Follows no link, and waits on no pipe. Nothing, if the file has gone or this user may not read it. */
export function withContent<Result>(path: RawPath, use: (file: number) => Result): Result | undefined {
  const flags = constants.O_RDONLY | constants.O_NOFOLLOW | constants.O_NONBLOCK;
  try {
    return holdingFolder(dirname(path), (folder) =>
      withFile(bytesOf(`${folder}/${basename(path)}`), flags, (file) =>
        fstatSync(file).isFile() ? use(file) : undefined,
      ),
    );
  } catch (error) {
    if (["ENOENT", "EACCES", "ELOOP", "ENOTDIR"].includes(errorCode(error) ?? "")) return undefined;
    throw error;
  }
}

// Reads the status of everything in an area, and finds the folders that differ from a stored listing.
import { basename, dirname } from "node:path";
import { tryLstat } from "../../base/paths.js";
import { type RawPath, rawToBytes, toRaw } from "../workspace/raw-paths.js";
import { childPath, type WalkArea, walk } from "../workspace/walk.js";
import { readSnapshotEntry, type SnapshotEntry } from "./entries.js";
import {
  digestOf,
  encodeStatuses,
  type NamedEntry,
  PART_ENTRIES_MAX,
  type PartReference,
} from "./listing.js";

const SPARSE_BYTES_MIN = 1 << 20;
/** Holes take no room in the store, but they do take time to read. */
const HOLE_WEIGHT = 1 / 8;

export interface ScannedFolder {
  readonly path: RawPath;
  /** The stored parts that still describe the folder. */
  readonly same: readonly PartReference[];
  /** The stored parts that do not. */
  readonly outdated: readonly PartReference[];
  /** The encoded statuses of the entries that `same` does not cover, one for each new part. As bytes, they do not make the heap grow. */
  readonly fresh: readonly Buffer[];
  readonly entries: number;
  readonly bytes: number;
}

/** How many bytes a file counts for in the limit of a capture. */
export function weighFile(path: RawPath): number {
  const { size = 0, blocks = 0 } = tryLstat(rawToBytes(path)) ?? {};
  return size < SPARSE_BYTES_MIN ? size : Math.min(size, Math.max(blocks * 512, size * HOLE_WEIGHT));
}

/** Reads the status of the named entries of a folder, except those in `known`. */
export function readEntries(
  folder: RawPath,
  names: readonly string[],
  known?: ReadonlyMap<RawPath, SnapshotEntry | undefined>,
): NamedEntry[] {
  const entries: NamedEntry[] = [];
  for (const name of names) {
    const path = childPath(folder, name);
    const entry = known?.get(path) ?? readSnapshotEntry(path);
    if (entry) entries.push([name, entry]);
  }
  return entries;
}

/**
 * Calls `visit` for each folder in `area`, and for each folder that holds a root. The folders that were visited
 * are deleted from `stored`. `finish` is called while unreadable folders are still unlocked. A folder for
 * which `unchangedSubfolders` has an answer is only deleted from `stored`.
 */
export function scan<Result>(
  area: WalkArea,
  stored: Map<RawPath, readonly PartReference[]>,
  visit: (folder: ScannedFolder) => void,
  finish: () => Result,
  unchangedSubfolders?: WalkArea["recall"],
): Result {
  const excluded = new Set(area.excluded.map(toRaw));
  const holdsExcluded = new Set([...excluded].map((path) => dirname(path)));
  const rootsByFolder = new Map<RawPath, string[]>();
  for (const root of new Set(area.roots.map(toRaw)))
    rootsByFolder.set(dirname(root), [...(rootsByFolder.get(dirname(root)) ?? []), basename(root)]);
  // The walk unlocks a folder before it visits it, so the roots' own modes are read first.
  const roots = new Map(area.roots.map(toRaw).map((root) => [root, readSnapshotEntry(root)]));

  const scanFolder = (path: RawPath, all: readonly string[]): void => {
    const names = holdsExcluded.has(path) ? all.filter((name) => !excluded.has(childPath(path, name))) : all;
    const holdsRoot = rootsByFolder.delete(path);
    const outdated = new Set(stored.get(path));
    stored.delete(path);
    const folder = { path, same: [] as PartReference[], fresh: [] as Buffer[], entries: 0, bytes: 0 };
    for (let start = 0; start < names.length; start += PART_ENTRIES_MAX) {
      const entries = readEntries(
        path,
        names.slice(start, start + PART_ENTRIES_MAX),
        holdsRoot ? roots : undefined,
      );
      for (const [name, { kind, size }] of entries)
        if (kind === "file")
          folder.bytes += size < SPARSE_BYTES_MIN ? size : weighFile(childPath(path, name));
      folder.entries += entries.length;
      const digest = outdated.size > 0 && digestOf(path, entries);
      const same = [...outdated].find((part) => part[1] === digest);
      if (same && outdated.delete(same)) folder.same.push(same);
      else folder.fresh.push(Buffer.from(encodeStatuses(entries)));
    }
    visit({ ...folder, outdated: [...outdated] });
  };
  const unchanged = new Set<RawPath>();
  const recall: WalkArea["recall"] = (path, status) => {
    const subfolders = unchangedSubfolders?.(path, status);
    if (subfolders) unchanged.add(path);
    return subfolders ?? area.recall?.(path, status);
  };
  return walk(
    { ...area, recall },
    ({ path, entries }) => {
      if (unchanged.delete(path)) stored.delete(path);
      else
        scanFolder(
          path,
          entries.map(({ name }) => name),
        );
    },
    () => {
      for (const [path, names] of rootsByFolder) scanFolder(path, names.sort());
      return finish();
    },
  );
}

// Reads the changes in a draft's layers from their upper parts. An overlay marks a removed entry with a device
// file, called a whiteout, and a replaced folder with an attribute that makes it opaque.
import { dirname } from "node:path";
import { isWithin } from "../../base/paths.js";
import { findOpaqueFolders } from "../launcher/subcommands.js";
import { isUntouched, readSnapshotEntry, type SnapshotEntry } from "../snapshot/entries.js";
import { fromRaw, type RawPath, resolveRawPath } from "../workspace/raw-paths.js";
import { childPath, walk } from "../workspace/walk.js";
import { isReadableByAgent } from "./create.js";
import type { Draft } from "./draft.js";
import { type LocatedLayer, locateLayers } from "./layers.js";
import type { DraftChange } from "./model.js";

/** Entries by their path within a folder. Each starts with a slash. */
type Listing = Map<RawPath, SnapshotEntry>;

/**
 * Adds the layers' changes to `changes`, which has those of the copy. Returns a test for whether a path is one
 * that the project has in a layer.
 */
export function compareLayers(draft: Draft, changes: Map<RawPath, DraftChange>): (path: RawPath) => boolean {
  const { createdMs, hidden } = draft.state;
  const covers = new Map(draft.state.covers);
  // The agent never saw these, so their absence is no removal.
  const concealed = [...hidden, ...[...covers].flatMap(([path, { kind }]) => (kind === "other" ? path : []))];
  const layers = locateLayers(draft);
  const listProject = (top: RawPath, below = ""): Listing => listTree(top, below, concealed);
  // What the agent could not read, or what came later and was never searched for secrets, stays where it is.
  const listSeen = (lower: RawPath): Listing => {
    const listing = listProject(lower);
    for (const [name, entry] of listing) {
      const isLater = entry.kind !== "folder" && entry.changedMs > createdMs;
      if (isLater || !isReadableByAgent(entry) || !(dirname(name) === "/" || listing.has(dirname(name))))
        listing.delete(name);
    }
    return listing;
  };
  const compareWithProject = (
    path: RawPath,
    before: SnapshotEntry | undefined,
    change: Pick<DraftChange, "after" | "source">,
  ): void => {
    const isStale = before && before.kind !== "folder" && before.changedMs > createdMs;
    changes.set(path, { ...change, path, before, layer: isStale ? "stale" : "fresh" });
  };

  for (const layer of layers.filter(({ path }) => path)) {
    const { lower, upper, path } = layer;
    const readLower = createLowerReader(lower);
    const { written, removed } = readUpper(layer, readLower, listProject);
    for (const each of concealed) if (isWithin(each, lower)) removed.delete(each.slice(lower.length));
    const isCover = (name: RawPath, entry: SnapshotEntry): boolean =>
      isUntouched(covers.get(lower + name), entry);
    if (path === lower) {
      for (const [name, before] of removed)
        compareWithProject(lower + name, before, { source: upper + name });
      for (const [name, after] of written) {
        if (isCover(name, after)) changes.delete(lower + name);
        else compareWithProject(lower + name, readLower(name), { after, source: upper + name });
      }
      continue;
    }
    for (const [name, after] of listSeen(lower))
      if (!removed.has(name) && !written.has(name))
        changes.set(path + name, { path: path + name, after, source: lower + name });
    for (const [name, after] of written)
      if (!hidden.includes(lower + name))
        changes.set(path + name, { path: path + name, after, source: upper + name });
  }
  // Where a layer was moved or removed, the draft has only what the agent has put in its place.
  for (const { lower } of layers.filter((layer) => layer.path !== layer.lower))
    for (const [name, before] of listSeen(lower))
      compareWithProject(lower + name, before, changes.get(lower + name) ?? { source: "" });
  return (path) => layers.some(({ lower }) => path !== lower && isWithin(path, lower));
}

/** Returns what the upper part contains, and what it hides of the lower part. */
function readUpper(
  { lower, upper }: LocatedLayer,
  readLower: (name: RawPath) => SnapshotEntry | undefined,
  listLower: (top: RawPath, below: RawPath) => Listing,
): { written: Listing; removed: Listing } {
  const written = listTree(upper, "", []);
  const removed: Listing = new Map();
  const isFolderBelow = (name: RawPath): boolean => readLower(name)?.kind === "folder";
  const merged = [...written].flatMap(([name, { kind }]) =>
    kind === "folder" && isFolderBelow(name) ? upper + name : [],
  );
  const opaque = findOpaqueFolders(merged);
  for (const [name, { kind }] of written) {
    if ((kind !== "folder" && isFolderBelow(name)) || opaque.has(upper + name))
      for (const [below, entry] of listLower(lower, name)) removed.set(below, entry);
    if (kind !== "other") continue;
    written.delete(name);
    const entry = readLower(name);
    if (entry) removed.set(name, entry);
  }
  return { written, removed };
}

/** Returns a function that reads an entry of the lower part. Like the overlay, it follows no link on the way. */
function createLowerReader(lower: RawPath): (name: RawPath) => SnapshotEntry | undefined {
  const folders = new Map([["/", resolveRawPath("/", lower) === lower]]);
  const read = (name: RawPath): SnapshotEntry | undefined => {
    const folder = dirname(name);
    if (!folders.has(folder)) folders.set(folder, read(folder)?.kind === "folder");
    return folders.get(folder) ? readSnapshotEntry(lower + name) : undefined;
  };
  return read;
}

/** Lists everything inside the folder `top + below`, except for `excluded` and what is in it. */
function listTree(top: RawPath, below: RawPath, excluded: readonly RawPath[]): Listing {
  const listing: Listing = new Map();
  if (excluded.includes(top + below) || resolveRawPath("/", top) !== top) return listing;
  return walk(
    { roots: [fromRaw(top + below)], excluded: excluded.map(fromRaw) },
    (folder) => {
      for (const { name } of folder.entries) {
        const path = childPath(folder.path, name);
        const entry = excluded.includes(path) ? undefined : readSnapshotEntry(path);
        if (entry) listing.set(path.slice(top.length), entry);
      }
    },
    () => listing,
  );
}

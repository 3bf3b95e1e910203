// Lists what a draft has that the project has not yet been given.
import {
  byPath,
  type EntryChange,
  isSameEntry,
  type SnapshotEntry,
  withContent,
} from "../snapshot/entries.js";
import { isIndexRefresh } from "../snapshot/git-state.js";
import type { SnapshotObjects } from "../snapshot/objects.js";
import type { RawPath } from "../workspace/raw-paths.js";
import { Draft } from "./draft.js";
import { stateFileOf } from "./git/state-files.js";
import { compareLayers } from "./layer-changes.js";
import type { DraftChange } from "./model.js";

/** Limits the changed refs, logs and indexes that are read, because the agent chooses their size. */
const STATE_BYTES_MAX = 128 << 20;

/** The draft's changes that have landed, each from its first state to its last. */
export function readLanded(draft: Draft): Map<RawPath, EntryChange> {
  const landed = new Map<RawPath, EntryChange>();
  for (const landing of draft.state.landings.filter(({ isComplete }) => isComplete))
    for (const change of draft.snapshots.readChanges(Draft.takenBy(landing), 0).changes)
      landed.set(change.path, { ...change, before: (landed.get(change.path) ?? change).before });
  return landed;
}

/** Returns the changes sorted by path. Hold a claim on the store for as long as you use them. */
export function readDraftChanges(draft: Draft, landed = readLanded(draft)): DraftChange[] {
  const { store } = draft.snapshots;
  const changes = new Map<RawPath, DraftChange>();
  for (const change of store.compare(draft.start, { bytesMax: 0, survivesFullDisk: true })) {
    if (isLostCopy(change)) continue;
    const path = draft.originalOf(change.path);
    changes.set(path, { ...change, path, source: change.path });
  }
  const isInLayer = compareLayers(draft, changes);

  for (const { path, before, after } of landed.values()) {
    const change = changes.get(path);
    if (change) changes.set(path, { ...change, before: after, layer: change.layer && "fresh" });
    // The agent has taken back what landed.
    else if (!isInLayer(path))
      changes.set(path, { path, before: after, after: before, source: draft.copyOf(path) });
  }
  const { repositories } = draft.state;
  let stateBytes = 0;
  const withState = (change: DraftChange): DraftChange => {
    const size = change.after?.size ?? 0;
    if (
      !repositories.some((repository) => stateFileOf(repository, change.path)) ||
      stateBytes + size > STATE_BYTES_MAX
    )
      return change;
    stateBytes += size;
    return storeContent(change, store.objects);
  };
  return Array.from(changes.values(), withState)
    .filter((change) => change.after?.kind !== "other" && change.before?.kind !== "other")
    .filter((change) => !isSameEntry(change.before, change.after) && !isIndexRefresh(change, store.objects))
    .sort(byPath);
}

/** Stores the content of both sides. A file that cannot be read keeps no hash. */
export function storeContent<Change extends DraftChange>(change: Change, objects: SnapshotObjects): Change {
  const { path, before, after, source, layer } = change;
  return {
    ...change,
    before: layer ? storeFile(path, before, objects) : before,
    after: storeFile(source, after, objects),
  };
}

/** Returns `entry` with the hash of the file at `path`, whose content is then in `objects`. */
export function storeFile(
  path: RawPath,
  entry: SnapshotEntry | undefined,
  objects: SnapshotObjects,
): SnapshotEntry | undefined {
  if (entry?.kind !== "file" || (entry.hash && objects.has(entry.hash, entry.size))) return entry;
  return { ...entry, hash: withContent(path, (file) => objects.add(file, entry.size)) };
}

/**
 * A new copy is not flushed before its run starts, so a power failure soon afterwards can leave its files empty.
 * That is no change of the agent's: any write would have changed the file's ctime.
 */
function isLostCopy({ before, after }: EntryChange): boolean {
  return (
    before?.kind === "file" &&
    before.inode === after?.inode &&
    before.changedMs === after.changedMs &&
    before.mode === after.mode &&
    after.size === 0
  );
}

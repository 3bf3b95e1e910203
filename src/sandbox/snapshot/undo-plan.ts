// Selects the changes to undo: those that the run made, and that can be reverted without losing any of the
// user's work.
import { ancestors } from "../../base/paths.js";
import { type RawPath, toText } from "../workspace/raw-paths.js";
import type { PathSelection } from "../workspace/selection.js";
import {
  byPath,
  type EntryChange,
  isSameEntry,
  type ObservedPaths,
  type SnapshotEntry,
  swapsFolder,
} from "./entries.js";
import type { UnlockedFolders } from "./folders.js";
import {
  enclosingGitFolder,
  isGitObject,
  isGitState,
  isIndex,
  isLocalRef,
  listStateWrittenSince,
  stagesSameAs,
} from "./git-state.js";
import type { RunChanges } from "./holders.js";
import type { SnapshotObjects } from "./objects.js";
import { isUnlockedForm, readCurrentEntry } from "./restore.js";

export const CHANGED_SINCE = "changed since the run";

export interface UndoOptions {
  /** Report what would be done, without changing anything. */
  readonly dryRun: boolean;
  /** If undefined, every change is attributed to the run. */
  readonly seen: ObservedPaths | undefined;
  /** The paths to undo. By default, all are. */
  readonly selection?: PathSelection;
}

export interface UndoResult {
  /** The paths that were restored to their state before the run. */
  readonly restored: string[];
  /** The paths that the run created, and that have been removed. */
  readonly removed: string[];
  /** The run's changes that could not be undone. */
  readonly left: { readonly path: string; readonly reason: string }[];
  /** The paths that changed during the run, but that the run was not seen to change. They are left alone. */
  readonly others: string[];
}

export interface UndoStep extends EntryChange {
  /** What was at the path when the change was selected. */
  readonly now: SnapshotEntry | undefined;
}

/**
 * Returns the changes to undo, with folders before their contents. Changes that are skipped are added to
 * `result.left` or `result.others`.
 */
export function planUndo(
  { changes, endedMs, isPlanned }: RunChanges,
  { seen, selection }: UndoOptions,
  objects: SnapshotObjects,
  opened: UnlockedFolders,
  result: UndoResult,
): UndoStep[] {
  const isByRun = createAttributionTest(changes, seen);
  const unstoredInodes = new Set(
    changes.flatMap(({ before }) => (isNotStored(before) ? (before?.inode ?? []) : [])),
  );
  const leave = (path: RawPath, reason: string): [] => {
    result.left.push({ path: toText(path), reason });
    return [];
  };
  const isAsLeft = ({ path, after, now }: UndoStep): boolean => {
    if (after?.kind === "folder") return isSameEntry(after, now) || isUnlockedForm(after, now);
    // After an interrupted run, `after` is only what is there now, and may be the user's later work.
    if (!isPlanned && (after?.changedMs ?? 0) > endedMs) return false;
    return isSameEntry(after, now) || (isIndex(path) && stagesSameAs(path, after, objects));
  };
  const isReverted = (step: UndoStep): boolean =>
    isSameEntry(step.before, step.now) ||
    (isIndex(step.path) && !isAsLeft(step) && stagesSameAs(step.path, step.before, objects));
  const select = (step: UndoStep): UndoStep | [] => {
    const { path, before, after, now } = step;
    if (!isByRun(step)) {
      if (!enclosingGitFolder(`${path}/`)) result.others.push(toText(path));
      return [];
    }
    // An interrupted undo removed the run's file or folder, but did not get to restore the original.
    if (!now && swapsFolder(step) && !isNotStored(before)) return step;
    if (!isAsLeft(step) && !isUnlockedForm(before, now)) return leave(path, CHANGED_SINCE);
    // Also keep a file that the snapshot could not store and the run renamed, because it is the only copy.
    return isNotStored(before) ||
      (after && !after.hash && after.kind === "file" && unstoredInodes.has(after.inode))
      ? leave(path, "the snapshot has no copy of it")
      : step;
  };

  const all = [...byRepository(selection ? selectChanges(changes, selection) : changes)].flatMap(
    ([gitFolder, group]) => {
      const pending = group
        .map((change) => ({ ...change, now: readCurrentEntry(change, opened) }))
        .filter((step) => !isReverted(step));
      if (!gitFolder) return pending.flatMap(select);
      if (!pending.some(isByRun)) return [];
      // A ref that an interrupted undo has already put back is not the user's work.
      const known = new Set(group.map(({ path }) => path));
      const isUsed =
        group.some((change) => !isByRun(change) && isLocalRef(change.path)) ||
        pending.some((step) => (isLocalRef(step.path) || isIndex(step.path)) && !isAsLeft(step)) ||
        (!isPlanned &&
          listStateWrittenSince(gitFolder, endedMs).some((path) => !known.has(path) && isLocalRef(path)));
      return isUsed ? leave(gitFolder, "you have also used git in this repository") : pending.flatMap(select);
    },
  );
  return all.sort(byPath);
}

/**
 * Returns the selected changes, and those that they need: the folders above them that the run removed, and the
 * rest of a repository's branches, HEAD and index.
 */
function selectChanges(changes: readonly EntryChange[], selection: PathSelection): EntryChange[] {
  const selected = changes.filter(({ path }) => selection.includes(path));
  const repositories = new Set(
    selected.flatMap(({ path }) => (isGitState(path) ? enclosingGitFolder(path) : [])),
  );
  const above = new Set(selected.flatMap(({ path, before }) => (before ? ancestors(path) : [])));
  return changes.filter(
    ({ path, before, after }) =>
      selection.includes(path) ||
      repositories.has(enclosingGitFolder(`${path}/`) ?? "") ||
      (above.has(path) && before?.kind === "folder" && after?.kind !== "folder"),
  );
}

function isNotStored(before: SnapshotEntry | undefined): boolean {
  return before?.kind === "other" || (before?.kind === "file" && !before.hash);
}

/** Returns a test for whether the run made a change. */
function createAttributionTest(
  changes: readonly EntryChange[],
  seen: UndoOptions["seen"],
): (change: EntryChange) => boolean {
  if (!seen) return () => true;
  const isNamed = ({ path }: EntryChange): boolean => {
    const text = toText(path);
    return seen.changed.has(text) || [text, ...ancestors(text)].some((step) => seen.moved.has(step));
  };
  const written = new Set(
    changes.filter(isNamed).flatMap(({ after }) => (after?.kind === "file" ? after.inode : [])),
  );
  // The observer does not report chmod or new sockets, and reports a write under only one of a file's hard
  // links.
  const isUnseen = ({ before, after }: EntryChange): boolean =>
    after?.kind === "other" ||
    (!!before &&
      !!after &&
      (isSameEntry({ ...before, mode: after.mode }, after) || written.has(after.inode)));
  return (change) => isNamed(change) || isUnseen(change);
}

/** Groups changes by git folder. Changes outside any git folder have the key `undefined`. */
function byRepository(changes: readonly EntryChange[]): Map<RawPath | undefined, EntryChange[]> {
  const made = new Set(changes.filter(({ before }) => !before).map(({ path }) => path));
  const groups = new Map<RawPath | undefined, EntryChange[]>();
  for (const change of changes) {
    const gitFolder = enclosingGitFolder(`${change.path}/`);
    // Keep new git objects. They are harmless, and let the user still inspect the run's commits.
    if (gitFolder && isGitObject(change.path) && !change.before && !made.has(gitFolder)) continue;
    if (groups.get(gitFolder)?.push(change) === undefined) groups.set(gitFolder, [change]);
  }
  return groups;
}

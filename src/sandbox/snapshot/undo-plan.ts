// Selects the changes to undo: those that the run made, and that can be reverted without losing any of the
// user's work.
import { ancestors } from "../../base/paths.js";
import { relocate, reverseMoves } from "../workspace/moves.js";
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
import { groupByInode } from "./hard-links.js";
import type { RunChanges } from "./holders.js";
import { findHalfWritten, isMarker } from "./in-place.js";
import type { SnapshotObjects } from "./objects.js";
import { isUnlockedForm, readCurrentEntry } from "./restore.js";
import { isOlderThan } from "./uncovered.js";
import { OtherWorktrees } from "./worktrees.js";

export const GIT_USED = "you have also used git in this repository";
export const CHANGED_SINCE = "changed since the run";

export interface UndoOptions {
  /** Report what would be done, without changing anything. */
  readonly dryRun: boolean;
  /** If undefined, every change is attributed to the run. */
  readonly seen: ObservedPaths | undefined;
  /** Also undo the changes that are not in `seen`, apart from the work in a repository's other worktrees. */
  readonly all?: boolean | undefined;
  /** The paths whose files the run was seen to write into, rather than to replace. */
  readonly rewritten?: { has(path: string): boolean };
  /** Where the run's workspace is now. It tells the run's worktree from a repository's others. */
  readonly workspace?: RawPath;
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
  outcome: RunChanges,
  options: UndoOptions,
  objects: SnapshotObjects,
  opened: UnlockedFolders,
  result: UndoResult,
): UndoStep[] {
  const { changes, endedMs, isPlanned, uncovered } = outcome;
  const { selection, workspace } = options;
  const isSeen = createAttributionTest(outcome, options);
  const isByRun = (change: EntryChange): boolean => options.all || isSeen(change);
  const halfWritten = findHalfWritten(changes, objects);
  const earlierInodes = new Set(uncovered && changes.map(({ before }) => before?.inode));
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
    if (now?.kind === "file" && halfWritten.has(now.inode)) return step;
    if (!isAsLeft(step) && !isUnlockedForm(before, now)) return leave(path, CHANGED_SINCE);
    const isNewcomer = now && now.kind !== "folder" && !earlierInodes.has(now.inode);
    if (uncovered && isNewcomer && isOlderThan(path, uncovered.sinceMs))
      return leave(path, "the run moved it out of what the snapshot leaves out, so it may be the only copy");
    // Also keep a file that the snapshot could not store and the run renamed, because it is the only copy.
    return isNotStored(before) ||
      (after && !after.hash && after.kind === "file" && unstoredInodes.has(after.inode))
      ? leave(path, "the snapshot has no copy of it")
      : step;
  };

  const findPending = (group: readonly EntryChange[]): UndoStep[] =>
    group
      .map((change) => ({ ...change, now: readCurrentEntry(change, opened) }))
      .filter((step) => !isReverted(step));
  const planRepository = (gitFolder: RawPath, group: readonly EntryChange[]): UndoStep[] => {
    const others =
      workspace === undefined
        ? undefined
        : new OtherWorktrees(gitFolder, workspace, group.filter(isSeen), objects);
    const pending = findPending(group.filter((change) => isSeen(change) || !others?.owns(change.path)));
    if (!pending.some(isByRun)) return [];
    // A ref that an interrupted undo has already put back is not the user's work.
    const known = new Set(group.flatMap((change) => (isByRun(change) ? change.path : [])));
    const later = isPlanned
      ? []
      : listStateWrittenSince(gitFolder, endedMs).filter((path) => !known.has(path));
    const byOthers = [...group.flatMap((change) => (isByRun(change) ? [] : change.path)), ...later];
    const isUsed =
      byOthers.some((path) => isLocalRef(path) && !others?.mayExplain(path)) ||
      pending.some(
        (step) => (isIndex(step.path) || (isByRun(step) && isLocalRef(step.path))) && !isAsLeft(step),
      );
    if (isUsed) return leave(gitFolder, GIT_USED);
    const isOthersActive = [...group.map(({ path }) => path), ...later].some((path) =>
      others?.hasState(path),
    );
    if (isOthersActive && pending.some((step) => isByRun(step) && others?.dependOn(step.path)))
      return leave(gitFolder, "another worktree uses a branch that would change");
    return pending.flatMap(select);
  };

  const wanted = (selection ? selectChanges(changes, selection) : changes).filter(
    ({ path }) => !isMarker(path),
  );
  return [...byRepository(wanted)]
    .flatMap(([gitFolder, group]) =>
      gitFolder ? planRepository(gitFolder, group) : findPending(group).flatMap(select),
    )
    .sort(byPath);
}

/** Returns a test for whether the run was seen to write into the file at a path. */
export function createRewriteTest(
  { moves = [] }: RunChanges,
  { rewritten }: UndoOptions,
): (path: RawPath) => boolean {
  const back = reverseMoves(moves);
  return (path) => rewritten?.has(toText(relocate(path, back))) ?? false;
}

/**
 * Returns the selected changes, and those that they need: the folders above them that the run removed, a
 * file's other names, and the rest of a repository's branches, HEAD and index.
 */
function selectChanges(changes: readonly EntryChange[], selection: PathSelection): EntryChange[] {
  const inodes = groupByInode(
    changes.filter(({ path, before, after }) => selection.includes(path) && before?.inode === after?.inode),
  );
  const isSelected = ({ path, before }: EntryChange): boolean =>
    selection.includes(path) || (!!before?.links && inodes.has(before.inode));
  const selected = changes.filter(isSelected);
  const repositories = new Set(
    selected.flatMap(({ path }) => (isGitState(path) ? enclosingGitFolder(path) : [])),
  );
  const above = new Set(selected.flatMap(({ path, before }) => (before ? ancestors(path) : [])));
  return changes.filter(
    ({ path, before, after }) =>
      isSelected({ path, before }) ||
      repositories.has(enclosingGitFolder(`${path}/`) ?? "") ||
      (above.has(path) && before?.kind === "folder" && after?.kind !== "folder"),
  );
}

function isNotStored(before: SnapshotEntry | undefined): boolean {
  return before?.kind === "other" || (before?.kind === "file" && !before.hash);
}

/** Returns a test for whether the run made a change. */
function createAttributionTest(outcome: RunChanges, options: UndoOptions): (change: EntryChange) => boolean {
  const { changes, moves = [] } = outcome;
  const { seen } = options;
  if (!seen) return () => true;
  const back = reverseMoves(moves);
  const wasRewritten = createRewriteTest(outcome, options);
  const isInRecord = (text: string): boolean =>
    seen.changed.has(text) || [text, ...ancestors(text)].some((step) => seen.moved.has(step));
  // After a move, the kernel's reports have the old paths, and the sweep's have the new ones.
  const isNamed = ({ path }: EntryChange): boolean =>
    isInRecord(toText(path)) || (back.length > 0 && isInRecord(toText(relocate(path, back))));
  const written = new Set(
    changes.filter(isNamed).flatMap(({ after }) => (after?.kind === "file" ? after.inode : [])),
  );
  for (const [inode, names] of groupByInode(changes))
    if (names.some(({ path }) => wasRewritten(path))) written.add(inode);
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

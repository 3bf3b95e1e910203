// Selects the changes to undo: those that the run made, and that can be reverted without losing any of the
// user's work.
import { ancestors } from "../../base/paths.js";
import { type RawPath, toText } from "../workspace/raw.js";
import { type Change, type Entry, entryOf, isSame, isUntouched, type Seen, withContent } from "./entries.js";
import { isBehindLink, type OpenedFolders } from "./folders.js";
import { gitFolderOf, isGitObject, isIndex, isUsedSince, isUsersWork } from "./git-state.js";
import { hashContent, type Objects } from "./objects.js";
import type { Outcome } from "./snapshots.js";

export const CHANGED_SINCE = "changed since the run";

export interface UndoOptions {
  /** Report what would be done, without changing anything. */
  readonly dryRun: boolean;
  /** If undefined, every change is attributed to the run. */
  readonly seen: Seen | undefined;
}

export interface Undone {
  /** The paths that were restored to their state before the run. */
  readonly restored: string[];
  /** The paths that the run created, and that have been removed. */
  readonly removed: string[];
  /** The run's changes that could not be undone. */
  readonly left: { readonly path: string; readonly reason: string }[];
  /** The paths that changed during the run, but that the run was not seen to change. They are left alone. */
  readonly others: string[];
}

export interface Due extends Change {
  /** What was at the path when the change was selected. */
  readonly now: Entry | undefined;
}

/**
 * Returns the changes to undo, with folders before their contents. Changes that are skipped are added to
 * `result.left` or `result.others`.
 */
export function whatIsDue(
  { changes, endedMs }: Outcome,
  seen: UndoOptions["seen"],
  objects: Objects,
  opened: OpenedFolders,
  result: Undone,
): Due[] {
  const isByRun = createAttributionTest(changes, seen);
  const unstoredInodes = new Set(
    changes.flatMap(({ before }) => (isNotStored(before) ? (before?.inode ?? []) : [])),
  );
  const leave = (path: RawPath, reason: string): [] => {
    result.left.push({ path: toText(path), reason });
    return [];
  };
  const select = (step: Due): Due | [] => {
    const { path, before, after, now } = step;
    if (!isByRun(step)) {
      if (!gitFolderOf(`${path}/`)) result.others.push(toText(path));
      return [];
    }
    // An interrupted undo removed the run's file or folder, but did not get to restore the original.
    if (
      !now &&
      before &&
      after &&
      (before.kind === "folder") !== (after.kind === "folder") &&
      !isNotStored(before)
    )
      return { path, before, now };
    const isAsLeft = isSame(after, now) && (after?.kind === "folder" || (after?.changedMs ?? 0) <= endedMs);
    if (!isAsLeft && !(isIndex(path) && after && now)) return leave(path, CHANGED_SINCE);
    // Also keep a file that the snapshot could not store and the run renamed, because it is the only copy.
    return isNotStored(before) ||
      (after && !after.hash && after.kind === "file" && unstoredInodes.has(after.inode))
      ? leave(path, "the snapshot has no copy of it")
      : step;
  };

  const all = [...byRepository(changes)].flatMap(([gitFolder, group]) => {
    const pending = group
      .map((change) => ({ ...change, now: readCurrentEntry(change, opened) }))
      .filter(({ before, now }) => !isSame(before, now));
    if (!gitFolder) return pending.flatMap(select);
    if (!pending.some(isByRun)) return [];
    const isUsed =
      group.some((change) => !isByRun(change) && isUsersWork(change.path)) ||
      isUsedSince(gitFolder, endedMs, group, objects);
    return isUsed ? leave(gitFolder, "you have also used git in this repository") : pending.flatMap(select);
  });
  return all.sort((a, b) => (a.path < b.path ? -1 : 1));
}

/** True if the path has not changed since it was selected. */
export function isStillDue(step: Due, opened: OpenedFolders): boolean {
  const now = readCurrentEntry(step, opened);
  // Compare with `after` too, because removing one hard link changes the ctime of the file's other names.
  return isSame(step.now, now) || (now !== undefined && isSame(step.after, now));
}

function isNotStored(before: Entry | undefined): boolean {
  return before?.kind === "other" || (before?.kind === "file" && !before.hash);
}

/** Returns a test for whether the run made a change. */
function createAttributionTest(
  changes: readonly Change[],
  seen: UndoOptions["seen"],
): (change: Change) => boolean {
  if (!seen) return () => true;
  const isNamed = ({ path }: Change): boolean => {
    const text = toText(path);
    return seen.changed.has(text) || [text, ...ancestors(text)].some((step) => seen.moved.has(step));
  };
  const written = new Set(
    changes.filter(isNamed).flatMap(({ after }) => (after?.kind === "file" ? after.inode : [])),
  );
  // The observer does not report chmod or new sockets, and reports a write under only one of a file's hard
  // links.
  const isUnseen = ({ before, after }: Change): boolean =>
    after?.kind === "other" ||
    (!!before && !!after && (isSame({ ...before, mode: after.mode }, after) || written.has(after.inode)));
  return (change) => isNamed(change) || isUnseen(change);
}

/** Groups changes by git folder. Changes outside any git folder have the key `undefined`. */
function byRepository(changes: readonly Change[]): Map<RawPath | undefined, Change[]> {
  const made = new Set(changes.filter(({ before }) => !before).map(({ path }) => path));
  const groups = new Map<RawPath | undefined, Change[]>();
  for (const change of changes) {
    const gitFolder = gitFolderOf(`${change.path}/`);
    // Keep new git objects. They are harmless, and let the user still inspect the run's commits.
    if (gitFolder && isGitObject(change.path) && !change.before && !made.has(gitFolder)) continue;
    if (groups.get(gitFolder)?.push(change) === undefined) groups.set(gitFolder, [change]);
  }
  return groups;
}

function readCurrentEntry({ path, before, after }: Change, opened: OpenedFolders): Entry | undefined {
  const found = isBehindLink(path) ? undefined : entryOf(path);
  const now = found && { ...found, mode: opened.modeOf(path) ?? found.mode };
  if (now?.kind !== "file" || isUntouched(after, now) || ![before?.size, after?.size].includes(now.size))
    return now;
  return { ...now, hash: withContent(path, (file) => hashContent(file, now.size)) };
}

// Which of the changes between a run's start and end are the run's, and can be undone without costing the
// user anything.
import { ancestors } from "../../base/paths.js";
import { type RawPath, toText } from "../workspace/raw.js";
import { type Change, type Entry, entryOf, isSame, isUntouched, type Seen, withContent } from "./entries.js";
import { isBehindLink, type OpenedFolders } from "./folders.js";
import { gitFolderOf, isGitObject, isIndex, isUsedSince, isUsersWork } from "./git-state.js";
import { hashContent, type Objects } from "./objects.js";
import type { Outcome } from "./snapshots.js";

export const CHANGED_SINCE = "changed since the run";

export interface UndoOptions {
  /** Only says what it would do. */
  readonly dryRun: boolean;
  /** Without it, every change is the run's. */
  readonly seen: Seen | undefined;
}

export interface Undone {
  /** As they were before the run again. */
  readonly restored: string[];
  /** Made by the run, and gone again. */
  readonly removed: string[];
  /** The run's changes that could not be undone. */
  readonly left: { readonly path: string; readonly reason: string }[];
  /** Changed meanwhile, but not by anything that the run was seen to do. */
  readonly others: string[];
}

export interface Due extends Change {
  /** What lay there when that was decided. */
  readonly now: Entry | undefined;
}

/** In order, folders before what they hold. What is not due goes into `undone`, with the reason. */
export function whatIsDue(
  { changes, endedMs }: Outcome,
  seen: UndoOptions["seen"],
  objects: Objects,
  opened: OpenedFolders,
  undone: Undone,
): Due[] {
  const isRuns = attribution(changes, seen);
  const unread = new Set(changes.flatMap(({ before }) => (isUnkept(before) ? (before?.inode ?? []) : [])));
  const leave = (path: RawPath, reason: string): [] => {
    undone.left.push({ path: toText(path), reason });
    return [];
  };
  const judge = (due: Due): Due | [] => {
    const { path, before, after, now } = due;
    if (!isRuns(due)) {
      if (!gitFolderOf(`${path}/`)) undone.others.push(toText(path));
      return [];
    }
    // An undo that was cut short has cleared the way for a file or a folder, and got no further.
    if (
      !now &&
      before &&
      after &&
      (before.kind === "folder") !== (after.kind === "folder") &&
      !isUnkept(before)
    )
      return { path, before, now };
    const isAsLeft = isSame(after, now) && (after?.kind === "folder" || (after?.changedMs ?? 0) <= endedMs);
    if (!isAsLeft && !(isIndex(path) && after && now)) return leave(path, CHANGED_SINCE);
    // Under a new name, such a file is the only copy.
    return isUnkept(before) || (after && !after.hash && after.kind === "file" && unread.has(after.inode))
      ? leave(path, "the snapshot could not hold it")
      : due;
  };

  const all = [...byRepository(changes)].flatMap(([gitFolder, group]) => {
    const pending = group
      .map((change) => ({ ...change, now: current(change, opened) }))
      .filter(({ before, now }) => !isSame(before, now));
    if (!gitFolder) return pending.flatMap(judge);
    if (!pending.some(isRuns)) return [];
    const isUsed =
      group.some((change) => !isRuns(change) && isUsersWork(change.path)) ||
      isUsedSince(gitFolder, endedMs, group, objects);
    return isUsed ? leave(gitFolder, "you have used git there too") : pending.flatMap(judge);
  });
  return all.sort((a, b) => (a.path < b.path ? -1 : 1));
}

export function isStillDue(due: Due, opened: OpenedFolders): boolean {
  const now = current(due, opened);
  // Removing one name of a file changes the time of its others.
  return isSame(due.now, now) || (now !== undefined && isSame(due.after, now));
}

function isUnkept(before: Entry | undefined): boolean {
  return before?.kind === "other" || (before?.kind === "file" && !before.hash);
}

function attribution(changes: readonly Change[], seen: UndoOptions["seen"]): (change: Change) => boolean {
  if (!seen) return () => true;
  const isNamed = ({ path }: Change): boolean => {
    const text = toText(path);
    return seen.changed.has(text) || [text, ...ancestors(text)].some((step) => seen.moved.has(step));
  };
  const written = new Set(
    changes.filter(isNamed).flatMap(({ after }) => (after?.kind === "file" ? after.inode : [])),
  );
  // The kernel reports no chmod and no new socket, and a write under only one of a file's names.
  const isUnseen = ({ before, after }: Change): boolean =>
    after?.kind === "other" ||
    (!!before && !!after && (isSame({ ...before, mode: after.mode }, after) || written.has(after.inode)));
  return (change) => isNamed(change) || isUnseen(change);
}

/** Those outside any git folder come under `undefined`. */
function byRepository(changes: readonly Change[]): Map<RawPath | undefined, Change[]> {
  const made = new Set(changes.filter(({ before }) => !before).map(({ path }) => path));
  const groups = new Map<RawPath | undefined, Change[]>();
  for (const change of changes) {
    const gitFolder = gitFolderOf(`${change.path}/`);
    // Objects do no harm, and with them the run's commits can still be looked at.
    if (gitFolder && isGitObject(change.path) && !change.before && !made.has(gitFolder)) continue;
    if (groups.get(gitFolder)?.push(change) === undefined) groups.set(gitFolder, [change]);
  }
  return groups;
}

function current({ path, before, after }: Change, opened: OpenedFolders): Entry | undefined {
  const found = isBehindLink(path) ? undefined : entryOf(path);
  const now = found && { ...found, mode: opened.modeOf(path) ?? found.mode };
  if (now?.kind !== "file" || isUntouched(after, now) || ![before?.size, after?.size].includes(now.size))
    return now;
  return { ...now, hash: withContent(path, (file) => hashContent(file, now.size)) };
}

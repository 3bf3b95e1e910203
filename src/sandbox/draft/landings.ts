// Writes a plan to the project, and takes it back. The plan is stored before the first write, with the content of
// both sides, so that after a crash or a full disk it can still be finished or undone.
import { hash } from "node:crypto";
import { withDiskFullError } from "../../base/files.js";
import { isWithin } from "../../base/paths.js";
import type { EntryChange } from "../snapshot/entries.js";
import { enclosingGitFolder, isIndex, isLocalRef, listStateWrittenSince } from "../snapshot/git-state.js";
import { DISK_FULL, isTemporary, type WriteResult, writeChanges } from "../snapshot/restore.js";
import { undo } from "../snapshot/undo.js";
import { GIT_USED, type UndoOptions, type UndoResult } from "../snapshot/undo-plan.js";
import { type RawPath, readSmallFile, toText } from "../workspace/raw-paths.js";
import { Draft, type Landing } from "./draft.js";
import type { ApplyPlan } from "./plan.js";

/** Stores a plan as the draft's newest landing. Nothing is written to the project yet. */
export function beginLanding(draft: Draft, { writes, taken, stage, assembled }: ApplyPlan): Landing {
  const atMs = Math.max(Date.now(), (draft.state.landings.at(-1)?.atMs ?? 0) + 1);
  const landing = {
    id: `${draft.id}.${atMs}`,
    atMs,
    isComplete: false,
    stage,
    assembled,
    otherRefs: digestOtherRefs(writes),
  };
  withDiskFullError(draft.folder, () => draft.snapshots.store.reserve.fill());
  draft.snapshots.recordChanges(landing.id, writes);
  draft.snapshots.recordChanges(Draft.takenBy(landing), taken);
  draft.update({ stage: "waiting", landings: [...draft.state.landings, landing] });
  return landing;
}

export function readLandingWrites(draft: Draft, { id }: Landing): readonly EntryChange[] {
  return draft.snapshots.readChanges(id, 0).changes;
}

/** Makes whichever of a landing's writes are still to be made. Call `completeLanding` afterwards. */
export function writeLanding(draft: Draft, landing: Landing): WriteResult {
  const result = writeChanges(readLandingWrites(draft, landing), draft.snapshots.objects);
  draft.snapshots.store.reserve.drawIfFull();
  return result;
}

/** Notes what has landed. If the disk was full, the landing stays incomplete, so that it can be finished. */
export function completeLanding(draft: Draft, landing: Landing, result: WriteResult): void {
  if (isOutOfRoom(result)) return;
  const { left } = result;
  giveBack(
    draft,
    landing,
    left.map(({ path }) => path),
  );
  setProgress(draft, landing, { isComplete: true, stage: left.length > 0 ? "waiting" : landing.stage });
}

/** Reverts a landing, or the selected part of it. What is reverted waits in the draft again. */
export function undoLanding(
  draft: Draft,
  landing: Landing,
  options: Pick<UndoOptions, "dryRun" | "selection">,
): UndoResult {
  const { snapshots } = draft;
  const stored = snapshots.readChanges(landing.id, 0);
  // Going back would be wrong in a repository where the user has since switched branches, stashed or committed.
  const used = Object.entries(digestOtherRefs(stored.changes)).flatMap(([gitFolder, digest]) =>
    landing.otherRefs[gitFolder] === digest ? [] : gitFolder,
  );
  const changes = stored.changes.filter(({ path }) => !used.some((gitFolder) => isWithin(path, gitFolder)));
  const revert = (): UndoResult => {
    const result = undo({ ...stored, changes }, snapshots.objects, { ...options, seen: undefined });
    const selected = used.filter((gitFolder) => options.selection?.overlaps(gitFolder) ?? true);
    return {
      ...result,
      left: [...result.left, ...selected.map((gitFolder) => ({ path: toText(gitFolder), reason: GIT_USED }))],
    };
  };
  if (options.dryRun) return revert();

  // Halfway through, the landing may hold the only copy of a user's file. While it is incomplete, the draft cannot
  // be discarded or merged again, and `apply` or `undo` finishes it in either direction.
  setProgress(draft, landing, { isComplete: false, stage: "waiting" });
  const result = revert();
  const selected = stored.changes
    .map(({ path }) => path)
    .filter((path) => options.selection?.includes(path) ?? true);
  const isWhole = selected.length === stored.changes.length;
  if (isOutOfRoom(result) || !(isWhole || landing.isComplete)) return result;

  if (isWhole && result.left.length === 0) {
    draft.update({ landings: draft.state.landings.filter(({ id }) => id !== landing.id) });
    for (const name of [landing.id, Draft.takenBy(landing)]) snapshots.forgetChanges(name);
    return result;
  }
  if (isWhole) snapshots.recordChanges(Draft.takenBy(landing), []);
  else giveBack(draft, landing, selected);
  setProgress(draft, landing, { isComplete: true, stage: "waiting" });
  return result;
}

function digestOtherRefs(writes: readonly EntryChange[]): Record<RawPath, string> {
  const written = new Set(writes.map(({ path }) => path));
  const gitFolders = new Set(
    writes.flatMap(({ path }) => (isLocalRef(path) || isIndex(path) ? (enclosingGitFolder(path) ?? []) : [])),
  );
  const digest = (gitFolder: RawPath): string => {
    const refs = listStateWrittenSince(gitFolder, 0).filter(
      (path) =>
        isLocalRef(path) && !written.has(path) && !isTemporary(path) && !path.includes("/refs/notes/"),
    );
    return hash("sha256", JSON.stringify(refs.sort().map((path) => [path, readSmallFile(path)])));
  };
  return Object.fromEntries(Array.from(gitFolders, (gitFolder) => [gitFolder, digest(gitFolder)]));
}

function isOutOfRoom({ left }: WriteResult | UndoResult): boolean {
  return left.some(({ reason }) => reason === DISK_FULL);
}

/** Stores whether the landing is complete, and the draft's stage. */
function setProgress(
  draft: Draft,
  { id }: Landing,
  { isComplete, stage }: Pick<Landing, "isComplete" | "stage">,
): void {
  const landings = draft.state.landings.map((each) => (each.id === id ? { ...each, isComplete } : each));
  draft.update({ stage, landings });
}

/** Notes that the writes at these paths have not landed after all, so that their changes wait in the draft again. */
function giveBack(draft: Draft, landing: Landing, paths: readonly RawPath[]): void {
  if (paths.length === 0) return;
  const taken = draft.snapshots.readChanges(Draft.takenBy(landing), 0).changes;
  const returned = new Set(paths);
  // A repository's state lands as a whole or not at all.
  const gitFolders = draft.state.repositories
    .map(({ gitFolder }) => gitFolder)
    .filter((gitFolder) => paths.some((path) => isWithin(path, gitFolder)));
  const isInRepository = (path: RawPath): boolean =>
    gitFolders.some((gitFolder) => isWithin(path, gitFolder));
  // If the user had moved a file, its change was written at another path than its own.
  const own = new Set(taken.map(({ path }) => path));
  const written = new Set(readLandingWrites(draft, landing).map(({ path }) => path));
  const hasMoved = paths.some((path) => !own.has(path) && !isInRepository(path));
  const mayHaveMoved = (path: RawPath): boolean =>
    hasMoved && !written.has(path) && !enclosingGitFolder(path);
  const kept = taken.filter(
    ({ path }) => !returned.has(path) && !isInRepository(path) && !mayHaveMoved(path),
  );
  draft.snapshots.recordChanges(Draft.takenBy(landing), kept);
}

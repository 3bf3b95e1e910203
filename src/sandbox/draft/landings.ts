// Writes a plan to the project, and takes it back. The plan is stored before the first write, with the content of
// both sides, so that after a crash or a full disk it can still be finished or undone.
import { withDiskFullError } from "../../base/files.js";
import { isWithin } from "../../base/paths.js";
import type { EntryChange } from "../snapshot/entries.js";
import { enclosingGitFolder } from "../snapshot/git-state.js";
import { DISK_FULL, type WriteResult, writeChanges } from "../snapshot/restore.js";
import { undo } from "../snapshot/undo.js";
import type { UndoOptions, UndoResult } from "../snapshot/undo-plan.js";
import type { RawPath } from "../workspace/raw-paths.js";
import { Draft, type DraftState, type Landing } from "./draft.js";
import type { ApplyPlan } from "./plan.js";

/** Stores a plan as the draft's newest landing. Nothing is written to the project yet. */
export function beginLanding(draft: Draft, { writes, taken, stage, assembled }: ApplyPlan): Landing {
  const atMs = Math.max(Date.now(), (draft.state.landings.at(-1)?.atMs ?? 0) + 1);
  const landing = { id: `${draft.id}.${atMs}`, atMs, isComplete: false, stage, assembled };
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
export function completeLanding(draft: Draft, landing: Landing, { left }: WriteResult): void {
  if (left.some(({ reason }) => reason === DISK_FULL)) return;
  giveBack(
    draft,
    landing,
    left.map(({ path }) => path),
  );
  markComplete(draft, landing, left.length > 0 ? "waiting" : landing.stage);
}

/** Reverts a landing, or the selected part of it. What is reverted waits in the draft again. */
export function undoLanding(
  draft: Draft,
  landing: Landing,
  options: Pick<UndoOptions, "dryRun" | "selection">,
): UndoResult {
  const { snapshots } = draft;
  const { dryRun, selection } = options;
  const stored = snapshots.readChanges(landing.id, 0);
  const selected = stored.changes.filter(({ path }) => selection?.includes(path) ?? true);
  const isWhole = selected.length === stored.changes.length;
  // The draft comes first. After a crash it then offers changes that the project still has, which does no harm.
  if (!dryRun) {
    // Of an incomplete landing, any write may be missing, so none of it can count as landed.
    if (isWhole || !landing.isComplete) snapshots.recordChanges(Draft.takenBy(landing), []);
    else
      giveBack(
        draft,
        landing,
        selected.map(({ path }) => path),
      );
    markComplete(draft, landing, "waiting");
  }
  const result = undo(stored, snapshots.objects, { ...options, seen: undefined });
  if (!dryRun && isWhole && result.left.length === 0) {
    draft.update({ landings: draft.state.landings.filter(({ id }) => id !== landing.id) });
    for (const name of [landing.id, Draft.takenBy(landing)]) snapshots.forgetChanges(name);
  }
  return result;
}

function markComplete(draft: Draft, { id }: Landing, stage: DraftState["stage"]): void {
  const landings = draft.state.landings.map((each) =>
    each.id === id ? { ...each, isComplete: true } : each,
  );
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

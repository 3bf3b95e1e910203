// Writes a plan to the project, and takes it back. The plan is stored before the first write, with the content of
// both sides, so that after a crash or a full disk it can still be finished or undone.
import { withDiskFullError } from "../../base/files.js";
import { isWithin } from "../../base/paths.js";
import type { EntryChange } from "../snapshot/entries.js";
import { DISK_FULL, type WriteResult, writeChanges } from "../snapshot/restore.js";
import { undo } from "../snapshot/undo.js";
import type { UndoOptions, UndoResult } from "../snapshot/undo-plan.js";
import type { RawPath } from "../workspace/raw-paths.js";
import { Draft, type Landing } from "./draft.js";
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

/** Makes whichever of a landing's writes are still to be made. If the disk is full, it stays incomplete. */
export function completeLanding(draft: Draft, landing: Landing): WriteResult {
  const result = writeChanges(readLandingWrites(draft, landing), draft.snapshots.objects);
  draft.snapshots.store.reserve.drawIfFull();
  if (result.left.some(({ reason }) => reason === DISK_FULL)) return result;
  giveBack(
    draft,
    landing,
    result.left.map(({ path }) => path),
  );
  draft.update({
    stage: result.left.length > 0 ? "waiting" : landing.stage,
    landings: draft.state.landings.map((each) =>
      each.id === landing.id ? { ...each, isComplete: true } : each,
    ),
  });
  return result;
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
  const isSelected = ({ path }: EntryChange): boolean => selection?.includes(path) ?? true;
  const isWhole = stored.changes.every(isSelected);
  // The draft comes first. After a crash it then offers changes that the project still has, which does no harm.
  if (!dryRun) {
    const taken = snapshots.readChanges(Draft.takenBy(landing), 0).changes;
    giveBack(
      draft,
      landing,
      (isWhole ? taken : [...taken, ...stored.changes].filter(isSelected)).map(({ path }) => path),
    );
    const landings = draft.state.landings.map((each) =>
      each.id === landing.id ? { ...each, isComplete: true } : each,
    );
    draft.update({ stage: "waiting", landings });
  }
  const result = undo(stored, snapshots.objects, { ...options, seen: undefined });
  if (!dryRun && isWhole && result.left.length === 0) {
    draft.update({ landings: draft.state.landings.filter(({ id }) => id !== landing.id) });
    for (const name of [landing.id, Draft.takenBy(landing)]) snapshots.forgetChanges(name);
  }
  return result;
}

/** Notes that these paths have not landed after all. A repository's state lands as a whole or not at all. */
function giveBack(draft: Draft, landing: Landing, paths: readonly RawPath[]): void {
  if (paths.length === 0) return;
  const name = Draft.takenBy(landing);
  const returned = new Set(paths);
  const gitFolders = draft.state.repositories.flatMap(({ gitFolder }) =>
    paths.some((path) => isWithin(path, gitFolder)) ? gitFolder : [],
  );
  const { changes } = draft.snapshots.readChanges(name, 0);
  draft.snapshots.recordChanges(
    name,
    changes.filter(
      ({ path }) => !returned.has(path) && !gitFolders.some((gitFolder) => isWithin(path, gitFolder)),
    ),
  );
}

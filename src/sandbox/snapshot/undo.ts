import { toText } from "../workspace/raw-paths.js";
import { PathSelection } from "../workspace/selection.js";
import { isSameEntry, readSnapshotEntry } from "./entries.js";
import { UnlockedFolders } from "./folders.js";
import { isGitState } from "./git-state.js";
import { findUnreachableNames } from "./hard-links.js";
import type { RunChanges } from "./holders.js";
import { InPlaceWriter, removeMarkers } from "./in-place.js";
import type { SnapshotObjects } from "./objects.js";
import { CHANGED_MEANWHILE, DISK_FULL, NOT_EMPTY, removeTemporaries } from "./restore.js";
import {
  CHANGED_SINCE,
  createRewriteTest,
  planUndo,
  type UndoOptions,
  type UndoResult,
  type UndoStep,
} from "./undo-plan.js";

const NOT_COVERED = "it changed during the run, but git ignores it and it was too large for the snapshot";

/** Reverts the run's changes. A path that has changed again since the run is left alone. */
export function undo(outcome: RunChanges, objects: SnapshotObjects, options: UndoOptions): UndoResult {
  const { selection = new PathSelection() } = options;
  let last = undoOnce(outcome, objects, options);
  let { restored, removed } = last;
  // On a full disk, a step may have failed before a later one made room for it.
  while (hasMadeRoom(last)) {
    last = undoOnce(outcome, objects, options);
    [restored, removed] = [restored.concat(last.restored), removed.concat(last.removed)];
  }
  const lost = [
    ...findUnreachableNames(outcome.changes, createRewriteTest(outcome, options)),
    ...(outcome.uncovered?.paths ?? []).map((path) => ({ path, reason: NOT_COVERED })),
  ].flatMap(({ path, reason }) => (selection.overlaps(path) ? { path: toText(path), reason } : []));
  return { restored, removed, left: [...lost, ...last.left], others: last.others };
}

function hasMadeRoom({ restored, removed, left }: UndoResult): boolean {
  return restored.length + removed.length > 0 && left.some(({ reason }) => reason === DISK_FULL);
}

function undoOnce(outcome: RunChanges, objects: SnapshotObjects, options: UndoOptions): UndoResult {
  const result: UndoResult = { restored: [], removed: [], left: [], others: [] };
  const opened = new UnlockedFolders();
  const writer = new InPlaceWriter(objects, opened);
  let steps: UndoStep[];
  try {
    // Unlock the folders that the run made inaccessible, so that the files in them can be compared.
    for (const { path, after } of outcome.changes)
      if (
        after?.kind === "folder" &&
        (after.mode & 0o700) !== 0o700 &&
        isSameEntry(after, readSnapshotEntry(path))
      )
        opened.open(path);
    if (!options.dryRun) removeTemporaries(outcome.changes, opened);
    steps = planUndo(outcome, options, objects, opened, result);
    if (!options.dryRun) {
      writer.write(steps.map(({ path, before, now }) => ({ path, before: now, after: before })));
      removeMarkers(outcome.changes, objects, opened);
    }
  } finally {
    opened.close();
  }
  const { left } = writer.finish();
  const failed = new Set(left.map(({ path }) => path));
  // A folder of refs that the run made may also hold another worktree's branch.
  for (const { path, reason } of left.filter(({ path, reason }) => reason !== NOT_EMPTY || !isGitState(path)))
    result.left.push({ path: toText(path), reason: reason === CHANGED_MEANWHILE ? CHANGED_SINCE : reason });
  for (const { path, before } of steps)
    if (!failed.has(path)) (before ? result.restored : result.removed).push(toText(path));
  return result;
}

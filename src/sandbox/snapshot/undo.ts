import { toText } from "../workspace/raw-paths.js";
import { isSameEntry, readSnapshotEntry } from "./entries.js";
import { UnlockedFolders } from "./folders.js";
import type { RunChanges } from "./holders.js";
import type { SnapshotObjects } from "./objects.js";
import { CHANGED_MEANWHILE, ChangeWriter, removeTemporaries } from "./restore.js";
import { CHANGED_SINCE, planUndo, type UndoOptions, type UndoResult, type UndoStep } from "./undo-plan.js";

/** Reverts the run's changes. A path that has changed again since the run is left alone. */
export function undo(outcome: RunChanges, objects: SnapshotObjects, options: UndoOptions): UndoResult {
  const result: UndoResult = { restored: [], removed: [], left: [], others: [] };
  const opened = new UnlockedFolders();
  const writer = new ChangeWriter(objects, opened);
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
    if (!options.dryRun)
      writer.write(steps.map(({ path, before, now }) => ({ path, before: now, after: before })));
  } finally {
    opened.close();
  }
  const { left } = writer.finish();
  const failed = new Set(left.map(({ path }) => path));
  for (const { path, reason } of left)
    result.left.push({ path: toText(path), reason: reason === CHANGED_MEANWHILE ? CHANGED_SINCE : reason });
  for (const { path, before } of steps)
    if (!failed.has(path)) (before ? result.restored : result.removed).push(toText(path));
  return result;
}

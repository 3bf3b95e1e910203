import { randomUUID } from "node:crypto";
import {
  fchmodSync,
  lchownSync,
  mkdirSync,
  renameSync,
  rmdirSync,
  rmSync,
  symlinkSync,
  unlinkSync,
} from "node:fs";
import { dirname } from "node:path";
import { errorCode, errorMessage } from "../../base/errors.js";
import { withFile } from "../../base/files.js";
import { type RawPath, rawToBytes, toText } from "../workspace/raw-paths.js";
import { isSameEntry, readSnapshotEntry, type SnapshotEntry } from "./entries.js";
import { flushFileSystems, UnlockedFolders } from "./folders.js";
import type { SnapshotObjects } from "./objects.js";
import type { RunChanges } from "./snapshots.js";
import {
  CHANGED_SINCE,
  isUnchangedSincePlanning,
  planUndo,
  type UndoOptions,
  type UndoResult,
  type UndoStep,
} from "./undo-plan.js";

/** Reverts the run's changes. A path that has changed again since the run is left alone. */
export function undo(
  outcome: RunChanges,
  objects: SnapshotObjects,
  { dryRun, seen }: UndoOptions,
): UndoResult {
  const result: UndoResult = { restored: [], removed: [], left: [], others: [] };
  const opened = new UnlockedFolders();
  const attempt = (path: RawPath, action: () => void): boolean => {
    try {
      if (!dryRun) action();
      return true;
    } catch (error) {
      const reason =
        errorCode(error) === "ENOTEMPTY"
          ? "it contains files that were not removed"
          : (errorCode(error) ?? errorMessage(error));
      result.left.push({ path: toText(path), reason });
      return false;
    }
  };
  // Check again just before each step, because the user may save a file during a long undo.
  const requireUnchanged = (step: UndoStep): void => {
    if (!isUnchangedSincePlanning(step, opened)) throw new Error(CHANGED_SINCE);
  };

  try {
    // Unlock the folders that the run made inaccessible, so that the files in them can be compared.
    for (const { path, after } of outcome.changes)
      if (
        after?.kind === "folder" &&
        (after.mode & 0o700) !== 0o700 &&
        isSameEntry(after, readSnapshotEntry(path))
      )
        opened.open(path);
    const all = planUndo(outcome, seen, objects, opened, result);
    const failed = new Set<UndoStep>();
    for (const step of all.filter(isInTheWay).reverse()) {
      const remove = (entry: Buffer): void => {
        requireUnchanged(step);
        (step.after?.kind === "folder" ? rmdirSync : unlinkSync)(entry);
      };
      if (!attempt(step.path, () => opened.at(step.path, remove))) failed.add(step);
      else if (!step.before) result.removed.push(toText(step.path));
    }
    for (const step of all) {
      const { path, before } = step;
      const check = (): void => requireUnchanged(isInTheWay(step) ? { path, now: undefined } : step);
      if (before && !failed.has(step) && attempt(path, () => restore(path, before, objects, opened, check)))
        result.restored.push(toText(path));
    }
  } finally {
    opened.close();
  }
  // Flush before reporting, or a power failure could empty a file that the user was told is restored.
  if (!dryRun) flushFileSystems([...result.restored, ...result.removed].map((path) => dirname(path)));
  return result;
}

/** True if the run's entry must be removed: there was none before, or a folder and a file swapped places. */
function isInTheWay({ before, after }: UndoStep): boolean {
  return after !== undefined && (!before || (before.kind === "folder") !== (after.kind === "folder"));
}

/**
 * Restores one entry. A file is replaced by a rename and never written in place, because it may be a hard
 * link to another file.
 */
function restore(
  path: RawPath,
  before: SnapshotEntry,
  objects: SnapshotObjects,
  opened: UnlockedFolders,
  check: () => void,
): void {
  const restoreOwner = (entry: Buffer): void => {
    if (process.getuid?.() === 0) lchownSync(entry, ...before.owner);
  };
  opened.at(path, (entry, folder) => {
    if (before.kind === "folder") {
      if (readSnapshotEntry(path)?.kind !== "folder") mkdirSync(entry, before.mode | 0o700);
      restoreOwner(entry);
      opened.open(path, before.mode);
      return;
    }
    const temporary = rawToBytes(`${folder}/.lorica-${randomUUID()}`);
    try {
      if (before.kind === "link") {
        symlinkSync(rawToBytes(before.target ?? ""), temporary);
        restoreOwner(temporary);
      } else {
        withFile(temporary, "wx", (file) => {
          objects.copyTo(file, before.hash ?? "", before.size);
          restoreOwner(temporary);
          fchmodSync(file, before.mode);
        });
      }
      check();
      renameSync(temporary, entry);
    } finally {
      rmSync(temporary, { force: true });
    }
  });
}

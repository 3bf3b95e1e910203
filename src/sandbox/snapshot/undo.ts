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
import { bytesOf, type RawPath, toText } from "../workspace/raw.js";
import { CHANGED_SINCE, type Due, isStillDue, type Undone, type UndoOptions, whatIsDue } from "./due.js";
import { type Entry, entryOf, isSame } from "./entries.js";
import { flushFileSystems, OpenedFolders } from "./folders.js";
import type { Objects } from "./objects.js";
import type { Outcome } from "./snapshots.js";

/** Puts back whatever is still as the run left it, and nothing else. */
export function undo(outcome: Outcome, objects: Objects, { dryRun, seen }: UndoOptions): Undone {
  const undone: Undone = { restored: [], removed: [], left: [], others: [] };
  const opened = new OpenedFolders();
  const attempt = (path: RawPath, step: () => void): boolean => {
    try {
      if (!dryRun) step();
      return true;
    } catch (error) {
      const reason =
        errorCode(error) === "ENOTEMPTY"
          ? "it holds files that stay"
          : (errorCode(error) ?? errorMessage(error));
      undone.left.push({ path: toText(path), reason });
      return false;
    }
  };
  // A long undo leaves the user time to save a file.
  const requireStillDue = (due: Due): void => {
    if (!isStillDue(due, opened)) throw new Error(CHANGED_SINCE);
  };

  try {
    // A folder that the run locked hides how its files stand.
    for (const { path, after } of outcome.changes)
      if (after?.kind === "folder" && (after.mode & 0o700) !== 0o700 && isSame(after, entryOf(path)))
        opened.open(path);
    const all = whatIsDue(outcome, seen, objects, opened, undone);
    const stuck = new Set<Due>();
    for (const due of all.filter(isInTheWay).reverse()) {
      const remove = (entry: Buffer): void => {
        requireStillDue(due);
        (due.after?.kind === "folder" ? rmdirSync : unlinkSync)(entry);
      };
      if (!attempt(due.path, () => opened.at(due.path, remove))) stuck.add(due);
      else if (!due.before) undone.removed.push(toText(due.path));
    }
    for (const due of all) {
      const { path, before } = due;
      const check = (): void => requireStillDue(isInTheWay(due) ? { path, now: undefined } : due);
      if (before && !stuck.has(due) && attempt(path, () => restore(path, before, objects, opened, check)))
        undone.restored.push(toText(path));
    }
  } finally {
    opened.close();
  }
  // Else a power failure could empty a file after the user was told that it is restored.
  if (!dryRun) flushFileSystems([...undone.restored, ...undone.removed].map((path) => dirname(path)));
  return undone;
}

function isInTheWay({ before, after }: Due): boolean {
  return after !== undefined && (!before || (before.kind === "folder") !== (after.kind === "folder"));
}

/** A file is replaced in one step, and never written in place, where it might be a hard link to another. */
function restore(
  path: RawPath,
  before: Entry,
  objects: Objects,
  opened: OpenedFolders,
  check: () => void,
): void {
  const giveBack = (entry: Buffer): void => {
    if (process.getuid?.() === 0) lchownSync(entry, ...before.owner);
  };
  opened.at(path, (entry, folder) => {
    if (before.kind === "folder") {
      if (entryOf(path)?.kind !== "folder") mkdirSync(entry, before.mode | 0o700);
      giveBack(entry);
      opened.open(path, before.mode);
      return;
    }
    const draft = bytesOf(`${folder}/.lorica-${randomUUID()}`);
    try {
      if (before.kind === "link") {
        symlinkSync(bytesOf(before.target ?? ""), draft);
        giveBack(draft);
      } else {
        withFile(draft, "wx", (file) => {
          objects.copyTo(file, before.hash ?? "", before.size);
          giveBack(draft);
          fchmodSync(file, before.mode);
        });
      }
      check();
      renameSync(draft, entry);
    } finally {
      rmSync(draft, { force: true });
    }
  });
}

import { randomUUID } from "node:crypto";
import {
  chmodSync,
  fchmodSync,
  mkdirSync,
  renameSync,
  rmdirSync,
  rmSync,
  statSync,
  symlinkSync,
  unlinkSync,
} from "node:fs";
import { basename, dirname } from "node:path";
import { errorCode, errorMessage } from "../errors.js";
import { bytesOf, holdingFolder, type RawPath, toText } from "../workspace/index.js";
import { type Change, type Entry, entryOf, isSame, isUntouched, withContent } from "./entries.js";
import { gitFolderOf, isGitObject, isIndex, isUsedSince } from "./git-state.js";
import { hashContent, type Objects, withFile } from "./objects.js";
import type { Outcome } from "./snapshots.js";

const CHANGED_SINCE = "changed since the run";

export interface Undone {
  /** As they were before the run again. */
  readonly restored: string[];
  /** Made by the run, and gone again. */
  readonly removed: string[];
  readonly left: { readonly path: string; readonly reason: string }[];
}

/** Puts back whatever is still as the run left it, and nothing else. With `dryRun`, only says what it would do. */
export function undo({ changes, endedMs }: Outcome, objects: Objects, dryRun: boolean): Undone {
  const undone: Undone = { restored: [], removed: [], left: [] };
  const leave = (path: RawPath, reason: string): void =>
    void undone.left.push({ path: toText(path), reason });
  const attempt = (path: RawPath, step: () => void): boolean => {
    try {
      if (!dryRun) step();
      return true;
    } catch (error) {
      leave(
        path,
        errorCode(error) === "ENOTEMPTY"
          ? "it holds files that stay"
          : (errorCode(error) ?? errorMessage(error)),
      );
      return false;
    }
  };

  const opened = new OpenedFolders();
  try {
    // A folder that the run locked hides how its files stand.
    for (const { path, after } of changes)
      if (after?.kind === "folder" && (after.mode & 0o700) !== 0o700 && isSame(after, entryOf(path)))
        opened.open(path);
    const due = stillDue(changes, endedMs, objects, opened, leave);
    const inTheWay = ({ before, after }: Change): boolean =>
      after !== undefined && (!before || (before.kind === "folder") !== (after.kind === "folder"));
    const stuck = new Set<RawPath>();
    for (const { path, before, after } of due.filter(inTheWay).reverse()) {
      if (
        !attempt(path, () =>
          opened.at(path, (entry) => (after?.kind === "folder" ? rmdirSync(entry) : unlinkSync(entry))),
        )
      )
        stuck.add(path);
      else if (!before) undone.removed.push(toText(path));
    }
    for (const { path, before } of due) {
      if (before && !stuck.has(path) && attempt(path, () => restore(path, before, objects, opened)))
        undone.restored.push(toText(path));
    }
  } finally {
    opened.close();
  }
  return undone;
}

function stillDue(
  changes: readonly Change[],
  endedMs: number,
  objects: Objects,
  opened: OpenedFolders,
  leave: (path: RawPath, reason: string) => void,
): Change[] {
  const made = new Set(changes.filter(({ before }) => !before).map(({ path }) => path));
  const byRepository = new Map<RawPath | undefined, Change[]>();
  for (const change of changes) {
    const gitFolder = gitFolderOf(`${change.path}/`);
    // Objects do no harm, and with them the run's commits can still be looked at.
    if (gitFolder && isGitObject(change.path) && !change.before && !made.has(gitFolder)) continue;
    if (byRepository.get(gitFolder)?.push(change) === undefined) byRepository.set(gitFolder, [change]);
  }

  return [...byRepository]
    .flatMap(([gitFolder, group]) => {
      const states = group
        .map((change) => ({ change, now: current(change, opened) }))
        .filter(({ change, now }) => !isSame(change.before, now));
      if (gitFolder && states.length > 0 && isUsedSince(gitFolder, endedMs, group, objects)) {
        leave(gitFolder, "git was used there since the run");
        return [];
      }
      return states.flatMap(({ change, now }) => {
        const { path, before, after } = change;
        const isAsLeft =
          (isSame(after, now) && (after?.kind === "folder" || (after?.changedMs ?? 0) <= endedMs)) ||
          (isIndex(path) && after && now);
        const isLost = before?.kind === "other" || (before?.kind === "file" && !before.hash);
        if (isAsLeft && !isLost) return change;
        leave(path, isAsLeft ? "the snapshot could not hold it" : CHANGED_SINCE);
        return [];
      });
    })
    .sort((a, b) => (a.path < b.path ? -1 : 1));
}

function current({ path, before, after }: Change, opened: OpenedFolders): Entry | undefined {
  const found = isBehindLink(path) ? undefined : entryOf(path);
  const now = found && { ...found, mode: opened.modeOf(path) ?? found.mode };
  if (now?.kind !== "file" || isUntouched(after, now) || ![before?.size, after?.size].includes(now.size))
    return now;
  return { ...now, hash: withContent(path, (file) => hashContent(file, now.size)) };
}

function isBehindLink(path: RawPath): boolean {
  try {
    return holdingFolder(dirname(path), () => false);
  } catch {
    return true;
  }
}

/** A file is replaced in one step, and never written in place, where it might be a hard link to another. */
function restore(path: RawPath, before: Entry, objects: Objects, opened: OpenedFolders): void {
  opened.at(path, (entry, folder) => {
    if (before.kind === "folder") {
      if (entryOf(path)?.kind !== "folder") mkdirSync(entry, 0o700);
      opened.open(path, before.mode);
      return;
    }
    const draft = bytesOf(`${folder}/.lorica-${randomUUID()}`);
    try {
      if (before.kind === "link") symlinkSync(bytesOf(before.target ?? ""), draft);
      else {
        withFile(draft, "wx", (file) => {
          objects.copyTo(file, before.hash ?? "", before.size);
          fchmodSync(file, before.mode);
        });
      }
      renameSync(draft, entry);
    } finally {
      rmSync(draft, { force: true });
    }
  });
}

/** Folders that their owner may not write are opened for the work, and get their modes at its end. */
class OpenedFolders {
  readonly #modes = new Map<RawPath, number>();

  modeOf(path: RawPath): number | undefined {
    return this.#modes.get(path);
  }

  open(path: RawPath, finalMode?: number): void {
    holdingFolder(path, (held) => {
      const { mode, uid } = statSync(held);
      const isLocked = (mode & 0o700) !== 0o700 && uid === process.getuid?.();
      if (isLocked) chmodSync(held, mode | 0o700);
      if (isLocked || finalMode !== undefined) this.#modes.set(path, finalMode ?? mode & 0o7777);
    });
  }

  /** Acts on `path` through its folder, so that no link on the way can steer it. */
  at(path: RawPath, act: (entry: Buffer, folder: RawPath) => void): void {
    this.open(dirname(path));
    holdingFolder(dirname(path), (folder) => act(bytesOf(`${folder}/${basename(path)}`), folder));
  }

  close(): void {
    for (const [path, mode] of [...this.#modes].sort(([a], [b]) => b.length - a.length)) {
      if (!isBehindLink(path) && entryOf(path)?.kind === "folder")
        holdingFolder(path, (held) => chmodSync(held, mode));
    }
  }
}

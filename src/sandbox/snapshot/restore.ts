// Writes a list of changes to disk, for `undo` and `apply`. Every step is atomic or leaves a mark, so the same
// call finishes the work after a crash.
import { hash } from "node:crypto";
import {
  constants,
  fchmodSync,
  futimesSync,
  lchownSync,
  mkdirSync,
  renameSync,
  rmdirSync,
  symlinkSync,
  unlinkSync,
} from "node:fs";
import { basename, dirname } from "node:path";
import { errorCode, errorMessage } from "../../base/errors.js";
import { diskFullError, withFile } from "../../base/files.js";
import { ancestors, tryLstat } from "../../base/paths.js";
import { type RawPath, rawToBytes, toText } from "../workspace/raw-paths.js";
import {
  byPath,
  type EntryChange,
  isSameEntry,
  isUntouched,
  readSnapshotEntry,
  type SnapshotEntry,
  swapsFolder,
  withContent,
  withOpenFolder,
} from "./entries.js";
import { flushFileSystems, UnlockedFolders } from "./folders.js";
import { enclosingGitFolder, isGitObject, isGitState, isIndex, stagesSameAs } from "./git-state.js";
import { hashContent, type SnapshotObjects } from "./objects.js";

export const CHANGED_MEANWHILE = "it has changed meanwhile";
export const DISK_FULL = "the disk is full";
export const NOT_EMPTY = "it contains files that were not removed";
const HELD_BACK = "it waits for other changes that could not be written";
const REASONS: Readonly<Record<string, string>> = {
  ENOTEMPTY: NOT_EMPTY,
  ENOENT: "its folder is missing",
  ENOTDIR: "its folder is missing",
  EACCES: "permission denied",
  EPERM: "permission denied",
  EROFS: "the file system is read-only",
};

export interface WriteResult {
  readonly written: RawPath[];
  readonly left: { readonly path: RawPath; readonly reason: string }[];
}

/**
 * Takes each path from `before` to `after`, with content from `objects`. It skips a path that is already as
 * `after`, and leaves and reports one that is neither. It follows no links, replaces files atomically, and flushes.
 *
 * Git's objects are written first. A repository's refs, HEAD and index are written last, and not at all if one of
 * them has changed meanwhile, or if any write failed for a reason such as a full disk.
 */
export function writeChanges(changes: readonly EntryChange[], objects: SnapshotObjects): WriteResult {
  const opened = new UnlockedFolders();
  const writer = new ChangeWriter(objects, opened);
  try {
    removeTemporaries(changes, opened);
    writer.write(changes);
  } finally {
    opened.close();
  }
  return writer.finish();
}

/** Removes what a killed `writeChanges` left beside these paths. */
export function removeTemporaries(changes: readonly EntryChange[], opened: UnlockedFolders): void {
  for (const { path } of changes) {
    const temporary = `${dirname(path)}/${temporaryName(path)}`;
    if (!tryLstat(rawToBytes(temporary)) || !withOpenFolder(dirname(path), () => true)) continue;
    try {
      opened.at(temporary, removeEntry);
    } catch {
      // The disk is full, or the run made a folder of that name. The write of that path reports it if it matters.
    }
  }
}

/** What is at the change's path now. A file is hashed if only that can tell whether it is one of the sides. */
export function readCurrentEntry(
  { path, before, after }: EntryChange,
  opened: UnlockedFolders,
): SnapshotEntry | undefined {
  const found = withOpenFolder(dirname(path), () => readSnapshotEntry(path));
  const now = found?.kind === "folder" ? { ...found, mode: opened.modeOf(path) ?? found.mode } : found;
  if (now?.kind !== "file") return now;
  const known = [before, after].find((side) => isUntouched(side, now));
  if (known) return { ...now, hash: known.hash };
  const mayMatch = before?.size === now.size || after?.size === now.size;
  return mayMatch ? { ...now, hash: withContent(path, (file) => hashContent(file, now.size)) } : now;
}

/** The name depends only on the path, so that a later attempt finds what a killed one left. */
export function temporaryName(path: RawPath): string {
  return `.lorica-${hash("sha256", basename(path)).slice(0, 32)}`;
}

/** True for what `temporaryName` could give, and for anything in a folder of such a name. */
export function isTemporary(path: RawPath): boolean {
  return /\/\.lorica-[\da-f]{32}(?:\/|$)/.test(path);
}

export class ChangeWriter {
  readonly #result: WriteResult = { written: [], left: [] };
  #hasFailed = false;

  constructor(
    protected readonly objects: SnapshotObjects,
    protected readonly opened: UnlockedFolders,
  ) {}

  write(changes: readonly EntryChange[]): void {
    const sorted = changes.toSorted(byPath);
    const state = sorted.filter(({ path }) => isGitState(path));
    const aboveState = new Set(state.flatMap(({ path }) => ancestors(path)));
    const last = new Set([
      ...state,
      ...sorted.filter((each) => aboveState.has(each.path) && mustRemove(each)),
    ]);
    this.#writeGroup(sorted.filter((change) => !last.has(change)));
    if (last.size === 0) return;

    this.#flush(); // A ref must never be durable before what it names.
    const changed = new Set(state.filter((change) => this.#judge(change) === "changed"));
    const blocked = new Set([...changed].map(({ path }) => enclosingGitFolder(path)));
    const ready: EntryChange[] = [];
    for (const change of [...last].sort(byPath)) {
      if (!this.#hasFailed && !blocked.has(enclosingGitFolder(`${change.path}/`) ?? "")) ready.push(change);
      else if (this.#judge(change) !== "done")
        this.#result.left.push({
          path: change.path,
          reason: changed.has(change) ? CHANGED_MEANWHILE : HELD_BACK,
        });
    }
    this.#writeGroup(ready);
  }

  /** Flushes before reporting, or a power failure could empty a file that the user was told is written. */
  finish(): WriteResult {
    this.#flush();
    this.#result.written.sort();
    return this.#result;
  }

  /** Puts a file or a link at the path by a rename, so that no other name of the old file is affected. */
  protected replace(change: EntryChange, after: SnapshotEntry): void {
    const { path } = change;
    this.opened.at(path, (entry, folder) => {
      const temporary = rawToBytes(`${folder}/${temporaryName(path)}`);
      try {
        this.#create(temporary, after);
        // Check again, because the user may save the file during a long copy.
        if (this.#judge(change) === "changed") throw new Error(CHANGED_MEANWHILE);
        renameSync(temporary, entry);
      } catch (error) {
        if (tryLstat(temporary)) removeEntry(temporary);
        throw error;
      }
    });
  }

  /** Removals come first and growing files last, so that a full disk gains room before it needs any. */
  #writeGroup(changes: readonly EntryChange[]): void {
    const failed = new Set<EntryChange>();
    for (const change of changes.filter(mustRemove).reverse()) {
      const remove = (): void => this.opened.at(change.path, removeEntry);
      const isRemoved = this.#attempt(change, () => readCurrentEntry(change, this.opened) && remove());
      if (!isRemoved) failed.add(change);
      else if (!change.after) this.#result.written.push(change.path);
    }
    for (const change of changes.toSorted((a, b) => writingOrder(a) - writingOrder(b))) {
      const { path, after } = change;
      if (after && !failed.has(change) && this.#attempt(change, () => this.#put(change, after)))
        this.#result.written.push(path);
    }
  }

  /** Runs `action` if the change is still to be made. Returns true if it ran and succeeded. */
  #attempt(change: EntryChange, action: () => void): boolean {
    try {
      const state = this.#judge(change);
      if (state === "changed") throw new Error(CHANGED_MEANWHILE);
      if (state === "pending") action();
      return state === "pending";
    } catch (error) {
      const code = errorCode(error) ?? "";
      const reason = diskFullError("", error) ? DISK_FULL : (REASONS[code] ?? errorMessage(error));
      const isUsersDoing = reason === CHANGED_MEANWHILE || ["ENOTEMPTY", "ENOENT", "ENOTDIR"].includes(code);
      this.#hasFailed ||= !isUsersDoing || isGitObject(change.path);
      this.#result.left.push({ path: change.path, reason });
      return false;
    }
  }

  #judge(change: EntryChange): "done" | "pending" | "changed" {
    const { path, before, after } = change;
    const now = readCurrentEntry(change, this.opened);
    if (isSameEntry(after, now)) return "done";
    if (isSameEntry(before, now) || (!now && swapsFolder(change))) return "pending";
    if (isUnlockedForm(after, now) || isUnlockedForm(before, now)) return "pending";
    // A git object's name stands for its content, though git may have compressed it differently.
    if (isGitObject(path) && !before && now?.kind === after?.kind) return "done";
    if (!isIndex(path)) return "changed";
    if (stagesSameAs(path, before, this.objects)) return "pending";
    return stagesSameAs(path, after, this.objects) ? "done" : "changed";
  }

  #put(change: EntryChange, after: SnapshotEntry): void {
    const { path } = change;
    if (after.kind !== "folder" || readSnapshotEntry(path)?.kind !== "folder") this.replace(change, after);
    if (after.kind === "folder") this.opened.open(path, after.mode);
  }

  #create(temporary: Buffer, entry: SnapshotEntry): void {
    const setOwner = (): void => {
      if (process.getuid?.() === 0) lchownSync(temporary, ...entry.owner);
    };
    if (entry.kind === "other") throw new Error("it is a socket, a pipe or a device");
    if (entry.kind === "file") {
      withFile(temporary, "wx", (file) => {
        this.objects.copyTo(file, entry.hash ?? "", entry.size);
        setOwner();
        fchmodSync(file, entry.mode);
        if (entry.modifiedMs) futimesSync(file, new Date(), Math.min(entry.modifiedMs, Date.now()) / 1000);
      });
      return;
    }
    if (entry.kind === "link") symlinkSync(rawToBytes(entry.target ?? ""), temporary);
    else {
      mkdirSync(temporary, 0o700);
      withFile(temporary, FOLDER_ITSELF, (folder) => fchmodSync(folder, entry.mode | 0o700));
    }
    setOwner();
  }

  #flush(): void {
    flushFileSystems(this.#result.written.map((path) => toText(dirname(path))));
  }
}

const FOLDER_ITSELF = constants.O_RDONLY | constants.O_DIRECTORY | constants.O_NOFOLLOW;

/** True if `now` is the folder `entry`, as a killed write leaves it: with full access for its owner. */
export function isUnlockedForm(entry: SnapshotEntry | undefined, now: SnapshotEntry | undefined): boolean {
  return entry?.kind === "folder" && now?.kind === "folder" && now.mode === (entry.mode | 0o700);
}

function mustRemove(change: EntryChange): boolean {
  return !change.after || swapsFolder(change);
}

/** Folders, then files that shrink, git's objects, other files, and the index after the refs. */
function writingOrder({ path, before, after }: EntryChange): number {
  if (after?.kind === "folder") return 0;
  if (isGitState(path)) return isIndex(path) ? 5 : 4;
  if ((after?.size ?? 0) < (before?.size ?? 0)) return 1;
  return isGitObject(path) ? 2 + Number(path.endsWith(".idx")) / 2 : 3; // Git finds a pack by its index.
}

function removeEntry(entry: Buffer): void {
  (tryLstat(entry)?.isDirectory() ? rmdirSync : unlinkSync)(entry);
}

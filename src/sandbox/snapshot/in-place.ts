// Restores a file by writing into it, where a rename will not do: when the run wrote through a hard link, which
// also changed the file's other names, and when a full disk has no room for a second copy.
//
// Such a write is not atomic. An empty marker file stands beside the file while it lasts, so that a later `undo`
// can tell a half-written file from one that the user has shortened.
import { chmodSync, constants, fstatSync, fsyncSync, statSync, unlinkSync } from "node:fs";
import { dirname } from "node:path";
import { diskFullError, syncFolder, withFile } from "../../base/files.js";
import { tryLstat } from "../../base/paths.js";
import { O_PATH, type RawPath, rawToBytes } from "../workspace/raw-paths.js";
import {
  type EntryChange,
  isSameEntry,
  readSnapshotEntry,
  type SnapshotEntry,
  withContent,
} from "./entries.js";
import type { UnlockedFolders } from "./folders.js";
import { isGitState } from "./git-state.js";
import { DAMAGED_COPY, hashContent, type SnapshotObjects } from "./objects.js";
import { CHANGED_MEANWHILE, ChangeWriter, readCurrentEntry, temporaryName } from "./restore.js";

const OWNER_WRITE = 0o200;

/** The writer of `undo`. For it, a change's `after` is the file as the snapshot has it. */
export class InPlaceWriter extends ChangeWriter {
  /** The inodes that have gained a name. It may be the user's copy of the run's version, which must not change. */
  readonly #withNewNames = new Set<number>();

  protected override replace(change: EntryChange, original: SnapshotEntry): void {
    const now = readSnapshotEntry(change.path);
    const isFile = now?.kind === "file" && original.kind === "file";
    const isShared = isFile && now.inode === original.inode && now.links && original.links;
    if (isShared && (now.links ?? 0) > (original.links ?? 0)) this.#withNewNames.add(now.inode);
    if (isShared && !this.#withNewNames.has(now.inode)) {
      this.#rewrite(change, original);
      return;
    }
    try {
      super.replace(change, original);
    } catch (error) {
      const mayRewrite = isFile && !now.links && !isGitState(change.path) && diskFullError("", error);
      if (!mayRewrite || !this.#freesRoom(change.path, original)) throw error;
      this.#rewrite(change, original);
    }
  }

  #freesRoom(path: RawPath, { hash = "" }: SnapshotEntry): boolean {
    const isHalfWritten = tryLstat(rawToBytes(markerPath(path))) !== undefined;
    return (
      isHalfWritten || (tryLstat(rawToBytes(path))?.blocks ?? 0) >= statSync(this.objects.path(hash)).blocks
    );
  }

  /** Writes only to the very inode that was compared, because it opens it through a descriptor. */
  #rewrite(change: EntryChange, { hash = "", size, mode }: SnapshotEntry): void {
    if (!this.objects.isIntact(hash, size)) throw new Error(DAMAGED_COPY);
    this.opened.at(change.path, (entry, folder) =>
      withFile(entry, O_PATH | constants.O_NOFOLLOW, (handle) => {
        const [status, now] = [fstatSync(handle), readCurrentEntry(change, this.opened)];
        if (!status.isFile() || status.ino !== now?.inode || !isSameEntry(change.before, now))
          throw new Error(CHANGED_MEANWHILE);
        const held = `/proc/self/fd/${handle}`;
        if (now.hash !== hash) {
          const marker = rawToBytes(`${folder}/${markerName(change.path)}`);
          if (!tryLstat(marker)) withFile(marker, "wx", () => {});
          syncFolder(folder);
          if (!(status.mode & OWNER_WRITE)) chmodSync(held, status.mode | OWNER_WRITE);
          withFile(held, constants.O_WRONLY | constants.O_TRUNC, (file) => {
            this.objects.copyTo(file, hash, size);
            fsyncSync(file);
          });
        }
        if ((fstatSync(handle).mode & 0o7777) !== mode) chmodSync(held, mode);
      }),
    );
  }
}

/** The inodes of the run's files that an interrupted `undo` has half restored. */
export function findHalfWritten(changes: readonly EntryChange[], objects: SnapshotObjects): Set<number> {
  const halfWritten = changes.filter((change) => hasMarker(change) && isHalfWritten(change, objects));
  return new Set(halfWritten.map(({ after }) => after?.inode ?? 0));
}

/** Removes the markers of the files that are whole. */
export function removeMarkers(
  changes: readonly EntryChange[],
  objects: SnapshotObjects,
  opened: UnlockedFolders,
): void {
  for (const change of changes.filter(hasMarker)) {
    if (isHalfWritten(change, objects)) continue;
    try {
      opened.at(markerPath(change.path), (marker) => unlinkSync(marker));
    } catch {
      // The file is whole, and the next undo tries again.
    }
  }
}

export function isMarker(path: RawPath): boolean {
  return /\/\.lorica-[0-9a-f]{32}-rewriting$/.test(path);
}

function markerName(path: RawPath): string {
  return `${temporaryName(path)}-rewriting`;
}

function markerPath(path: RawPath): RawPath {
  return `${dirname(path)}/${markerName(path)}`;
}

function hasMarker({ path, before, after }: EntryChange): boolean {
  return (
    before?.kind === "file" && after?.kind === "file" && tryLstat(rawToBytes(markerPath(path))) !== undefined
  );
}

/** True if the file is as `#rewrite` leaves it between two of its steps. */
function isHalfWritten({ path, before, after }: EntryChange, objects: SnapshotObjects): boolean {
  const found = readSnapshotEntry(path);
  if (!before?.hash || !after || found?.kind !== "file" || found.inode !== after.inode) return false;
  const now = { ...found, hash: withContent(path, (file) => hashContent(file, found.size)) };
  if (isSameEntry(before, now)) return false;
  if (now.hash === after.hash && now.mode !== after.mode) return now.mode === (after.mode | OWNER_WRITE);
  if (now.size > before.size || !objects.has(before.hash, before.size)) return false;
  return now.hash === withFile(objects.path(before.hash), "r", (file) => hashContent(file, now.size));
}

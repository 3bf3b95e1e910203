// The project's files as they are while a draft is being applied, and the writes that take them to their targets.
import { readdirSync } from "node:fs";
import { dirname } from "node:path";
import { ancestors } from "../../base/paths.js";
import {
  byPath,
  type EntryChange,
  isSameEntry,
  type SnapshotEntry,
  withOpenFolder,
} from "../snapshot/entries.js";
import { UnlockedFolders } from "../snapshot/folders.js";
import type { SnapshotObjects } from "../snapshot/objects.js";
import { readCurrentEntry } from "../snapshot/restore.js";
import type { RawPath } from "../workspace/raw-paths.js";
import { storeFile } from "./changes.js";

type Targets = Map<RawPath, SnapshotEntry | undefined>;

export class ProjectFiles {
  readonly #entries = new Map<RawPath, SnapshotEntry | undefined>();

  constructor(private readonly objects: SnapshotObjects) {}

  /**
   * What is at a path, with its content stored so that it can be put back. No link is followed. Each path is read
   * once, and the writer refuses a path that has changed since.
   */
  read(change: EntryChange): SnapshotEntry | undefined {
    const { path } = change;
    if (!this.#entries.has(path))
      this.#entries.set(path, storeFile(path, readCurrentEntry(change, new UnlockedFolders()), this.objects));
    return this.#entries.get(path);
  }

  /**
   * Returns the writes for the files in `targets`, with the folders that they need and the draft's changes to
   * `folders`. A file that something of the user's is in the way of becomes a conflict instead.
   */
  planWrites(
    targets: Targets,
    folders: readonly EntryChange[],
    conflicts: Map<RawPath, string>,
  ): EntryChange[] {
    const now = (path: RawPath): SnapshotEntry | undefined => this.read({ path });
    const isRemoved = (path: RawPath): boolean => targets.has(path) && !targets.get(path);
    const refuse = (path: RawPath, reason: string): void => {
      targets.delete(path);
      conflicts.set(path, reason);
    };
    const isBlocked = (path: RawPath): boolean =>
      ancestors(path).some(
        (folder) =>
          targets.get(folder) || (now(folder) && now(folder)?.kind !== "folder" && !isRemoved(folder)),
      );
    for (const [path, target] of targets) {
      if (now(path)?.kind === "folder" && !target) targets.delete(path);
      else if (isSameEntry(now(path), target)) targets.delete(path);
      else if (now(path)?.kind === "other" || (now(path)?.kind === "file" && !now(path)?.hash))
        refuse(path, "yours cannot be read, so it could not be put back");
      else if (target && isBlocked(path))
        refuse(path, "you have a file or a link where the draft has its folder");
    }

    const writes: Targets = new Map(targets);
    const needed = new Set([...targets].flatMap(([path, target]) => (target ? ancestors(path) : [])));
    const becomesEmpty = (folder: RawPath): boolean =>
      !needed.has(folder) &&
      (withOpenFolder(folder, (held) =>
        readdirSync(held, "latin1").every(
          (name) => writes.has(`${folder}/${name}`) && !writes.get(`${folder}/${name}`),
        ),
      ) ??
        false);
    for (const { path, before, after } of folders.toSorted(byPath).reverse()) {
      const isFolder = now(path)?.kind === "folder";
      if (after?.kind !== "folder") {
        if (isFolder && !writes.has(path) && becomesEmpty(path)) writes.set(path, undefined);
      } else if (
        isFolder
          ? before?.mode === now(path)?.mode
          : before?.kind !== "folder" && (!now(path) || isRemoved(path)) && !isBlocked(path)
      ) {
        writes.set(path, after);
        for (const folder of ancestors(path)) needed.add(folder);
      }
    }
    for (const [path, target] of targets)
      if (target && now(path)?.kind === "folder" && !becomesEmpty(path)) {
        refuse(path, "you have a folder there with other files in it");
        writes.delete(path);
      }
    for (const path of [...needed].sort())
      if (now(path)?.kind !== "folder" && !writes.get(path))
        writes.set(path, writes.get(dirname(path)) ?? now(dirname(path)));

    return Array.from(writes, ([path, after]) => ({
      path,
      before: now(path),
      after: after && this.asWritten(path, after),
    }))
      .filter(({ before, after }) => !isSameEntry(before, after))
      .sort(byPath);
  }

  /** An entry as it is to be written: with the project's owner, and with no bit that would raise privileges. */
  asWritten(path: RawPath, entry: SnapshotEntry): SnapshotEntry {
    const nearest = [path, ...ancestors(path)].map((step) => this.read({ path: step })).find(Boolean);
    const { links: _, ...rest } = entry;
    return {
      ...rest,
      mode: entry.mode & (entry.kind === "folder" ? 0o3777 : 0o777),
      owner: nearest?.owner ?? entry.owner,
      inode: 0,
      changedMs: 0,
    };
  }
}

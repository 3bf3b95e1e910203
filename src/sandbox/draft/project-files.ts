// The project's files as they are while a draft is being applied, and the writes that take them to their targets.
import { readdirSync } from "node:fs";
import { dirname } from "node:path";
import { ancestors } from "../../base/paths.js";
import {
  byPath,
  type EntryChange,
  isSameEntry,
  readSnapshotEntry,
  type SnapshotEntry,
  withOpenFolder,
} from "../snapshot/entries.js";
import { UnlockedFolders } from "../snapshot/folders.js";
import type { SnapshotObjects } from "../snapshot/objects.js";
import { readCurrentEntry } from "../snapshot/restore.js";
import type { RawPath } from "../workspace/raw-paths.js";
import { storeFile } from "./changes.js";

/** What each path should become. Undefined removes it. */
export type Targets = Map<RawPath, SnapshotEntry | undefined>;

/** The draft's changes to folders. */
export interface FolderChanges {
  /** These land for their own sake, even if the folder is empty. */
  readonly wanted: readonly EntryChange[];
  /** These land where a file's removal leaves the folder empty, or a new file needs it. */
  readonly all: readonly EntryChange[];
  /** The folders that the user has changed too. As in git, one goes if the two sides together have emptied it. */
  readonly shared: ReadonlySet<RawPath>;
}

export function unlessFolder(entry: SnapshotEntry | undefined): SnapshotEntry | undefined {
  return entry?.kind === "folder" ? undefined : entry;
}

export function isUnreadable(entry: SnapshotEntry | undefined): boolean {
  return entry?.kind === "other" || (entry?.kind === "file" && !entry.hash);
}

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

  /** True if the file or link at `path` is not yet as `target`. */
  differs(path: RawPath, target: SnapshotEntry | undefined): boolean {
    return !isSameEntry(unlessFolder(this.read({ path })), target);
  }

  /** Returns the files in `targets` that something of the user's is in the way of, each with the reason. */
  findObstacles(targets: Targets): Map<RawPath, string> {
    const obstacles = new Map<RawPath, string>();
    for (const [path, target] of targets) {
      if (!this.differs(path, target)) continue;
      if (isUnreadable(this.read({ path })))
        obstacles.set(path, "yours cannot be read, so it could not be put back");
      else if (target && this.findFileAbove(path, targets))
        obstacles.set(path, "you have a file or a link where the draft has its folder");
      else if (target && this.#isFolder(path) && this.#keepsFiles(path, targets))
        obstacles.set(path, "you have a folder there with other files in it");
    }
    return obstacles;
  }

  /** Returns the path above `path` at which there would be something other than a folder. */
  findFileAbove(path: RawPath, targets: Targets): RawPath | undefined {
    return ancestors(path).find((step) =>
      unlessFolder(targets.has(step) ? targets.get(step) : this.read({ path: step })),
    );
  }

  /** Returns the writes for the files in `targets`, which must have no obstacles, and for their folders. */
  planWrites(targets: Targets, folders: FolderChanges): EntryChange[] {
    const writes: Targets = new Map([...targets].filter(([path, target]) => this.differs(path, target)));
    for (const [path, target] of [...writes]) if (target) this.#removeFoldersIn(path, writes);
    for (const change of folders.wanted)
      if (this.#takesFolder(change, writes)) writes.set(change.path, change.after);
    const needed = new Set([...writes].flatMap(([path, target]) => (target ? ancestors(path) : [])));
    this.#removeEmptied(folders, needed, writes);
    const drafts = new Map(
      folders.all.flatMap(({ path, after }) => (after?.kind === "folder" ? [[path, after]] : [])),
    );
    for (const path of [...needed].sort())
      if (!this.#isFolder(path) && !writes.get(path))
        writes.set(path, drafts.get(path) ?? writes.get(dirname(path)) ?? this.read({ path: dirname(path) }));

    return Array.from(writes, ([path, after]) => ({
      path,
      before: this.read({ path }),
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

  /** True for a new folder that nothing is in the way of, and for a new mode if the user has kept the old one. */
  #takesFolder({ path, before, after }: EntryChange, writes: Targets): boolean {
    if (after?.kind !== "folder" || writes.get(path)) return false;
    const now = this.read({ path });
    if (before?.kind === "folder") return isSameEntry(before, now) && !this.findFileAbove(path, writes);
    return (!now || writes.has(path)) && !this.findFileAbove(path, writes);
  }

  /** Removes the folders that the draft has removed or helped to empty, unless something will still be in them. */
  #removeEmptied(
    { wanted, all, shared }: FolderChanges,
    needed: ReadonlySet<RawPath>,
    writes: Targets,
  ): void {
    const above = new Set([...writes.keys()].flatMap(ancestors));
    const selected = new Set(wanted.map(({ path }) => path));
    const gone = all
      .filter(({ before, after }) => before?.kind === "folder" && after?.kind !== "folder")
      .map(({ path }) => path);
    const candidates = [
      ...gone.filter((path) => above.has(path) || selected.has(path)),
      ...[...shared].filter((path) => above.has(path)),
    ];
    const isRemoved = ({ path }: { path: RawPath }): boolean => writes.has(path) && !writes.get(path);
    for (const path of candidates.sort().reverse()) {
      if (needed.has(path) || writes.has(path) || !this.#isFolder(path)) continue;
      if (this.#list(path)?.every(isRemoved)) writes.set(path, undefined);
    }
  }

  /** Makes room for a file at `path`, if there are only folders below it. */
  #removeFoldersIn(path: RawPath, writes: Targets): void {
    for (const inner of this.#isFolder(path) ? (this.#list(path) ?? []) : []) {
      if (!inner.isFolder) continue;
      writes.set(inner.path, undefined);
      this.#removeFoldersIn(inner.path, writes);
    }
  }

  /** True if a file would remain at any depth below `folder`, or if that cannot be told. */
  #keepsFiles(folder: RawPath, targets: Targets): boolean {
    const remains = ({ path, isFolder }: { path: RawPath; isFolder: boolean }): boolean =>
      isFolder ? this.#keepsFiles(path, targets) : !targets.has(path) || !!targets.get(path);
    return this.#list(folder)?.some(remains) ?? true;
  }

  #list(folder: RawPath): { path: RawPath; isFolder: boolean }[] | undefined {
    const names = withOpenFolder(folder, (held) => readdirSync(held, "latin1"));
    const paths = names?.map((name) => `${folder}/${name}`);
    return paths?.map((path) => ({ path, isFolder: readSnapshotEntry(path)?.kind === "folder" }));
  }

  #isFolder(path: RawPath): boolean {
    return this.read({ path })?.kind === "folder";
  }
}

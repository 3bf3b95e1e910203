// The sweep after a run reads the status of every file, and so would the snapshot's comparison. This lets one
// reading serve both.
import type { Stats } from "node:fs";
import { dirname } from "node:path";
import type { FolderEntry } from "../workspace/list-folder.js";
import { type RawPath, toRaw } from "../workspace/raw-paths.js";
import type { WalkArea, WalkedFolder } from "../workspace/walk.js";
import { digestOf, PART_ENTRIES_MAX, type PartReference } from "./listing.js";
import { readEntries } from "./scan.js";

/** The folders whose entries another walk has found to be exactly as a capture lists them. */
export class UnchangedFolders {
  readonly #found = new Map<RawPath, WalkedFolder>();
  /** The folders that a capture lists differently from what a walk sees. */
  readonly #special: ReadonlySet<RawPath>;

  constructor(
    { roots, excluded }: WalkArea,
    private readonly stored: ReadonlyMap<RawPath, readonly PartReference[]>,
  ) {
    this.#special = new Set([...roots, ...excluded].map((path) => dirname(toRaw(path))));
  }

  /** True if no entry of the folder has been added, removed or changed since the capture. */
  check(folder: WalkedFolder): boolean {
    const { path, entries } = folder;
    const parts = this.stored.get(path);
    if (this.#special.has(path) || parts?.length !== Math.ceil(entries.length / PART_ENTRIES_MAX))
      return false;
    for (let start = 0; start < entries.length; start += PART_ENTRIES_MAX) {
      const names = entries.slice(start, start + PART_ENTRIES_MAX).map(({ name }) => name);
      const digest = digestOf(path, readEntries(path, names));
      if (!parts.some((part) => part[1] === digest)) return false;
    }
    this.#found.set(path, { ...folder, entries: entries.filter((entry) => entry.isDirectory()) });
    return true;
  }

  /** Returns the subfolders of an unchanged folder, unless an entry has been added or removed since the check. */
  subfoldersOf(path: RawPath, { ino, ctimeMs }: Stats): readonly FolderEntry[] | undefined {
    const found = this.#found.get(path);
    return found?.inode === ino && found.changedMs === ctimeMs ? found.entries : undefined;
  }
}

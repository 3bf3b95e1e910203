import type { Stats } from "node:fs";
import { basename, dirname } from "node:path";
import { tryLstat } from "../../base/paths.js";
import type { RecordedChange } from "../../record/events.js";
import { CompactEntry, type FolderEntry } from "./list-folder.js";
import { type RawPath, rawToBytes, toRaw, toText } from "./raw-paths.js";
import { childPath, type WalkedFolder } from "./walk.js";

export type { RecordedChange as Change };

/**
 * Changed files, grouped by folder. The names are joined by "/" to save memory: a run may change millions.
 */
type NamesByFolder = [how: RecordedChange["how"], folder: RawPath, names: string][];

/** A folder as the first walk saw it. */
interface Listing {
  readonly inode: number;
  readonly changedMs: number;
  readonly names: string;
  /** The names of its subfolders. Undefined if it also has links or special files. */
  readonly folders: string | undefined;
  lookup?: Set<string>;
}

/** On some file systems, two changes that are less than two seconds apart can leave the same ctime. */
const SETTLED_MS = 2500;

function fileNames(folder: WalkedFolder): string[] {
  return folder.entries.filter((entry) => !entry.isDirectory()).map((entry) => entry.name);
}

function split(names: string): string[] {
  return names ? names.split("/") : [];
}

/**
 * Finds the files that changed between a walk before the run and a walk after it. The first walk records only
 * names, so that the run starts quickly. The second reads each file's ctime, which a program cannot set.
 */
export class ChangeFinder {
  readonly #before = new Map<RawPath, Listing>();
  readonly #found: NamesByFolder = [];
  readonly #startedMs = Date.now();

  noteBefore(folder: WalkedFolder): void {
    const { path, inode, changedMs, entries } = folder;
    const others = entries.filter((entry) => !entry.isFile());
    const folders = others.every((entry) => entry.isDirectory())
      ? others.map(({ name }) => name).join("/")
      : undefined;
    this.#before.set(path, { inode, changedMs, names: fileNames(folder).join("/"), folders });
  }

  /** Returns a folder's entries as the first walk saw them, if its status shows that they are still the same. */
  recall(path: RawPath, { ino, ctimeMs }: Stats): FolderEntry[] | undefined {
    const before = this.#before.get(path);
    const isSame =
      before?.inode === ino && before.changedMs === ctimeMs && ctimeMs < this.#startedMs - SETTLED_MS;
    if (!isSame || before.folders === undefined) return undefined;
    return [
      ...split(before.names).map((name) => new CompactEntry(name, "file")),
      ...split(before.folders).map((name) => new CompactEntry(name, "folder")),
    ].sort((a, b) => (a.name < b.name ? -1 : 1));
  }

  /**
   * True if the first walk saw a file at `path`. Call it before the second walk, which consumes that data.
   */
  wasThere(path: string): boolean {
    const raw = toRaw(path);
    const before = this.#before.get(dirname(raw));
    if (!before) return false;
    before.lookup ??= new Set(split(before.names));
    return before.lookup.has(basename(raw));
  }

  wasFolder(path: string): boolean {
    return this.#before.has(toRaw(path));
  }

  /**
   * `knownAs` is the path under which the run knew the folder, if it has been moved from outside since.
   * `isUnchanged` saves reading the files' statuses if the caller has just done that.
   */
  noteAfter(folder: WalkedFolder, knownAs = folder.path, isUnchanged = false): void {
    const before = this.#before.get(knownAs);
    this.#before.delete(knownAs);
    const gone = new Set(split(before?.names ?? ""));
    const added: string[] = [];
    const modified: string[] = [];
    for (const name of fileNames(folder)) {
      if (!gone.delete(name)) added.push(name);
      // If another folder was moved into this one's place, its files keep their old ctimes, so compare inodes
      // too.
      else if (
        before?.inode !== folder.inode ||
        (!isUnchanged && this.#changedSinceStart(childPath(folder.path, name)))
      )
        modified.push(name);
    }
    this.#add("added", knownAs, added);
    this.#add("modified", knownAs, modified);
    this.#add("removed", knownAs, [...gone]);
  }

  /**
   * Lists the changes. Call it after the second walk. `roots` are checked separately because a root can be a
   * single file, which no walk visits. Paths in `restored` are back in their original state and are omitted.
   */
  *changes(roots: readonly string[], restored: ReadonlySet<string>): Generator<RecordedChange> {
    for (const [folder, { names }] of this.#before) this.#found.push(["removed", folder, names]);
    this.#before.clear();
    for (const [how, folder, names] of this.#found) {
      for (const name of split(names)) {
        const path = toText(childPath(folder, name));
        if (!restored.has(path)) yield { how, path };
      }
    }
    for (const path of roots) {
      if (tryLstat(path)?.isFile() && this.#changedSinceStart(toRaw(path))) yield { how: "modified", path };
    }
  }

  #changedSinceStart(path: RawPath): boolean {
    return (tryLstat(rawToBytes(path))?.ctimeMs ?? 0) > this.#startedMs + 1; // The clock reads whole milliseconds.
  }

  #add(how: RecordedChange["how"], folder: RawPath, names: readonly string[]): void {
    if (names.length > 0) this.#found.push([how, folder, names.join("/")]);
  }
}

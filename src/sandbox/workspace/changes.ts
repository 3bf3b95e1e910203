import { basename, dirname } from "node:path";
import { tryLstat } from "../../base/paths.js";
import type { RecordedChange } from "../../record/events.js";
import { type RawPath, rawToBytes, toRaw, toText } from "./raw-paths.js";
import { childPath, type WalkedFolder } from "./walk.js";

export type { RecordedChange as Change };

/**
 * Changed files, grouped by folder. The names are joined by "/" to save memory: a run may change millions.
 */
type NamesByFolder = [how: RecordedChange["how"], folder: RawPath, names: string][];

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
  readonly #before = new Map<RawPath, { inode: number; names: string; lookup?: Set<string> }>();
  readonly #found: NamesByFolder = [];
  readonly #startedMs = Date.now();

  noteBefore(folder: WalkedFolder): void {
    this.#before.set(folder.path, { inode: folder.inode, names: fileNames(folder).join("/") });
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

  /** `knownAs` is the path under which the run knew the folder, if it has been moved from outside since. */
  noteAfter(folder: WalkedFolder, knownAs = folder.path): void {
    const before = this.#before.get(knownAs);
    this.#before.delete(knownAs);
    const gone = new Set(split(before?.names ?? ""));
    const added: string[] = [];
    const modified: string[] = [];
    for (const name of fileNames(folder)) {
      if (!gone.delete(name)) added.push(name);
      // If another folder was moved into this one's place, its files keep their old ctimes, so compare inodes
      // too.
      else if (before?.inode !== folder.inode || this.#changedSinceStart(childPath(folder.path, name)))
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

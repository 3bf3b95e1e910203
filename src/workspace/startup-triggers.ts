import { basename, dirname } from "node:path";
import type { RawPath } from "./raw.js";
import { childOf, type Folder } from "./walk.js";

const INSTALLED_PACKAGE = /\/(?:node_modules|site-packages)\//;

/** What a coding agent reads, in any folder that it is started in, and may run. Names are in lower case. */
export interface StartupNames {
  /** All that lies in one of these counts. */
  readonly folders: readonly string[];
  /** Entries of those that hold whole checkouts, and are judged like any other folder. */
  readonly checkouts: readonly string[];
  readonly files: readonly string[];
}

export class StartupFinder {
  readonly triggers: RawPath[] = [];
  readonly #within = new Set<RawPath>();

  constructor(private readonly names: StartupNames) {}

  note({ path, entries }: Folder): void {
    // Many published packages hold their authors' settings. A package's code runs unchecked anyway.
    if (INSTALLED_PACKAGE.test(path) && !this.#within.has(dirname(path))) return;
    const { folders, checkouts, files } = this.names;
    const nameOf = (folder: RawPath): string => basename(folder).toLowerCase();
    const above = dirname(path);
    // Only of an outermost one: a host looks for commands and agents at any depth.
    const holdsCheckouts =
      checkouts.includes(nameOf(path)) &&
      folders.includes(nameOf(above)) &&
      !this.#within.has(dirname(above));
    const isWithin = folders.includes(nameOf(path)) || (this.#within.has(above) && !holdsCheckouts);
    if (isWithin) this.#within.add(path);
    for (const entry of entries) {
      const name = entry.name.toLowerCase();
      if (
        !entry.isDirectory() &&
        (isWithin || files.includes(name) || (folders.includes(name) && entry.isSymbolicLink()))
      )
        this.triggers.push(childOf(path, entry.name));
    }
  }
}

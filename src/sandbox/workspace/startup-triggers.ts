import { basename, dirname } from "node:path";
import { isInInstalledPackage, isWithin } from "../../base/paths.js";
import { type RawPath, toText } from "./raw.js";
import { childOf, type Folder } from "./walk.js";

/** What a coding agent reads, in any folder that it is started in, and may run. Names are in lower case. */
export interface StartupNames {
  /** All that lies in one of these counts. */
  readonly folders: readonly string[];
  /** Entries of those that hold whole checkouts, and are judged like any other folder. */
  readonly checkouts: readonly string[];
  /** Each is a name, or a folder's name and a name with a slash between them. */
  readonly files: readonly string[];
  /** Real paths at and below which nothing counts. */
  readonly exempt?: readonly string[];
}

export function isExempt(path: RawPath, { exempt = [] }: StartupNames): boolean {
  return exempt.some((each) => isWithin(toText(path), each));
}

export class StartupFinder {
  readonly triggers: RawPath[] = [];
  readonly #within = new Set<RawPath>();

  constructor(private readonly names: StartupNames) {}

  note({ path, entries }: Folder): void {
    // Many published packages hold their authors' settings. A package's code runs unchecked anyway.
    if (isInInstalledPackage(path) && !this.#within.has(dirname(path))) return;
    const { folders, checkouts, files } = this.names;
    const nameOf = (folder: RawPath): string => basename(folder).toLowerCase();
    const above = dirname(path);
    // Only of an outermost one: a host looks for commands and agents at any depth.
    const holdsCheckouts =
      checkouts.includes(nameOf(path)) &&
      folders.includes(nameOf(above)) &&
      !this.#within.has(dirname(above));
    const isInAgentFolder = folders.includes(nameOf(path)) || (this.#within.has(above) && !holdsCheckouts);
    if (isInAgentFolder) this.#within.add(path);
    const prefix = `${nameOf(path)}/`;
    const namesHere = files.map((file) => (file.startsWith(prefix) ? file.slice(prefix.length) : file));
    const leadsToOne = (name: string): boolean =>
      folders.includes(name) || files.some((file) => file.startsWith(`${name}/`));
    for (const entry of entries) {
      if (entry.isDirectory()) continue;
      const name = entry.name.toLowerCase();
      const counts =
        isInAgentFolder || namesHere.includes(name) || (entry.isSymbolicLink() && leadsToOne(name));
      if (counts && !isExempt(childOf(path, entry.name), this.names))
        this.triggers.push(childOf(path, entry.name));
    }
  }
}

// Finds the files that a coding agent such as Claude Code would act on when it starts, outside the sandbox.
import { basename, dirname } from "node:path";
import { ancestors, isInInstalledPackage, isWithin } from "../../base/paths.js";
import { type RawPath, toText } from "./raw-paths.js";
import { childPath, type WalkedFolder } from "./walk.js";

/**
 * The names, in lower case, of the settings that a coding agent reads in any folder that it is started in.
 */
export interface StartupNames {
  /** Settings folders, such as `.claude` or `.github/hooks`. Every file inside one is a trigger. */
  readonly folders: readonly string[];
  /** Subfolders of a settings folder that hold whole checkouts. They are checked like ordinary folders. */
  readonly checkouts: readonly string[];
  /** Settings files, each given as `name` or `folder/name`. */
  readonly files: readonly string[];
  /** Files in a settings folder that run nothing, each given as `folder/name`. */
  readonly harmless?: readonly string[];
  /** Real paths at and below which no file is a trigger. */
  readonly exempt?: readonly string[];
}

export function isExempt(path: RawPath, { exempt = [] }: StartupNames): boolean {
  return exempt.some((each) => isWithin(toText(path), each));
}

/** True if `path` is itself a settings folder. */
export function isSettingsFolder(path: RawPath, { folders }: StartupNames): boolean {
  const lowerCase = path.toLowerCase();
  return folders.some((name) => lowerCase.endsWith(`/${name}`));
}

/** Like `StartupFinder`, for one file or link below `top`, which need not exist. */
export function isStartupPath(names: StartupNames, top: RawPath, path: RawPath, isLink: boolean): boolean {
  const finder = new StartupFinder(names);
  const entry = {
    name: basename(path),
    isDirectory: () => false,
    isFile: () => !isLink,
    isSymbolicLink: () => isLink,
  };
  for (const folder of ancestors(path)
    .filter((each) => isWithin(each, top))
    .reverse())
    finder.note({ path: folder, inode: 0, changedMs: 0, entries: folder === dirname(path) ? [entry] : [] });
  return finder.triggers.length > 0;
}

/** Collects start-up triggers during a walk. `note` must see each folder after its parent. */
export class StartupFinder {
  readonly triggers: RawPath[] = [];
  readonly #settingsFolders = new Set<RawPath>();

  constructor(private readonly names: StartupNames) {}

  note({ path, entries }: WalkedFolder): void {
    // Skip installed packages. Many ship their authors' settings, and a package's code runs unchecked anyway.
    if (isInInstalledPackage(path) && !this.#settingsFolders.has(dirname(path))) return;
    const { folders, checkouts, files, harmless = [] } = this.names;
    const nameOf = (folder: RawPath): string => basename(folder).toLowerCase();
    const parent = dirname(path);
    // Only an outermost settings folder can hold checkouts. Inside one, a coding agent looks for commands and
    // subagents at any depth.
    const holdsCheckouts =
      checkouts.includes(nameOf(path)) &&
      isSettingsFolder(parent, this.names) &&
      !this.#settingsFolders.has(dirname(parent));
    const isInAgentFolder =
      isSettingsFolder(path, this.names) || (this.#settingsFolders.has(parent) && !holdsCheckouts);
    if (isInAgentFolder) this.#settingsFolders.add(path);
    const prefix = `${nameOf(path)}/`;
    const here = (name: string): string => (name.startsWith(prefix) ? name.slice(prefix.length) : name);
    const namesHere = files.map(here);
    const mayLeadToSettings = (name: string): boolean =>
      folders.map(here).includes(name) || [...folders, ...files].some((each) => each.startsWith(`${name}/`));
    for (const entry of entries) {
      if (entry.isDirectory()) continue;
      const name = entry.name.toLowerCase();
      if (entry.isFile() && harmless.includes(prefix + name)) continue;
      const isTrigger =
        isInAgentFolder || namesHere.includes(name) || (entry.isSymbolicLink() && mayLeadToSettings(name));
      if (isTrigger && !isExempt(childPath(path, entry.name), this.names))
        this.triggers.push(childPath(path, entry.name));
    }
  }
}

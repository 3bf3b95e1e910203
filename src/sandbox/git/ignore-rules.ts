// Decides which paths git ignores, from the text of the ignore files. It runs no program, so it also works on
// stored listings, on folders that an agent controls, and where git is not installed.
import { homedir } from "node:os";
import { basename, dirname, join } from "node:path";
import ignore, { type Ignore } from "ignore";
import { tryLstat } from "../../base/paths.js";
import { type RawPath, rawToBytes, readSmallFile, toRaw, toText } from "../workspace/raw-paths.js";
import { type GitSetting, pathInSetting, userGitFolder } from "./config/user-settings.js";
import { gitFolderOfWorkTree } from "./repository/layout.js";

const BYTE_ORDER_MARK = /^\xef\xbb\xbf/;

/** Where the rules come from. Text has one character for each byte, as paths do. */
export interface IgnoreFiles {
  /** Returns the content of the `.gitignore` in a folder. */
  inFolder(folder: RawPath): string | undefined;
  /** If `folder` is the top of a work tree, returns the rules that apply to all of it. */
  ofWorkTree(folder: RawPath): string | undefined;
}

interface RuleSet {
  readonly folder: RawPath;
  readonly patterns: Ignore;
}

interface FolderState {
  readonly isIgnored: boolean;
  /** The rules for the folder's entries. The first that matches decides. */
  readonly rules: readonly RuleSet[];
}

/** The ignore files on disk. `settings` are the user's git settings, which may name a global file. */
export function ignoreFilesOnDisk(settings: readonly GitSetting[]): IgnoreFiles {
  const named = settings.findLast(({ name }) => name === "core.excludesfile")?.value;
  const global = named ? pathInSetting(named, "/", homedir()) : join(userGitFolder(homedir()), "ignore");
  const read = (path: string): string => readSmallFile(toRaw(path))?.replace(BYTE_ORDER_MARK, "") ?? "";
  return {
    inFolder: (folder) => {
      const file = `${folder}/.gitignore`;
      return tryLstat(rawToBytes(file))?.isFile() ? readSmallFile(file) : undefined;
    },
    ofWorkTree: (folder) => {
      if (!tryLstat(rawToBytes(`${folder}/.git`))) return undefined;
      const gitFolder = gitFolderOfWorkTree(toText(folder));
      return `${read(global)}\n${gitFolder ? read(join(gitFolder, "info/exclude")) : ""}`;
    },
  };
}

/** Git's ignore rules below one folder. It does not know what git tracks, and git never ignores that. */
export class IgnoreRules {
  readonly #folders = new Map<RawPath, FolderState>();

  /** `top` is the top of the work tree, or the project's folder if it has no repository. */
  constructor(
    private readonly top: RawPath,
    private readonly files: IgnoreFiles,
  ) {}

  /** True if a rule ignores the path or a folder above it. */
  ignores(path: RawPath, isFolder: boolean): boolean {
    if (!path.startsWith(`${this.top}/`)) return false;
    const { isIgnored, rules } = this.#stateOf(dirname(path));
    if (isIgnored) return true;
    if (basename(path) === ".git") return false;
    for (const { folder, patterns } of rules) {
      const { ignored, unignored } = testEntry(patterns, path.slice(folder.length + 1), isFolder);
      if (ignored || unignored) return ignored;
    }
    return false;
  }

  #stateOf(folder: RawPath): FolderState {
    const known = this.#folders.get(folder);
    if (known) return known;
    const isIgnored = this.ignores(folder, true);
    const isOpen = !isIgnored && basename(folder) !== ".git";
    const state = { isIgnored, rules: isOpen ? this.#rulesIn(folder) : [] };
    this.#folders.set(folder, state);
    return state;
  }

  #rulesIn(folder: RawPath): RuleSet[] {
    const parse = (text: string | undefined): RuleSet[] => {
      if (!text?.trim()) return [];
      const patterns = ignore({ ignorecase: false, allowRelativePaths: true });
      return [{ folder, patterns: patterns.add(text.replace(BYTE_ORDER_MARK, "")) }];
    };
    const shared = this.files.ofWorkTree(folder);
    const inherits = shared === undefined && folder !== this.top; // A nested repository starts afresh.
    const outer = inherits ? this.#stateOf(dirname(folder)).rules : parse(shared);
    return [...parse(this.files.inFolder(folder)), ...outer];
  }
}

/**
 * Tests an entry whose folder is known not to be ignored. The library would also report a match of a folder
 * above it, though another file's rules have included that folder again. Such an entry counts as unmatched.
 */
function testEntry(patterns: Ignore, path: string, isFolder: boolean): ReturnType<Ignore["test"]> {
  const isFolderMatched = path.includes("/") && patterns.ignores(`${dirname(path)}/`);
  return isFolderMatched ? { ignored: false, unignored: false } : patterns.test(isFolder ? `${path}/` : path);
}

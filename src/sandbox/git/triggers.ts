// Finds git's triggers. A trigger is a file through which git, or a coding agent as it starts, can be made to
// run a program or to write outside the repository.
import { readdirSync } from "node:fs";
import { homedir } from "node:os";
import { basename, dirname, join } from "node:path";
import { tryLstat } from "../../base/paths.js";
import type { FileState } from "../workspace/file-state.js";
import { type RawPath, rawToBytes, readSmallFile, resolveRawPath, toRaw } from "../workspace/raw-paths.js";
import { childPath, type WalkedFolder } from "../workspace/walk.js";
import { parseGitSettings } from "./config/parse.js";

/** The kinds of trigger. `QUARANTINE_REASONS` in workspace/quarantine.ts describes each. */
export type TriggerKind =
  | "config"
  | "hook"
  | "gitfile"
  | "commondir"
  | "rebase"
  | "link"
  | "depth"
  | "startup"
  | "policy"
  | "remote"
  | "index"
  | "rerere";

const IN_GIT_FOLDER = new Map<string, TriggerKind>([
  ["config", "config"],
  ["config.worktree", "config"],
  ["commondir", "commondir"],
  ["hooks", "hook"],
  ["index", "index"],
  ["merge_rr", "rerere"],
]);
const REBASE_STATE = [
  "rebase-merge/git-rebase-todo",
  "rebase-merge/strategy",
  "rebase-apply/apply-opt",
  "sequencer/opts",
];
const INERT_HOOK_FILE = /\.sample$|^\.gitignore$/;
/**
 * The hook that Git LFS installs: a check that LFS is present, a message with no shell expansions, and one
 * call.
 */
const LFS_HOOK =
  /^#!\/bin\/sh\ncommand -v git-lfs >\/dev\/null 2>&1 \|\| \{ (?:echo >&2|printf >&2 "\\n%s\\n\\n") "(?:[\w '(),./-]|\\n)*"; exit 2; \}\ngit lfs (pre-push|post-checkout|post-commit|post-merge) "\$@"\n$/;

/** The files and folders outside any git folder that a git config refers to. Stored in the sweep plan. */
export interface ConfiguredPaths {
  /** The values of `core.hooksPath`. A relative one is checked in every work tree. */
  readonly hookPaths: readonly RawPath[];
  readonly configFiles: readonly RawPath[];
  /** The enclosing work tree of a run that starts in a subfolder. */
  readonly workTrees?: readonly RawPath[] | undefined;
  /** The digests of the user's global settings. Repeating one in a repository changes nothing. */
  readonly globalSettings?: readonly string[] | undefined;
}

/** True if git could use `folder` as a git folder. `has` tests for an entry by its name in lower case. */
export function looksLikeGitFolder(folder: RawPath, has: (name: string) => boolean): boolean {
  return (
    basename(folder).toLowerCase() === ".git" ||
    (has("objects") && has("refs") && (has("head") || has("worktrees"))) ||
    (has("commondir") && has("head"))
  );
}

/** Collects the triggers of every repository during a walk, including nested and bare repositories. */
export class TriggerFinder {
  readonly triggers = new Map<RawPath, TriggerKind>();
  readonly gitFolders = new Set<RawPath>();
  /** The git folders and all folders below them. */
  readonly insideGit = new Set<RawPath>();
  readonly #workTrees: RawPath[] = [];
  readonly #visited = new Set<RawPath>();

  note({ path, entries }: WalkedFolder): void {
    // Ignore case, because on a case-insensitive file system git finds HEAD under any spelling.
    const marks = entries.filter(({ name }) => /^(\.git|head|objects|refs|commondir|worktrees)$/i.test(name));
    const has = (mark: string): boolean => marks.some(({ name }) => name.toLowerCase() === mark);
    const ownName = basename(path).toLowerCase();
    const isGitFolder = looksLikeGitFolder(path, has);
    const insideGit = isGitFolder || this.insideGit.has(dirname(path));
    const holdsHooks = ownName === "hooks" && this.gitFolders.has(dirname(path));
    const holdsRemotes = ["remotes", "branches"].includes(ownName) && this.gitFolders.has(dirname(path));
    this.#visited.add(path);
    if (isGitFolder) this.gitFolders.add(path);
    if (insideGit) this.insideGit.add(path);
    if (has(".git")) this.#workTrees.push(path);
    if (!insideGit && !has(".git")) return;

    for (const entry of entries) {
      if (entry.isDirectory()) continue;
      const name = entry.name.toLowerCase();
      let kind = isGitFolder ? IN_GIT_FOLDER.get(name) : undefined;
      if (name === ".git") kind = "gitfile";
      else if (holdsHooks && !INERT_HOOK_FILE.test(name)) kind = "hook";
      else if (isGitFolder && name.startsWith("sharedindex.")) kind = "index";
      else if (holdsRemotes) kind = "remote";
      else if (insideGit && entry.isSymbolicLink()) kind = "link";
      else if (insideGit && REBASE_STATE.includes(`${ownName}/${name}`)) kind = "rebase";
      if (kind === "index" && entry.isSymbolicLink()) kind = "link";
      if (kind) this.triggers.set(childPath(path, entry.name), kind);
    }
  }

  ofKind(wanted: TriggerKind): RawPath[] {
    return [...this.triggers].filter(([, kind]) => kind === wanted).map(([path]) => path);
  }

  /** Adds the triggers that a config refers to. Call it after the walk. */
  noteConfigured({ hookPaths, configFiles, workTrees = [] }: ConfiguredPaths): void {
    for (const file of configFiles) this.#addPathAndLinks(file, "config");
    // A git folder's `hooks` may itself be a link to a folder elsewhere.
    const linked = [...this.triggers.keys()].filter(
      (path) => basename(path) === "hooks" && this.gitFolders.has(dirname(path)),
    );
    for (const hookPath of [...hookPaths.flatMap(withHuskyScripts), ...linked]) {
      const starts = hookPath.startsWith("/")
        ? [""]
        : [...new Set([...workTrees, ...this.#workTrees, ...this.gitFolders])];
      for (const start of starts) {
        const folder = this.#addPathAndLinks(`${start}/${hookPath}`, "hook");
        if (!folder || !this.#visited.has(folder)) continue;
        for (const entry of readdirSync(rawToBytes(folder), { withFileTypes: true, encoding: "latin1" })) {
          if (!entry.isDirectory() && !INERT_HOOK_FILE.test(entry.name))
            this.triggers.set(childPath(folder, entry.name), "hook");
        }
      }
    }
  }

  /**
   * Adds the links on the way to `path`, and the file at its end, as triggers if they are in the walked area.
   * Returns the real path, or undefined if it does not exist.
   */
  #addPathAndLinks(path: RawPath, kind: TriggerKind): RawPath | undefined {
    let at: RawPath | undefined = "/";
    for (const part of path.split("/").filter(Boolean)) {
      const next = join(at, part);
      if (this.#visited.has(at) && tryLstat(rawToBytes(next))?.isSymbolicLink())
        this.triggers.set(next, "link");
      at = resolveRawPath(at, part);
      if (at === undefined) return undefined;
    }
    if (this.#visited.has(dirname(at)) && !tryLstat(rawToBytes(at))?.isDirectory())
      this.triggers.set(at, kind);
    return at;
  }
}

/**
 * Returns the hook folder, and for husky its parent too: the hooks in .husky/_ just run the scripts in
 * .husky.
 */
export function withHuskyScripts(hookPath: string): string[] {
  return basename(hookPath) === "_" ? [dirname(hookPath), hookPath] : [hookPath];
}

/**
 * Returns `known` plus the hook paths and included files that `configs` refer to, directly or through
 * includes.
 */
export function addConfiguredPaths(known: ConfiguredPaths, configs: readonly RawPath[]): ConfiguredPaths {
  const found = [...configs];
  const hookPaths = new Set(known.hookPaths);
  const configFiles = new Set(known.configFiles);
  const read = new Set<RawPath | undefined>();
  for (const file of found) {
    const real = resolveRawPath("/", file);
    if (read.has(real)) continue;
    read.add(real);
    for (const { key, value } of parseGitSettings(readSmallFile(file) ?? "")) {
      const path = value.replace(/^~(?=\/)/, () => toRaw(homedir()));
      if (key === "core.hookspath") hookPaths.add(path);
      if (key !== "include.path" && key !== "includeif.*.path") continue;
      const included = path.startsWith("/") ? path : `${dirname(file)}/${path}`;
      configFiles.add(included);
      found.push(included);
    }
  }
  return { ...known, hookPaths: [...hookPaths], configFiles: [...configFiles] };
}

/** True for a file in a hooks folder that is never run: a non-executable sample or `.gitignore`. */
export function isInertHookFile(path: RawPath, { mode }: FileState): boolean {
  return INERT_HOOK_FILE.test(basename(path)) && mode !== "link" && !(mode & 0o111);
}

export function isLfsHook(name: string, content: string): boolean {
  return LFS_HOOK.exec(content)?.[1] === name;
}

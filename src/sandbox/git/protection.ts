// Chooses how to protect each file that can make git, a coding agent or Lorica run something, in a way that
// keeps git working.
//
// - A repository's config is read-only. The warden checks each new version and writes it (config/writer.ts).
// - Hooks, and tracked files that are hooks or included config, are replaced by copies (private-copies.ts).
// - Coding agents' settings and the constitution are watched if they are in a work tree
//   (workspace/watched.ts).
// - Everything else is read-only, and a git command that needs to change it is rolled back
//   (atomic-commands.ts).
import { randomUUID } from "node:crypto";
import { dirname, join, resolve } from "node:path";
import { withDiskFullError } from "../../base/files.js";
import { ancestors, isWithin, linksIn, tracePath, tryLstat } from "../../base/paths.js";
import type { FileView } from "../boundary/view.js";
import { copiesFolder } from "../workspace/cleanup.js";
import { makeRealFolder } from "../workspace/file-state.js";
import { isInBaseline } from "../workspace/quarantine.js";
import { type RawPath, toRaw, toText } from "../workspace/raw-paths.js";
import type { Survey } from "../workspace/survey.js";
import type { SweepPlan } from "../workspace/sweep.js";
import { OriginalsReader, type WatchedPath } from "../workspace/watched.js";
import type { GitSettings } from "./config/user-settings.js";
import { makePrivateCopy, type PrivateCopy } from "./private-copies.js";
import { gitFileOfWorktree, isWorktreeFolder, targetOfGitFile } from "./repository/layout.js";
import { listTrackedFiles } from "./repository/tracked.js";
import type { UserRepository } from "./repository/user-history.js";
import { addConfiguredPaths, withHuskyScripts } from "./triggers.js";

/** What the warden needs to decide on a guarded change. All paths are real paths. */
export interface GitGuards {
  readonly repositories: readonly UserRepository[];
  /** Config files that the warden rewrites on request. */
  readonly configs: ReadonlySet<string>;
  /**
   * Files that link a submodule or a worktree in the workspace to its repository. Only git may write them.
   */
  readonly pointers: ReadonlySet<string>;
  readonly copies: readonly PrivateCopy[];
  /** Watched paths that git does not track. They stay guarded until git changes them. */
  readonly untracked: readonly string[];
  /** The watched files of the constitution. */
  readonly policies: readonly string[];
  /** For each git folder, a config file that exists only in the sandbox and applies to that repository. */
  readonly runConfigs: ReadonlyMap<string, string>;
  /** True if the run may reach this remote. */
  readonly isReachable: (url: string) => boolean;
  /** Called with each new version of a config, before it is written. */
  readonly onConfig: (before: string, after: string) => void;
}

export interface ProtectionParts {
  readonly home: string;
  readonly git: string | undefined;
  readonly view: FileView;
  readonly survey: Survey;
  readonly settings: GitSettings;
  readonly repositories: readonly UserRepository[];
  readonly livePlans: readonly SweepPlan[];
}

/** Adds the protections to the view, and collects what the guard and the sweep need to know about them. */
export class GitProtection implements Omit<GitGuards, "runConfigs" | "isReachable" | "onConfig"> {
  readonly repositories: readonly UserRepository[];
  readonly configs = new Set<string>();
  readonly pointers = new Set<string>();
  readonly copies: PrivateCopy[] = [];
  readonly untracked: string[] = [];
  readonly policies: string[] = [];
  readonly #watched: WatchedPath[] = [];
  readonly #createdFolders: string[] = [];
  readonly #copiesFolder: string;
  /**
   * The git folders of the writable folders' own repositories, with those of their worktrees and submodules.
   */
  readonly #gitFolders: string[];

  constructor(private readonly parts: ProtectionParts) {
    const { gitFolders, sweepPlan: plan } = parts.survey;
    const tops = plan.area.roots.map((root) =>
      gitFolders.includes(root) ? root : tracePath(join(root, ".git")).real,
    );
    // Other nested repositories are not protected, so that they can be removed. The sweep checks them
    // afterwards.
    this.#gitFolders = gitFolders.filter((folder) => tops.some((top) => isWithin(folder, top)));
    this.#copiesFolder = join(copiesFolder(parts.home), randomUUID());
    this.repositories = parts.repositories;
  }

  /** The fields to add to the survey's sweep plan. */
  get planFields(): Pick<SweepPlan, "repositories" | "watched" | "copies" | "createdFolders"> {
    return {
      repositories: this.repositories,
      watched: this.#watched,
      copies: { folder: this.#copiesFolder, items: this.copies },
      createdFolders: this.#createdFolders,
    };
  }

  protectRepositories(): void {
    const { view, survey } = this.parts;
    for (const folder of this.#gitFolders) this.#protectGitFolder(folder);
    for (const file of survey.gitFiles.filter((path) => !tryLstat(tracePath(path).real)?.isDirectory())) {
      if (survey.sweepPlan.area.roots.includes(dirname(file))) view.protect(file);
      else if (this.#gitFolders.includes(targetOfGitFile(file) ?? "")) this.#guardPointer(file);
    }
  }

  /**
   * Replaces hooks and included config with private copies, or makes them read-only if they cannot be copied.
   * Call it after everything is hidden and protected, so that a copy cannot expose such a file.
   */
  copyHooks(): void {
    const { git, view, settings } = this.parts;
    const configured = this.#gitFolders.map((folder) => this.#configuredBy(folder));
    const folders = [
      ...new Set([...settings.hookFolders, ...configured.flatMap(({ hookFolders }) => hookFolders)]),
    ];
    const configFiles = new Set([...settings.configFiles, ...configured.flatMap((each) => each.configFiles)]);
    // A hook is often a link to a script in the work tree.
    const scripts = folders.flatMap((folder) => linksIn(tracePath(folder).real));
    const length = (path: string): number => tracePath(path).real.length;
    for (const folder of folders.toSorted((a, b) => length(a) - length(b))) this.#copyFolder(folder);

    const files = [
      ...scripts.map((path) => ({ path, kind: "hook" as const })),
      ...[...configFiles].map((path) => ({ path, kind: "config" as const })),
    ].map((file) => ({ ...file, real: tracePath(file.path).real }));
    const writable = files.filter(({ real }) => view.accessTo(real) === "write" && tryLstat(real)?.isFile());
    const tracked = listTrackedFiles(
      git,
      writable.map(({ real }) => real),
    );
    for (const { path, real, kind } of files) {
      if (!(tracked.has(real) && view.accessTo(real) === "write" && this.#copy(path, kind)))
        view.protect(path);
    }
  }

  /** Protects these paths, and the links on the way to them, in a way that still lets git change them. */
  watch(paths: readonly { readonly path: string; readonly kind: WatchedPath["kind"] }[]): void {
    const { git, view } = this.parts;
    const candidates = new Map<string, WatchedPath["kind"]>();
    for (const { path, kind } of paths) {
      const { real, links } = tracePath(path);
      const steps = [...links.map((link) => link.path), real].filter(
        (step) => view.accessTo(step) === "write",
      );
      if (steps.every((step) => this.#isInWorkTree(step)))
        for (const step of steps) candidates.set(step, kind);
      else view.protect(path);
    }

    const outermost = [...candidates].filter(
      ([path]) => !ancestors(path).some((folder) => candidates.has(folder)),
    );
    const tracked = listTrackedFiles(
      git,
      outermost.flatMap(([path]) => (tryLstat(path) ? path : [])),
    );
    const reader = new OriginalsReader();
    for (const [path, kind] of outermost) {
      const own = reader.read(toRaw(path), (file) => tracked.has(toText(file)));
      if (!own) {
        view.protect(path);
        continue;
      }
      const originals = this.#sharedOriginals(toRaw(path), own);
      this.#watched.push({ path: toRaw(path), kind, originals });
      if (kind === "policy") this.policies.push(path);
      if (Object.values(originals).some(({ isTracked }) => isTracked)) continue;
      this.untracked.push(path);
      if (kind === "policy" && tryLstat(path)?.isFile()) view.protect(path);
      else view.guard(path);
    }
  }

  /**
   * Finds a repository's hook folders and included files. It reads the config directly, because git lists no
   * settings for a repository that an earlier run has broken.
   */
  #configuredBy(gitFolder: string): { hookFolders: string[]; configFiles: string[] } {
    if (isWorktreeFolder(gitFolder)) return { hookFolders: [], configFiles: [] };
    const configs = ["config", "config.worktree"].map((name) => toRaw(join(gitFolder, name)));
    const { hookPaths, configFiles } = addConfiguredPaths({ hookPaths: [], configFiles: [] }, configs);
    const workTrees = [
      ...this.repositories.flatMap((repository) =>
        repository.gitFolder === gitFolder ? repository.workTree : [],
      ),
      ...this.parts.survey.gitFiles.flatMap((file) =>
        targetOfGitFile(file) === gitFolder ? dirname(file) : [],
      ),
    ];
    const named = hookPaths.map(toText).filter((path) => path !== "" && path !== "/dev/null");
    return {
      hookFolders: [
        join(gitFolder, "hooks"),
        ...workTrees.flatMap((tree) => named.flatMap((path) => withHuskyScripts(resolve(tree, path)))),
      ],
      configFiles: configFiles.map(toText),
    };
  }

  /**
   * Returns the originals for `path`. A file that another live run can write may be that run's work by now,
   * so for those the other run's originals are used.
   */
  #sharedOriginals(path: RawPath, own: WatchedPath["originals"]): WatchedPath["originals"] {
    const { survey, livePlans } = this.parts;
    const others = livePlans.flatMap(({ watched = [] }) => watched);
    const startupFiles = new Set(survey.startupFiles.map(toRaw));
    const isUsers = (file: RawPath): boolean =>
      !others.some((other) => isWithin(file, other.path)) &&
      (livePlans.length === 0 || !startupFiles.has(file) || isInBaseline(file, survey.sweepPlan.baseline));
    return Object.fromEntries([
      ...Object.entries(own).filter(([file]) => isUsers(file)),
      ...others
        .flatMap(({ originals }) => Object.entries(originals))
        .filter(([file]) => isWithin(file, path)),
    ]);
  }

  #isInWorkTree(path: string): boolean {
    return (
      this.repositories.some(({ workTree }) => isWithin(path, workTree)) &&
      !this.parts.view.writable.some((root) => isWithin(root, path)) &&
      !this.#gitFolders.some((folder) => isWithin(path, folder))
    );
  }

  #protectGitFolder(folder: string): void {
    const { view, survey } = this.parts;
    const gitFile = isWorktreeFolder(folder) ? gitFileOfWorktree(folder) : undefined;
    const isRemovable =
      isWorktreeFolder(folder) &&
      (!gitFile ||
        (view.accessTo(gitFile) === "write" && !survey.sweepPlan.area.roots.includes(dirname(gitFile))));
    // Make the worktree's `.git` file visible, or git would prune the worktree.
    if (gitFile && view.isVacant(gitFile) && !view.isHiddenByRule(gitFile)) view.grant([gitFile], "read");
    for (const name of ["config", "config.worktree", "commondir", "gitdir"]) {
      const path = join(folder, name);
      if (name.startsWith("config") && view.accessTo(tracePath(path).real) === "write")
        this.configs.add(tracePath(path).real);
      if (isRemovable) this.#guardPointer(path);
      else view.protect(path);
    }
  }

  #guardPointer(path: string): void {
    if (this.parts.view.accessTo(path) !== "write") return;
    this.parts.view.guard(path);
    this.pointers.add(path);
  }

  #copyFolder(path: string): void {
    const { view } = this.parts;
    const { real } = tracePath(path);
    const canCopy = view.accessTo(real) === "write" && !view.hasRulesWithin(real);
    const missing = canCopy ? [real, ...ancestors(real)].filter((folder) => !tryLstat(folder)) : [];
    try {
      if (missing.length > 0) makeRealFolder(toRaw(real)); // The mount point must exist.
      this.#createdFolders.push(...missing.filter((folder) => this.#isInWorkTree(folder)));
    } catch {
      // If the warden cannot create the folder, neither can the agent.
    }
    if (!(canCopy && tryLstat(real)?.isDirectory() && this.#copy(path, "hook"))) view.protect(path);
  }

  #copy(path: string, kind: PrivateCopy["kind"]): boolean {
    const destination = join(this.#copiesFolder, String(this.copies.length));
    const copy = withDiskFullError(destination, () =>
      makePrivateCopy(tracePath(path).real, destination, kind),
    );
    if (copy) {
      this.copies.push(copy);
      this.parts.view.showCopy(path, copy.copy);
    }
    return copy !== undefined;
  }
}

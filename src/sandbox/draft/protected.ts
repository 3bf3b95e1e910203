// Decides which of a draft's files could make a program run outside the sandbox, or weaken a later sandbox. They
// land only if the user names them. The files in git folders have their own rules, in git/folder-rules.ts.
import { basename, dirname, resolve } from "node:path";
import { ancestors, isWithin, tracePath, tryLstat } from "../../base/paths.js";
import { isRunByShellOrEditor, mayLeadToShellOrEditorFile } from "../boundary/review-files.js";
import type { GitSettings } from "../git/config/user-settings.js";
import { addConfiguredPaths, withHuskyScripts } from "../git/triggers.js";
import { AGENT_STARTUP } from "../profile/startup.js";
import { fromRaw, type RawPath, rawToBytes, toRaw } from "../workspace/raw-paths.js";
import { isSettingsFolder, isStartupPath } from "../workspace/startup-triggers.js";
import { findTriggers } from "../workspace/sweep.js";
import type { Draft } from "./draft.js";
import type { DraftChange, Protection } from "./model.js";

export const REASONS = {
  hook: "a git hook",
  config: "git's settings",
  startup: "a coding agent acts on it when it starts",
  editor: "your shell or editor may run it",
  policy: "the constitution",
  hidden: "it is hidden from the agent",
  guarded: "a run may not change it",
} as const;

/** Matches the name of every hook that git has. */
const HOOK_NAME = /^(?:update|[a-z\d]+(?:-[a-z]+)+)$/i;

export class ProtectedPaths {
  /** By their paths in lower case, because a file system may ignore case. */
  readonly #units = new Map<RawPath, Protection>();
  /** The folders above the units. A link in the place of one would redirect a unit. */
  readonly #above = new Map<RawPath, Protection>();
  readonly #hookRoots = new Set<RawPath>();
  readonly #roots: readonly RawPath[];

  /** It reads the project as it is now, because the user's own links and settings say what counts. */
  constructor(
    private readonly draft: Draft,
    settings: GitSettings,
    changes: readonly DraftChange[],
  ) {
    const { base, roots, guarded, hidden, workTree } = draft.state;
    this.#roots = roots.map(toRaw);
    findTriggers(
      { area: base.area, startup: AGENT_STARTUP },
      () => {},
      (found) => {
        const known = {
          hookPaths: settings.hookPaths.map(toRaw),
          configFiles: settings.configFiles.map(toRaw),
        };
        const inLayers = listWorkTreesInLayers(draft, changes);
        const configs = [...found.ofKind("config"), ...inLayers.map((tree) => `${tree}/.git/config`)];
        const configured = addConfiguredPaths(known, configs);
        found.noteConfigured({ ...configured, workTrees: [toRaw(workTree)] });
        const workTrees = [
          toRaw(workTree),
          ...inLayers,
          ...[...found.gitFolders, ...found.ofKind("gitfile")].map(dirname),
        ];
        const added = changes.filter(({ path, after }) => after && /\/\.git$/i.test(path));
        const isHookPathGlobal = settings.settings.some(
          ({ name, scope }) => name === "core.hookspath" && scope !== "local",
        );
        for (const path of configured.hookPaths.filter(Boolean).flatMap(withHuskyScripts)) {
          for (const tree of new Set([...workTrees, ...added.map((change) => dirname(change.path))]))
            this.#add(resolve(tree, path), REASONS.hook);
          // A new work tree would get hooks from its files, its index or its commits. A new repository has a config
          // of its own, so only a global setting applies to it.
          for (const { path: dotGit, after } of path.startsWith("/") ? [] : added) {
            const isAffected = after?.kind !== "folder" || isHookPathGlobal;
            if (isAffected && !workTrees.includes(dirname(dotGit)))
              this.#add(dotGit, "git would run hooks from this new work tree");
          }
        }
        for (const path of configured.configFiles) this.#add(path, REASONS.config);
        for (const [path, kind] of found.triggers)
          if (tryLstat(rawToBytes(path))?.isSymbolicLink())
            this.#add(path, kind === "startup" ? REASONS.startup : REASONS.hook);
      },
    );
    for (const path of guarded) this.#add(path, REASONS.guarded);
    for (const path of hidden) this.#add(path, REASONS.hidden);
  }

  /** `isLink` is whether the path is or was a symbolic link. */
  of(path: RawPath, isLink: boolean): Protection | undefined {
    const text = fromRaw(path);
    const top =
      [toRaw(this.draft.state.workTree), ...this.#roots].find((root) => isWithin(path, root)) ?? "/";
    if (basename(path).toLowerCase() === "lorica.yaml") return { reason: REASONS.policy, unit: path };
    if (isStartupPath(AGENT_STARTUP, top, path, isLink)) {
      const folder = ancestors(path).find(
        (each) => each !== top && isWithin(each, top) && isSettingsFolder(each, AGENT_STARTUP),
      );
      return { reason: REASONS.startup, unit: folder ?? path };
    }
    if (isRunByShellOrEditor(text) || (isLink && mayLeadToShellOrEditorFile(text)))
      return { reason: REASONS.editor, unit: path };
    if (this.#hookRoots.has(dirname(path)) && HOOK_NAME.test(basename(path)))
      return { reason: REASONS.hook, unit: path };
    const key = path.toLowerCase();
    const unit = [key, ...ancestors(key)].map((step) => this.#units.get(step)).find(Boolean);
    const above = isLink ? this.#above.get(key) : undefined;
    return unit ? { ...unit, unit: path.slice(0, unit.unit.length) } : above && { ...above, unit: path };
  }

  /** Protects a path, what it leads to, and the links on the way. */
  #add(path: RawPath, reason: string): void {
    let steps = [path];
    try {
      const { real, links } = tracePath(fromRaw(path));
      steps = [real, ...links.map((link) => link.path)].map(toRaw);
    } catch {
      // It is a loop of links, which leads nowhere.
    }
    for (const step of steps) {
      if (!this.#roots.some((root) => isWithin(step, root))) continue;
      // A hook folder can be the project itself. Only the files with a hook's name then need naming.
      if (this.#roots.includes(step)) {
        if (reason === REASONS.hook) this.#hookRoots.add(step);
        continue;
      }
      const protection = { reason, unit: step };
      if (!this.#units.has(step.toLowerCase())) this.#units.set(step.toLowerCase(), protection);
      for (const folder of ancestors(step)) this.#above.set(folder.toLowerCase(), protection);
    }
  }
}

/** True for a file that is read only when a tool starts, so that a rebase may write it for a moment. */
export function isHarmlessInHistory(protection: Protection | undefined): boolean {
  return [REASONS.startup, REASONS.editor, REASONS.policy].some((reason) => reason === protection?.reason);
}

/** The user's work trees in the layers that hold a change. Searching whole layers would take too long. */
function listWorkTreesInLayers({ state }: Draft, changes: readonly DraftChange[]): RawPath[] {
  const folders = new Set<RawPath>();
  for (const { path } of changes.filter(({ layer }) => layer))
    for (let folder = dirname(path); !folders.has(folder); folder = dirname(folder)) folders.add(folder);
  return [...folders].filter(
    (folder) =>
      state.layers.some(({ path }) => isWithin(folder, path)) && tryLstat(rawToBytes(`${folder}/.git`)),
  );
}

// The walk over the writable folders before a run. It records what is already there, so that the sweep after
// the run can tell the user's hooks and settings from any that the agent added.
import { decodePath, isWithin } from "../../base/paths.js";
import { settingDigest } from "../git/config/parse.js";
import type { GitSettings } from "../git/config/user-settings.js";
import { addConfiguredPaths, type TriggerFinder } from "../git/triggers.js";
import { ChangeFinder } from "./changes.js";
import { type TriggerBaseline, takeBaseline } from "./quarantine.js";
import { rawToBytes, toRaw, toText } from "./raw-paths.js";
import { isExempt } from "./startup-triggers.js";
import { findTriggers, type SweepPlan } from "./sweep.js";
import type { WalkArea, WalkedFolder } from "./walk.js";

/**
 * Settings that hold a path which git may resolve differently in a repository's config and the global one.
 */
const DEPENDS_ON_LOCATION = /^(?:include(?:if\..*)?\.path|core\.(?:hookspath|worktree))$/;

/** What the writable folders held before a run. */
export interface Survey {
  readonly sweepPlan: SweepPlan;
  /** The git folders that were found, and the `.git` files that point to git folders. */
  readonly gitFolders: readonly string[];
  readonly gitFiles: readonly string[];
  /** The files that a coding agent would act on when it starts. */
  readonly startupFiles: readonly string[];
  /** The folders whose paths are too long for the walk to enter. */
  readonly tooDeep: readonly string[];
  /** Remembers the names of all files, for listing the run's changes afterwards. */
  readonly before: ChangeFinder;
}

/**
 * Takes this run's baseline. A trigger in an area that another live run can write may be that run's work, so
 * for those paths the other run's baseline is used in place of what is on disk now.
 */
function takeSharedBaseline(found: TriggerFinder, others: readonly SweepPlan[]): TriggerBaseline {
  const entries = Object.entries(takeBaseline(found)).flatMap(([path, own]) => {
    const other = others.find(
      ({ area, startup }) =>
        isInArea(toText(path), area) &&
        ((startup && !isExempt(path, startup)) || found.triggers.get(path) !== "startup"),
    );
    const known = other ? other.baseline[path] : own;
    return known ? [[path, known]] : [];
  });
  return Object.fromEntries(entries);
}

function isInArea(path: string, { roots, excluded }: WalkArea): boolean {
  const isLeftOut = (root: string): boolean =>
    excluded.some((part) => isWithin(part, root) && isWithin(path, part));
  return roots.some((root) => isWithin(path, root) && !isLeftOut(root));
}

/**
 * Walks the area that an agent is about to get write access to, and calls `visit` for each folder.
 * `livePlans` returns the sweep plans of the runs in progress. It is called both before and after the walk,
 * so that a run which starts or ends meanwhile is not missed.
 */
export function surveyArea(
  { area, startup }: Pick<SweepPlan, "area" | "startup">,
  git: GitSettings,
  livePlans: () => SweepPlan[],
  visit: (folder: WalkedFolder) => void,
): Survey {
  const liveBeforeWalk = livePlans();
  const before = new ChangeFinder();
  const globalSettings = git.settings
    .filter(({ scope, name }) => scope === "global" && !DEPENDS_ON_LOCATION.test(name))
    .map(({ name, value }) => settingDigest({ name: toRaw(name), value: toRaw(value) }));
  const finish = (found: TriggerFinder): Survey => {
    const configured = addConfiguredPaths(
      {
        hookPaths: git.hookPaths.map(toRaw),
        configFiles: git.configFiles.map(toRaw),
        workTrees: [toRaw(git.root)],
        globalSettings,
      },
      found.ofKind("config"),
    );
    found.noteConfigured(configured);
    return {
      sweepPlan: {
        area,
        startup,
        configured,
        baseline: takeSharedBaseline(found, [...liveBeforeWalk, ...livePlans()]),
      },
      before,
      gitFolders: [...found.gitFolders].map(toText),
      gitFiles: found.ofKind("gitfile").map(toText),
      tooDeep: found.ofKind("depth").map((path) => decodePath(rawToBytes(path))),
      startupFiles: found.ofKind("startup").map(toText),
    };
  };
  const note = (folder: WalkedFolder): void => {
    before.noteBefore(folder);
    visit(folder);
  };
  return findTriggers({ area, startup }, note, finish);
}

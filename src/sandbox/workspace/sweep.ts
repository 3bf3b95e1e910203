// The sweep is the check of the writable folders after a run. It disables every unsafe trigger that the run
// left behind. A trigger is a file that would make git or a coding agent run something later, outside the
// sandbox. The sweep looks at what is on disk, so an agent gains nothing by fooling the system call observer.
import type { Quarantined } from "../../record/events.js";
import type { PrivateCopy } from "../git/private-copies.js";
import type { UserRepository } from "../git/repository/user-history.js";
import { type ConfiguredPaths, TriggerFinder } from "../git/triggers.js";
import type { MaskManifest } from "../masks/write-back.js";
import { quarantineTriggers, type SweepContext, type TriggerBaseline } from "./quarantine.js";
import { StartupFinder, type StartupNames } from "./startup-triggers.js";
import { type WalkArea, type WalkedFolder, walk } from "./walk.js";
import { quarantineWatched, type RestoredFile, restoreWatched, type WatchedPath } from "./watched.js";

/**
 * Everything needed to clean up after a run. It is stored in the run's marker file, so that another process
 * can do the cleanup after a crash. Its field names are therefore a stored format.
 */
export interface SweepPlan {
  readonly area: WalkArea;
  readonly startup?: StartupNames | undefined;
  readonly configured: ConfiguredPaths;
  readonly baseline: TriggerBaseline;
  readonly repositories?: readonly UserRepository[];
  readonly watched?: readonly WatchedPath[];
  /** The private copies of hooks and included config. `folder` contains them all. */
  readonly copies?: { readonly folder: string; readonly items: readonly PrivateCopy[] };
  /** Empty folders that were created as mount points for copies, innermost first. */
  readonly createdFolders?: readonly string[];
  /** Hidden or masked files that are marked skip-worktree in git's index for the duration of the run. */
  readonly skipped?: readonly string[];
  readonly masks?: MaskManifest;
}

export interface SweepResult {
  readonly quarantined: Quarantined[];
  readonly restored: RestoredFile[];
}

/** Finds the triggers in the area. `finish` is called while unreadable folders are still unlocked. */
export function findTriggers<Result>(
  { area, startup }: Pick<SweepPlan, "area" | "startup">,
  visit: (folder: WalkedFolder) => void,
  finish: (found: TriggerFinder) => Result,
): Result {
  const found = new TriggerFinder();
  const startupFinder = startup && new StartupFinder(startup);
  const note = (folder: WalkedFolder): void => {
    found.note(folder);
    startupFinder?.note(folder);
    visit(folder);
  };
  return walk(area, note, (tooDeep) => {
    for (const path of startupFinder?.triggers ?? []) found.triggers.set(path, "startup");
    for (const path of tooDeep) found.triggers.set(path, "depth");
    return finish(found);
  });
}

/** Quarantines the unsafe triggers that are new or changed since the baseline, and restores watched files. */
export function sweep(
  plan: SweepPlan,
  context: SweepContext,
  visit: (folder: WalkedFolder) => void,
): SweepResult {
  const { watched = [], configured, baseline } = plan;
  const { history } = context;
  return findTriggers(plan, visit, (found) => {
    // Watched files come first, because a link to one of them is judged by the content of its target.
    const changed = watched.flatMap((path) => quarantineWatched(path, history));
    const restored = restoreWatched(watched, changed, history);
    found.noteConfigured(configured);
    const planted = quarantineTriggers(found, baseline, configured.globalSettings ?? [], context);
    return { quarantined: [...changed, ...planted], restored };
  });
}

// The sweep is the check of the writable folders after a run. It disables every unsafe trigger that the run
// left behind. A trigger is a file that would make git or a coding agent run something later, outside the
// sandbox. The sweep looks at what is on disk, so an agent gains nothing by fooling the system call observer.
import type { Quarantined } from "../../record/events.js";
import { type Configured, TriggerFinder } from "./git-triggers.js";
import type { MaskOrder } from "./masked-files.js";
import type { PrivateCopy } from "./private-copies.js";
import { type Baseline, quarantine, type SweepContext } from "./quarantine.js";
import { StartupFinder, type StartupNames } from "./startup-triggers.js";
import type { UserRepository } from "./user-history.js";
import { type Area, type Folder, walk } from "./walk.js";
import { quarantineWatched, type Restored, restoreWatched, type WatchedPath } from "./watched.js";

/**
 * Everything needed to clean up after a run. It is stored in the run's marker file, so that another process
 * can do the cleanup after a crash. Its field names are therefore a stored format.
 */
export interface SweepOrder {
  readonly area: Area;
  readonly startup?: StartupNames | undefined;
  readonly configured: Configured;
  readonly baseline: Baseline;
  readonly repositories?: readonly UserRepository[];
  readonly watched?: readonly WatchedPath[];
  /** The private copies of hooks and included config. `folder` contains them all. */
  readonly copies?: { readonly folder: string; readonly items: readonly PrivateCopy[] };
  /** Empty folders that were created as mount points for copies, innermost first. */
  readonly createdFolders?: readonly string[];
  /** Hidden or masked files that are marked skip-worktree in git's index for the duration of the run. */
  readonly skipped?: readonly string[];
  readonly masks?: MaskOrder;
}

export interface Swept {
  readonly quarantined: Quarantined[];
  readonly restored: Restored[];
}

/** Finds the triggers in the area. `finish` is called while unreadable folders are still unlocked. */
export function findTriggers<Result>(
  { area, startup }: Pick<SweepOrder, "area" | "startup">,
  visit: (folder: Folder) => void,
  finish: (found: TriggerFinder) => Result,
): Result {
  const found = new TriggerFinder();
  const startupFinder = startup && new StartupFinder(startup);
  const note = (folder: Folder): void => {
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
export function sweep(plan: SweepOrder, context: SweepContext, visit: (folder: Folder) => void): Swept {
  const { watched = [], configured, baseline } = plan;
  const { history } = context;
  return findTriggers(plan, visit, (found) => {
    // Watched files come first, because a link to one of them is judged by the content of its target.
    const changed = watched.flatMap((path) => quarantineWatched(path, history));
    const restored = restoreWatched(watched, changed, history);
    found.noteConfigured(configured);
    const planted = quarantine(found, baseline, configured.globalSettings ?? [], context);
    return { quarantined: [...changed, ...planted], restored };
  });
}

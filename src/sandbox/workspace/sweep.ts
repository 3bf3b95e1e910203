import type { Quarantined } from "../../record/events.js";
import { type Configured, TriggerFinder } from "./git-triggers.js";
import type { MaskOrder } from "./masked-files.js";
import type { PrivateCopy } from "./private-copies.js";
import { type Baseline, quarantine, type SweepContext } from "./quarantine.js";
import { StartupFinder, type StartupNames } from "./startup-triggers.js";
import type { UserRepository } from "./user-history.js";
import { type Area, type Folder, walk } from "./walk.js";
import { quarantineWatched, type Restored, restoreWatched, type WatchedPath } from "./watched.js";

/** All that is needed to clean up after a run, in a form that can be stored. */
export interface SweepOrder {
  readonly area: Area;
  readonly startup?: StartupNames | undefined;
  readonly configured: Configured;
  readonly baseline: Baseline;
  readonly repositories?: readonly UserRepository[];
  readonly watched?: readonly WatchedPath[];
  /** `folder` holds all the copies. */
  readonly copies?: { readonly folder: string; readonly items: readonly PrivateCopy[] };
  /** Empty folders that were made as places to mount copies, the innermost first. */
  readonly createdFolders?: readonly string[];
  /** Hidden files that git is told not to look at during the run. */
  readonly skipped?: readonly string[];
  readonly masks?: MaskOrder;
}

export interface Swept {
  readonly quarantined: Quarantined[];
  readonly restored: Restored[];
}

/** Walks the area, and calls `finish` while even folders that were locked are open. */
export function findTriggers<Result>(
  { area, startup }: Pick<SweepOrder, "area" | "startup">,
  visit: (folder: Folder) => void,
  finish: (found: TriggerFinder) => Result,
): Result {
  const found = new TriggerFinder();
  const atStartup = startup && new StartupFinder(startup);
  const note = (folder: Folder): void => {
    found.note(folder);
    atStartup?.note(folder);
    visit(folder);
  };
  return walk(area, note, (tooDeep) => {
    for (const path of atStartup?.triggers ?? []) found.triggers.set(path, "startup");
    for (const path of tooDeep) found.triggers.set(path, "depth");
    return finish(found);
  });
}

/** Quarantines whatever was planted since the order's baseline was taken, and puts back what that displaced. */
export function sweep(order: SweepOrder, context: SweepContext, visit: (folder: Folder) => void): Swept {
  const { watched = [], configured, baseline } = order;
  const { history } = context;
  return findTriggers(order, visit, (found) => {
    // These come first, since a link to one is judged by what it leads to.
    const changed = watched.flatMap((path) => quarantineWatched(path, history));
    const restored = restoreWatched(watched, changed, history);
    found.noteConfigured(configured);
    const planted = quarantine(found, baseline, configured.globalSettings ?? [], context);
    return { quarantined: [...changed, ...planted], restored };
  });
}

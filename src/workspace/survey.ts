import { type Change, ChangeFinder } from "./changes.js";
import type { GitSettings } from "./git-settings.js";
import { type Configured, TriggerFinder } from "./git-triggers.js";
import { type Baseline, type Quarantined, quarantine, takeBaseline } from "./quarantine.js";
import { toRaw, toText } from "./raw.js";
import { type Area, type Folder, walk } from "./walk.js";

/** All that is needed to make a workspace safe for git again, in a form that can be stored. */
export interface SweepOrder {
  readonly area: Area;
  readonly configured: Configured;
  readonly baseline: Baseline;
}

export interface Survey {
  readonly order: SweepOrder;
  /** The git folders, and the `.git` files that point to some, found before the run. */
  readonly gitFolders: readonly string[];
  readonly gitFiles: readonly string[];
  readonly before: Pick<ChangeFinder, "wasThere" | "wasFolder">;
  /** Looks again, once nothing is left running. */
  conclude(): { quarantined: Quarantined[]; changes: Iterable<Change> };
}

function findTriggers<Result>(
  area: Area,
  visit: (folder: Folder) => void,
  finish: (found: TriggerFinder) => Result,
): Result {
  const found = new TriggerFinder();
  const note = (folder: Folder): void => {
    found.note(folder);
    visit(folder);
  };
  return walk(area, note, (tooDeep) => {
    for (const path of tooDeep) found.triggers.set(path, "depth");
    return finish(found);
  });
}

/** Quarantines whatever was planted for git since the order's baseline was taken. */
export function sweep(order: SweepOrder, visit: (folder: Folder) => void = () => {}): Quarantined[] {
  return findTriggers(order.area, visit, (found) => {
    found.noteConfigured(order.configured);
    return quarantine(found, order.baseline);
  });
}

/** Takes stock of what an agent is about to be able to write. */
export function survey(area: Area, git: GitSettings): Survey {
  const changes = new ChangeFinder();
  const takeStock = (found: TriggerFinder): Survey => {
    const configured = found.readConfigured({
      hookPaths: git.hookPaths.map(toRaw),
      configFiles: git.configFiles.map(toRaw),
    });
    found.noteConfigured(configured);
    const order = { area, configured, baseline: takeBaseline(found) };
    return {
      order,
      before: changes,
      gitFolders: [...found.gitFolders].map(toText),
      gitFiles: [...found.triggers].filter(([, kind]) => kind === "gitfile").map(([path]) => toText(path)),
      conclude: () => ({
        quarantined: sweep(order, (folder) => changes.noteAfter(folder)),
        changes: changes.changes(area.roots),
      }),
    };
  };
  return findTriggers(area, (folder) => changes.noteBefore(folder), takeStock);
}

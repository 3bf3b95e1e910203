import { type Change, ChangeFinder } from "./changes.js";
import { type ConfiguredTriggers, QUARANTINE_MARK, TriggerFinder } from "./git-triggers.js";
import { type Baseline, type Quarantined, quarantine, takeBaseline } from "./quarantine.js";
import { type RawPath, toText } from "./raw.js";
import { type Area, type Folder, walk } from "./walk.js";

/** All that is needed to make a workspace safe for git again, in a form that can be stored. */
export interface SweepOrder {
  readonly area: Area;
  readonly configured: ConfiguredTriggers;
  readonly baseline: Baseline;
}

export interface Survey {
  readonly order: SweepOrder;
  /** The git folders, and the `.git` files that point to some, found before the run. */
  readonly gitFolders: readonly string[];
  readonly gitFiles: readonly string[];
  /** Looks again, once nothing is left running. */
  conclude(): { quarantined: Quarantined[]; changes: Iterable<Change> };
}

function findTriggers<Result>(
  { area, configured }: Omit<SweepOrder, "baseline">,
  visit: (folder: Folder) => void,
  finish: (found: TriggerFinder) => Result,
): Result {
  const found = new TriggerFinder(configured);
  const note = (folder: Folder): void => {
    found.note(folder);
    visit(folder);
  };
  return walk(area, note, (tooDeep: RawPath[]) => {
    for (const path of tooDeep)
      if (!path.includes(QUARANTINE_MARK, path.lastIndexOf("/"))) found.triggers.set(path, "depth");
    return finish(found);
  });
}

/** Quarantines whatever was planted for git since the order's baseline was taken. */
export function sweep(order: SweepOrder, visit: (folder: Folder) => void = () => {}): Quarantined[] {
  return findTriggers(order, visit, (found) => quarantine(found, order.baseline, order.area));
}

/** Takes stock of what an agent is about to be able to write. */
export function survey(area: Area, configured: ConfiguredTriggers): Survey {
  const finder = new ChangeFinder();
  return findTriggers(
    { area, configured },
    (folder) => finder.noteBefore(folder),
    (found) => {
      const order = { area, configured, baseline: takeBaseline(found) };
      return {
        order,
        gitFolders: [...found.gitFolders].map(toText),
        gitFiles: [...found.triggers].filter(([, kind]) => kind === "gitfile").map(([path]) => toText(path)),
        conclude: () => ({
          quarantined: sweep(order, (folder) => finder.noteAfter(folder)),
          changes: finder.changes(area.roots),
        }),
      };
    },
  );
}

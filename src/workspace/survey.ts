import { isWithin } from "../paths.js";
import { type Change, ChangeFinder } from "./changes.js";
import type { GitSettings } from "./git-settings.js";
import { type Configured, TriggerFinder, type TriggerKind } from "./git-triggers.js";
import { type Baseline, type Quarantined, quarantine, takeBaseline } from "./quarantine.js";
import { toRaw, toText } from "./raw.js";
import { StartupFinder, type StartupNames } from "./startup-triggers.js";
import { type Area, type Folder, walk } from "./walk.js";

/** All that is needed to make a workspace safe for git again, in a form that can be stored. */
export interface SweepOrder {
  readonly area: Area;
  readonly startup?: StartupNames | undefined;
  readonly configured: Configured;
  readonly baseline: Baseline;
}

export interface Survey {
  readonly order: SweepOrder;
  /** The git folders, and the `.git` files that point to some, found before the run. */
  readonly gitFolders: readonly string[];
  readonly gitFiles: readonly string[];
  readonly startupFiles: readonly string[];
  readonly before: Pick<ChangeFinder, "wasThere" | "wasFolder">;
  /** Looks again, once nothing is left running. */
  conclude(): { quarantined: Quarantined[]; changes: Iterable<Change> };
}

function findTriggers<Result>(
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

/** Quarantines whatever was planted since the order's baseline was taken. */
export function sweep(order: SweepOrder, visit: (folder: Folder) => void = () => {}): Quarantined[] {
  return findTriggers(order, visit, (found) => {
    found.noteConfigured(order.configured);
    return quarantine(found, order.baseline);
  });
}

/** What lies within another live run's reach may be its agent's work, so there that run's baseline holds. */
function baselineBeside(found: TriggerFinder, others: readonly SweepOrder[]): Baseline {
  const entries = Object.entries(takeBaseline(found)).flatMap(([path, own]) => {
    const other = others.find(
      ({ area, startup }) =>
        isInArea(toText(path), area) && (startup || found.triggers.get(path) !== "startup"),
    );
    const known = other ? other.baseline[path] : own;
    return known ? [[path, known]] : [];
  });
  return Object.fromEntries(entries);
}

function isInArea(path: string, { roots, excluded }: Area): boolean {
  const isLeftOut = (root: string): boolean =>
    excluded.some((part) => isWithin(part, root) && isWithin(path, part));
  return roots.some((root) => isWithin(path, root) && !isLeftOut(root));
}

/** Takes stock of what an agent is about to be able to write. `liveOrders` are those of the runs under way. */
export function survey(
  { area, startup }: Pick<SweepOrder, "area" | "startup">,
  git: GitSettings,
  liveOrders: () => SweepOrder[],
): Survey {
  const earlier = liveOrders();
  const changes = new ChangeFinder();
  const takeStock = (found: TriggerFinder): Survey => {
    const configured = found.readConfigured({
      hookPaths: git.hookPaths.map(toRaw),
      configFiles: git.configFiles.map(toRaw),
    });
    found.noteConfigured(configured);
    const order = {
      area,
      startup,
      configured,
      baseline: baselineBeside(found, [...earlier, ...liveOrders()]),
    };
    const ofKind = (wanted: TriggerKind): string[] =>
      [...found.triggers].filter(([, kind]) => kind === wanted).map(([path]) => toText(path));
    return {
      order,
      before: changes,
      gitFolders: [...found.gitFolders].map(toText),
      gitFiles: ofKind("gitfile"),
      startupFiles: ofKind("startup"),
      conclude: () => ({
        quarantined: sweep(order, (folder) => changes.noteAfter(folder)),
        changes: changes.changes(area.roots),
      }),
    };
  };
  return findTriggers({ area, startup }, (folder) => changes.noteBefore(folder), takeStock);
}

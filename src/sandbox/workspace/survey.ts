import { decodePath, isWithin } from "../../base/paths.js";
import { ChangeFinder } from "./changes.js";
import { settingDigest } from "./git-config.js";
import type { GitSettings } from "./git-settings.js";
import { type TriggerFinder, withConfigured } from "./git-triggers.js";
import { type Baseline, takeBaseline } from "./quarantine.js";
import { bytesOf, toRaw, toText } from "./raw.js";
import { isExempt } from "./startup-triggers.js";
import { findTriggers, type SweepOrder } from "./sweep.js";
import type { Area, Folder } from "./walk.js";

/** These mean something else in a repository's config than in the global one. */
const DEPENDS_ON_LOCATION = /^(?:include(?:if\..*)?\.path|core\.(?:hookspath|worktree))$/;

/** What the writable folders held before a run. */
export interface Survey {
  readonly order: SweepOrder;
  /** The git folders, and the `.git` files that point to some. */
  readonly gitFolders: readonly string[];
  readonly gitFiles: readonly string[];
  readonly startupFiles: readonly string[];
  /** The folders that the walk could not enter. */
  readonly tooDeep: readonly string[];
  readonly before: ChangeFinder;
}

/** What lies within another live run's reach may be its agent's work, so there that run's baseline holds. */
function baselineBeside(found: TriggerFinder, others: readonly SweepOrder[]): Baseline {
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
  visit: (folder: Folder) => void,
): Survey {
  const earlier = liveOrders();
  const before = new ChangeFinder();
  const globalSettings = git.settings
    .filter(({ scope, name }) => scope === "global" && !DEPENDS_ON_LOCATION.test(name))
    .map(({ name, value }) => settingDigest({ name: toRaw(name), value: toRaw(value) }));
  const takeStock = (found: TriggerFinder): Survey => {
    const configured = withConfigured(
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
      order: { area, startup, configured, baseline: baselineBeside(found, [...earlier, ...liveOrders()]) },
      before,
      gitFolders: [...found.gitFolders].map(toText),
      gitFiles: found.ofKind("gitfile").map(toText),
      tooDeep: found.ofKind("depth").map((path) => decodePath(bytesOf(path))),
      startupFiles: found.ofKind("startup").map(toText),
    };
  };
  const note = (folder: Folder): void => {
    before.noteBefore(folder);
    visit(folder);
  };
  return findTriggers({ area, startup }, note, takeStock);
}

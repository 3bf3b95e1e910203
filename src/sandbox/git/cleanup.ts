import { randomUUID } from "node:crypto";
import { existsSync, readdirSync, rmdirSync } from "node:fs";
import { basename, dirname, join } from "node:path";
import { agentFolder } from "../../base/home.js";
import { entryAt, isWithin } from "../../base/paths.js";
import { count, shellWord } from "../../base/words.js";
import type { Quarantined } from "../../record/events.js";
import { settleMasks } from "../masks/settle.js";
import { withConfigured } from "../workspace/git-triggers.js";
import { applyPrivateCopies, discardCopies, keepCopies } from "../workspace/private-copies.js";
import { holdingFolder, toRaw, toText } from "../workspace/raw.js";
import { liveSweepOrders, storedSweepOrders } from "../workspace/run-marks.js";
import { type SweepOrder, sweep } from "../workspace/sweep.js";
import { setSkipped } from "../workspace/tracked.js";
import { UserHistory } from "../workspace/user-history.js";
import type { Folder } from "../workspace/walk.js";
import type { WatchedPath } from "../workspace/watched.js";
import { noteCommitsLeft } from "./user-commits.js";

/** Copies that no run's mark names were made by a warden that was killed as it started, once they are this old. */
const ORPHAN_AGE_MS = 24 * 3_600_000;

export interface EndedRun {
  readonly home: string;
  readonly agent: string;
  readonly id: string;
  readonly git: string | undefined;
  readonly order: SweepOrder;
  /** The constitution's files that the run changed. Unknown if its warden died. */
  readonly changedPolicies?: ReadonlySet<string>;
  /** The agents' folders that the run cannot have changed. Unknown then too. */
  readonly untouched?: readonly string[];
  /** Whether the run could reach a remote. Unknown then too. */
  readonly isReachable?: (url: string) => boolean;
  /** By copy, the names that the run gave to masked files. Unknown then too. */
  readonly renamed?: ReadonlyMap<string, string>;
}

export interface Cleaned {
  readonly quarantined: Quarantined[];
  /** The protected files that are as they were before the run again. */
  readonly restored: string[];
  readonly notes: string[];
}

/** Holds the private copies of the runs under way. */
export function copiesFolder(home: string): string {
  return join(home, "copies");
}

/** Makes the writable folders safe for git and coding agents again. Call it once nothing of the run is left. */
export function cleanUpAfter(run: EndedRun, visit: (folder: Folder) => void = () => {}): Cleaned {
  const { home, git, order } = run;
  const masks = settleMasks(run); // First, so that the sweep checks what this writes.
  const history = new UserHistory(git, order.repositories ?? []);
  const copies = applyPrivateCopies(order.copies?.items ?? [], history);
  const configured = withConfigured(order.configured, copies.updatedConfigs);
  const exempt = [...(order.startup?.exempt ?? []), ...(run.untouched ?? [])];
  const { quarantined, restored } = sweep(
    {
      ...order,
      configured,
      startup: order.startup && { ...order.startup, exempt },
      watched: pathsToCheck(run),
    },
    { git, history, isReachable: (url) => run.isReachable?.(url) ?? false },
    visit,
  );

  const others = liveSweepOrders(home, run.id);
  const stillSkipped = new Set(others.flatMap(({ skipped = [] }) => skipped));
  const stuck = setSkipped(git, home, order.skipped?.filter((file) => !stillSkipped.has(file)) ?? [], false);
  for (const repository of order.repositories ?? []) noteCommitsLeft(home, git, repository);
  const keptAt = join(agentFolder(home, run.agent), "quarantine", randomUUID());
  const kept =
    order.copies && copies.refused.length > 0 ? keepCopies(order.copies.folder, keptAt, copies.refused) : [];
  removeCopies(order, others);

  const [leftOut] = history.leftOut;
  const setAside = new Set(quarantined.map(({ path }) => path));
  return {
    quarantined: [...masks.quarantined, ...kept, ...quarantined],
    restored: [...masks.restored, ...restored.flatMap(({ path, error }) => (error ? [] : path))],
    notes: [
      ...masks.notes,
      ...restored.flatMap(({ path, error }) => {
        if (error) return `${path} is protected, and could not be put back (${error})`;
        return setAside.has(path) ? [] : `${path} is protected, so it was put back after being removed`;
      }),
      ...Array.from(
        copies.lackLfsHooks,
        (folder) => `${folder} lacks Git LFS's hooks; run \`git lfs install\` there before you push`,
      ),
      ...(leftOut
        ? [
            `a sparse checkout has removed ${count(history.leftOut.length, "protected file")}, such as ${leftOut}`,
          ]
        : []),
      ...stuck.map(
        (file) =>
          `git still overlooks changes to ${file}; run: git update-index --no-skip-worktree ${shellWord(file)}`,
      ),
    ],
  };
}

/**
 * The user may edit the constitution during a run, and an untrusted one stops the next run anyway. So it is
 * checked only if the run changed it or, where that is unknown, if it has gone.
 */
function pathsToCheck({ order, changedPolicies, untouched = [] }: EndedRun): WatchedPath[] {
  return (order.watched ?? []).filter(({ path, kind }) =>
    kind === "policy"
      ? (changedPolicies?.has(toText(path)) ?? !entryAt(toText(path)))
      : !untouched.some((folder) => isWithin(toText(path), folder)),
  );
}

/** Removes a run's private copies, and the empty folders on which they were mounted. `others` are the other live runs. */
export function removeCopies(
  { copies, masks, createdFolders = [] }: SweepOrder,
  others: readonly SweepOrder[],
): void {
  if (masks) discardCopies(masks.folder);
  if (!copies) return;
  discardCopies(copies.folder);
  // Git leaves no empty folder behind. Removing one would also remove another run's mount on it.
  const emptied = copies.items.flatMap(({ path, initial }) => (Object.keys(initial).length > 0 ? path : []));
  const inUse = new Set(others.flatMap((other) => other.copies?.items.map(({ path }) => path) ?? []));
  for (const folder of [...emptied, ...createdFolders].filter((path) => !inUse.has(path))) {
    try {
      holdingFolder(toRaw(dirname(folder)), (held) => rmdirSync(`${held}/${basename(folder)}`));
    } catch {
      // It is not empty, or no folder.
    }
  }
}

export function removeOrphanedCopies(home: string): void {
  const folder = copiesFolder(home);
  const old = (existsSync(folder) ? readdirSync(folder) : [])
    .map((name) => join(folder, name))
    .filter((path) => Date.now() - (entryAt(path)?.ctimeMs ?? Date.now()) > ORPHAN_AGE_MS);
  const named =
    old.length > 0
      ? storedSweepOrders(home).flatMap(({ copies, masks }) => [copies?.folder, masks?.folder])
      : [];
  for (const path of old) if (!named.includes(path)) discardCopies(path);
}

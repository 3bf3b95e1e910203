// The steps that follow every run, or a crash: write back masked files, apply or quarantine the private
// copies of hooks, sweep the writable folders, and undo the temporary changes to git's index.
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

/**
 * Copies that no run marker refers to are deleted at this age. They come from a warden that was killed during
 * start-up.
 */
const ORPHAN_AGE_MS = 24 * 3_600_000;

/** A run to clean up after. The optional fields are undefined if its warden died. */
export interface EndedRun {
  readonly home: string;
  readonly agent: string;
  readonly id: string;
  readonly git: string | undefined;
  readonly order: SweepOrder;
  /** The files of the constitution that the run changed. */
  readonly changedPolicies?: ReadonlySet<string>;
  /** The coding agents' settings folders that stayed read-only, so that the run cannot have changed them. */
  readonly untouched?: readonly string[];
  /** True if the run could reach this remote. */
  readonly isReachable?: (url: string) => boolean;
  /** Maps a masked copy to the path that the run renamed its file to. */
  readonly renamed?: ReadonlyMap<string, string>;
}

export interface Cleaned {
  readonly quarantined: Quarantined[];
  /** The protected or masked files that were restored to their state before the run. */
  readonly restored: string[];
  readonly notes: string[];
}

/** The folder that holds the private and masked copies of all runs in progress. */
export function copiesFolder(home: string): string {
  return join(home, "copies");
}

/**
 * Makes the writable folders safe for git and coding agents again. Call it after all of the run's processes
 * have ended. `visit` is called for each folder in the sweep.
 */
export function cleanUpAfter(run: EndedRun, visit: (folder: Folder) => void = () => {}): Cleaned {
  const { home, git, order: plan } = run;
  const masks = settleMasks(run); // This comes first, so that the sweep checks what it writes.
  const history = new UserHistory(git, plan.repositories ?? []);
  const copies = applyPrivateCopies(plan.copies?.items ?? [], history);
  const configured = withConfigured(plan.configured, copies.updatedConfigs);
  const exempt = [...(plan.startup?.exempt ?? []), ...(run.untouched ?? [])];
  const { quarantined, restored } = sweep(
    {
      ...plan,
      configured,
      startup: plan.startup && { ...plan.startup, exempt },
      watched: pathsToCheck(run),
    },
    { git, history, isReachable: (url) => run.isReachable?.(url) ?? false },
    visit,
  );

  const others = liveSweepOrders(home, run.id);
  const stillSkipped = new Set(others.flatMap(({ skipped = [] }) => skipped));
  const stillFlagged = setSkipped(
    git,
    home,
    plan.skipped?.filter((file) => !stillSkipped.has(file)) ?? [],
    false,
  );
  for (const repository of plan.repositories ?? []) noteCommitsLeft(home, git, repository);
  const keptAt = join(agentFolder(home, run.agent), "quarantine", randomUUID());
  const kept =
    plan.copies && copies.refused.length > 0 ? keepCopies(plan.copies.folder, keptAt, copies.refused) : [];
  removeCopies(plan, others);

  const [leftOut] = history.leftOut;
  const quarantinedPaths = new Set(quarantined.map(({ path }) => path));
  return {
    quarantined: [...masks.quarantined, ...kept, ...quarantined],
    restored: [...masks.restored, ...restored.flatMap(({ path, error }) => (error ? [] : path))],
    notes: [
      ...masks.notes,
      ...restored.flatMap(({ path, error }) => {
        if (error) return `${path} is protected, and could not be put back (${error})`;
        return quarantinedPaths.has(path)
          ? []
          : `${path} is protected, so it was put back after being removed`;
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
      ...stillFlagged.map(
        (file) =>
          `git still overlooks changes to ${file}; run: git update-index --no-skip-worktree ${shellWord(file)}`,
      ),
    ],
  };
}

/**
 * Returns the watched paths that the sweep must check. The user may edit the constitution during a run, and
 * an untrusted constitution stops the next run anyway. So it is checked only if the run changed it or, when
 * that is unknown, if it is missing.
 */
function pathsToCheck({ order: plan, changedPolicies, untouched = [] }: EndedRun): WatchedPath[] {
  return (plan.watched ?? []).filter(({ path, kind }) =>
    kind === "policy"
      ? (changedPolicies?.has(toText(path)) ?? !entryAt(toText(path)))
      : !untouched.some((folder) => isWithin(toText(path), folder)),
  );
}

/**
 * Removes a run's copies, and the empty folders that they were mounted on. `others` are the plans of the
 * other live runs.
 */
export function removeCopies(
  { copies, masks, createdFolders = [] }: SweepOrder,
  others: readonly SweepOrder[],
): void {
  if (masks) discardCopies(masks.folder);
  if (!copies) return;
  discardCopies(copies.folder);
  // Remove folders that are now empty, as git would have. Keep those that another run uses, since removing
  // one would also remove that run's mount.
  const emptied = copies.items.flatMap(({ path, initial }) => (Object.keys(initial).length > 0 ? path : []));
  const inUse = new Set(others.flatMap((other) => other.copies?.items.map(({ path }) => path) ?? []));
  for (const folder of [...emptied, ...createdFolders].filter((path) => !inUse.has(path))) {
    try {
      holdingFolder(toRaw(dirname(folder)), (held) => rmdirSync(`${held}/${basename(folder)}`));
    } catch {
      // The path is not an empty folder, so it stays.
    }
  }
}

export function removeOrphanedCopies(home: string): void {
  const folder = copiesFolder(home);
  const old = (existsSync(folder) ? readdirSync(folder) : [])
    .map((name) => join(folder, name))
    .filter((path) => Date.now() - (entryAt(path)?.ctimeMs ?? Date.now()) > ORPHAN_AGE_MS);
  const referenced =
    old.length > 0
      ? storedSweepOrders(home).flatMap(({ copies, masks }) => [copies?.folder, masks?.folder])
      : [];
  for (const path of old) if (!referenced.includes(path)) discardCopies(path);
}

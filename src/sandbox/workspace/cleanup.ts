// The steps that follow every run, or a crash: write back masked files, apply or quarantine the private
// copies of hooks, sweep the writable folders, and undo the temporary changes to git's index.
import { randomUUID } from "node:crypto";
import { existsSync, readdirSync, rmdirSync } from "node:fs";
import { basename, dirname, join } from "node:path";
import { count, shellWord } from "../../base/display.js";
import { agentFolder } from "../../base/home.js";
import { isWithin, tryLstat } from "../../base/paths.js";
import type { Quarantined } from "../../record/events.js";
import { applyPrivateCopies, discardCopies, quarantineCopies } from "../git/private-copies.js";
import { setSkipWorktree } from "../git/repository/tracked.js";
import { recordCommitsLeft } from "../git/repository/user-commits.js";
import { UserHistory } from "../git/repository/user-history.js";
import { addConfiguredPaths } from "../git/triggers.js";
import { finishMasking } from "../masks/finish.js";
import { toRaw, toText, withRealFolder } from "./raw-paths.js";
import { liveSweepPlans, storedSweepPlans } from "./run-markers.js";
import { type SweepPlan, sweep } from "./sweep.js";
import type { WalkedFolder } from "./walk.js";
import type { WatchedPath } from "./watched.js";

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
  readonly sweepPlan: SweepPlan;
  /** The files of the constitution that the run changed. */
  readonly changedPolicies?: ReadonlySet<string>;
  /** The coding agents' settings folders that stayed read-only, so that the run cannot have changed them. */
  readonly untouched?: readonly string[];
  /** True if the run could reach this remote. */
  readonly isReachable?: (url: string) => boolean;
  /** Maps a masked copy to the path that the run renamed its file to. */
  readonly renamed?: ReadonlyMap<string, string>;
}

export interface CleanupResult {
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
export function cleanUpAfter(run: EndedRun, visit: (folder: WalkedFolder) => void = () => {}): CleanupResult {
  const { home, git, sweepPlan: plan } = run;
  const masks = finishMasking(run); // This comes first, so that the sweep checks what it writes.
  const history = new UserHistory(git, plan.repositories ?? []);
  const copies = applyPrivateCopies(plan.copies?.items ?? [], history);
  const configured = addConfiguredPaths(plan.configured, copies.updatedConfigs);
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

  const others = liveSweepPlans(home, run.id);
  const stillSkipped = new Set(others.flatMap(({ skipped = [] }) => skipped));
  const stillFlagged = setSkipWorktree(
    git,
    home,
    plan.skipped?.filter((file) => !stillSkipped.has(file)) ?? [],
    false,
  );
  for (const repository of plan.repositories ?? []) recordCommitsLeft(home, git, repository);
  const keptAt = join(agentFolder(home, run.agent), "quarantine", randomUUID());
  const kept =
    plan.copies && copies.refused.length > 0
      ? quarantineCopies(plan.copies.folder, keptAt, copies.refused)
      : [];
  removeCopies(plan, others);

  const [leftOut] = history.removedBySparseCheckout;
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
            `a sparse checkout has removed ${count(history.removedBySparseCheckout.length, "protected file")}, such as ${leftOut}`,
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
function pathsToCheck({ sweepPlan: plan, changedPolicies, untouched = [] }: EndedRun): WatchedPath[] {
  return (plan.watched ?? []).filter(({ path, kind }) =>
    kind === "policy"
      ? (changedPolicies?.has(toText(path)) ?? !tryLstat(toText(path)))
      : !untouched.some((folder) => isWithin(toText(path), folder)),
  );
}

/**
 * Removes a run's copies, and the empty folders that they were mounted on. `others` are the plans of the
 * other live runs.
 */
export function removeCopies(
  { copies, masks, createdFolders = [] }: SweepPlan,
  others: readonly SweepPlan[],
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
      withRealFolder(toRaw(dirname(folder)), (held) => rmdirSync(`${held}/${basename(folder)}`));
    } catch {
      // The path is not an empty folder, so it stays.
    }
  }
}

export function removeOrphanedCopies(home: string): void {
  const folder = copiesFolder(home);
  const old = (existsSync(folder) ? readdirSync(folder) : [])
    .map((name) => join(folder, name))
    .filter((path) => Date.now() - (tryLstat(path)?.ctimeMs ?? Date.now()) > ORPHAN_AGE_MS);
  const referenced =
    old.length > 0
      ? storedSweepPlans(home).flatMap(({ copies, masks }) => [copies?.folder, masks?.folder])
      : [];
  for (const path of old) if (!referenced.includes(path)) discardCopies(path);
}

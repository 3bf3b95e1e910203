// Rewrites the paths in a run's clean-up for folders that were moved during the run.
import type { EndedRun } from "./cleanup.js";
import { type FolderMove, relocate, relocateText } from "./moves.js";
import type { RawPath } from "./raw-paths.js";
import type { SweepPlan } from "./sweep.js";

export function relocatePlan(plan: SweepPlan, moves: readonly FolderMove[]): SweepPlan {
  if (moves.length === 0) return plan;
  const { area, startup, configured, repositories, watched, copies, createdFolders, skipped, masks } = plan;
  const raw = (path: RawPath): RawPath => relocate(path, moves);
  const text = (path: string): string => relocateText(path, moves);
  const keys = <Value>(record: Readonly<Record<RawPath, Value>>): Record<RawPath, Value> =>
    Object.fromEntries(Object.entries(record).map(([path, value]) => [raw(path), value]));
  return {
    ...plan,
    area: { roots: area.roots.map(text), excluded: area.excluded.map(text) },
    startup: startup && { ...startup, exempt: startup.exempt?.map(text) ?? [] },
    configured: {
      ...configured,
      hookPaths: configured.hookPaths.map(raw),
      configFiles: configured.configFiles.map(raw),
      workTrees: configured.workTrees?.map(raw),
    },
    baseline: keys(plan.baseline),
    repositories: (repositories ?? []).map((each) => ({
      ...each,
      workTree: text(each.workTree),
      gitFolder: text(each.gitFolder),
    })),
    watched: (watched ?? []).map((each) => ({
      ...each,
      path: raw(each.path),
      originals: keys(each.originals),
    })),
    createdFolders: createdFolders?.map(text) ?? [],
    skipped: skipped?.map(text) ?? [],
    ...(copies && {
      copies: { ...copies, items: copies.items.map((each) => ({ ...each, path: text(each.path) })) },
    }),
    ...(masks && {
      masks: {
        ...masks,
        items: masks.items.map((each) => ({ ...each, path: text(each.path) })),
        readOnlyRoots: masks.readOnlyRoots.map(text),
        revealed: masks.revealed.map(text),
      },
    }),
  };
}

export function relocateRun(run: EndedRun, moves: readonly FolderMove[]): EndedRun {
  const { sweepPlan, changedPolicies, untouched, renamed } = run;
  const text = (path: string): string => relocateText(path, moves);
  return {
    ...run,
    sweepPlan: relocatePlan(sweepPlan, moves),
    ...(changedPolicies && { changedPolicies: new Set(Array.from(changedPolicies, text)) }),
    ...(untouched && { untouched: untouched.map(text) }),
    ...(renamed && { renamed: new Map(Array.from(renamed, ([copy, path]) => [copy, text(path)])) }),
  };
}

import type { Mount } from "../boundary/view.js";
import type { LauncherFrame } from "./wire.js";

/** Describes the sandbox that the launcher should build. */
export interface LaunchPlan {
  readonly command: readonly string[];
  readonly environment: Readonly<Record<string, string>>;
  readonly directory: string;
  readonly mounts: readonly Mount[];
  /**
   * Paths and bare file names. A change under such a path, or to a file with such a name, waits for a
   * decision.
   */
  readonly guarded: readonly string[];
  /** Every change by this program waits for a decision too. */
  readonly guardedProgram?: string | undefined;
  /** If set, so does a move or removal that a mount may be in the way of. */
  readonly guardsMounts?: boolean;
  /** The files to write to in order to join the run's cgroups. */
  readonly cgroups: readonly string[];
  /** The limit on processes and threads. */
  readonly processes: number;
  /** A cgroup v2 folder. Without one, the sandbox is frozen with ptrace. */
  readonly freezer?: string | undefined;
  /** If set, a severe system call freezes the sandbox before the call returns. */
  readonly freezeOnSevere?: boolean;
  /** If set, observations say which exec their process descends from. */
  readonly lineage?: boolean;
  /** If set, the command's standard streams are pipes to this process instead of the user's own. */
  readonly piped?: boolean;
}

export function planFrames(plan: LaunchPlan): LauncherFrame[] {
  return [
    ...plan.mounts.map(({ kind, path, argument = "", details = [] }) => [
      "mount",
      kind,
      path,
      argument,
      ...details,
    ]),
    ["guard", ...plan.guarded],
    ...(plan.guardedProgram ? [["guard-program", plan.guardedProgram]] : []),
    ...(plan.guardsMounts ? [["guard-mounts"]] : []),
    ["cgroups", ...plan.cgroups],
    ...(plan.freezer ? [["freezer", plan.freezer]] : []),
    ...(plan.freezeOnSevere ? [["freeze-on-severe"]] : []),
    ...(plan.lineage ? [["lineage"]] : []),
    ["processes", String(plan.processes)],
    ["directory", plan.directory],
    ["environment", ...Object.entries(plan.environment).map(([name, value]) => `${name}=${value}`)],
    ["command", ...plan.command],
    ["build"],
  ];
}

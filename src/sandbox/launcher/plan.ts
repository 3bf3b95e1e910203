import type { Mount } from "../boundary/view.js";
import type { Frame } from "./wire.js";

/** What the launcher is to build. */
export interface Plan {
  readonly command: readonly string[];
  readonly environment: Readonly<Record<string, string>>;
  readonly directory: string;
  readonly mounts: readonly Mount[];
  /** A change under one of these paths, to a file of one of these bare names, or by that program waits for a decision. */
  readonly guarded: readonly string[];
  readonly guardedProgram?: string | undefined;
  readonly cgroups: readonly string[];
  readonly processes: number;
  /** A cgroup v2 folder. Without one, the tree is frozen with ptrace. */
  readonly freezer?: string | undefined;
  /** A severe call freezes the tree before its caller gets an answer. */
  readonly freezeOnSevere?: boolean;
  /** Observations say which exec their process descends from. */
  readonly lineage?: boolean;
  /** The command's streams lead to this process, and are not the user's. */
  readonly piped?: boolean;
}

export function planFrames(plan: Plan): Frame[] {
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

import { constants, existsSync, mkdirSync, readdirSync, rmdirSync, writeFileSync } from "node:fs";
import { dirname, join, relative } from "node:path";
import { hasAccess } from "../../base/paths.js";
import { parseNumberField, readSystemFile } from "../boundary/system-files.js";

export type CgroupController = "memory" | "pids" | "freezer";

/** A cgroup folder in which this user may create children. */
interface CgroupParent {
  readonly folder: string;
  /** True for cgroup v2. */
  readonly unified: boolean;
}

export interface Cgroup {
  readonly folder: string;
  readonly unified: boolean;
  /** A process joins by writing to this file. */
  readonly joinFile: string;
  outOfMemory(): boolean;
  remove(): void;
}

/** Finds where this user may create a cgroup with this controller, if anywhere. */
export function findCgroupParent(controller: CgroupController): CgroupParent | undefined {
  const memberships = (readSystemFile("/proc/self/cgroup") ?? "").split("\n").map((line) => line.split(":"));
  // The cgroup v1 freezer also delays SIGKILL, so it is never used.
  const isFreezer = controller === "freezer";
  const legacy = memberships.find(
    ([, controllers]) => !isFreezer && controllers?.split(",").includes(controller),
  );
  const currentCgroup = (legacy ?? memberships.find(([id]) => id === "0"))?.slice(2).join(":");
  const mount = (readSystemFile("/proc/self/mountinfo") ?? "")
    .split("\n")
    .find((line) => (legacy ? new RegExp(` - cgroup .*,${controller}(,|$)`) : / - cgroup2 /).test(line));
  const [, , , mountRoot, mountPoint] = mount?.split(" ") ?? [];
  if (currentCgroup === undefined || !mountRoot || !mountPoint) return undefined;

  const ownFolder = join(mountPoint, relative(mountRoot, currentCgroup));
  // In cgroup v2, a cgroup that has processes cannot have children with limits, so a sibling is created.
  const folder = legacy || isFreezer || ownFolder === mountPoint ? ownFolder : dirname(ownFolder);
  const offered =
    legacy ||
    isFreezer ||
    readSystemFile(join(folder, "cgroup.subtree_control"))?.split(" ").includes(controller);
  const allowed = [folder, join(folder, "cgroup.procs")].every((path) => hasAccess(path, constants.W_OK));
  return offered && allowed ? { folder, unified: !legacy } : undefined;
}

/** Opens the cgroup for this warden's sandbox number `serial`, creating it if necessary. */
export function openCgroup({ folder, unified }: CgroupParent, serial: number): Cgroup {
  removeAbandoned(folder);
  const runCgroup = join(folder, `lorica-${process.pid}-${serial}`);
  mkdirSync(runCgroup, { recursive: true });
  const events = join(runCgroup, unified ? "memory.events" : "memory.oom_control");
  return {
    folder: runCgroup,
    unified,
    joinFile: join(runCgroup, unified ? "cgroup.procs" : "tasks"),
    outOfMemory: () => parseNumberField(readSystemFile(events), "oom_kill") > 0,
    remove: () => removeIfEmpty(runCgroup),
  };
}

export function limitCgroup(cgroup: Cgroup, controller: "memory" | "pids", limit: number): Cgroup {
  const memory = cgroup.unified
    ? { "memory.max": limit, "memory.swap.max": 0 }
    : { "memory.limit_in_bytes": limit, "memory.memsw.limit_in_bytes": limit };
  Object.entries(controller === "pids" ? { "pids.max": limit } : memory).forEach(([name, value], index) => {
    const path = join(cgroup.folder, name);
    if (index === 0 || existsSync(path)) writeFileSync(path, String(value)); // Swap may not be accounted.
  });
  return cgroup;
}

/** Removes the cgroups that killed wardens have left behind. */
function removeAbandoned(folder: string): void {
  for (const name of readdirSync(folder)) {
    const warden = /^lorica-(\d+)-\d+$/.exec(name)?.[1];
    if (warden && !existsSync(`/proc/${warden}`)) removeIfEmpty(join(folder, name));
  }
}

function removeIfEmpty(folder: string): void {
  try {
    rmdirSync(folder);
  } catch {
    // It is already gone, or is still in use and a later run will remove it.
  }
}

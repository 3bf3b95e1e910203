import { closeSync, openSync } from "node:fs";
import { readSystemFile } from "../boundary/system-files.js";
import { type Cgroup, findCgroupParent, limitCgroup, openCgroup } from "./cgroup.js";
import { countTasks, exceedsMemory } from "./usage.js";

const SAMPLE_EVERY_MS = 50;

let sandboxes = 0;

export interface ResourceLimits {
  readonly processes: number;
  readonly memoryBytes?: number;
  readonly timeMs?: number;
}

type LimitName = "processes" | "memory" | "time";

/** How each limit is enforced. `sampled` ends the run after the fact, and the kernel enforces the others. */
export interface LimitMethods {
  readonly processes: "rlimit" | "cgroup" | "sampled";
  readonly memory: "cgroup" | "sampled";
}

/**
 * True for the machine's real root, which is exempt from RLIMIT_NPROC. False for root in a user namespace.
 */
function isRealRoot(): boolean {
  return process.getuid?.() === 0 && /^\s*0\s+0\s/m.test(readSystemFile("/proc/self/uid_map") ?? "0 0 ");
}

export function limitMethods(): LimitMethods {
  const forRoot = (): "cgroup" | "sampled" => (findCgroupParent("pids") ? "cgroup" : "sampled");
  return {
    processes: isRealRoot() ? forRoot() : "rlimit",
    memory: findCgroupParent("memory") ? "cgroup" : "sampled",
  };
}

export function canFreezeByCgroup(): boolean {
  return findCgroupParent("freezer") !== undefined;
}

/** Enforces one run's limits on processes, memory and time, and owns its cgroups. */
export class Limiter {
  readonly methods = limitMethods();
  readonly #limits: ResourceLimits;
  readonly #pids?: Cgroup;
  readonly #memory?: Cgroup;
  readonly #freezer?: Cgroup;
  #timer?: NodeJS.Timeout;
  #openFolders: number[] = [];

  constructor(limits: ResourceLimits) {
    this.#limits = limits;
    const serial = sandboxes++;
    const pids = this.methods.processes === "cgroup" && findCgroupParent("pids");
    if (pids) this.#pids = limitCgroup(openCgroup(pids, serial), "pids", limits.processes);
    const memory = limits.memoryBytes !== undefined && findCgroupParent("memory");
    if (memory) this.#memory = limitCgroup(openCgroup(memory, serial), "memory", limits.memoryBytes);
    // A process is in only one v2 cgroup, so the cgroup that limits it must also be the one that freezes it.
    const limiting = [this.#pids, this.#memory].find((cgroup) => cgroup?.unified);
    const freezer = !limiting && findCgroupParent("freezer");
    this.#freezer = freezer ? openCgroup(freezer, serial) : limiting;
  }

  /** The folder of the cgroup that can freeze the sandbox, if there is one. */
  get freezer(): string | undefined {
    return this.#freezer?.folder;
  }

  /** The files that the command must write to in order to join its cgroups. */
  get cgroups(): string[] {
    return [this.#pids, this.#memory].flatMap((cgroup) => cgroup?.joinFile ?? []);
  }

  /** True if the kernel has killed a process for exceeding the memory limit. */
  get outOfMemory(): boolean {
    return this.#memory?.outOfMemory() ?? false;
  }

  /**
   * Samples the sandbox at `root`, and calls `onExceeded` each time that it is over a limit. `folders` are
   * its tmpfs folders, whose content counts as memory. The kernel has no event for these totals, so this
   * polls.
   */
  watch(root: string, folders: readonly string[], onExceeded: (limit: LimitName) => void): void {
    const { processes, memoryBytes, timeMs } = this.#limits;
    const samplesProcesses = this.methods.processes === "sampled";
    if (!samplesProcesses && memoryBytes === undefined && timeMs === undefined) return;

    // They are opened now, since the command can later chmod or move the folders that lead to them.
    if (memoryBytes !== undefined && !this.#memory)
      this.#openFolders = folders.map((folder) => openSync(root + folder, "r"));
    const began = performance.now();
    this.#timer = setInterval(() => {
      if (timeMs !== undefined && performance.now() - began >= timeMs) onExceeded("time");
      try {
        if (samplesProcesses && countTasks(root) > processes) onExceeded("processes");
        if (memoryBytes === undefined) return;
        if (this.#memory ? this.outOfMemory : exceedsMemory(root, this.#openFolders, memoryBytes))
          onExceeded("memory");
      } catch (error) {
        if (readSystemFile(`${root}/proc/1/status`)) throw error; // Otherwise the sandbox has just ended.
      }
    }, SAMPLE_EVERY_MS);
  }

  release(): void {
    clearInterval(this.#timer);
    for (const folder of this.#openFolders.splice(0)) closeSync(folder);
    for (const cgroup of [this.#pids, this.#memory, this.#freezer]) cgroup?.remove();
  }
}

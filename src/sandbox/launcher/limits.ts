import { closeSync, openSync } from "node:fs";
import { readSetting } from "../boundary/settings.js";
import { type Cgroup, cgroupPlace, limitCgroup, openCgroup } from "./cgroup.js";
import { countTasks, exceedsMemory } from "./usage.js";

const SAMPLE_EVERY_MS = 50;

let sandboxes = 0;

export interface Limits {
  readonly processes: number;
  readonly memoryBytes?: number;
  readonly timeMs?: number;
}

export type LimitName = "processes" | "memory" | "time";

/** How each cap is held. `sampled` ends the run after the fact; the others are the kernel's. */
export interface LimitMethods {
  readonly processes: "rlimit" | "cgroup" | "sampled";
  readonly memory: "cgroup" | "sampled";
}

/** The machine's own root, whom the kernel exempts from RLIMIT_NPROC; not root of a user's namespace. */
function isRealRoot(): boolean {
  return process.getuid?.() === 0 && /^\s*0\s+0\s/m.test(readSetting("/proc/self/uid_map") ?? "0 0 ");
}

export function limitMethods(): LimitMethods {
  const forRoot = (): "cgroup" | "sampled" => (cgroupPlace("pids") ? "cgroup" : "sampled");
  return {
    processes: isRealRoot() ? forRoot() : "rlimit",
    memory: cgroupPlace("memory") ? "cgroup" : "sampled",
  };
}

export function canFreezeByCgroup(): boolean {
  return cgroupPlace("freezer") !== undefined;
}

/** Holds one run to its limits. */
export class Limiter {
  readonly methods = limitMethods();
  readonly #limits: Limits;
  readonly #pids?: Cgroup;
  readonly #memory?: Cgroup;
  readonly #freezer?: Cgroup;
  #timer?: NodeJS.Timeout;
  #openFolders: number[] = [];

  constructor(limits: Limits) {
    this.#limits = limits;
    const serial = sandboxes++;
    const pids = this.methods.processes === "cgroup" && cgroupPlace("pids");
    if (pids) this.#pids = limitCgroup(openCgroup(pids, serial), "pids", limits.processes);
    const memory = limits.memoryBytes !== undefined && cgroupPlace("memory");
    if (memory) this.#memory = limitCgroup(openCgroup(memory, serial), "memory", limits.memoryBytes);
    // A process is in one cgroup of the unified hierarchy, so that which limits it must also freeze it.
    const limiting = [this.#pids, this.#memory].find((cgroup) => cgroup?.unified);
    const freezer = !limiting && cgroupPlace("freezer");
    this.#freezer = freezer ? openCgroup(freezer, serial) : limiting;
  }

  get freezer(): string | undefined {
    return this.#freezer?.folder;
  }

  get cgroups(): string[] {
    return [this.#pids, this.#memory].flatMap((cgroup) => cgroup?.door ?? []);
  }

  /** Whether the kernel has killed a process for the memory limit. */
  get outOfMemory(): boolean {
    return this.#memory?.outOfMemory() ?? false;
  }

  /** Calls `onExceeded` at every sample that finds the sandbox at `root` past a limit. `folders` are kept in memory. */
  watch(root: string, folders: readonly string[], onExceeded: (limit: LimitName) => void): void {
    const { processes, memoryBytes, timeMs } = this.#limits;
    const samplesProcesses = this.methods.processes === "sampled";
    if (!samplesProcesses && memoryBytes === undefined && timeMs === undefined) return;

    // Opened now, since the command can lock or move the folders that lead to them.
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
        if (readSetting(`${root}/proc/1/status`)) throw error; // Otherwise the sandbox has just ended.
      }
    }, SAMPLE_EVERY_MS);
  }

  release(): void {
    clearInterval(this.#timer);
    for (const folder of this.#openFolders.splice(0)) closeSync(folder);
    for (const cgroup of [this.#pids, this.#memory, this.#freezer]) cgroup?.remove();
  }
}

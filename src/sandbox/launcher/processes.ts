import { readdirSync } from "node:fs";
import { basename } from "node:path";
import { fieldOf, readSetting } from "../boundary/settings.js";

const LOOKED_AT_MAX = 128;

export interface Process {
  readonly pid: number;
  readonly parent: number;
  readonly name: string;
}

/** Each process of the sandbox at `root` but its init, as a folder of /proc. */
export function processesIn(root: string): string[] {
  return readdirSync(`${root}/proc`)
    .filter((name) => Number(name) > 1)
    .map((pid) => `${root}/proc/${pid}`);
}

/** The living processes, or some of them if they are many. None once the sandbox has ended. */
function sample(root: string): (Process & { readonly status: string })[] {
  let folders: string[];
  try {
    folders = processesIn(root);
  } catch {
    return [];
  }
  const start = Math.floor(Math.random() * folders.length * Number(folders.length > LOOKED_AT_MAX));
  return [...folders.slice(start), ...folders.slice(0, start)].slice(0, LOOKED_AT_MAX).flatMap((folder) => {
    const status = readSetting(`${folder}/status`) ?? "";
    const name = /^Name:\t([^\n]*)\n(?:[^\n]*\n)?State:\t[^ZX]/.exec(status)?.[1];
    return name === undefined
      ? []
      : { pid: Number(basename(folder)), parent: fieldOf(status, "PPid"), name, status };
  });
}

export function listProcesses(root: string): Process[] {
  return sample(root).map(({ status, ...process }) => process);
}

/** A process inside that has a capability, or lacks the filter that every descendant of the command has. */
export function unconfinedProcess(root: string): Process | undefined {
  const init = readSetting(`${root}/proc/1/status`);
  // An exiting process gives up its filter together with its memory.
  const isFree = (status: string): boolean =>
    /\nCapEff:\t0*[1-9a-f]/.test(status) ||
    (status.includes("\nVmSize:") && fieldOf(status, "Seccomp_filters") <= fieldOf(init, "Seccomp_filters"));
  return init === undefined ? undefined : sample(root).find(({ status }) => isFree(status));
}

// Inspects a sandbox's processes from outside, through the sandbox's own /proc.
import { readdirSync } from "node:fs";
import { basename } from "node:path";
import { parseNumberField, readSystemFile } from "../boundary/system-files.js";

const SAMPLE_SIZE_MAX = 128;

export interface SandboxProcess {
  readonly pid: number;
  readonly parent: number;
  readonly name: string;
}

/** Lists the /proc folder of each process in the sandbox at `root`, except its init. */
export function listProcFolders(root: string): string[] {
  return readdirSync(`${root}/proc`)
    .filter((name) => Number(name) > 1)
    .map((pid) => `${root}/proc/${pid}`);
}

/**
 * Reads the live processes, or a randomly placed range of them if there are many. Returns none once the
 * sandbox has ended.
 */
function sample(root: string): (SandboxProcess & { readonly status: string })[] {
  let folders: string[];
  try {
    folders = listProcFolders(root);
  } catch {
    return [];
  }
  const start = Math.floor(Math.random() * folders.length * Number(folders.length > SAMPLE_SIZE_MAX));
  return [...folders.slice(start), ...folders.slice(0, start)].slice(0, SAMPLE_SIZE_MAX).flatMap((folder) => {
    const status = readSystemFile(`${folder}/status`) ?? "";
    const name = /^Name:\t([^\n]*)\n(?:[^\n]*\n)?State:\t[^ZX]/.exec(status)?.[1];
    return name === undefined
      ? []
      : { pid: Number(basename(folder)), parent: parseNumberField(status, "PPid"), name, status };
  });
}

export function listProcesses(root: string): SandboxProcess[] {
  return sample(root).map(({ status, ...process }) => process);
}

/**
 * Finds a process that has a capability, or lacks the seccomp filter that every descendant of the command
 * inherits. Either would mean that confinement has failed.
 */
export function findUnconfinedProcess(root: string): SandboxProcess | undefined {
  const init = readSystemFile(`${root}/proc/1/status`);
  // An exiting process loses its filter together with its memory, so one without VmSize is ignored.
  const isUnconfined = (status: string): boolean =>
    /\nCapEff:\t0*[1-9a-f]/.test(status) ||
    (status.includes("\nVmSize:") &&
      parseNumberField(status, "Seccomp_filters") <= parseNumberField(init, "Seccomp_filters"));
  return init === undefined ? undefined : sample(root).find(({ status }) => isUnconfined(status));
}

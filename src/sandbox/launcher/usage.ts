import { statfsSync } from "node:fs";
import { fieldOf, readSetting } from "../boundary/settings.js";
import { processesIn } from "./processes.js";

const TMPFS = 0x01021994;

function kilobytes(text: string | undefined, ...names: string[]): number {
  return 1024 * names.reduce((sum, name) => sum + fieldOf(text, name), 0);
}

/** Threads count, as they do for the kernel's own limits. */
export function countTasks(root: string): number {
  return processesIn(root).reduce(
    (sum, folder) => sum + fieldOf(readSetting(`${folder}/status`), "Threads"),
    0,
  );
}

/** Whether what the processes have mapped, with what the open private `folders` hold, comes to more than `limit`. */
export function exceedsMemory(root: string, folders: readonly number[], limit: number): boolean {
  let room = limit;
  for (const folder of folders) {
    const { type, blocks, bfree, bsize } = statfsSync(`/proc/self/fd/${folder}`);
    if (type === TMPFS) room -= (blocks - bfree) * bsize;
  }
  const resident = processesIn(root).map((folder) => ({
    folder,
    bytes: kilobytes(readSetting(`${folder}/status`), "RssAnon", "RssShmem", "VmSwap"),
  }));
  if (resident.reduce((sum, { bytes }) => sum + bytes, 0) <= room) return false;

  // That counted a page once for each process that shares it. The exact figure is slower to get.
  const shares = resident.map(({ folder, bytes }) => {
    const rollup = readSetting(`${folder}/smaps_rollup`);
    return rollup ? kilobytes(rollup, "Pss_Anon", "Pss_Shmem", "SwapPss") : bytes;
  });
  return shares.reduce((sum, bytes) => sum + bytes, 0) > room;
}

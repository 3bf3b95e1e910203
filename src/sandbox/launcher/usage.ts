// Measures a sandbox's tasks and memory, for machines on which no cgroup can limit them.
import { statfsSync } from "node:fs";
import { parseNumberField, readSystemFile } from "../boundary/system-files.js";
import { listProcFolders } from "./processes.js";

const TMPFS = 0x01021994;

function sumKilobyteFields(text: string | undefined, ...names: string[]): number {
  return 1024 * names.reduce((sum, name) => sum + parseNumberField(text, name), 0);
}

/** Counts processes and their threads, as the kernel's own limits do. */
export function countTasks(root: string): number {
  return listProcFolders(root).reduce(
    (sum, folder) => sum + parseNumberField(readSystemFile(`${folder}/status`), "Threads"),
    0,
  );
}

/**
 * True if the processes' memory plus the content of the tmpfs `folders` (open descriptors) exceeds `limit`
 * bytes.
 */
export function exceedsMemory(root: string, folders: readonly number[], limit: number): boolean {
  let bytesLeft = limit;
  for (const folder of folders) {
    const { type, blocks, bfree, bsize } = statfsSync(`/proc/self/fd/${folder}`);
    if (type === TMPFS) bytesLeft -= (blocks - bfree) * bsize;
  }
  const resident = listProcFolders(root).map((folder) => ({
    folder,
    bytes: sumKilobyteFields(readSystemFile(`${folder}/status`), "RssAnon", "RssShmem", "VmSwap"),
  }));
  if (resident.reduce((sum, { bytes }) => sum + bytes, 0) <= bytesLeft) return false;

  // RSS counts a shared page once for each process. PSS is exact but slower, so it is read only now.
  const shares = resident.map(({ folder, bytes }) => {
    const rollup = readSystemFile(`${folder}/smaps_rollup`);
    return rollup ? sumKilobyteFields(rollup, "Pss_Anon", "Pss_Shmem", "SwapPss") : bytes;
  });
  return shares.reduce((sum, bytes) => sum + bytes, 0) > bytesLeft;
}

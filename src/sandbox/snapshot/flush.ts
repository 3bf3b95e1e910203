import { execFileSync } from "node:child_process";
import { constants, statSync } from "node:fs";
import { AS_SYSTEM_PROGRAM } from "../../base/installation.js";
import { hasAccess } from "../../base/paths.js";

/**
 * Flushes each file system that holds one of these folders, passing over folders that are gone or locked. That takes
 * a fraction of the time of a flush for each file, and Node has no call for it.
 */
export function flushFileSystems(folders: Iterable<string>): void {
  const byDevice = new Map<number, string>();
  for (const folder of new Set(folders))
    if (hasAccess(folder, constants.R_OK)) byDevice.set(statSync(folder).dev, folder);
  if (byDevice.size > 0) execFileSync("sync", ["-f", ...byDevice.values()], AS_SYSTEM_PROGRAM);
}

// The sandbox runs as the user, so a file's mode keeps nothing of the user's from it. What other users may not
// read in the system folders is therefore found when a run starts, and hidden.
import { constants } from "node:fs";
import { entriesIn, entryAt, hasAccess, isWithin } from "../../base/paths.js";
import { isWholeInstallation } from "./toolchains.js";

/** Where people put files by hand. The rest of `/usr` is the package manager's, and takes seconds to search. */
const SEARCHED = ["/etc", "/opt", "/usr/local", "/usr/etc"];
/** Installed packages, which are most of the files there. */
const PASSED_OVER = new Set(["node_modules", "site-packages", "dist-packages", "include", "man", "locale"]);
/** This bounds the delay to about 0.1 s. The shallowest folders are searched first, and `/etc` always in full. */
const ENTRIES_MAX = 20_000;

/**
 * The files and folders there that are not for everyone, such as password hashes and keys, yet this user could read.
 * `needed` are real paths that stay readable even if they are private. Only folders that pass `isSystems` are searched.
 */
export function systemSecrets(needed: readonly string[], isSystems: (folder: string) => boolean): string[] {
  const secrets: string[] = [];
  const queue = SEARCHED.map((folder) => ({ folder, isPrivate: false }));
  let room = ENTRIES_MAX;
  for (const { folder, isPrivate } of queue) {
    const isBounded = !isPrivate && !isWithin(folder, "/etc");
    if ((isBounded && room <= 0) || !isSystems(folder)) continue;
    const entries = entriesIn(folder);
    const isInstallation =
      isBounded && entries.some(({ name }) => name === "bin") && isWholeInstallation(folder);
    room -= entries.length;
    for (const entry of entries) {
      const path = `${folder}/${entry.name}`;
      const status = entry.isSymbolicLink() ? undefined : entryAt(path);
      if (!status) continue;
      const everyone = entry.isDirectory() ? 0o005 : 0o004;
      if (!isPrivate && (status.mode & everyone) === everyone) {
        const isPackages =
          isBounded && (PASSED_OVER.has(entry.name) || (isInstallation && entry.name !== "etc"));
        if (entry.isDirectory() && !isPackages) queue.push({ folder: path, isPrivate });
      } else if (needed.includes(path)) continue;
      else if (needed.some((each) => isWithin(each, path))) queue.push({ folder: path, isPrivate: true });
      else if (status.uid === process.getuid?.() || hasAccess(path, constants.R_OK)) secrets.push(path);
    }
  }
  return secrets;
}

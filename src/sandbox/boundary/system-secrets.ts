// Finds the files in system folders that other users may not read, so that they can be hidden. The sandbox
// runs as the user, so file modes alone would not keep it from anything that the user can read.
import { constants } from "node:fs";
import { entriesIn, hasAccess, isWithin, tryLstat } from "../../base/paths.js";
import { isWholeInstallation } from "./toolchains.js";

/**
 * Where people put files by hand. The rest of `/usr` belongs to the package manager and takes seconds to
 * search.
 */
const SEARCHED = ["/etc", "/opt", "/usr/local", "/usr/etc"];
/** Folders of installed packages, which contain most of the files and are not searched. */
const SKIPPED = new Set(["node_modules", "site-packages", "dist-packages", "include", "man", "locale"]);
/** Limits the delay to about 0.1 s. The shallowest folders are searched first, and `/etc` always in full. */
const ENTRIES_MAX = 20_000;

/**
 * Returns the files and folders that are not world-readable but that this user could read, such as password
 * hashes and keys. `needed` lists real paths that stay readable even if they are private. Only folders that
 * pass `shouldSearch` are searched.
 */
export function findSystemSecrets(
  needed: readonly string[],
  shouldSearch: (folder: string) => boolean,
): string[] {
  const secrets: string[] = [];
  const queue = SEARCHED.map((folder) => ({ folder, isPrivate: false }));
  let entriesLeft = ENTRIES_MAX;
  for (const { folder, isPrivate } of queue) {
    const isBounded = !isPrivate && !isWithin(folder, "/etc");
    if ((isBounded && entriesLeft <= 0) || !shouldSearch(folder)) continue;
    const entries = entriesIn(folder);
    const isInstallation =
      isBounded && entries.some(({ name }) => name === "bin") && isWholeInstallation(folder);
    entriesLeft -= entries.length;
    for (const entry of entries) {
      const path = `${folder}/${entry.name}`;
      const status = entry.isSymbolicLink() ? undefined : tryLstat(path);
      if (!status) continue;
      const everyone = entry.isDirectory() ? 0o005 : 0o004;
      if (!isPrivate && (status.mode & everyone) === everyone) {
        const isPackages = isBounded && (SKIPPED.has(entry.name) || (isInstallation && entry.name !== "etc"));
        if (entry.isDirectory() && !isPackages) queue.push({ folder: path, isPrivate });
      } else if (needed.includes(path)) continue;
      else if (needed.some((each) => isWithin(each, path))) queue.push({ folder: path, isPrivate: true });
      else if (status.uid === process.getuid?.() || hasAccess(path, constants.R_OK)) secrets.push(path);
    }
  }
  return secrets;
}

// Suggests the path to pass to --allow-read or --allow-write after a refusal. It never suggests one that
// would be refused or have no effect.
import { constants } from "node:fs";
import { dirname } from "node:path";
import { resolveHome } from "../../base/home.js";
import { ancestors, hasAccess, isWithin, tracePath, tryLstat } from "../../base/paths.js";
import { isTpmDevice } from "../../ledger/tpm/locations.js";
import { wasWritable } from "../../policy/constitution/store.js";
import { containsHomeOrXdgFolder } from "./homes.js";
import { type FileView, KERNEL_FOLDERS, OWN_FOLDER } from "./view.js";

export interface SuggestedGrant {
  /** The path to allow. */
  readonly needs: string;
  /** Set if the path does not exist yet, to what must be created before it can be allowed. */
  readonly missing?: "file" | "folder";
}

export function suggestReadGrant(path: string, view: FileView): SuggestedGrant | undefined {
  const isUseful = isGrantable(path, view) && !isWithin(path, "/dev") && hasAccess(path, constants.R_OK);
  return isUseful ? { needs: path } : undefined;
}

/**
 * Suggests what to allow so that `action` at `path` succeeds. That is usually the file's folder, since
 * programs write temporary files beside their target, but never a top-level or home folder.
 */
export function suggestWriteGrant(
  path: string,
  action: "write" | "mkdir" | "remove",
  view: FileView,
): SuggestedGrant | undefined {
  if (["/proc", "/sys", OWN_FOLDER].some((folder) => isWithin(path, folder))) return undefined;
  const entry = tryLstat(path);
  // Allowing a folder gives no access to the devices in it, or to the targets of its links.
  const needsOwnGrant =
    isWithin(path, "/dev") || entry?.isCharacterDevice() || (action === "write" && entry?.isSymbolicLink());
  // `cp file folder` writes to the folder's own path when it cannot see the folder.
  const isFolderTarget = action === "write" && entry?.isDirectory();
  const needs = needsOwnGrant || isFolderTarget ? path : narrowestFolder(path);
  // A path that is allowed by name becomes a mount point, which cannot be removed.
  if (!isGrantable(needs, view) || (action === "remove" && needs === path)) return undefined;

  const changed = entry && action === "write" ? path : ancestors(path).find((folder) => tryLstat(folder));
  if (!changed || !hasAccess(changed, constants.W_OK)) return undefined; // It would fail outside too.
  if (tryLstat(needs)) return { needs };
  if (needsOwnGrant) return undefined;
  return { needs, missing: needs === path && action === "write" ? "file" : "folder" };
}

function narrowestFolder(path: string): string {
  let grant = path;
  for (const folder of ancestors(path)) {
    if (dirname(folder) === "/" || containsHomeOrXdgFolder(folder)) break;
    grant = folder;
    if (tryLstat(folder)) break;
  }
  return grant;
}

/** True if a run would accept this path, and allowing it would not expose the files of many programs. */
function isGrantable(path: string, view: FileView): boolean {
  try {
    const { real, links } = tracePath(path);
    const entry = tryLstat(real);
    return !(
      path.includes("\ufffd") || // Its name is not UTF-8, and cannot be typed.
      path.split("/").includes("..") || // It would appear to be in a folder that it leads out of.
      containsHomeOrXdgFolder(real) ||
      KERNEL_FOLDERS.includes(real) ||
      view.isHiddenByRule(real) ||
      isTpmDevice(real) ||
      entry?.isSocket() ||
      entry?.isBlockDevice() ||
      (links.length > 0 && !entry) ||
      links.some((link) => wasWritable(resolveHome(), link.path))
    );
  } catch {
    return false; // A loop of links.
  }
}

// Finds the path that a flag must name to lift a refusal. No flag is suggested that would be refused or do nothing.
import { constants } from "node:fs";
import { dirname } from "node:path";
import { resolveHome } from "../../base/home.js";
import { ancestors, entryAt, hasAccess, isWithin, tracePath } from "../../base/paths.js";
import { isTpmDevice } from "../../ledger/tpm/address.js";
import { wasWritable } from "../../policy/constitution/store.js";
import { isCrowded } from "./homes.js";
import { type FileView, KERNEL_FOLDERS, OWN_FOLDER } from "./view.js";

export interface Grant {
  readonly needs: string;
  /** Set if nothing is there yet, to what must be created before it can be allowed. */
  readonly missing?: "file" | "folder";
}

export function readGrant(path: string, view: FileView): Grant | undefined {
  const isUseful = isGrantable(path, view) && !isWithin(path, "/dev") && hasAccess(path, constants.R_OK);
  return isUseful ? { needs: path } : undefined;
}

/**
 * Usually the file's folder, since programs write through neighbours, but never a folder that holds everything.
 * `action` is what the program tried to do at `path`.
 */
export function writeGrant(
  path: string,
  action: "write" | "mkdir" | "remove",
  view: FileView,
): Grant | undefined {
  if (["/proc", "/sys", OWN_FOLDER].some((folder) => isWithin(path, folder))) return undefined;
  const entry = entryAt(path);
  // A folder's grant brings neither its devices nor what its links lead to.
  const standsAlone =
    isWithin(path, "/dev") || entry?.isCharacterDevice() || (action === "write" && entry?.isSymbolicLink());
  const needs = standsAlone ? path : narrowestFolder(path);
  // What is allowed by name is a mount point, which cannot be removed.
  if (!isGrantable(needs, view) || (action === "remove" && needs === path)) return undefined;

  const changed = entry && action === "write" ? path : ancestors(path).find((folder) => entryAt(folder));
  if (!changed || !hasAccess(changed, constants.W_OK)) return undefined; // It would fail outside too.
  if (entryAt(needs)) return { needs };
  if (standsAlone) return undefined;
  return { needs, missing: needs === path && action === "write" ? "file" : "folder" };
}

function narrowestFolder(path: string): string {
  let grant = path;
  for (const folder of ancestors(path)) {
    if (dirname(folder) === "/" || isCrowded(folder)) break;
    grant = folder;
    if (entryAt(folder)) break;
  }
  return grant;
}

/** Whether a run would accept this path, and then show it without showing the files of many programs. */
function isGrantable(path: string, view: FileView): boolean {
  try {
    const { real, links } = tracePath(path);
    const entry = entryAt(real);
    return !(
      path.includes("\ufffd") || // Its name is not UTF-8, and cannot be typed.
      path.split("/").includes("..") || // It would seem to lie in a folder that it leads out of.
      isCrowded(real) ||
      KERNEL_FOLDERS.includes(real) ||
      view.isBarred(real) ||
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

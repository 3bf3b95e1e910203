// Decides, before a draft is made, which parts of the project are not copied: git's objects, which the draft
// reads in place, and large ignored folders, which get an overlay.
import { statfsSync } from "node:fs";
import { basename, dirname } from "node:path";
import { isWithin, tryLstat } from "../../base/paths.js";
import type { IgnoreRules } from "../git/ignore-rules.js";
import { isWorktreeFolder, targetOfGitFile } from "../git/repository/layout.js";
import { type FolderEntry, listFolder } from "../workspace/list-folder.js";
import { fromRaw, type RawPath, rawToBytes, toRaw } from "../workspace/raw-paths.js";
import { childPath, type WalkArea, walk } from "../workspace/walk.js";
import type { BorrowedRepository } from "./draft.js";

/** An ignored folder is large above this cost. A file costs 1, and 1 more for each `BYTES_PER_COST`. */
const LARGE_COST = 1000;
/** Once ignored folders of this total cost are copied, much smaller ones count as large. */
const COPIED_COST_MAX = 2000;
const SMALLEST_LARGE_COST = 50;
const BYTES_PER_COST = 64 << 10;
/** Each layer is a mount. */
const LAYERS_MAX = 400;
/** The files that keep an otherwise ignored folder in a repository. */
const PLACEHOLDER = /^(?:\.git(?:ignore|keep)|\.keep|README(?:\.\w+)?)$/;
/** These file systems cannot hold an overlay's upper layer: overlay, NFS, SMB, CIFS, FUSE, 9P and eCryptfs. */
const WITHOUT_LAYERS = [0x794c7630, 0x6969, 0xfe534d42, 0xff534d42, 0x65735546, 0x01021997, 0xf15f];

export interface ProjectLayout {
  readonly layers: readonly RawPath[];
  readonly repositories: readonly BorrowedRepository[];
}

/** `draftFolder` must exist. If it cannot hold layers, everything is copied. */
export function chooseLayout(
  area: WalkArea,
  workTree: string,
  rules: IgnoreRules,
  draftFolder: string,
): ProjectLayout {
  const roots = area.roots.map(toRaw);
  const layers: RawPath[] = [];
  const gitFolders = new Set<RawPath>();
  const gitFiles = new Set([`${toRaw(workTree)}/.git`]);
  /** The ignored folders that are copied, with everything below them. */
  const small = new Set<RawPath>();
  const layersMax = WITHOUT_LAYERS.includes(statfsSync(draftFolder).type) ? 0 : LAYERS_MAX;
  let copiedCost = 0;

  const isLayer = (folder: RawPath): boolean => {
    if (small.has(dirname(folder))) small.add(folder);
    if (small.has(folder) || layers.length === layersMax || isWithin(toRaw(draftFolder), folder))
      return false;
    const isLfsStore = basename(folder) === "lfs" && gitFolders.has(dirname(folder));
    if (!isLfsStore && (folder.includes("/.git/") || !isIgnoredWhole(folder, rules))) return false;
    const limit = copiedCost < COPIED_COST_MAX ? LARGE_COST : SMALLEST_LARGE_COST;
    const cost = measureCost(folder, limit);
    if (cost > limit) return layers.push(folder) > 0;
    copiedCost += cost;
    small.add(folder);
    return false;
  };
  walk(
    {
      ...area,
      skipFolder: (folder) =>
        (basename(folder) === "objects" && gitFolders.has(dirname(folder))) || isLayer(folder),
    },
    ({ path, entries }) => {
      const find = (name: string): FolderEntry | undefined => entries.find((entry) => entry.name === name);
      // Any other bare repository may be a fixture whose files git tracks, so it is copied like other files.
      const isOwn =
        basename(path) === ".git" ||
        roots.includes(path) ||
        [...gitFolders].some((each) => isWithin(path, `${each}/modules`));
      if (isOwn && find("objects")?.isDirectory() && find("refs") && find("HEAD")) gitFolders.add(path);
      if (find(".git")?.isFile()) gitFiles.add(`${path}/.git`);
    },
    () => {},
  );
  const hasFiles = (tree: RawPath): boolean =>
    tree === toRaw(workTree) || roots.some((root) => isWithin(tree, root));
  return {
    layers,
    repositories: Array.from(gitFolders, (gitFolder) => ({
      gitFolder,
      checkouts: findCheckouts(gitFolder, gitFiles).filter((checkout) => hasFiles(checkout.workTree)),
    })),
  };
}

/** True if git ignores the folder, or everything in it, as a virtual environment's own `.gitignore` does. */
function isIgnoredWhole(folder: RawPath, rules: IgnoreRules): boolean {
  if (rules.ignores(folder, true)) return true;
  return list(folder).every(
    (entry) =>
      PLACEHOLDER.test(entry.name) || rules.ignores(childPath(folder, entry.name), entry.isDirectory()),
  );
}

/** Estimates the cost of copying a folder. It stops counting above `limit`. */
function measureCost(top: RawPath, limit: number): number {
  const files: RawPath[] = [];
  const folders = [top];
  for (const folder of folders) {
    for (const entry of list(folder))
      (entry.isDirectory() ? folders : files).push(childPath(folder, entry.name));
    if (folders.length + files.length > limit) return limit + 1;
  }
  const bytes = files.reduce((sum, file) => sum + (tryLstat(rawToBytes(file))?.size ?? 0), 0);
  return folders.length + files.length + bytes / BYTES_PER_COST;
}

function list(folder: RawPath): FolderEntry[] {
  try {
    return listFolder(folder, 0);
  } catch {
    return []; // It is locked, or has just been removed.
  }
}

function findCheckouts(gitFolder: RawPath, gitFiles: Iterable<RawPath>): BorrowedRepository["checkouts"] {
  const linked = [...gitFiles].flatMap((gitFile) => {
    const target = targetOfGitFile(fromRaw(gitFile));
    if (!target) return [];
    const workTree = dirname(gitFile);
    if (toRaw(target) === gitFolder) return { workTree, prefix: "" };
    const isLinked = isWorktreeFolder(target) && toRaw(dirname(dirname(target))) === gitFolder;
    return isLinked ? { workTree, prefix: `worktrees/${toRaw(basename(target))}/` } : [];
  });
  const all =
    basename(gitFolder) === ".git" ? [{ workTree: dirname(gitFolder), prefix: "" }, ...linked] : linked;
  // A copied `.git` file also points here, but a HEAD belongs to one work tree.
  return all.filter(({ prefix }, index) => all.findIndex((other) => other.prefix === prefix) === index);
}

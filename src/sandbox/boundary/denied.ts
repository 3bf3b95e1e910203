import { LoricaError } from "../../base/errors.js";
import { workspaceRoot } from "../../base/home.js";
import { OWN_CODE } from "../../base/installation.js";
import { ancestors, isWithin, tracePath } from "../../base/paths.js";
import { type Glob, literalDeniedPaths, parseGlobEntry } from "../../policy/constitution/denied-paths.js";
import { findUnsearchableFolder, type GlobMatch, GlobSearch, traceUnlessLoop } from "./glob-search.js";
import { GlobWatch } from "./glob-watch.js";
import type { Grants } from "./grants.js";
import { SYSTEM_FOLDERS } from "./system.js";
import { type FileView, KERNEL_FOLDERS } from "./view.js";

/** The number of matches is limited because each needs a mount, and so does each folder above it. */
const MATCHES_MAX = 1000;
/** How many folders `matchesNothing` searches. Its only purpose is to warn of a typo. */
const TYPO_CHECK_FOLDERS_MAX = 5000;

export interface DeniedPaths {
  /** The paths to hide. */
  readonly paths: string[];
  /** Warnings for the user. */
  readonly notes: string[];
  readonly watch: GlobWatch;
}

/** Works out what `files.deny` hides, with its globs expanded. Call it once everything is granted. */
export function resolveDenied(
  deny: readonly string[],
  view: FileView,
  grants: Grants,
  workspace: string | undefined,
): DeniedPaths {
  const literals = literalDeniedPaths(deny);
  const { visible } = view;
  const isShown = (real: string): boolean =>
    visible.some((root) => isWithin(real, root) || isWithin(root, real));
  const mayHide = ({ real, links }: GlobMatch): boolean =>
    !links.some((link) => grants.isExposed(link.path)) || isUsersData(real, grants, workspace);
  const watch = new GlobWatch(view, isShown, mayHide);
  const search = watch.search();
  const matched = new Set<string>();
  const pinnedLinks = new Set<string>();
  const paths = new Set<string>();
  const notes = new Set<string>();
  let count = 0;

  function add(entry: string, match: GlobMatch): void {
    const { path, real, links, isUnsearchable } = match;
    const isHidden = [real, ...ancestors(real)].some((step) => matched.has(step));
    const hasNewLink = links.some((link) => !pinnedLinks.has(link.path));
    if (!isShown(real) || (isHidden && !hasNewLink)) return;
    if (!isHidden && !mayHide(match)) {
      notes.add(`${path} is denied, but it leads to ${real}, which the sandbox needs, so that stays visible`);
      return;
    }
    if (workspace && isWithin(workspace, real)) throw workspaceRefusal(entry, match);
    if (!isHidden) {
      if (isUnsearchable) notes.add(`${real} cannot be searched for denied files, so all of it is hidden`);
      matched.add(real);
      paths.add(real);
    }
    // Hiding the path as it matched also pins the links in it. Every route to a match is pinned, so that the
    // next run finds the match again even if the agent has removed a route that it created.
    if (hasNewLink && isWithin(traceUnlessLoop(path)?.real ?? "/", real)) {
      paths.add(path);
      for (const link of links) pinnedLinks.add(link.path);
    }
    if (++count > MATCHES_MAX) {
      throw new LoricaError(
        "PATH_REFUSED",
        `${entry} brings the denied globs to more than ${MATCHES_MAX} matches, such as ${path}`,
        "deny the folders that hold them, or write a narrower glob",
      );
    }
  }

  try {
    for (const entry of deny) {
      const glob = parseGlobEntry(entry);
      for (const match of glob ? search.matches(glob) : []) add(entry, match);
    }
  } catch (error) {
    watch.release(); // The search watches each folder that it enters.
    throw error;
  }
  // A file below an unreadable folder cannot be found and covered, but the command could chmod the folder. So
  // the whole folder is hidden.
  for (const path of literals) {
    for (const folder of findUnsearchableFolder({ path, ...tracePath(path) })) add(path, folder);
  }
  return { paths: [...literals, ...paths], notes: [...notes, ...watch.notes], watch };
}

/** True if a glob certainly matches nothing. Returns false for a tree that is too large to search quickly. */
export function matchesNothing(glob: Glob): boolean {
  let folders = 0;
  const search = new GlobSearch(() => ++folders <= TYPO_CHECK_FOLDERS_MAX);
  return search.matches(glob).next().done === true && folders <= TYPO_CHECK_FOLDERS_MAX;
}

/**
 * True if `real` is among the files that the user granted, and is not something that a run needs. A link that
 * an agent could have made may hide only such files, so that the agent cannot use one to break later runs.
 */
function isUsersData(real: string, grants: Grants, workspace: string | undefined): boolean {
  if ((workspace && isWithin(workspace, real)) || real.split("/").includes(".git")) return false;
  const needed = [...SYSTEM_FOLDERS, ...KERNEL_FOLDERS, ...OWN_CODE];
  if (needed.some((path) => isWithin(path, real))) return false;
  const granted = [...grants.read, ...grants.write, ...(workspace ? [workspaceRoot(workspace)] : [])].map(
    (path) => tracePath(path).real,
  );
  // The nearest folder decides: a workspace can be under /usr, and Lorica can be installed in a workspace.
  const nearest = [real, ...ancestors(real)].find((path) => needed.includes(path) || granted.includes(path));
  return nearest !== undefined && !needed.includes(nearest);
}

function workspaceRefusal(entry: string, { real, isUnsearchable }: GlobMatch): LoricaError {
  return isUnsearchable
    ? new LoricaError(
        "WORKSPACE_REFUSED",
        `${real} cannot be searched for ${entry}`,
        "make that folder readable, with chmod u+rx",
      )
    : new LoricaError(
        "WORKSPACE_REFUSED",
        `the current folder is in ${real}, which ${entry} denies`,
        "run from another folder, or write a narrower glob",
      );
}

// Keeps a sandboxed coding agent from reading the user's logins, and from changing what the user's agents
// run.
import { LoricaError } from "../../base/errors.js";
import { isWithin, linksIn, tracePath } from "../../base/paths.js";
import type { FileView } from "../boundary/view.js";
import { findLinksWithin } from "./links.js";
import type { HostProfile } from "./model.js";

/**
 * Lists the agents' settings and login paths to hide. It leaves out the profile's own folders, which are
 * replaced anyway, and any folder that contains the workspace, as when a host keeps its worktrees there.
 */
export function listHiddenSettings({ hidden, folders }: HostProfile, workspace: string): string[] {
  const replaced = folders.map(({ path }) => tracePath(path).real);
  return hidden.filter(
    (path) => !replaced.includes(tracePath(path).real) && !isWithin(workspace, tracePath(path).real),
  );
}

/**
 * Lists the paths that the user's agents run code from, including the links in them. Throws if the workspace
 * is inside one.
 */
export function listGuardedSettings({ guarded, hidden }: HostProfile, workspace: string): string[] {
  // These are often links into a dotfiles repository, which may be the workspace itself.
  const paths = [...guarded, ...findLinksWithin(guarded)];
  const isSettings =
    hidden.some((path) => tracePath(path).real === workspace) ||
    paths.some((path) => isWithin(workspace, tracePath(path).real));
  if (isSettings)
    throw new LoricaError(
      "WORKSPACE_REFUSED",
      "the current folder holds files that a coding agent runs when it starts, even outside the sandbox",
      "run from a project's folder, or work on a copy",
    );
  return paths;
}

/**
 * Makes read-only the paths that the user's agents run code from. `guarded` comes from `listGuardedSettings`.
 */
export function protectUserSettings(
  view: FileView,
  { hidden }: HostProfile,
  guarded: readonly string[],
): void {
  for (const path of [...guarded, ...hidden.flatMap(linksIn)]) view.protect(path);
}

import { LoricaError } from "../../base/errors.js";
import { isWithin, linksIn, tracePath } from "../../base/paths.js";
import type { FileView } from "../boundary/view.js";
import { linksWithin } from "./links.js";
import type { HostProfile } from "./model.js";

/** Not the folder that has a stand-in, nor one that holds the workspace, as when a host keeps its worktrees there. */
export function hiddenBy({ hidden, folder }: HostProfile, workspace: string): string[] {
  const own = tracePath(folder).real;
  return hidden.filter((path) => tracePath(path).real !== own && !isWithin(workspace, tracePath(path).real));
}

/** What the user's agents run from their own settings, with the links in it. Throws if the workspace is among that. */
export function guardedBy({ guarded, hidden }: HostProfile, workspace: string): string[] {
  // These are often links into a repository of dotfiles, which may be this very workspace.
  const paths = [...guarded, ...linksWithin(guarded)];
  const isSettings =
    hidden.some((path) => tracePath(path).real === workspace) ||
    paths.some((path) => isWithin(workspace, tracePath(path).real));
  if (isSettings)
    throw new LoricaError(
      "WORKSPACE_REFUSED",
      "the current folder holds what a coding agent runs at its start, outside the sandbox too",
      "run from a project's folder, or work on a copy",
    );
  return paths;
}

/** Makes read-only what the user's agents run from their own settings. `guarded` is from `guardedBy`. */
export function protectUserSettings(
  view: FileView,
  { hidden }: HostProfile,
  guarded: readonly string[],
): void {
  for (const path of [...guarded, ...hidden.flatMap(linksIn)]) view.protect(path);
}

import { basename, dirname, join } from "node:path";
import { LoricaError } from "../../errors.js";
import { agentFolder } from "../../home.js";
import { isWithin, tracePath } from "../../paths.js";
import { type FileView, provideKeptFolder } from "../../sandbox/index.js";
import type { Setting } from "../boundary.js";
import type { Grants } from "../grants.js";
import { onPath } from "../unconfined.js";
import { linksWithin } from "./links.js";
import type { HostProfile } from "./model.js";

/** Gives the agent its folder of settings. Call it once all is granted. */
export function furnishProfile(
  view: FileView,
  { home, agent, workspace }: Setting,
  profile: HostProfile,
  grants: Grants,
): void {
  const isSettings =
    profile.hidden.some((path) => tracePath(path).real === workspace) ||
    [...profile.guarded, ...linksWithin(profile.guarded)].some((path) =>
      isWithin(workspace, tracePath(path).real),
    );
  if (isSettings)
    throw new LoricaError(
      "WORKSPACE_REFUSED",
      "the current folder holds what a coding agent runs at its start, outside the sandbox too",
      "run from a project's folder, or work on a copy",
    );
  const folder = view.standIn(profile.folder);
  const shown = [...profile.shown.map((name) => join(folder, name)), ...profile.readable];
  const needed = [...shown, ...shown.flatMap(usersLinks), ...programPaths(profile.command[0] ?? "")];
  view.grant(
    needed.filter((path) => grants.isSafeToolchain(path)),
    "read",
  );
  for (const name of profile.kept)
    provideKeptFolder(view, agentFolder(home, agent), `${profile.name}-${name}`, join(folder, name));
  for (const [name, argument] of Object.entries(profile.seeds))
    view.place({ kind: "file", path: join(folder, name), argument }, "private");
  for (const [path, argument] of Object.entries(profile.fixed))
    view.place({ kind: "file", path, argument }, "protected");
}

/**
 * Those that the user made: right in that folder, or into its like among their dotfiles. One that came with a
 * stranger's skill could lead to anything.
 */
function usersLinks(folder: string): string[] {
  const { real } = tracePath(folder);
  return linksWithin([folder]).filter(
    (link) => dirname(link) === real || tracePath(link).real.includes(`/${basename(folder)}/`),
  );
}

/** Package managers lay a program's native part beside its package, anywhere in the outermost `node_modules`. */
function programPaths(name: string): string[] {
  const [program] = onPath(name);
  return program ? [program, ...(/^.*?\/node_modules(?=\/)/.exec(tracePath(program).real) ?? [])] : [];
}

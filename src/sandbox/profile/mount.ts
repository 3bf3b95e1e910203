import { basename, dirname, join } from "node:path";
import { agentFolder } from "../../base/home.js";
import { outermostModules, tracePath } from "../../base/paths.js";
import { mountKeptFolder } from "../boundary/caches.js";
import type { Grants } from "../boundary/grants.js";
import type { RunSpec } from "../boundary/model.js";
import { findOnPath } from "../boundary/trusted-programs.js";
import type { FileView } from "../boundary/view.js";
import { findLinksWithin } from "./links.js";
import type { HostProfile } from "./model.js";

/**
 * Builds the agent's settings folder inside the sandbox, and shows its program. Call it after all other
 * grants.
 */
export function mountProfile(
  view: FileView,
  { home, agent }: RunSpec,
  profile: HostProfile,
  grants: Grants,
): void {
  const folder = view.replaceWithScratch(profile.folder);
  const shown = [...profile.shown.map((name) => join(folder, name)), ...profile.readable];
  const needed = [...shown, ...shown.flatMap(usersLinks), ...programPaths(profile.command[0] ?? "", view)];
  view.grant(
    needed.filter((path) => grants.isSafeToolchain(path)),
    "read",
  );
  for (const name of profile.kept)
    mountKeptFolder(view, agentFolder(home, agent), `${profile.name}-${name}`, join(folder, name));
  for (const [name, argument] of Object.entries(profile.seeds))
    view.place({ kind: "file", path: join(folder, name), argument }, "private");
  for (const [path, argument] of Object.entries(profile.fixed))
    view.place({ kind: "file", path, argument }, "protected");
}

/**
 * Finds the links under `folder` that the user probably made: those directly in it, and those that lead into
 * a folder of the same name, as in a dotfiles repository. Other links are not followed, because one that came
 * with a third party's skill could lead anywhere.
 */
function usersLinks(folder: string): string[] {
  const { real } = tracePath(folder);
  return findLinksWithin([folder]).filter(
    (link) => dirname(link) === real || tracePath(link).real.includes(`/${basename(folder)}/`),
  );
}

/**
 * The paths to show so that the agent's program runs. That includes the whole outermost `node_modules`, since
 * package managers may put a program's native part anywhere in it. Paths that are already visible are left
 * out, because granting one would make a toolchain's writable overlay read-only.
 */
function programPaths(name: string, view: FileView): string[] {
  const [program] = findOnPath(name);
  if (!program) return [];
  const { real, links } = tracePath(program);
  const isShown = [real, ...links.map(({ path }) => path)].every((path) => view.shows(path));
  const modules = outermostModules(real);
  return [isShown ? [] : program, modules && !view.shows(modules) ? modules : []].flat();
}

import { basename, dirname, join } from "node:path";
import { agentFolder } from "../../base/home.js";
import { outermostModules, tracePath } from "../../base/paths.js";
import { provideKeptFolder } from "../boundary/caches.js";
import type { Grants } from "../boundary/grants.js";
import type { Setting } from "../boundary/model.js";
import { onPath } from "../boundary/unconfined.js";
import type { FileView } from "../boundary/view.js";
import { linksWithin } from "./links.js";
import type { HostProfile } from "./model.js";

/** Gives the agent its folder of settings. Call it once all is granted. */
export function furnishProfile(
  view: FileView,
  { home, agent }: Setting,
  profile: HostProfile,
  grants: Grants,
): void {
  const folder = view.standIn(profile.folder);
  const shown = [...profile.shown.map((name) => join(folder, name)), ...profile.readable];
  const needed = [...shown, ...shown.flatMap(usersLinks), ...programPaths(profile.command[0] ?? "", view)];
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

/**
 * Package managers lay a program's native part beside its package, anywhere in the outermost `node_modules`. What
 * shows already is left out, since a grant would make a toolchain's writable layer read-only.
 */
function programPaths(name: string, view: FileView): string[] {
  const [program] = onPath(name);
  if (!program) return [];
  const { real, links } = tracePath(program);
  const isShown = [real, ...links.map(({ path }) => path)].every((path) => view.shows(path));
  const modules = outermostModules(real);
  return [isShown ? [] : program, modules && !view.shows(modules) ? modules : []].flat();
}

import { basename, dirname, join, relative } from "node:path";
import { agentFolder } from "../../base/home.js";
import { isWithin, outermostModules, tracePath } from "../../base/paths.js";
import { mountKeptFolder } from "../boundary/caches.js";
import type { Grants } from "../boundary/grants.js";
import type { RunSpec } from "../boundary/model.js";
import { findOnPath } from "../boundary/trusted-programs.js";
import { type FileView, OWN_FOLDER } from "../boundary/view.js";
import { findLinksWithin } from "./links.js";
import type { HostProfile } from "./model.js";

const WRAPPERS = `${OWN_FOLDER}/wrappers`;

/**
 * Builds the agent's settings folders inside the sandbox, and shows its program. Call it after all other
 * grants.
 */
export function mountProfile(
  view: FileView,
  { home, agent }: RunSpec,
  profile: HostProfile,
  grants: Grants,
): void {
  // Outer folders go first, since one folder may be inside another.
  const folders = profile.folders
    .toSorted((a, b) => a.path.length - b.path.length)
    .map((folder) => ({ ...folder, real: view.replaceWithScratch(folder.path) }));
  const shown = [
    ...folders.flatMap(({ real, shown }) => shown.map((name) => join(real, name))),
    ...profile.readable,
  ];
  const programs = [...new Set([profile.command[0] ?? "", ...profile.programs])];
  const needed = [
    ...shown,
    ...shown.flatMap(usersLinks),
    ...programs.flatMap((name) => programPaths(name, view)),
  ];
  view.grant(
    needed.filter((path) => grants.isSafeToolchain(path)),
    "read",
  );
  for (const { real, kept } of folders)
    for (const [name, storedName] of Object.entries(kept))
      mountKeptFolder(view, agentFolder(home, agent), storedName, join(real, name));
  for (const [path, argument] of Object.entries(profile.seeds)) {
    const folder = folders.findLast((each) => isWithin(path, each.path));
    if (folder)
      view.place({ kind: "file", path: join(folder.real, relative(folder.path, path)), argument }, "private");
    else view.addFile(path, argument, "private");
  }
  for (const [path, content] of Object.entries(profile.fixed)) view.addFile(path, content, "protected");
  for (const [name, argument] of Object.entries(profile.wrappers))
    view.place({ kind: "script", path: join(WRAPPERS, name), argument }, "protected");
}

/** Returns the agent's variables, with the profile's wrapper scripts first on PATH. */
export function withWrappers(
  profile: HostProfile | undefined,
  variables: Record<string, string>,
): Record<string, string> {
  const hasWrappers = Object.keys(profile?.wrappers ?? {}).length > 0;
  return hasWrappers ? { ...variables, PATH: `${WRAPPERS}:${variables.PATH}` } : variables;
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

import { homedir } from "node:os";
import { join } from "node:path";
import { agentFolder, defaultHome } from "../../base/home.js";
import { OUTERMOST_NODE_MODULES, OWN_CODE } from "../../base/installation.js";
import { isWithin, tracePath } from "../../base/paths.js";
import { literalDeniedPaths, parseGlobEntry } from "../../policy/constitution/denied-paths.js";
import { filterEnvironment } from "../../policy/constitution/environment.js";
import type { Constitution } from "../../policy/constitution/model.js";
import type { UserRegistry } from "../../policy/constitution/propose.js";
import { wasWritable } from "../../policy/constitution/store.js";
import type { UntimedRunEvent } from "../../record/activity.js";
import { SettingsCopier } from "../tools/copy-settings.js";
import { ToolFolders } from "../tools/folders.js";
import { isRegistry, UserTools } from "../tools/user.js";
import { openCacheHolder } from "./caches.js";
import { GlobSearch } from "./glob-search.js";
import type { Grants } from "./grants.js";
import type { RunSpec } from "./model.js";
import { toolchainPaths } from "./toolchains.js";
import type { FileView } from "./view.js";

export interface ProvidedToolchains {
  /** Added to the command's environment. */
  readonly variables: Readonly<Record<string, string>>;
  /** Warnings to show the user before the command starts. */
  readonly notes: readonly string[];
  /** Flags a refused host that is a package registry, if the user's caches could have been used instead. */
  markRegistry(happening: UntimedRunEvent): UntimedRunEvent;
}

/** The folder under which the caches of an agent, or of one of its MCP servers, are stored. */
export function cachesFolder(home: string, agent: string, server: string | undefined): string {
  return server ? join(agentFolder(home, agent), "servers", server) : agentFolder(home, agent);
}

/**
 * Gives a run the user's toolchains and settings, and its own caches. Call it after granting the policy's
 * paths.
 */
export function provideToolchains(
  view: FileView,
  { home, agent, server, caches, workspace, constitution, keyPaths = [] }: RunSpec,
  grants: Grants,
  environment: Readonly<Record<string, string>>,
): ProvidedToolchains {
  // An MCP server, or a check with its own caches, gets the programs on PATH but none of the user's other
  // files.
  const isForUser = !server && !caches;
  const isDenied = denialTest([home, defaultHome(), ...keyPaths], constitution);
  const user = new UserTools({
    environment,
    outside: process.env,
    workspace: server ? undefined : workspace,
    onPath: toolchainPaths(environment, tracePath(homedir()).real, (path) => grants.isSafeToolchain(path)),
    routes: Object.values(constitution.credentials),
    readsSettings: isForUser,
    isExposed: (path) => grants.isExposed(path),
    isDenied,
  });
  const folders = new ToolFolders(view, user, {
    holder: openCacheHolder(caches ?? cachesFolder(home, agent, server?.name)),
    granted: [...grants.read, ...grants.write].map((path) => tracePath(path).real),
    shows: !isForUser ? "nothing" : constitution.files.caches ? "caches" : "programs",
    scratchBytes: constitution.limits.memoryBytes,
  });
  folders.provide();
  // `npm install -g` writes beside Lorica. Those writes go to an overlay, and Lorica's own code stays
  // read-only.
  if (!server && OUTERMOST_NODE_MODULES && folders.reopen(OUTERMOST_NODE_MODULES))
    view.grant(OWN_CODE, "read");
  const settings = new SettingsCopier(view, user, folders);
  settings.copy();

  let configured: string[] | undefined;
  return {
    variables: { ...settings.variables, ...folders.variables },
    notes: [...folders.notes, ...settings.notes],
    markRegistry(happening) {
      if (!isForUser || constitution.files.caches || !("host" in happening) || !happening.needs)
        return happening;
      configured ??= user.registries().map(({ url }) => url);
      return isRegistry(happening.host, happening.port, configured)
        ? { ...happening, registry: true }
        : happening;
    },
  };
}

/** The package registries that a run in `workspace` would use, according to the user's own settings. */
export function usersRegistries(home: string, workspace: string, constitution: Constitution): UserRegistry[] {
  return new UserTools({
    environment: filterEnvironment(constitution.environment, process.env).passed,
    outside: process.env,
    workspace,
    onPath: [],
    routes: Object.values(constitution.credentials),
    readsSettings: true,
    isExposed: (path) => isWithin(path, workspace) || wasWritable(home, path),
    isDenied: denialTest([home], constitution),
  }).registries();
}

/**
 * Returns a test for denied paths. The view hides only files that it mounts, so a file whose content is
 * copied into the sandbox must be checked with this.
 */
function denialTest(hidden: readonly string[], { files }: Constitution): (path: string) => boolean {
  const literals = [...hidden, ...literalDeniedPaths(files.deny)].flatMap((path) => [
    path,
    tracePath(path).real,
  ]);
  const globs = files.deny.flatMap((entry) => parseGlobEntry(entry) ?? []);
  return (path) => {
    const search = new GlobSearch((folder) => isWithin(path, folder));
    const matches = globs
      .flatMap((glob) => [...search.matches(glob)])
      .flatMap((match) => [match.path, match.real]);
    return [...literals, ...matches].some((denied) => isWithin(path, denied));
  };
}

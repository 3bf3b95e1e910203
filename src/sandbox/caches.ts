import { existsSync, realpathSync } from "node:fs";
import { join } from "node:path";
import { makePrivateFolder } from "../files.js";
import { type FileView, OWN_FOLDER } from "./view.js";

const CACHE = `${OWN_FOLDER}/cache`;

const VARIABLES = {
  npm_config_cache: "npm",
  NPM_CONFIG_CACHE: "npm",
  YARN_CACHE_FOLDER: "yarn",
  YARN_GLOBAL_FOLDER: "yarn-berry",
  BUN_INSTALL_CACHE_DIR: "bun",
  PIP_CACHE_DIR: "pip",
  UV_CACHE_DIR: "uv",
  CARGO_HOME: "cargo",
  GOPATH: "go",
  GOMODCACHE: "go/pkg/mod",
  GOCACHE: "go-build",
  GRADLE_USER_HOME: "gradle",
};
// For programs that look under the home folder whatever the environment says.
const HOME_LINKS = { ".cache": "", ".npm": "npm", ".m2": "maven" };

/**
 * Gives the agent package caches of its own, kept in `folder`, and returns the variables that point there.
 * The user's caches are never writable: what lands in them is run outside later.
 */
export function provideCaches(view: FileView, folder: string, userHome: string): Record<string, string> {
  // Only at first: from then on the folder is the agent's, and these could be links that it made.
  if (!existsSync(folder))
    for (const cache of Object.values(HOME_LINKS)) makePrivateFolder(join(folder, cache));
  view.place({ kind: "write", path: CACHE, argument: realpathSync(folder) }, "private");
  for (const [name, cache] of Object.entries(HOME_LINKS)) view.link(join(userHome, name), join(CACHE, cache));
  const variables = Object.entries(VARIABLES).map(([name, cache]) => [name, join(CACHE, cache)]);
  return { ...Object.fromEntries(variables), XDG_CACHE_HOME: CACHE };
}

import { randomUUID } from "node:crypto";
import { existsSync, readdirSync, realpathSync, renameSync, rmSync } from "node:fs";
import { join } from "node:path";
import { errorCode } from "../errors.js";
import { makePrivateFolder, writing } from "../files.js";
import { type FileView, OWN_FOLDER } from "./view.js";

const CACHE = `${OWN_FOLDER}/cache`;
const HOLDER = "cache"; // Has one entry, of a name that keeps changing.
const KEPT = "hosts"; // Has a holder for each kept folder.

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
 * Gives the agent package caches of its own, and returns the variables that point there. The user's
 * caches are never writable: what lands in them is run outside later.
 */
export function provideCaches(view: FileView, agentFolder: string, userHome: string): Record<string, string> {
  mountHolder(view, join(agentFolder, HOLDER), CACHE, Object.values(HOME_LINKS));
  for (const [name, cache] of Object.entries(HOME_LINKS)) view.link(join(userHome, name), join(CACHE, cache));
  const variables = Object.entries(VARIABLES).map(([name, cache]) => [name, join(CACHE, cache)]);
  return { ...Object.fromEntries(variables), XDG_CACHE_HOME: CACHE };
}

/** A folder of the agent's own at `path`, which is there again in its next run. */
export function provideKeptFolder(view: FileView, agentFolder: string, name: string, path: string): void {
  mountHolder(view, join(agentFolder, KEPT, name), path, [""]);
}

/**
 * Gives the caches and the kept folders a new name that the agent cannot know. They are never swept, so no link, gitfile or
 * remote that it left in a workspace may lead to them afterwards.
 */
export function moveCachesAway(agentFolder: string): void {
  const kept = join(agentFolder, KEPT);
  const holders = existsSync(kept) ? readdirSync(kept).map((name) => join(kept, name)) : [];
  for (const holder of [join(agentFolder, HOLDER), ...holders]) {
    try {
      for (const name of readdirSync(holder))
        writing(holder, () => renameSync(join(holder, name), join(holder, randomUUID())));
    } catch (error) {
      if (errorCode(error) !== "ENOENT") throw error; // The user cleared them, or another run just did this.
    }
  }
}

function mountHolder(view: FileView, holder: string, path: string, folders: readonly string[]): void {
  if (!existsSync(holder) || readdirSync(holder).length === 0)
    writing(holder, () => createHolder(holder, folders));
  view.place({ kind: "write-sole-entry", path, argument: realpathSync(holder) }, "private");
}

function createHolder(holder: string, folders: readonly string[]): void {
  const draft = `${holder}.${randomUUID()}`;
  const name = randomUUID();
  try {
    for (const folder of folders) makePrivateFolder(join(draft, name, folder));
    renameSync(draft, holder);
  } catch (error) {
    rmSync(draft, { recursive: true, force: true });
    if (!existsSync(holder)) throw error; // Otherwise another run was first.
  }
}

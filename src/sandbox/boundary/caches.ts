// Stores the folders that an agent keeps between runs. Each is the only entry of a "holder" folder, and has a
// random name that changes after each run. The launcher mounts whichever entry it finds there.
import { randomUUID } from "node:crypto";
import { existsSync, readdirSync, realpathSync, renameSync, rmSync } from "node:fs";
import { join } from "node:path";
import { errorCode } from "../../base/errors.js";
import { makePrivateFolder, withDiskFullError } from "../../base/files.js";
import type { FileView } from "./view.js";

const HOLDER = "cache"; // The holder of the package caches.
const KEPT = "hosts"; // Contains one holder for each folder that a host profile keeps.

/** Creates the holder of the agent's package caches if necessary, and returns its real path. */
export function openCacheHolder(agentFolder: string): string {
  return openHolder(join(agentFolder, HOLDER));
}

/** Mounts at `path` a folder that belongs to the agent and persists between its runs. */
export function mountKeptFolder(view: FileView, agentFolder: string, name: string, path: string): void {
  view.place({ kind: "write-sole-entry", path, argument: openKeptHolder(agentFolder, name) }, "private");
}

/** Creates the holder of a kept folder if necessary, and returns its real path. */
export function openKeptHolder(agentFolder: string, name: string): string {
  return openHolder(join(agentFolder, KEPT, name));
}

/**
 * Gives the caches and the kept folders new random names, which the agent cannot know. The end-of-run sweep
 * does not check these folders, so no link, gitfile or git remote that the agent left in a workspace may
 * still lead to them.
 */
export function renameCacheFolders(agentFolder: string): void {
  const kept = join(agentFolder, KEPT);
  const holders = existsSync(kept) ? readdirSync(kept).map((name) => join(kept, name)) : [];
  for (const holder of [join(agentFolder, HOLDER), ...holders]) {
    try {
      for (const name of readdirSync(holder))
        withDiskFullError(holder, () => renameSync(join(holder, name), join(holder, randomUUID())));
    } catch (error) {
      if (errorCode(error) !== "ENOENT") throw error; // The user cleared them, or another run just did this.
    }
  }
}

function openHolder(holder: string): string {
  if (!existsSync(holder) || readdirSync(holder).length === 0)
    withDiskFullError(holder, () => createHolder(holder));
  return realpathSync(holder);
}

function createHolder(holder: string): void {
  const draft = `${holder}.${randomUUID()}`;
  try {
    makePrivateFolder(join(draft, randomUUID()));
    renameSync(draft, holder);
  } catch (error) {
    rmSync(draft, { recursive: true, force: true });
    if (!existsSync(holder)) throw error; // If it exists, another run created it first.
  }
}

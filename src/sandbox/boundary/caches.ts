import { randomUUID } from "node:crypto";
import { existsSync, readdirSync, realpathSync, renameSync, rmSync } from "node:fs";
import { join } from "node:path";
import { errorCode } from "../../base/errors.js";
import { makePrivateFolder, writing } from "../../base/files.js";
import type { FileView } from "./view.js";

const HOLDER = "cache"; // Has one entry, of a name that keeps changing.
const KEPT = "hosts"; // Has a holder for each kept folder.

/** The real path of the folder whose sole entry holds the agent's package caches. */
export function cachesHolder(agentFolder: string): string {
  return openHolder(join(agentFolder, HOLDER));
}

/** A folder of the agent's own at `path`, which is there again in its next run. */
export function provideKeptFolder(view: FileView, agentFolder: string, name: string, path: string): void {
  view.place(
    { kind: "write-sole-entry", path, argument: openHolder(join(agentFolder, KEPT, name)) },
    "private",
  );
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

function openHolder(holder: string): string {
  if (!existsSync(holder) || readdirSync(holder).length === 0) writing(holder, () => createHolder(holder));
  return realpathSync(holder);
}

function createHolder(holder: string): void {
  const draft = `${holder}.${randomUUID()}`;
  try {
    makePrivateFolder(join(draft, randomUUID()));
    renameSync(draft, holder);
  } catch (error) {
    rmSync(draft, { recursive: true, force: true });
    if (!existsSync(holder)) throw error; // Otherwise another run was first.
  }
}

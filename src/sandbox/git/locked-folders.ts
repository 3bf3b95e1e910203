// Keeps the user's own edits to `.claude` and the like from being set aside when a run ends.
//
// Such a folder is mounted read-only until the run is first allowed to change it, as a checkout may be. If that never
// happens, the kernel has kept the run out, so the sweep passes over the folder. The observer's word decides only when
// the mount is lifted, and from then on the folder is swept as any other.
import { join } from "node:path";
import { entryAt, isWithin } from "../../base/paths.js";
import type { Setting } from "../boundary/model.js";
import type { FileView } from "../boundary/view.js";
import { uncoverWhileRunning } from "../launcher/cover.js";
import type { FileChange } from "../launcher/observation.js";
import { AGENT_STARTUP, startupNames } from "../profile/startup.js";
import { filesAt } from "../workspace/file-state.js";
import { bytesOf, toRaw } from "../workspace/raw.js";
import { pathsOf } from "./ruling.js";

/** The agents' folders in the workspace that one mount can keep the run out of. Ask before their files are guarded. */
export function lockableFolders(view: FileView, setting: Setting): string[] {
  if (setting.profile) return [];
  const { exempt = [] } = startupNames(setting);
  // A file with another name elsewhere, or a link's target, could be written past the mount.
  const isSelfContained = (folder: string): boolean =>
    filesAt(toRaw(folder))
      .map((file) => entryAt(bytesOf(file)))
      .every((status) => status?.isFile() && status.nlink === 1);
  return AGENT_STARTUP.folders
    .map((name) => join(setting.workspace, name))
    .filter(
      (folder) =>
        entryAt(folder)?.isDirectory() &&
        view.accessTo(folder) === "write" &&
        !view.hasRulesWithin(folder) &&
        !exempt.some((path) => isWithin(path, folder)) &&
        !AGENT_STARTUP.checkouts.some((name) => entryAt(join(folder, name))) &&
        isSelfContained(folder),
    );
}

function identityOf(folder: string): string {
  const status = entryAt(folder);
  return `${status?.dev} ${status?.ino} ${status?.birthtimeMs}`;
}

export class LockedFolders {
  readonly #identities: Map<string, string>;

  /** `root` is where the sandbox's file system can be seen. The mounts are made, and the command has not started. */
  constructor(
    private readonly root: string,
    private readonly view: FileView,
  ) {
    this.#identities = new Map(view.locked.map((folder) => [folder, identityOf(root + folder)]));
  }

  /** The folders that the run cannot have changed. One that was replaced from outside has lost its mount. */
  get untouched(): string[] {
    return [...this.#identities].flatMap(([folder, identity]) =>
      identityOf(folder) === identity ? folder : [],
    );
  }

  /** Makes way for a change that is allowed. Returns false if the folder holds a mask or another mount. */
  unlockFor(change: FileChange): boolean {
    for (const folder of this.view.locked) {
      // A mount that was in use has only been made writable, and must go before the folder itself can.
      const isAffected = pathsOf(change).some((path) =>
        this.#identities.has(folder) ? isWithin(path, folder) : path === folder,
      );
      if (!isAffected || (change.kind === "mkdir" && change.path === folder)) continue;
      if (this.view.hasMountsWithin(folder)) return false;
      this.#identities.delete(folder);
      uncoverWhileRunning(this.root, folder);
    }
    return true;
  }
}

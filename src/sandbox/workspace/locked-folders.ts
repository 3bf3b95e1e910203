// Prevents the user's own edits to `.claude` and similar folders from being quarantined when a run ends.
//
// Such a folder is mounted read-only until the run is first allowed to change it, for example in a checkout.
// If that never happens, the kernel has kept the run out, so the sweep can skip the folder. This does not
// rely on the system call observer: it only decides when the mount is lifted, and from then on the folder is
// swept like any other.
import { join } from "node:path";
import { isWithin, tryLstat } from "../../base/paths.js";
import type { RunSpec } from "../boundary/model.js";
import type { FileView } from "../boundary/view.js";
import { affectedPaths } from "../git/ruling.js";
import type { FileChange } from "../launcher/observation.js";
import { uncoverWhileRunning } from "../launcher/subcommands.js";
import { AGENT_STARTUP, startupNames } from "../profile/startup.js";
import { listFilesAt } from "./file-state.js";
import { rawToBytes, toRaw } from "./raw-paths.js";

/**
 * Returns the coding agents' settings folders in the workspace that a single read-only mount can protect.
 * Call it before the files in them are guarded.
 */
export function findLockableFolders(view: FileView, spec: RunSpec): string[] {
  if (spec.profile) return [];
  const { exempt = [] } = startupNames(spec);
  // A file with a hard link elsewhere, or the target of a symbolic link, could be written despite the mount.
  const isSelfContained = (folder: string): boolean =>
    listFilesAt(toRaw(folder))
      .map((file) => tryLstat(rawToBytes(file)))
      .every((status) => status?.isFile() && status.nlink === 1);
  return AGENT_STARTUP.folders
    .map((name) => join(spec.workspace, name))
    .filter(
      (folder) =>
        tryLstat(folder)?.isDirectory() &&
        view.accessTo(folder) === "write" &&
        !view.hasRulesWithin(folder) &&
        !exempt.some((path) => isWithin(path, folder)) &&
        !AGENT_STARTUP.checkouts.some((name) => tryLstat(join(folder, name))) &&
        isSelfContained(folder),
    );
}

function identityOf(folder: string): string {
  const status = tryLstat(folder);
  return `${status?.dev} ${status?.ino} ${status?.birthtimeMs}`;
}

export class LockedFolders {
  readonly #identities: Map<string, string>;

  /**
   * `root` is the host path of the sandbox's root folder. Create this after mounting, before the command
   * starts.
   */
  constructor(
    private readonly root: string,
    private readonly view: FileView,
  ) {
    this.#identities = new Map(view.locked.map((folder) => [folder, identityOf(root + folder)]));
  }

  /**
   * The folders that the run cannot have changed. A folder that was replaced from outside is omitted, because
   * it lost its mount.
   */
  get untouched(): string[] {
    return [...this.#identities].flatMap(([folder, identity]) =>
      identityOf(folder) === identity ? folder : [],
    );
  }

  /**
   * Unlocks the folders that an allowed change affects. Returns false if one contains a mask or another
   * mount.
   */
  unlockFor(change: FileChange): boolean {
    for (const folder of this.view.locked) {
      // If the mount was busy when it was unlocked, it was only made writable. It must still be removed
      // before the folder itself can be moved or removed.
      const isAffected = affectedPaths(change).some((path) =>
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

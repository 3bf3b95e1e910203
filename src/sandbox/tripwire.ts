import { closeSync, constants, openSync } from "node:fs";
import { errorCode } from "../base/errors.js";
import { encodePath, tryLstat } from "../base/paths.js";
import { coverWhileRunning } from "./launcher/subcommands.js";
import { PathWatcher } from "./watcher.js";

/** Opens a reference to a file without opening its content. Node has no constant for it. */
const O_PATH = 0o10000000;

/**
 * Notices when a hidden file is replaced from outside the sandbox, as editors do when they save. A mount
 * hides one file and not its name, so the command can read the new file.
 *
 * This limits the exposure and cannot prevent it: the kernel removes the mount before it reports the change.
 * The window is usually a few milliseconds, or up to 50 ms where `PathWatcher` has to poll.
 */
export class Tripwire {
  /** The identity of the file that is hidden at each path, or undefined if there was none. */
  readonly #hidden = new Map<string, string | undefined>();
  readonly #descriptors = new Map<string, number>();
  #watcher: PathWatcher | undefined;

  /**
   * Create it before the mounts are made, so that no replacement goes unnoticed, and end with `release`.
   * A file among `coverable` is hidden again and not reported, so that a system service which renews its key
   * does not end every run.
   */
  constructor(
    hiddenPaths: readonly string[],
    private readonly coverable: readonly string[],
  ) {
    try {
      for (const path of hiddenPaths) this.#remember(path);
    } catch (error) {
      this.release();
      throw error;
    }
  }

  /**
   * Calls `onExposed` for each replaced path, perhaps more than once and perhaps before returning. `root` is
   * where the sandbox's file system can be seen.
   */
  watch(root: string, onExposed: (path: string) => void): void {
    if (this.#hidden.size === 0) return;
    this.#watcher = new PathWatcher([...this.#hidden.keys()], () => {
      for (const [path, hidden] of this.#hidden) {
        const current = readIdentity(path);
        if (current !== undefined && current !== hidden && !this.#coverAgain(root, path)) onExposed(path);
      }
    });
    this.#watcher.start();
  }

  /** Stops watching a path that the command cannot see, whatever replaces it. Call it before `watch`. */
  forget(path: string): void {
    this.#closeDescriptor(path);
    this.#hidden.delete(path);
  }

  release(): void {
    this.#watcher?.close();
    for (const path of this.#descriptors.keys()) this.#closeDescriptor(path);
  }

  /** Returns whether the path is out of the command's reach again. */
  #coverAgain(root: string, path: string): boolean {
    if (!this.coverable.includes(path)) return false;
    this.#remember(path);
    // The mount allows no devices, so the file cannot be opened at all. It fails if the file has gone again.
    return coverWhileRunning(root, path, "/dev/null", "read") || readIdentity(path) === undefined;
  }

  /**
   * Notes which file is at `path`, and holds a reference to it. Otherwise a file that is deleted and created
   * again could get the same inode number, as it often does on ext4, and pass for the one that was hidden.
   */
  #remember(path: string): void {
    this.#closeDescriptor(path);
    try {
      this.#descriptors.set(path, openSync(encodePath(path), O_PATH | constants.O_NOFOLLOW));
    } catch (error) {
      if (tryLstat(path) && errorCode(error) !== "ENOENT") throw error;
    }
    this.#hidden.set(path, readIdentity(path));
  }

  #closeDescriptor(path: string): void {
    const descriptor = this.#descriptors.get(path);
    if (descriptor !== undefined) closeSync(descriptor);
    this.#descriptors.delete(path);
  }
}

function readIdentity(path: string): string | undefined {
  const entry = tryLstat(path);
  return entry && `${entry.dev}:${entry.ino}`;
}

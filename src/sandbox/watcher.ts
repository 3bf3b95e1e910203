// Notices changes to the host's files through inotify, and polls wherever inotify cannot be relied on.
import { type FSWatcher, statfsSync } from "node:fs";
import { join } from "node:path";
import { errorCode } from "../base/errors.js";
import { ancestors, encodePath, tryLstat } from "../base/paths.js";
import { onWatchActivity, watchFolder } from "../base/watch-folder.js";

const FAST_POLL_MS = 50;
const SLOW_POLL_MS = 1000;
/** A folder that reports more events than this between two slow polls is cheaper to poll than to watch. */
const FOLDER_EVENTS_MAX = 1000;

/**
 * The file systems, by their `statfs` type, whose changes all pass through this kernel. On others, such as
 * NFS, 9p and FUSE, a watch can be set but misses what another machine or the server does.
 */
const LOCAL_FILE_SYSTEMS = new Set([
  0xef53, // ext2, ext3 and ext4
  0x58465342, // XFS
  0x9123683e, // Btrfs
  0x2fc12fc1, // ZFS
  0xf2f52010, // F2FS
  0xca451a4e, // bcachefs
  0x01021994, // tmpfs
  0x794c7630, // overlayfs
]);

/**
 * Calls `check` whenever one of `paths`, which must be real paths, may have come to name another file.
 *
 * It watches every folder above each path, since replacing any of them replaces the path, and checks as soon
 * as an event names one of them. It also polls, once a second while all is quiet, and every 50 ms whenever
 * an event could be missed:
 * - A folder cannot be watched, is not on a local file system, or is too busy.
 * - Any event has arrived since the last slow poll. A full inotify queue drops events and Node does not
 *   report that, but the events that filled the queue do arrive. So flooding a folder cannot hide a change.
 */
export class PathWatcher {
  readonly #paths: ReadonlySet<string>;
  /**
   * Each comes after its parent, so a folder that appears during `#watchAll` is either watched or reported.
   */
  readonly #folders: ReadonlySet<string>;
  #watchers: FSWatcher[] = [];
  readonly #eventCounts = new Map<string, number>();
  #hasUnwatchedFolder = false;
  #hasStaleWatches = false;
  #ignoreActivity: (() => void) | undefined;
  #slowPoll: NodeJS.Timeout | undefined;
  #fastPoll: NodeJS.Timeout | undefined;
  #pendingCheck: NodeJS.Immediate | undefined;

  constructor(
    paths: readonly string[],
    private readonly check: () => void,
  ) {
    this.#paths = new Set(paths);
    this.#folders = new Set(paths.flatMap((path) => ancestors(path).reverse()));
  }

  /** Checks once before it returns, for a change that came before the watches were set. */
  start(): void {
    this.#ignoreActivity = onWatchActivity(this.#startFastPoll);
    this.#slowPoll = setInterval(() => this.#refresh(), SLOW_POLL_MS);
    this.#refresh();
  }

  close(): void {
    this.#ignoreActivity?.();
    clearInterval(this.#slowPoll);
    clearInterval(this.#fastPoll);
    clearImmediate(this.#pendingCheck);
    for (const watcher of this.#watchers.splice(0)) watcher.close();
  }

  readonly #startFastPoll = (): void => {
    this.#fastPoll ??= setInterval(this.check, FAST_POLL_MS);
  };

  /**
   * Makes up for any lost events by renewing the watches and checking, after which the fast poll can stop.
   */
  #refresh(): void {
    this.#eventCounts.clear();
    this.#watchAll();
    if (!this.#hasUnwatchedFolder) {
      clearInterval(this.#fastPoll);
      this.#fastPoll = undefined;
    }
    this.check();
  }

  /** A watch follows its folder to a new name, so this watches whichever folders have the names now. */
  #watchAll(): void {
    const previous = this.#watchers;
    this.#hasUnwatchedFolder = false;
    this.#hasStaleWatches = false;
    this.#watchers = [...this.#folders].flatMap((folder) => this.#watch(folder) ?? []);
    // Closed last, so that the kernel keeps the watch on an unchanged folder, and its queued events.
    for (const watcher of previous) watcher.close();
    if (this.#hasUnwatchedFolder) this.#startFastPoll();
  }

  #watch(folder: string): FSWatcher | undefined {
    try {
      // If a link has taken the folder's place, the folders above its target are not watched.
      const isReliable =
        LOCAL_FILE_SYSTEMS.has(statfsSync(encodePath(folder)).type) && !tryLstat(folder)?.isSymbolicLink();
      if (!isReliable) this.#hasUnwatchedFolder = true;
      if (this.#isBusy(folder)) return undefined;
      const watcher = watchFolder(folder, (name, kind) => {
        this.#eventCounts.set(folder, (this.#eventCounts.get(folder) ?? 0) + 1);
        if (kind === "rename") this.#noteRenamed(join(folder, name));
        // The fast poll runs until the next slow one watches again.
        if (this.#isBusy(folder)) watcher.close();
      });
      return watcher;
    } catch (error) {
      // The watch on its parent reports when a missing folder is created, but not when a link's target is.
      const isMissing = ["ENOENT", "ENOTDIR"].includes(errorCode(error) ?? "") && !tryLstat(folder);
      if (!isMissing) this.#hasUnwatchedFolder = true;
      return undefined;
    }
  }

  #isBusy(folder: string): boolean {
    return (this.#eventCounts.get(folder) ?? 0) > FOLDER_EVENTS_MAX;
  }

  #noteRenamed(path: string): void {
    if (this.#folders.has(path)) this.#hasStaleWatches = true;
    else if (!this.#paths.has(path)) return;
    // One check serves all the events that were read together.
    this.#pendingCheck ??= setImmediate(() => {
      this.#pendingCheck = undefined;
      if (this.#hasStaleWatches) this.#watchAll();
      this.check();
    });
  }
}

// Tells a long-running process when any process has appended to a ledger. There is no control socket, so this
// is how approvals and containment orders reach a warden.
import type { FSWatcher } from "node:fs";
import { basename, dirname } from "node:path";
import type { CancelTimer, Clock } from "../base/clock.js";
import { errorCode } from "../base/errors.js";
import { onWatchActivity, watchFolder } from "../base/watch-folder.js";

/** The regular poll. It is the longest that a change can go unnoticed if it raises no event. */
export const POLL_MS = 1000;
/**
 * The poll that replaces events when there are no watches, and the longest gap between checks after a write.
 */
const FAST_POLL_MS = 50;
/** The delay of the first check after a write. It doubles with each further check. */
const FIRST_CHECK_MS = 5;
/** How long to keep checking after a write, for a commit that is still being flushed to disk. */
const FLUSH_MS_MAX = 5000;

/**
 * `ledger`: there may be new records. `files`: one of the extra files may have changed. `poll`: time has
 * passed, so check everything.
 */
export type WakeReason = "ledger" | "files" | "poll";

export interface FollowedLedger {
  /** The SQLite file. It need not exist yet. */
  readonly path: string;
  size(): Promise<number>;
}

/**
 * Wakes its listeners when the ledger grows or one of a few other files changes, and once a second
 * regardless. A wake-up is only a hint: each listener reads the ledger or the file itself. It uses one timer,
 * and runs only while it has listeners.
 *
 * It watches SQLite's write-ahead log, so it sees this process's appends and those of others in the same way.
 * A write to the log raises an event at once, but the commit becomes visible only after the flush, and that
 * raises no event. So a write starts a series of checks instead of a single one.
 *
 * Without watches it polls quickly instead. That happens when the user's inotify limit is used up, on systems
 * other than Linux, and during the first second, because closing an inotify instance would slow a short run.
 * It also polls quickly from any watch's event in this process until the next regular poll, so that an agent
 * cannot delay an order by flooding a watched folder.
 */
export class LedgerFollower {
  readonly #listeners = new Set<(reason: WakeReason) => void>();
  #watchers: FSWatcher[] = [];
  #timer: { readonly dueMs: number; readonly cancel: CancelTimer } | undefined;
  #nextPollMs = 0;
  #checkUntilMs = 0;
  #checkDelayMs = FAST_POLL_MS;
  #hadActivity = false;
  #isAlwaysFast = false;
  #ignoreActivity: (() => void) | undefined;
  #knownSize: number | undefined;
  #isChecking = false;
  #isClosed = false;

  constructor(
    private readonly ledger: FollowedLedger,
    private readonly clock: Clock,
    private readonly files: readonly string[] = [],
  ) {}

  /** Calls `listener` at each wake-up, until the returned function is called. */
  subscribe(listener: (reason: WakeReason) => void): () => void {
    if (this.#listeners.size === 0) this.#nextPollMs = this.clock.monotonic() + POLL_MS;
    this.#knownSize = undefined; // The next check then reports whatever the new listener may have missed.
    this.#listeners.add(listener);
    this.#ignoreActivity ??= onWatchActivity(() => {
      this.#hadActivity = true;
      this.#schedule();
    });
    this.#schedule();
    return () => {
      if (this.#listeners.delete(listener) && this.#listeners.size === 0) this.#idle();
    };
  }

  /**
   * Runs `check` now and after each wake-up, until it returns a value. A wake-up during a check is not lost.
   */
  async until<Value>(check: () => Promise<Value | undefined>): Promise<Value> {
    let wake = (): void => {};
    const unsubscribe = this.subscribe((reason) => reason !== "files" && wake());
    try {
      for (;;) {
        const woken = new Promise<void>((resolve) => {
          wake = resolve;
        });
        const value = await check();
        if (value !== undefined) return value;
        await woken;
      }
    } finally {
      unsubscribe();
    }
  }

  /** Wakes the listeners now, because something that they wait for has changed in this process. */
  wake(): void {
    this.#notify("ledger");
  }

  /**
   * Brings the next poll forward to a deadline that is `ms` away. A request lasts only until the next poll,
   * so repeat it at each wake-up. A deadline that has passed is ignored.
   */
  pollWithin(ms: number): void {
    if (!(ms > 0)) return;
    this.#nextPollMs = Math.min(this.#nextPollMs, this.clock.monotonic() + ms);
    this.#schedule();
  }

  /**
   * Polls quickly from now on. A file that expires needs this: no event reports that, and a timer stands still
   * while the machine is suspended.
   */
  keepPollingQuickly(): void {
    this.#isAlwaysFast = true;
    this.#schedule();
  }

  /** Stops permanently. End every `until` first, because it would wait forever. */
  close(): void {
    this.#isClosed = true;
    this.#listeners.clear();
    this.#idle();
  }

  get #isRunning(): boolean {
    return this.#listeners.size > 0 && !this.#isClosed;
  }

  /** True if an event may never come: there are no watches, or a busy one may have filled the kernel's queue. */
  get #mayMissEvents(): boolean {
    return this.#watchers.length === 0 || this.#hadActivity || this.#isAlwaysFast;
  }

  #idle(): void {
    this.#ignoreActivity?.();
    this.#ignoreActivity = undefined;
    this.#stop();
  }

  #stop(): void {
    this.#timer?.cancel();
    this.#timer = undefined;
    for (const watcher of this.#watchers.splice(0)) watcher.close();
  }

  #schedule(): void {
    if (!this.#isRunning) return;
    const nowMs = this.clock.monotonic();
    const needsChecks = this.#mayMissEvents || nowMs < this.#checkUntilMs;
    const dueMs = needsChecks ? Math.min(this.#nextPollMs, nowMs + this.#checkDelayMs) : this.#nextPollMs;
    if (this.#timer && this.#timer.dueMs <= dueMs) return;
    this.#timer?.cancel();
    this.#timer = { dueMs, cancel: this.clock.after(Math.max(0, dueMs - nowMs), () => this.#tick()) };
  }

  #tick(): void {
    const nowMs = this.clock.monotonic();
    this.#timer = undefined;
    this.#checkDelayMs = Math.min(2 * this.#checkDelayMs, FAST_POLL_MS);
    if (nowMs >= this.#nextPollMs) {
      this.#nextPollMs = nowMs + POLL_MS;
      this.#hadActivity = false;
      this.#renewWatches();
      this.#notify("poll");
    } else {
      if (this.#mayMissEvents && this.files.length > 0) this.#notify("files");
      void this.#checkLedger();
    }
    this.#schedule();
  }

  async #checkLedger(): Promise<void> {
    if (this.#isChecking) return;
    this.#isChecking = true;
    // A failure wakes the listeners too. They get the same error, and know what to do about it.
    const size = await this.ledger.size().catch(() => undefined);
    this.#isChecking = false;
    if (size !== undefined && size === this.#knownSize) return;
    this.#knownSize = size;
    this.#notify("ledger");
  }

  #notify(reason: WakeReason): void {
    for (const listener of this.#listeners) listener(reason);
  }

  /**
   * Watches are renewed at each poll, which picks up folders that were created or replaced, and retries after
   * a failure.
   */
  #renewWatches(): void {
    if (process.platform !== "linux" || !this.#isRunning) return;
    const previous = this.#watchers;
    this.#watchers = [];
    try {
      this.#watch(`${this.ledger.path}-wal`, () => this.#noteWrite());
      for (const file of this.files) this.#watch(file, () => this.#notify("files"));
      if (previous.length === 0) this.#noteWrite(); // A commit may have begun before the watch did.
    } catch {
      previous.push(...this.#watchers.splice(0));
    }
    for (const watcher of previous) watcher.close(); // Closed last, so that there is no gap.
  }

  /**
   * Watches `path` through its folder, because it may be missing or replaced. A missing folder is watched in
   * the same way.
   */
  #watch(path: string, onChange: () => void): void {
    const folder = dirname(path);
    try {
      const watcher = watchFolder(folder, (name, kind) => {
        // An event about the folder itself carries the folder's name.
        if (name !== basename(path) && name !== basename(folder)) return;
        if (kind === "rename") this.#renewWatches();
        onChange();
        this.#schedule();
      });
      watcher.on("error", () => {
        this.#stop();
        this.#schedule();
      });
      this.#watchers.push(watcher);
    } catch (error) {
      if (errorCode(error) !== "ENOENT" || folder === path) throw error;
      this.#watch(folder, onChange);
    }
  }

  #noteWrite(): void {
    this.#checkUntilMs = this.clock.monotonic() + FLUSH_MS_MAX;
    this.#checkDelayMs = FIRST_CHECK_MS;
  }
}

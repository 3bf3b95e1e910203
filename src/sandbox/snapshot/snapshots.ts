import { existsSync, rmSync } from "node:fs";
import { join } from "node:path";
import { LoricaError } from "../../base/errors.js";
import { withDiskFullError } from "../../base/files.js";
import type { WalkArea } from "../workspace/walk.js";
import { byPath, type EntryChange } from "./entries.js";
import { isIndex, isIndexRefresh } from "./git-state.js";
import type { HolderFiles, RunChanges } from "./holders.js";
import type { SnapshotObjects } from "./objects.js";
import { RedactedPaths } from "./redacted-paths.js";
import { SnapshotStore } from "./store.js";

export type { RunChanges };

/** How many snapshots are kept of each kind: runs with changes, runs without, and interrupted runs. */
const KEPT_PER_KIND = 5;
/**
 * Limits the stored content that a run wrote. It is needed only for display, and the agent controls its size.
 */
const WRITTEN_BYTES_MAX = 2 ** 30;

/**
 * An agent's most recent snapshots: the state of the writable folders before each run, and what the run
 * changed.
 */
export class Snapshots {
  readonly objects: SnapshotObjects;
  readonly store: SnapshotStore;
  readonly #holders: HolderFiles;

  /** `isRunning` keeps the snapshots of runs in progress from being pruned. */
  constructor(
    agentFolder: string,
    private readonly isRunning: (run: string) => boolean = () => false,
  ) {
    this.store = new SnapshotStore(agentFolder);
    this.objects = this.store.objects;
    this.#holders = this.store.holders;
  }

  /** The ids of the runs that have a snapshot, newest first. */
  runs(): string[] {
    return this.#holders.names("before");
  }

  /** Takes the snapshot for a run that is about to start. Throws if the area is too large. */
  take(run: string, area: WalkArea, onNote: (note: string) => void): void {
    this.store.whileClaimed(() => {
      const capture = this.store.capture(area, onNote);
      this.#holders.write(run, "before", { capture }, this.#newestMs());
    });
    this.#prune();
  }

  /** Records what the run changed. Call it as soon as the run has ended. */
  complete(run: string): void {
    this.store.whileClaimed(() =>
      this.#holders.write(run, "after", this.#compare(run, Date.now() + 1), this.#newestMs()),
    );
    this.#prune();
  }

  /**
   * Durably stores changes that are about to be made, so that `undo` can revert whichever of them are in place.
   * The content of both sides must be in `objects`. They are kept until `forgetChanges`.
   */
  recordChanges(id: string, changes: readonly EntryChange[]): void {
    this.store.whileClaimed(() => {
      this.objects.flush();
      this.#holders.write(id, "plan", {
        changes: changes.toSorted(byPath),
        endedMs: Date.now(),
        isPlanned: true,
      });
    });
  }

  forgetChanges(id: string): void {
    this.#holders.remove(id, "plan");
    this.store.collector.noteDropped(1);
  }

  /**
   * Returns what the run changed. For a run that is in progress or was interrupted, it compares the snapshot
   * with the current files, and uses `lastSeenMs` as the run's end.
   */
  readChanges(run: string, lastSeenMs: number): RunChanges {
    return (
      this.#holders.read(run, "after") ?? this.#holders.read(run, "plan") ?? this.#compare(run, lastSeenMs)
    );
  }

  /**
   * Removes the expired snapshots of finished runs. Returns false if another run is storing content, in which
   * case it must be called again later.
   */
  expire(hasExpired: (run: string, writtenMs: number) => boolean): boolean {
    if (!existsSync(this.#holders.folder)) return true;
    const expired = this.runs().filter((run) => !this.isRunning(run) && hasExpired(run, this.#latestMs(run)));
    // A remembered capture must not outlive the run that it was taken for.
    const expiredMs = Math.max(0, ...expired.map((run) => this.#latestMs(run)));
    return withDiskFullError(this.#holders.folder, () => {
      for (const name of this.#holders.names("recent")) {
        const writtenMs = this.#holders.writtenMs(name, "recent");
        if (writtenMs <= expiredMs || hasExpired(name, writtenMs)) this.#holders.remove(name, "recent");
      }
      for (const run of expired) this.#remove(run);
      return this.store.collector.collect();
    });
  }

  hasChanges({ changes }: RunChanges): boolean {
    return changes.some((change) => !isIndexRefresh(change, this.objects));
  }

  redactedPathsOf(run: string): RedactedPaths {
    return new RedactedPaths(this.#redactedPath(run));
  }

  #compare(run: string, endedMs: number): RunChanges {
    const before = this.#holders.read(run, "before");
    if (!before)
      throw new LoricaError(
        "SNAPSHOT_UNREADABLE",
        `${this.#holders.path(run, "before")} no longer exists`,
        "`lorica diff` shows the newest run that has a snapshot",
      );
    return this.store.whileClaimed(() => {
      const capture = "capture" in before ? before.capture : this.store.save(before.area, before.entries);
      const changes = this.store.compare(capture, { bytesMax: WRITTEN_BYTES_MAX, survivesFullDisk: true });
      return { changes, endedMs };
    });
  }

  #prune(): void {
    const runs = this.runs();
    const surplus = runs.length > KEPT_PER_KIND ? this.#surplusOf(runs) : [];
    withDiskFullError(this.#holders.folder, () => {
      for (const run of surplus) this.#remove(run);
      this.store.collector.noteDropped(surplus.length);
    });
  }

  #remove(run: string): void {
    rmSync(this.#redactedPath(run), { force: true });
    this.#holders.remove(run, "after");
    this.#holders.remove(run, "before");
  }

  /**
   * Returns the runs whose snapshots can be pruned: those with enough newer runs of the same kind. A run in
   * progress is never pruned.
   */
  #surplusOf(runs: readonly string[]): string[] {
    const counts = { changed: 0, unchanged: 0, cutShort: 0 };
    return runs
      .filter((run) => !this.isRunning(run))
      .sort((a, b) => this.#latestMs(b) - this.#latestMs(a))
      .filter((run) => {
        // A changed index alone does not count, because even `git status` rewrites it.
        const hasChanged = this.#holders.read(run, "after")?.changes.some(({ path }) => !isIndex(path));
        return (
          ++counts[hasChanged === undefined ? "cutShort" : hasChanged ? "changed" : "unchanged"] >
          KEPT_PER_KIND
        );
      });
  }

  #latestMs(run: string): number {
    return Math.max(this.#holders.writtenMs(run, "before"), this.#holders.writtenMs(run, "after"));
  }

  #newestMs(): number {
    return Math.max(0, ...this.runs().map((run) => this.#latestMs(run)));
  }

  #redactedPath(run: string): string {
    return join(this.#holders.folder, `${run}.redacted`);
  }
}

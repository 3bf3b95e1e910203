import { existsSync, rmSync } from "node:fs";
import { join } from "node:path";
import { errorCode, LoricaError } from "../../base/errors.js";
import { diskFullError, withDiskFullError } from "../../base/files.js";
import { tryLstat } from "../../base/paths.js";
import { shortId } from "../../record/describe/phrases.js";
import { type FolderMove, relocate, reverseMoves } from "../workspace/moves.js";
import { type RawPath, rawToBytes, toText } from "../workspace/raw-paths.js";
import type { WalkArea } from "../workspace/walk.js";
import { byPath, type EntryChange } from "./entries.js";
import { isIndex, isIndexRefresh } from "./git-state.js";
import type { HolderFiles, RunChanges, Uncovered } from "./holders.js";
import type { SnapshotObjects } from "./objects.js";
import { RedactedPaths } from "./redacted-paths.js";
import { RESERVE_BYTES } from "./reserve.js";
import { type Capture, SnapshotStore } from "./store.js";
import type { UnchangedFolders } from "./unchanged.js";
import { chooseUncovered, hasChangedSince, leaveOut } from "./uncovered.js";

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

  /**
   * Takes the snapshot for a run that is about to start. If the area is too large, it leaves out large paths that
   * git ignores, and returns them. Throws if that is not enough. `git` must be one that no agent could write.
   */
  take(run: string, area: WalkArea, onNote: (note: string) => void, git?: string): readonly RawPath[] {
    const { store } = this;
    const write = (before: { capture: Capture; uncovered?: Uncovered }): void => {
      store.reserve.fill();
      this.#holders.write(run, "before", before, this.#newestMs());
    };
    let paths: RawPath[] = [];
    try {
      store.whileClaimed(() => {
        const freeBytes = store.reserve.freeBytes() - RESERVE_BYTES;
        try {
          return write({ capture: store.capture(area, onNote, freeBytes / 2) });
        } catch (error) {
          if (errorCode(error) !== "SNAPSHOT_TOO_LARGE") throw error;
        }
        paths = chooseUncovered(area, git, freeBytes);
        const uncovered = { paths, sinceMs: Date.now() + 1 };
        write({ capture: store.capture(leaveOut(area, paths), onNote), uncovered });
      });
    } catch (error) {
      if (diskFullError("", (error as Error).cause))
        withDiskFullError(this.#holders.folder, () => this.#discardUnused());
      throw error;
    }
    this.#prune();
    return paths;
  }

  /** Returns a checker for the sweep after the run, to pass to `complete`. */
  findUnchanged(run: string): UnchangedFolders | undefined {
    const before = this.#holders.read(run, "before");
    return before && "capture" in before ? this.store.findUnchanged(before.capture) : undefined;
  }

  /** Records what the run changed. Call it as soon as the run has ended, with the folders moved meanwhile. */
  complete(run: string, moves: readonly FolderMove[] = [], unchanged?: UnchangedFolders): void {
    this.store.reserve.drawIfFull();
    this.store.whileClaimed(() =>
      this.#holders.write(
        run,
        "after",
        this.#compare(run, Date.now() + 1, moves, unchanged),
        this.#newestMs(),
      ),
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
   * with the current files, and uses `lastSeenMs` as the run's end. The paths are where the files are now.
   */
  readChanges(run: string, lastSeenMs: number): RunChanges {
    const stored = this.#holders.read(run, "after") ?? this.#holders.read(run, "plan");
    return stored ? followMoves(stored) : this.#compare(run, lastSeenMs);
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
      if (this.runs().length === 0) this.store.reserve.remove();
      return this.store.collector.collect();
    });
  }

  hasChanges({ changes, uncovered }: RunChanges): boolean {
    return uncovered !== undefined || changes.some((change) => !isIndexRefresh(change, this.objects));
  }

  redactedPathsOf(run: string): RedactedPaths {
    return new RedactedPaths(this.#redactedPath(run));
  }

  /** `moves` is undefined unless the run's warden has watched for them to the end. */
  #compare(
    run: string,
    endedMs: number,
    moves?: readonly FolderMove[],
    unchanged?: UnchangedFolders,
  ): RunChanges {
    const before = this.#holders.read(run, "before");
    if (!before)
      throw new LoricaError(
        "SNAPSHOT_UNREADABLE",
        `${this.#holders.path(run, "before")} no longer exists`,
        "`lorica diff` shows the newest run that has a snapshot",
      );
    const { store } = this;
    return store.whileClaimed(() => {
      const capture = "capture" in before ? before.capture : store.save(before.area, before.entries);
      const folders = store.rootFolders(capture);
      if (!moves) requireFolders(run, folders);
      const found = store.compare(moves?.length ? store.relocate(capture, moves) : capture, {
        bytesMax: WRITTEN_BYTES_MAX,
        survivesFullDisk: true,
        unchanged: moves?.length ? undefined : unchanged,
      });
      const { paths = [], sinceMs = 0 } = ("uncovered" in before && before.uncovered) || {};
      const changed = paths.filter((path) => hasChangedSince(relocate(path, moves ?? []), sinceMs));
      return {
        changes: relocateChanges(found, reverseMoves(moves ?? [])),
        endedMs,
        folders,
        ...(changed.length > 0 && { uncovered: { paths: changed, sinceMs } }),
        ...(moves?.length && { moves }),
      };
    });
  }

  /** Removes what a snapshot that filled the disk has left. */
  #discardUnused(): void {
    if (this.runs().length === 0) this.store.reserve.remove();
    for (const name of this.#holders.names("recent")) this.#holders.remove(name, "recent");
    this.store.collector.noteFailure();
    this.store.collector.noteDropped(0);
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
        const after = this.#holders.read(run, "after");
        const hasChanged = after && (!!after.uncovered || after.changes.some(({ path }) => !isIndex(path)));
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

/** Throws if one of a run's folders is gone, because its files would wrongly seem to have been removed. */
export function requireFolders(run: string, folders: readonly RawPath[]): void {
  const gone = folders.find((folder) => !existsSync(rawToBytes(folder)));
  if (gone)
    throw new LoricaError(
      "WORKSPACE_REFUSED",
      `run ${shortId(run)} worked in ${toText(gone)}, which is gone`,
      "if you have moved or renamed that folder, put it back first",
    );
}

/** Applies the moves during a run to its paths, except those that the user has since reversed. */
function followMoves(stored: RunChanges): RunChanges {
  if (!stored.moves) return stored;
  const { changes, folders = [], uncovered } = stored;
  const moves = stored.moves.filter(({ from, inode }) => tryLstat(rawToBytes(from))?.ino !== inode);
  const follow = (path: RawPath): RawPath => relocate(path, moves);
  return {
    ...stored,
    changes: relocateChanges(changes, moves),
    folders: folders.map(follow),
    uncovered: uncovered && { ...uncovered, paths: uncovered.paths.map(follow) },
    moves,
  };
}

function relocateChanges(
  changes: readonly EntryChange[],
  moves: readonly FolderMove[],
): readonly EntryChange[] {
  if (moves.length === 0) return changes;
  return changes.map((change) => ({ ...change, path: relocate(change.path, moves) })).sort(byPath);
}

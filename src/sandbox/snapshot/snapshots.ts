import { existsSync, readdirSync, rmSync, statSync, utimesSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { LoricaError } from "../../base/errors.js";
import { makePrivateFolder, withDiskFullError, writeDurably } from "../../base/files.js";
import { readStored, stringifyWithChecksum } from "../../base/stored.js";
import type { RawPath } from "../workspace/raw-paths.js";
import type { WalkArea } from "../workspace/walk.js";
import {
  type EntryChange,
  isSameEntry,
  isUntouched,
  type SnapshotEntry,
  type SnapshotListing,
  withContent,
  withListing,
} from "./entries.js";
import { isIndex, isIndexRefresh } from "./git-state.js";
import { SnapshotObjects } from "./objects.js";
import { RedactedPaths } from "./redacted-paths.js";

const FORMAT = {
  version: 1,
  hasChecksum: true,
  code: "SNAPSHOT_UNREADABLE",
  remedy: "remove the file; that run can then no longer be undone",
} as const;
/** How many snapshots are kept of each kind: runs with changes, runs without, and interrupted runs. */
const KEPT_PER_KIND = 5;
const ENTRIES_MAX = 1_000_000;
const BYTES_MAX = 8 * 2 ** 30;
/**
 * Limits the stored content that a run wrote. It is needed only for display, and the agent controls its size.
 */
const WRITTEN_BYTES_MAX = 2 ** 30;
const PROGRESS_NOTE_BYTES = 200 << 20;
/** An older claim file is ignored, since its process has probably died. */
const CLAIM_MS = 3_600_000;

interface StoredSnapshot {
  readonly area: WalkArea;
  readonly entries: [RawPath, SnapshotEntry][];
}

export interface RunChanges {
  readonly changes: readonly EntryChange[];
  /** Changes after this time are not attributed to the run. */
  readonly endedMs: number;
}

/**
 * An agent's most recent snapshots: the state of the writable folders before each run, and what the run
 * changed.
 */
export class Snapshots {
  readonly objects: SnapshotObjects;
  readonly #folder: string;

  /** `isRunning` keeps the snapshots of runs in progress from being pruned. */
  constructor(
    agentFolder: string,
    private readonly isRunning: (run: string) => boolean = () => false,
  ) {
    this.#folder = join(agentFolder, "snapshots");
    this.objects = new SnapshotObjects(join(this.#folder, "objects"));
  }

  /** The ids of the runs that have a snapshot, newest first. */
  runs(): string[] {
    return this.#runsWithPart("before").sort(
      (a, b) => this.#writtenMs(b, "before") - this.#writtenMs(a, "before"),
    );
  }

  /** Takes the snapshot for a run that is about to start. Throws if the area is too large. */
  take(run: string, area: WalkArea, onNote: (note: string) => void): void {
    const [latest] = this.runs();
    const known: SnapshotListing = new Map(
      latest ? this.#read<StoredSnapshot>(latest, "before").entries : [],
    );
    const refuse = (what: string): LoricaError =>
      new LoricaError(
        "SNAPSHOT_TOO_LARGE",
        `a snapshot holds at most ${what}`,
        "leave large folders out with --deny-path, or run without --snapshot",
      );
    const count = (entries: number): void => {
      if (entries > ENTRIES_MAX) throw refuse("a million files");
    };
    this.#withClaim(run, () => {
      const entries = withListing(area, count, (listing) => {
        const files = [...listing].filter(([, { kind }]) => kind === "file");
        const bytes = files.reduce((sum, [, { size }]) => sum + size, 0);
        if (bytes > BYTES_MAX) throw refuse(`${BYTES_MAX / 2 ** 30} GiB`);
        if (!latest && bytes > PROGRESS_NOTE_BYTES)
          onNote(`copying ${Math.round(bytes / 2 ** 20)} MiB for the first snapshot`);
        for (const [path, entry] of files)
          listing.set(path, this.#storeContent(path, entry, known.get(path)));
        return [...listing];
      });
      this.objects.flush();
      this.#write(run, "before", { area, entries });
    });
    withDiskFullError(this.#folder, () => this.#prune());
  }

  /** Records what the run changed. Call it as soon as the run has ended. */
  complete(run: string): void {
    this.#withClaim(run, () => this.#write(run, "after", this.#compare(run, Date.now() + 1)));
    withDiskFullError(this.#folder, () => this.#prune());
  }

  /**
   * Returns what the run changed. For a run that is in progress or was interrupted, it compares the snapshot
   * with the current files, and uses `lastSeenMs` as the run's end.
   */
  readChanges(run: string, lastSeenMs: number): RunChanges {
    return existsSync(this.#path(run, "after"))
      ? this.#read<RunChanges>(run, "after")
      : this.#compare(run, lastSeenMs);
  }

  /**
   * Removes the expired snapshots of finished runs. Returns false if another run is storing content, in which
   * case it must be called again later.
   */
  expire(hasExpired: (run: string, writtenMs: number) => boolean): boolean {
    if (!existsSync(this.#folder)) return true;
    const expired = this.runs().filter((run) => !this.isRunning(run) && hasExpired(run, this.#latestMs(run)));
    return withDiskFullError(this.#folder, () => !this.#isClaimed() && this.#remove(expired));
  }

  hasChanges({ changes }: RunChanges): boolean {
    return changes.some((change) => !isIndexRefresh(change, this.objects));
  }

  redactedPathsOf(run: string): RedactedPaths {
    return new RedactedPaths(this.#redactedPath(run));
  }

  #compare(run: string, endedMs: number): RunChanges {
    const { area, entries } = this.#read<StoredSnapshot>(run, "before");
    const earlier: SnapshotListing = new Map(entries);
    const changes: EntryChange[] = [];
    let remainingBytes = WRITTEN_BYTES_MAX;
    const compare = (listing: SnapshotListing): void => {
      for (const [path, found] of listing) {
        const before = earlier.get(path);
        if (isSameEntry(before, found)) continue;
        const fits = found.kind === "file" && (found.size <= remainingBytes || found.size === before?.size);
        if (fits) remainingBytes -= found.size;
        const after = fits ? this.#storeContent(path, found, undefined) : found;
        if (!isSameEntry(before, after)) changes.push({ path, before, after });
      }
      for (const [path, before] of earlier) if (!listing.has(path)) changes.push({ path, before });
    };
    withListing(area, () => {}, compare);
    return { changes: changes.sort((a, b) => (a.path < b.path ? -1 : 1)), endedMs };
  }

  #storeContent(path: RawPath, entry: SnapshotEntry, known: SnapshotEntry | undefined): SnapshotEntry {
    if (known?.hash && isUntouched(known, entry) && this.objects.has(known.hash, entry.size))
      return { ...entry, hash: known.hash };
    return { ...entry, hash: withContent(path, (file) => this.objects.add(file, entry.size)) };
  }

  /**
   * Runs `work` while a claim file exists. This stops other runs from deleting objects that no snapshot lists
   * yet.
   */
  #withClaim(run: string, work: () => void): void {
    withDiskFullError(this.#folder, () => {
      makePrivateFolder(this.#folder);
      writeFileSync(this.#path(run, "claim"), "");
      try {
        work();
      } finally {
        rmSync(this.#path(run, "claim"));
      }
    });
  }

  #prune(): void {
    const runs = this.runs();
    if (runs.length <= KEPT_PER_KIND || this.#isClaimed()) return;
    const surplus = this.#surplusOf(runs);
    if (surplus.length > 0) this.#remove(surplus);
  }

  #isClaimed(): boolean {
    return this.#runsWithPart("claim").some(
      (run) => Math.abs(Date.now() - this.#writtenMs(run, "claim")) < CLAIM_MS,
    );
  }

  /**
   * Removes snapshots and unreferenced objects. Returns false if the objects had to stay because of a claim.
   */
  #remove(runs: readonly string[]): boolean {
    for (const run of runs)
      for (const path of [this.#redactedPath(run), this.#path(run, "after"), this.#path(run, "before")])
        rmSync(path, { force: true });
    const hashes = new Set<string | undefined>();
    for (const run of this.runs())
      for (const [, { hash }] of this.#find<StoredSnapshot>(run, "before")?.entries ?? []) hashes.add(hash);
    for (const run of this.#runsWithPart("after"))
      for (const { after } of this.#find<RunChanges>(run, "after")?.changes ?? []) hashes.add(after?.hash);
    if (this.#isClaimed()) return false;
    this.objects.keepOnly(hashes);
    return true;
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
        const hasChanged = this.#find<RunChanges>(run, "after")?.changes.some(({ path }) => !isIndex(path));
        return (
          ++counts[hasChanged === undefined ? "cutShort" : hasChanged ? "changed" : "unchanged"] >
          KEPT_PER_KIND
        );
      });
  }

  #writtenMs(run: string, part: string): number {
    return statSync(this.#path(run, part), { throwIfNoEntry: false })?.mtimeMs ?? 0;
  }

  #latestMs(run: string): number {
    return Math.max(this.#writtenMs(run, "before"), this.#writtenMs(run, "after"));
  }

  #runsWithPart(part: string): string[] {
    const names = existsSync(this.#folder) ? readdirSync(this.#folder) : [];
    return names.filter((name) => name.endsWith(`.${part}.json`)).map((name) => name.split(".")[0] ?? "");
  }

  #path(run: string, part: string): string {
    return join(this.#folder, `${run}.${part}.json`);
  }

  #redactedPath(run: string): string {
    return join(this.#folder, `${run}.redacted`);
  }

  #write(run: string, part: string, content: StoredSnapshot | RunChanges): void {
    writeDurably(this.#path(run, part), stringifyWithChecksum(FORMAT, content));
    // If the clock was set back, the newest snapshot would look like the oldest, and be pruned first.
    const newestMs = Math.max(...this.runs().map((each) => this.#latestMs(each)));
    const later = new Date(newestMs + 2000); // Some file systems store times in steps of two seconds.
    if (this.#writtenMs(run, part) < newestMs) utimesSync(this.#path(run, part), later, later);
  }

  /** Returns undefined if the file is missing, as when another run has just pruned it. */
  #find<Content>(run: string, part: string): Content | undefined {
    return readStored<Content>(this.#path(run, part), FORMAT);
  }

  #read<Content>(run: string, part: string): Content {
    const content = this.#find<Content>(run, part);
    if (content) return content;
    throw new LoricaError(
      FORMAT.code,
      `${this.#path(run, part)} no longer exists`,
      "`lorica diff` shows the newest run that has a snapshot",
    );
  }
}

// The store that snapshots and drafts share: it captures folder trees, and compares them with what is there now.
import { hash } from "node:crypto";
import { basename, dirname, join } from "node:path";
import { errorCode, LoricaError } from "../../base/errors.js";
import { diskFullError, withDiskFullError } from "../../base/files.js";
import { isWithin } from "../../base/paths.js";
import { type FolderMove, relocate, relocateText } from "../workspace/moves.js";
import { type RawPath, toRaw } from "../workspace/raw-paths.js";
import { childPath, type WalkArea } from "../workspace/walk.js";
import { Collector, sleepSync } from "./collector.js";
import {
  byPath,
  type EntryChange,
  isSameEntry,
  isUntouched,
  type SnapshotEntry,
  withContent,
  withContentIn,
  withOpenFolder,
} from "./entries.js";
import { HolderFiles } from "./holders.js";
import {
  type Capture,
  decodeStatuses,
  Listings,
  type NamedEntry,
  PART_ENTRIES_MAX,
  type PartReference,
} from "./listing.js";
import { hashContent, SnapshotObjects } from "./objects.js";
import { DiskReserve, RESERVE_BYTES } from "./reserve.js";
import { type ScannedFolder, scan, weighFile } from "./scan.js";
import { UnchangedFolders } from "./unchanged.js";

export type { Capture };

/** The most that one capture may hold. */
export const CAPTURE_MAX = { entries: 1_000_000, bytes: 8 * 2 ** 30 } as const;
const BLOCK_BYTES = 4096;
const PROGRESS_NOTE_BYTES = 200 << 20;
/** For this many different sets of roots, the newest capture is remembered. */
const RECENT_KEPT = 4;
/** The kernel's clock for file times advances in steps of at most 10 ms. */
const FILE_CLOCK_STEP_MS = 11;

export interface CompareOptions {
  /** Such a folder is compared as an entry, but is not entered on either side. */
  skipFolder?(folder: RawPath): boolean;
  /** What `findUnchanged` has learnt since the last write that matters. Those folders are not read again. */
  readonly unchanged?: UnchangedFolders | undefined;
  /** Limits the content that is stored. Past it, a changed file has no hash. */
  readonly bytesMax?: number;
  /** On a disk that is nearly full, only hashes the changed files. `objects` may then lack their content. */
  readonly survivesFullDisk?: boolean;
}

export class SnapshotStore {
  readonly objects: SnapshotObjects;
  readonly holders: HolderFiles;
  readonly collector: Collector;
  readonly reserve: DiskReserve;
  readonly #listings: Listings;

  constructor(agentFolder: string) {
    this.holders = new HolderFiles(join(agentFolder, "snapshots"));
    this.objects = new SnapshotObjects(join(this.holders.folder, "objects"));
    this.collector = new Collector(this.holders, this.objects);
    this.reserve = new DiskReserve(this.holders.folder);
    this.#listings = new Listings(this.objects);
  }

  /**
   * Lists `area` and durably stores its content. It reads only the files that changed since the newest capture of
   * the same roots. Throws `SNAPSHOT_TOO_LARGE` before it copies anything if the area exceeds `CAPTURE_MAX`, or if
   * the folders that it has to read hold more than `newBytesMax`.
   */
  capture(
    area: WalkArea,
    onNote: (note: string) => void = () => {},
    newBytesMax = Number.POSITIVE_INFINITY,
  ): Capture {
    const key = hash("sha256", JSON.stringify([...area.roots].sort())).slice(0, 32);
    return this.whileClaimed(() => {
      const recent = ignoringDamage(() => this.holders.read(key, "recent")?.capture);
      const stored = (recent && ignoringDamage(() => this.#listings.partsByFolder(recent))) ?? new Map();
      const parts: PartReference[] = [];
      const changed: ScannedFolder[] = [];
      const total = { entries: 0, bytes: 0, newBytes: 0 };
      const note = (folder: ScannedFolder): void => {
        total.entries += folder.entries;
        total.bytes += folder.bytes;
        if (total.entries > CAPTURE_MAX.entries) throw tooLargeError("a million files");
        if (total.bytes > CAPTURE_MAX.bytes) throw tooLargeError(`${CAPTURE_MAX.bytes / 2 ** 30} GiB`);
        parts.push(...folder.same);
        if (folder.fresh.length === 0) return;
        total.newBytes += folder.bytes;
        if (total.newBytes > newBytesMax) throw tooLargeError("what fits on the disk");
        changed.push(folder);
      };
      scan(area, stored, note, () => {
        if (!recent && total.bytes > PROGRESS_NOTE_BYTES)
          onNote(`copying ${Math.round(total.bytes / 2 ** 20)} MiB for the first snapshot`);
        for (let folder = changed.pop(); folder; folder = changed.pop())
          parts.push(...this.#storeFolder(folder));
      });
      const capture = this.#finish(area, parts, recent);
      this.#remember(key, capture);
      return capture;
    });
  }

  /** Every entry, including the roots, with folders before their contents. */
  *entries(capture: Capture): Iterable<[RawPath, SnapshotEntry]> {
    for (const page of capture.pages)
      for (const [folder, , id] of this.#listings.readPage(page))
        for (const [name, entry] of this.#listings.readPart(id)) yield [childPath(folder, name), entry];
  }

  /**
   * Stores a listing that the caller made, in the order that `entries` gives. Each hash must already be in
   * `objects`. It is not flushed. Hold a claim until the result is pinned.
   */
  save(area: WalkArea, entries: Iterable<[RawPath, SnapshotEntry]>): Capture {
    return this.whileClaimed(() => {
      const parts: PartReference[] = [];
      let folder = "";
      let pending: NamedEntry[] = [];
      const endPart = (): void => {
        if (pending.length > 0) parts.push(this.#listings.writePart(folder, pending));
        pending = [];
      };
      for (const [path, entry] of entries) {
        if (dirname(path) !== folder || pending.length === PART_ENTRIES_MAX) endPart();
        folder = dirname(path);
        pending.push([basename(path), entry]);
      }
      endPart();
      return {
        area: { roots: area.roots, excluded: area.excluded },
        pages: this.#listings.writePages(parts),
      };
    });
  }

  /** The outermost roots that were folders. */
  rootFolders({ area, pages }: Capture): RawPath[] {
    const all = area.roots.map(toRaw);
    const roots = new Set(
      all.filter((root) => !all.some((other) => other !== root && isWithin(root, other))),
    );
    const parents = new Set(Array.from(roots, (root) => dirname(root)));
    return pages
      .flatMap((page) => this.#listings.readPage(page).filter(([folder]) => parents.has(folder)))
      .flatMap(([folder, , id]) =>
        this.#listings
          .readPart(id)
          .flatMap(([name, { kind }]) => (kind === "folder" ? childPath(folder, name) : [])),
      )
      .filter((path) => roots.has(path));
  }

  /** Stores the listing that `capture` would have if it had been taken after the moves. */
  relocate(capture: Capture, moves: readonly FolderMove[]): Capture {
    const follow = (paths: readonly string[]): string[] => paths.map((path) => relocateText(path, moves));
    const entries = this.entries(capture);
    function* relocated(): Iterable<[RawPath, SnapshotEntry]> {
      for (const [path, entry] of entries) yield [relocate(path, moves), entry];
    }
    return this.save(
      { roots: follow(capture.area.roots), excluded: follow(capture.area.excluded) },
      relocated(),
    );
  }

  /** Returns a checker with which another walk of the area can do most of the work of `compare`. */
  findUnchanged(capture: Capture): UnchangedFolders {
    return new UnchangedFolders(capture.area, this.#listings.partsByFolder(capture));
  }

  /**
   * Compares the files as they are now with `capture`, and returns the changes sorted by path. The content of
   * changed files is stored, but is neither flushed nor pinned.
   */
  compare(capture: Capture, options: CompareOptions = {}): EntryChange[] {
    const { skipFolder, unchanged, bytesMax = Number.POSITIVE_INFINITY, survivesFullDisk } = options;
    const changes: EntryChange[] = [];
    let remainingBytes = bytesMax;
    let roomBytes = survivesFullDisk
      ? (this.reserve.freeBytes() - RESERVE_BYTES) / 2
      : Number.POSITIVE_INFINITY;
    const store = (file: number, bytes: number, weight: number): string => {
      try {
        if (weight + BLOCK_BYTES <= roomBytes) {
          roomBytes -= weight + BLOCK_BYTES;
          return this.objects.add(file, bytes);
        }
      } catch (error) {
        if (!survivesFullDisk || !diskFullError("", error)) throw error;
        roomBytes = 0;
      }
      return hashContent(file, bytes);
    };
    const compareFolder = (folder: Pick<ScannedFolder, "path" | "outdated" | "fresh">): void => {
      const earlier = new Map(folder.outdated.flatMap(([, , id]) => this.#listings.readPart(id)));
      for (const statuses of folder.fresh) {
        for (const [name, found] of decodeStatuses(statuses.toString())) {
          const before = earlier.get(name);
          earlier.delete(name);
          if (isSameEntry(before, found)) continue;
          const path = childPath(folder.path, name);
          const weight = found.kind === "file" ? weighFile(path) : 0;
          const fits = found.kind === "file" && (weight <= remainingBytes || found.size === before?.size);
          if (fits) waitUntilSettled(found);
          const after = fits
            ? { ...found, hash: withContent(path, (file) => store(file, found.size, weight)) }
            : found;
          if (isSameEntry(before, after)) continue;
          if (fits) remainingBytes -= weight;
          changes.push({ path, before, after });
        }
      }
      for (const [name, before] of earlier) changes.push({ path: childPath(folder.path, name), before });
    };
    return this.whileClaimed(() => {
      const stored = this.#listings.partsByFolder(capture);
      scan(
        { ...capture.area, ...(skipFolder && { skipFolder }) },
        stored,
        compareFolder,
        () => {},
        (path, status) => unchanged?.subfoldersOf(path, status),
      );
      const isSkipped = createSkipTest(capture.area.roots, skipFolder);
      for (const [path, outdated] of stored)
        if (!isSkipped(path)) compareFolder({ path, outdated, fresh: [] });
      return changes.sort(byPath);
    });
  }

  /** Keeps captures and objects from pruning and expiry until `unpin`. Pinning a name again replaces it. */
  pin(name: string, kept: { captures: readonly Capture[]; hashes?: Iterable<string> }): void {
    const hashes = [...new Set(kept.hashes)];
    this.whileClaimed(() => {
      if (hashes.length > 0) this.objects.flush();
      this.holders.write(name, "pin", { captures: kept.captures, hashes });
    });
  }

  unpin(name: string): void {
    this.holders.remove(name, "pin");
    this.collector.noteDropped(1);
  }

  /** Nothing is garbage-collected by any process until the returned function is called or this process dies. */
  claim(): () => void {
    return withDiskFullError(this.holders.folder, () => this.collector.claim());
  }

  /** Runs `work` under a claim. If it fails, the objects that it stored are removed again. */
  whileClaimed<Result>(work: () => Result): Result {
    const release = this.claim();
    try {
      return withDiskFullError(this.holders.folder, work);
    } catch (error) {
      if (errorCode(error) !== "SNAPSHOT_TOO_LARGE") this.collector.noteFailure();
      throw error;
    } finally {
      release();
    }
  }

  #storeFolder({ path, outdated, fresh }: ScannedFolder): PartReference[] {
    const known = new Map(
      outdated.flatMap(([, , id]) => ignoringDamage(() => this.#listings.readPart(id)) ?? []),
    );
    const hashOf = (held: RawPath, [name, entry]: NamedEntry): string | undefined => {
      const earlier = known.get(name);
      if (earlier?.hash && isUntouched(earlier, entry) && this.objects.has(earlier.hash, entry.size))
        return earlier.hash;
      waitUntilSettled(entry);
      return withContentIn(held, name, (file) => this.objects.add(file, entry.size));
    };
    return fresh.map((statuses) => {
      const entries = decodeStatuses(statuses.toString());
      withOpenFolder(path, (held) => {
        for (const named of entries)
          if (named[1].kind === "file") Object.assign(named[1], { hash: hashOf(held, named) });
      });
      return this.#listings.writePart(path, entries);
    });
  }

  #finish({ roots, excluded }: WalkArea, parts: PartReference[], durable?: Capture): Capture {
    const pages = this.#listings.writePages(parts);
    if (this.objects.added.objects > 0 || pages.join() !== durable?.pages.join()) this.objects.flush();
    return { area: { roots, excluded }, pages };
  }

  #remember(key: string, capture: Capture): void {
    this.holders.write(key, "recent", { capture });
    const others = this.holders.names("recent").filter((name) => name !== key);
    for (const name of others.slice(RECENT_KEPT - 1)) this.holders.remove(name, "recent");
  }
}

function tooLargeError(limit: string): LoricaError {
  return new LoricaError(
    "SNAPSHOT_TOO_LARGE",
    `a snapshot holds at most ${limit}, not counting files that git ignores`,
    "have git ignore the large folders, hide them with --deny-path, or pass --no-snapshot",
  );
}

/** An earlier capture only saves time, so a damaged one is treated as missing. */
function ignoringDamage<Result>(read: () => Result): Result | undefined {
  try {
    return read();
  } catch (error) {
    if (errorCode(error) === "SNAPSHOT_UNREADABLE") return undefined;
    throw error;
  }
}

/** Guarantees that any write after the file is read changes its ctime, by letting the file clock move on. */
function waitUntilSettled({ changedMs }: SnapshotEntry): void {
  const ageMs = Date.now() + 1 - changedMs;
  if (ageMs >= 0 && ageMs < FILE_CLOCK_STEP_MS) sleepSync(FILE_CLOCK_STEP_MS - ageMs + 1);
}

/** Returns a test for whether a walk would skip a folder, or a folder between it and its root. */
function createSkipTest(
  roots: readonly string[],
  skipFolder: CompareOptions["skipFolder"],
): (folder: RawPath) => boolean {
  const known = new Map(["/", ...roots].map((root) => [toRaw(root), false]));
  const isSkipped = (folder: RawPath): boolean => {
    const answer = known.get(folder) ?? (isSkipped(dirname(folder)) || (skipFolder?.(folder) ?? false));
    known.set(folder, answer);
    return answer;
  };
  return isSkipped;
}

import { existsSync, readdirSync, rmSync, statSync, utimesSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { LoricaError } from "../../base/errors.js";
import { makePrivateFolder, writeDurably, writing } from "../../base/files.js";
import { checkedJson, readStored } from "../../base/stored.js";
import type { RawPath } from "../workspace/raw.js";
import type { Area } from "../workspace/walk.js";
import {
  type Change,
  type Entry,
  isSame,
  isUntouched,
  type Listing,
  withContent,
  withListing,
} from "./entries.js";
import { isIndex, isIndexRefresh } from "./git-state.js";
import { Objects } from "./objects.js";
import { RedactedPaths } from "./redacted-paths.js";

const FORMAT = {
  version: 1,
  hasChecksum: true,
  code: "SNAPSHOT_UNREADABLE",
  cure: "remove it to do without that snapshot",
} as const;
const KEPT = 5;
const ENTRIES_MAX = 1_000_000;
const BYTES_MAX = 8 * 2 ** 30;
/** Of what a run wrote. That is kept only to be shown, and an agent decides how much it is. */
const WRITTEN_BYTES_MAX = 2 ** 30;
const WORTH_A_WORD_BYTES = 200 << 20;
const CLAIM_MS = 3_600_000;

interface Before {
  readonly area: Area;
  readonly entries: [RawPath, Entry][];
}

export interface Outcome {
  readonly changes: readonly Change[];
  /** What was changed later than this is not the run's doing. */
  readonly endedMs: number;
}

/** An agent's last few snapshots: what was writable before each run, and what that run made of it. */
export class Snapshots {
  readonly objects: Objects;
  readonly #folder: string;

  /** `isRunning` protects other runs' snapshots when this one removes old ones. */
  constructor(
    agentFolder: string,
    private readonly isRunning: (run: string) => boolean = () => false,
  ) {
    this.#folder = join(agentFolder, "snapshots");
    this.objects = new Objects(join(this.#folder, "objects"));
  }

  /** The runs that have one, newest first. */
  runs(): string[] {
    return this.#named("before").sort((a, b) => this.#writtenMs(b, "before") - this.#writtenMs(a, "before"));
  }

  take(run: string, area: Area, onNote: (note: string) => void): void {
    const [latest] = this.runs();
    const known: Listing = new Map(latest ? this.#read<Before>(latest, "before").entries : []);
    const refuse = (what: string): LoricaError =>
      new LoricaError(
        "SNAPSHOT_TOO_LARGE",
        `a snapshot holds at most ${what}`,
        "leave large folders out with --deny-path, or run without --snapshot",
      );
    const count = (entries: number): void => {
      if (entries > ENTRIES_MAX) throw refuse("a million files");
    };
    this.#claiming(run, () => {
      const entries = withListing(area, count, (listing) => {
        const files = [...listing].filter(([, { kind }]) => kind === "file");
        const bytes = files.reduce((sum, [, { size }]) => sum + size, 0);
        if (bytes > BYTES_MAX) throw refuse(`${BYTES_MAX / 2 ** 30} GiB`);
        if (!latest && bytes > WORTH_A_WORD_BYTES)
          onNote(`copying ${Math.round(bytes / 2 ** 20)} MiB for the first snapshot`);
        for (const [path, entry] of files)
          listing.set(path, this.#withContentKept(path, entry, known.get(path)));
        return [...listing];
      });
      this.objects.flush();
      this.#write(run, "before", { area, entries });
    });
    writing(this.#folder, () => this.#prune());
  }

  /** Notes what the run changed. Call it as soon as the run is over. */
  complete(run: string): void {
    this.#claiming(run, () => this.#write(run, "after", this.#compare(run, Date.now() + 1)));
    writing(this.#folder, () => this.#prune());
  }

  /** For a run that is under way or was cut short, it compares with the files as they are, and counts only what changed by `lastSeenMs`. */
  outcomeOf(run: string, lastSeenMs: number): Outcome {
    return existsSync(this.#path(run, "after"))
      ? this.#read<Outcome>(run, "after")
      : this.#compare(run, lastSeenMs);
  }

  /** Removes the snapshots of finished runs that have expired. False if it must be called again to remove all their content. */
  expire(hasExpired: (run: string, writtenMs: number) => boolean): boolean {
    if (!existsSync(this.#folder)) return true;
    const expired = this.runs().filter((run) => !this.isRunning(run) && hasExpired(run, this.#latestMs(run)));
    return writing(this.#folder, () => !this.#isClaimed() && this.#remove(expired));
  }

  hasChanges({ changes }: Outcome): boolean {
    return changes.some((change) => !isIndexRefresh(change, this.objects));
  }

  redactedPathsOf(run: string): RedactedPaths {
    return new RedactedPaths(this.#redactedPath(run));
  }

  #compare(run: string, endedMs: number): Outcome {
    const { area, entries } = this.#read<Before>(run, "before");
    const earlier: Listing = new Map(entries);
    const changes: Change[] = [];
    let room = WRITTEN_BYTES_MAX;
    const compare = (listing: Listing): void => {
      for (const [path, found] of listing) {
        const before = earlier.get(path);
        if (isSame(before, found)) continue;
        const fits = found.kind === "file" && (found.size <= room || found.size === before?.size);
        if (fits) room -= found.size;
        const after = fits ? this.#withContentKept(path, found, undefined) : found;
        if (!isSame(before, after)) changes.push({ path, before, after });
      }
      for (const [path, before] of earlier) if (!listing.has(path)) changes.push({ path, before });
    };
    withListing(area, () => {}, compare);
    return { changes: changes.sort((a, b) => (a.path < b.path ? -1 : 1)), endedMs };
  }

  #withContentKept(path: RawPath, entry: Entry, known: Entry | undefined): Entry {
    if (known?.hash && isUntouched(known, entry) && this.objects.has(known.hash, entry.size))
      return { ...entry, hash: known.hash };
    return { ...entry, hash: withContent(path, (file) => this.objects.add(file, entry.size)) };
  }

  /** While a claim lies there, no other run removes content that no list names yet. */
  #claiming(run: string, work: () => void): void {
    writing(this.#folder, () => {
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
    if (runs.length <= KEPT || this.#isClaimed()) return;
    const surplus = this.#surplusOf(runs);
    if (surplus.length > 0) this.#remove(surplus);
  }

  #isClaimed(): boolean {
    return this.#named("claim").some(
      (run) => Math.abs(Date.now() - this.#writtenMs(run, "claim")) < CLAIM_MS,
    );
  }

  /** False if their content had to stay, since another run is adding some. */
  #remove(runs: readonly string[]): boolean {
    for (const run of runs)
      for (const path of [this.#redactedPath(run), this.#path(run, "after"), this.#path(run, "before")])
        rmSync(path, { force: true });
    const hashes = new Set<string | undefined>();
    for (const run of this.runs())
      for (const [, { hash }] of this.#find<Before>(run, "before")?.entries ?? []) hashes.add(hash);
    for (const run of this.#named("after"))
      for (const { after } of this.#find<Outcome>(run, "after")?.changes ?? []) hashes.add(after?.hash);
    if (this.#isClaimed()) return false;
    this.objects.keepOnly(hashes);
    return true;
  }

  /** A run under way is never surplus. Any other gives way only to runs of its own kind that ended after it. */
  #surplusOf(runs: readonly string[]): string[] {
    const counts = { changed: 0, unchanged: 0, cutShort: 0 };
    return runs
      .filter((run) => !this.isRunning(run))
      .sort((a, b) => this.#latestMs(b) - this.#latestMs(a))
      .filter((run) => {
        // Even `git status` rewrites the index.
        const hasChanged = this.#find<Outcome>(run, "after")?.changes.some(({ path }) => !isIndex(path));
        return ++counts[hasChanged === undefined ? "cutShort" : hasChanged ? "changed" : "unchanged"] > KEPT;
      });
  }

  #writtenMs(run: string, part: string): number {
    return statSync(this.#path(run, part), { throwIfNoEntry: false })?.mtimeMs ?? 0;
  }

  #latestMs(run: string): number {
    return Math.max(this.#writtenMs(run, "before"), this.#writtenMs(run, "after"));
  }

  #named(part: string): string[] {
    const names = existsSync(this.#folder) ? readdirSync(this.#folder) : [];
    return names.filter((name) => name.endsWith(`.${part}.json`)).map((name) => name.split(".")[0] ?? "");
  }

  #path(run: string, part: string): string {
    return join(this.#folder, `${run}.${part}.json`);
  }

  #redactedPath(run: string): string {
    return join(this.#folder, `${run}.redacted`);
  }

  #write(run: string, part: string, content: Before | Outcome): void {
    writeDurably(this.#path(run, part), checkedJson(FORMAT, content));
    // With the clock set back, the newest would pass for the oldest, and be the first to go.
    const newestMs = Math.max(...this.runs().map((each) => this.#latestMs(each)));
    const later = new Date(newestMs + 2000); // Some file systems keep only even seconds.
    if (this.#writtenMs(run, part) < newestMs) utimesSync(this.#path(run, part), later, later);
  }

  /** Another run may have removed it just now. */
  #find<Content>(run: string, part: string): Content | undefined {
    return readStored<Content>(this.#path(run, part), FORMAT);
  }

  #read<Content>(run: string, part: string): Content {
    const content = this.#find<Content>(run, part);
    if (content) return content;
    throw new LoricaError(
      FORMAT.code,
      `${this.#path(run, part)} has gone`,
      "`lorica diff` shows the newest run that has a snapshot",
    );
  }
}

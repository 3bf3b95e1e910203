import { ancestors, isWithin } from "../../base/paths.js";

const WINDOW_MS = 60_000;
const GROWTH = 4;
const MOVES_MAX = 100_000;

// What a build or an install can make again, even where no repository's ignore rules say so.
const GENERATED_FOLDER =
  /\/(?:node_modules|bower_components|dist|build|target|out|obj|coverage|vendor|_build|__pycache__|site-packages|CMakeFiles|\.?venv|\.(?:cache|next|nuxt|turbo|gradle|tox|terraform|yarn|svelte-kit|parcel-cache|\w+_cache))\//;
const GENERATED_FILE = /\.(?:o|d|a|so|lo|obj|pyc|class|map|log|tsbuildinfo)$/;

export interface Before {
  readonly roots: readonly string[];
  readonly expendable: readonly string[];
  wasThere(path: string): boolean;
  wasFolder(path: string): boolean;
}

/** Follows the files from before the run through moves, and notices when many are lost within a minute. */
export class Destruction {
  readonly #changed = new Set<string>();
  /** Where old files and folders were moved to, and from. */
  readonly #origins = new Map<string, string>();
  /** The same moves the other way round: the last place to which each was moved. */
  readonly #destinations = new Map<string, string>();
  #window = { beganMs: Number.NEGATIVE_INFINITY, files: 0, threshold: 0 };

  constructor(
    private readonly before: Before,
    private readonly threshold: number,
  ) {}

  /** A move loses nothing. Returns false if it cannot be followed, and must then count as a loss. */
  noteMove(from: string, to: string): boolean {
    const origin = spellings(from, this.#origins).find(
      (name) => this.before.wasFolder(name) || this.matters(name),
    );
    if (origin === undefined) return true;
    if (this.#origins.size >= MOVES_MAX) return false;
    this.#origins.set(to, origin);
    this.#destinations.set(origin, to);
    return true;
  }

  /** Where the file or folder that was at `path` before the run may be now. */
  placesOf(path: string): string[] {
    return spellings(path, this.#destinations);
  }

  /** Returns the path that the file at `at` had before the run, if this is the first change to such a file. */
  noteChange(at: string): string | undefined {
    const path = spellings(at, this.#origins).find((name) => !this.#changed.has(name) && this.matters(name));
    if (path !== undefined) this.#changed.add(path);
    return path;
  }

  /** The change left the file's content as it was, so the next one is the first again. */
  forgetChange(path: string): void {
    this.#changed.delete(path);
  }

  /** Counts one lost file. Returns the count each time it reaches the threshold, then four times that, and so on. */
  countLoss(nowMs: number): number | undefined {
    if (nowMs - this.#window.beganMs > WINDOW_MS)
      this.#window = { beganMs: nowMs, files: 0, threshold: this.threshold };
    if (++this.#window.files < this.#window.threshold) return undefined;
    this.#window.threshold *= GROWTH;
    return this.#window.files;
  }

  /** How many more losses would reach the next threshold. */
  margin(nowMs: number): number {
    const { beganMs, files, threshold } = this.#window;
    return nowMs - beganMs > WINDOW_MS ? this.threshold : threshold - files;
  }

  /** Whether `path` was a file before the run, and neither generated nor declared expendable. */
  matters(path: string): boolean {
    return this.#isWatched(path) && !GENERATED_FILE.test(path) && this.before.wasThere(path);
  }

  /** Whether `path` was a folder before the run that can hold files that matter. */
  folderMatters(path: string): boolean {
    return this.#isWatched(`${path}/`) && this.before.wasFolder(path);
  }

  #isWatched(path: string): boolean {
    const { roots, expendable } = this.before;
    const root = roots.find((folder) => isWithin(path, folder));
    if (root === undefined || GENERATED_FOLDER.test(path.slice(root.length))) return false;
    return !expendable.some((folder) => isWithin(path, folder));
  }
}

/** What `path` is called after any of the `moves`. Its own name counts too, since a move that was seen may have failed. */
function spellings(path: string, moves: ReadonlyMap<string, string>): string[] {
  const moved = moves.size > 0 ? [path, ...ancestors(path)].filter((step) => moves.has(step)) : [];
  return [path, ...moved.map((step) => moves.get(step) + path.slice(step.length))];
}

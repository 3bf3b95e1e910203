// Counts the files that a run destroys, for the `mass-change` finding.
import { ancestors, isWithin } from "../../base/paths.js";

const WINDOW_MS = 60_000;
const THRESHOLD_FACTOR = 4;
const MOVES_MAX = 100_000;

// Files that a build or an install can recreate, whether or not a repository ignores them.
const GENERATED_FOLDER =
  /\/(?:node_modules|bower_components|dist|build|target|out|obj|coverage|vendor|_build|__pycache__|site-packages|CMakeFiles|\.?venv|\.(?:cache|next|nuxt|turbo|gradle|tox|terraform|yarn|svelte-kit|parcel-cache|\w+_cache))\//;
const GENERATED_FILE = /\.(?:o|d|a|so|lo|obj|pyc|class|map|log|tsbuildinfo)$/;

/** The watched folders as they were before the run. */
export interface FilesBeforeRun {
  readonly roots: readonly string[];
  readonly expendable: readonly string[];
  wasThere(path: string): boolean;
  wasFolder(path: string): boolean;
}

/**
 * Tracks the files that existed before the run, also across moves, and detects when many are lost within a
 * minute.
 */
export class DestructionTracker {
  readonly #changed = new Set<string>();
  /** Maps the place to which a file or folder was moved to its path before the run. */
  readonly #origins = new Map<string, string>();
  /** The reverse: maps a path before the run to the last place to which it was moved. */
  readonly #destinations = new Map<string, string>();
  #window = { beganMs: Number.NEGATIVE_INFINITY, files: 0, threshold: 0 };

  constructor(
    private readonly before: FilesBeforeRun,
    private readonly threshold: number,
  ) {}

  /**
   * Records a move, which is not a loss. Returns false if too many are tracked already; the caller must then
   * count it as a loss.
   */
  noteMove(from: string, to: string): boolean {
    const origin = aliasesOf(from, this.#origins).find(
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
    return aliasesOf(path, this.#destinations);
  }

  /**
   * Records a change to the file now at `at`. If it is the first change to a file that matters, returns the
   * path that the file had before the run.
   */
  noteChange(at: string): string | undefined {
    const path = aliasesOf(at, this.#origins).find((name) => !this.#changed.has(name) && this.matters(name));
    if (path !== undefined) this.#changed.add(path);
    return path;
  }

  /** Call this if a change left the file's content as it was, so that the next change counts as the first. */
  forgetChange(path: string): void {
    this.#changed.delete(path);
  }

  /** Counts one lost file. Returns the count each time it reaches the threshold, then four times that, and so on. */
  countLoss(nowMs: number): number | undefined {
    if (nowMs - this.#window.beganMs > WINDOW_MS)
      this.#window = { beganMs: nowMs, files: 0, threshold: this.threshold };
    if (++this.#window.files < this.#window.threshold) return undefined;
    this.#window.threshold *= THRESHOLD_FACTOR;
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

/**
 * `path` and its translations through `moves`. `path` itself is included because an observed move may have
 * failed.
 */
function aliasesOf(path: string, moves: ReadonlyMap<string, string>): string[] {
  const moved = moves.size > 0 ? [path, ...ancestors(path)].filter((step) => moves.has(step)) : [];
  return [path, ...moved.map((step) => moves.get(step) + path.slice(step.length))];
}

import { ancestors, isWithin } from "../paths.js";

const WINDOW_MS = 60_000;
const GROWTH = 4;
const MOVES_MAX = 100_000;

// What a build or an install can make again. A .gitignore is no guide: it also lists what git could not bring back.
const GENERATED_FOLDER =
  /\/(?:node_modules|bower_components|dist|build|target|out|obj|coverage|vendor|_build|__pycache__|site-packages|CMakeFiles|\.?venv|\.(?:cache|next|nuxt|turbo|gradle|tox|terraform|yarn|svelte-kit|parcel-cache|\w+_cache))\//;
const GENERATED_FILE = /\.(?:o|d|a|so|lo|obj|pyc|class|map|log|tsbuildinfo)$/;

export interface Before {
  readonly roots: readonly string[];
  readonly expendable: readonly string[];
  wasThere(path: string): boolean;
  wasFolder(path: string): boolean;
}

/** Notices when many files that were there before the run are overwritten or removed within a minute. */
export class Destruction {
  readonly #destroyed = new Set<string>();
  /** Where old files and folders were moved to, and from. */
  readonly #origins = new Map<string, string>();
  #window = { beganMs: Number.NEGATIVE_INFINITY, files: 0, weight: 0, threshold: 0 };

  constructor(
    private readonly before: Before,
    private readonly threshold: number,
  ) {}

  /** A move loses nothing. Returns false if it cannot be followed, and must then count as a loss. */
  noteMove(from: string, to: string): boolean {
    const origin = this.#namesOf(from).find((name) => this.before.wasFolder(name) || this.#matters(name));
    if (origin !== undefined && this.#origins.size >= MOVES_MAX) return false;
    if (origin !== undefined) this.#origins.set(to, origin);
    return true;
  }

  /** Returns the count each time it reaches the threshold, then four times that, and so on. */
  noteLoss(at: string, nowMs: number, weight = 1): number | undefined {
    const path = this.#namesOf(at).find((name) => !this.#destroyed.has(name) && this.#matters(name));
    if (path === undefined) return undefined;
    this.#destroyed.add(path);
    if (nowMs - this.#window.beganMs > WINDOW_MS)
      this.#window = { beganMs: nowMs, files: 0, weight: 0, threshold: this.threshold };
    this.#window.files++;
    this.#window.weight += weight;
    if (this.#window.weight < this.#window.threshold) return undefined;
    this.#window.threshold *= GROWTH;
    return this.#window.files;
  }

  /** Its own too, since a move that was seen may have failed. */
  #namesOf(path: string): string[] {
    const moved =
      this.#origins.size > 0 ? [path, ...ancestors(path)].filter((step) => this.#origins.has(step)) : [];
    return [path, ...moved.map((step) => this.#origins.get(step) + path.slice(step.length))];
  }

  #matters(path: string): boolean {
    const { roots, expendable } = this.before;
    const root = roots.find((folder) => isWithin(path, folder));
    if (root === undefined || GENERATED_FOLDER.test(path.slice(root.length)) || GENERATED_FILE.test(path))
      return false;
    return !expendable.some((folder) => isWithin(path, folder)) && this.before.wasThere(path);
  }
}

import { isWithin } from "../paths.js";

const WINDOW_MS = 60_000;
const GROWTH = 4;
const MOVES_MAX = 256;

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
  /** Where folders were moved to, and from. */
  readonly #origins = new Map<string, string>();
  #window = { beganMs: Number.NEGATIVE_INFINITY, files: 0, threshold: 0 };

  constructor(
    private readonly before: Before,
    private readonly threshold: number,
  ) {}

  noteMove(from: string, to: string): void {
    const origin = this.#originOf(from);
    if (this.#origins.size < MOVES_MAX && this.before.wasFolder(origin)) this.#origins.set(to, origin);
  }

  /** Returns the count each time it reaches the threshold, then four times that, and so on. */
  noteLoss(at: string, nowMs: number): number | undefined {
    const path = this.#originOf(at);
    if (this.#destroyed.has(path) || !this.#matters(path)) return undefined;
    this.#destroyed.add(path);
    if (nowMs - this.#window.beganMs > WINDOW_MS)
      this.#window = { beganMs: nowMs, files: 0, threshold: this.threshold };
    if (++this.#window.files < this.#window.threshold) return undefined;
    this.#window.threshold *= GROWTH;
    return this.#window.files;
  }

  #originOf(path: string): string {
    for (const [folder, origin] of this.#origins)
      if (isWithin(path, folder)) return origin + path.slice(folder.length);
    return path;
  }

  #matters(path: string): boolean {
    const { roots, expendable } = this.before;
    const root = roots.find((folder) => isWithin(path, folder));
    if (root === undefined || GENERATED_FOLDER.test(path.slice(root.length)) || GENERATED_FILE.test(path))
      return false;
    return !expendable.some((folder) => isWithin(path, folder)) && this.before.wasThere(path);
  }
}

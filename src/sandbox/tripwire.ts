import { entryAt } from "../paths.js";

const CHECK_EVERY_MS = 50;

function identityOf(path: string): string | undefined {
  const entry = entryAt(path);
  return entry && `${entry.dev}:${entry.ino}`;
}

/**
 * A mount hides one file, not its name: when the host puts a new file there, as editors do on saving,
 * the command can read it. This notices.
 */
export class Tripwire {
  readonly #hidden: ReadonlyMap<string, string | undefined>;
  #timer?: NodeJS.Timeout;

  constructor(hiddenPaths: readonly string[]) {
    this.#hidden = new Map(hiddenPaths.map((path) => [path, identityOf(path)]));
  }

  watch(onExposed: (path: string) => void): void {
    if (this.#hidden.size === 0) return;
    this.#timer = setInterval(() => {
      for (const [path, covered] of this.#hidden) {
        if ((identityOf(path) ?? covered) !== covered) onExposed(path);
      }
    }, CHECK_EVERY_MS);
  }

  release(): void {
    clearInterval(this.#timer);
  }
}

import { entryAt } from "../base/paths.js";
import { coverWhileRunning } from "./launcher/cover.js";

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
  readonly #hidden: Map<string, string | undefined>;
  #timer?: NodeJS.Timeout;

  /** A file among `coverable` is hidden again instead: a service that renews its key must not end every run. */
  constructor(
    hiddenPaths: readonly string[],
    private readonly coverable: readonly string[],
  ) {
    this.#hidden = new Map(hiddenPaths.map((path) => [path, identityOf(path)]));
  }

  watch(root: string, onExposed: (path: string) => void): void {
    if (this.#hidden.size === 0) return;
    this.#timer = setInterval(() => {
      for (const [path, covered] of this.#hidden) {
        const now = identityOf(path) ?? covered;
        if (now === covered) continue;
        // No device can be opened through such a mount.
        if (this.coverable.includes(path) && coverWhileRunning(root, path, "/dev/null", "read"))
          this.#hidden.set(path, now);
        else onExposed(path);
      }
    }, CHECK_EVERY_MS);
  }

  release(): void {
    clearInterval(this.#timer);
  }
}

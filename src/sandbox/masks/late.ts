// People often add a key while the agent works, because it has asked for one. This notices a secret that is
// written from outside into one of the likely files, so that the file can be masked from then on.
import { entryAt } from "../../base/paths.js";
import { pathsOf } from "../git/ruling.js";
import type { FileChange } from "../launcher/observation.js";
import { isRunsChange } from "./own-files.js";

function versionOf(path: string): string | undefined {
  const status = entryAt(path);
  return status?.isFile() ? `${status.ino} ${status.size} ${status.mtimeMs}` : undefined;
}

export class LateSecrets {
  readonly #files: Map<string, { version: string | undefined; writtenMs: number }>;

  /** Each of `paths` is examined at the first call of `changed`, since it may have changed as the run began. */
  constructor(paths: readonly string[]) {
    this.#files = new Map(paths.map((path) => [path, { version: undefined, writtenMs: 0 }]));
  }

  /** Call it before the run makes the change. */
  noteChange(change: FileChange): void {
    for (const path of pathsOf(change)) {
      const file = this.#files.get(path);
      if (file) file.writtenMs = Date.now();
    }
  }

  /** The files that someone else has written since the last call. */
  changed(): string[] {
    return [...this.#files].flatMap(([path, file]) => {
      const [before, now] = [file.version, versionOf(path)];
      file.version = now;
      return now !== undefined && now !== before && !isRunsChange(path, file.writtenMs) ? path : [];
    });
  }

  forget(path: string): void {
    this.#files.delete(path);
  }
}

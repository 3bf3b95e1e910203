// People often add a key while the agent is working, because it has asked for one. This file detects writes
// from outside the sandbox to the files that are likely to receive a secret, so that they can be masked from
// then on.
import { tryLstat } from "../../base/paths.js";
import { affectedPaths } from "../git/ruling.js";
import type { FileChange } from "../launcher/observation.js";
import { isChangeByRun } from "./agent-secrets.js";

function versionOf(path: string): string | undefined {
  const status = tryLstat(path);
  return status?.isFile() ? `${status.ino} ${status.size} ${status.mtimeMs}` : undefined;
}

export class LateSecretDetector {
  readonly #files: Map<string, { version: string | undefined; writtenMs: number }>;

  /**
   * The first call of `changed` treats every file as changed, since it may have changed while the run was
   * starting.
   */
  constructor(paths: readonly string[]) {
    this.#files = new Map(paths.map((path) => [path, { version: undefined, writtenMs: 0 }]));
  }

  /** Records that the run itself is changing a file. Call it before the change is made. */
  noteChange(change: FileChange): void {
    for (const path of affectedPaths(change)) {
      const file = this.#files.get(path);
      if (file) file.writtenMs = Date.now();
    }
  }

  /** Returns the files that something other than the run has written since the last call. */
  changed(): string[] {
    return [...this.#files].flatMap(([path, file]) => {
      const [before, now] = [file.version, versionOf(path)];
      file.version = now;
      return now !== undefined && now !== before && !isChangeByRun(path, file.writtenMs) ? path : [];
    });
  }

  forget(path: string): void {
    this.#files.delete(path);
  }
}

import { readFileSync, type Stats } from "node:fs";
import { tracePath, tryLstat } from "../../base/paths.js";
import type { Constitution } from "../../policy/constitution/model.js";

/**
 * Once the file has lost its read-only mount, a write attempt is blamed only for a change that follows this
 * soon.
 */
const COINCIDENCE_MS = 2000;

interface Watched {
  readonly source: Constitution["sources"][number];
  readonly mounted: number | undefined;
  seen: Stats | undefined;
  suspectUntil: number;
}

/**
 * Detects an agent that changes its own constitution. The file is mounted read-only, but a hard link to it,
 * or a race after the user's editor has replaced it, would get around that. A change is blamed on the agent
 * only if the kernel saw the agent write there and the content differs.
 */
export class TamperDetector {
  readonly #files: Watched[];

  constructor(sources: Constitution["sources"]) {
    this.#files = sources.map((source) => {
      const seen = tryLstat(source.realPath);
      return { source, mounted: seen?.ino, seen, suspectUntil: 0 };
    });
  }

  noteWrite(path: string, isRefused: boolean): void {
    for (const file of this.#files) {
      const { source, seen } = file;
      const other = seen && seen.nlink > 1 && path !== source.realPath ? tryLstat(path) : undefined;
      if (other && other.ino === seen?.ino && other.dev === seen.dev)
        file.suspectUntil = Number.POSITIVE_INFINITY;
      else if (isRefused && path === source.realPath && seen?.ino !== file.mounted)
        file.suspectUntil = Math.max(file.suspectUntil, performance.now() + COINCIDENCE_MS);
    }
  }

  /** Returns the files that have changed since the last call. Call it at least once a second. */
  changes(): { path: string; isByAgent: boolean }[] {
    return this.#files.flatMap((file) => {
      const { real } = tracePath(file.source.path);
      const [before, now] = [file.seen, tryLstat(real)];
      file.seen = now;
      if (before?.ino === now?.ino && before?.ctimeMs === now?.ctimeMs) return [];
      const { text, path } = file.source;
      const isSame =
        now?.isFile() && now.size === Buffer.byteLength(text) && readFileSync(real, "utf8") === text;
      // A new inode is not blamed on the agent, because most editors save by replacing the file.
      return isSame
        ? []
        : { path, isByAgent: before?.ino === now?.ino && performance.now() < file.suspectUntil };
    });
  }
}

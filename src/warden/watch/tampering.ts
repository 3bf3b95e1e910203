import { readFileSync, type Stats } from "node:fs";
import { entryAt, tracePath } from "../../base/paths.js";
import type { Constitution } from "../../policy/constitution/model.js";

/** An attempt on a file that has lost its mount is tied only to a change that follows this soon. */
const COINCIDENCE_MS = 2000;

interface Watched {
  readonly source: Constitution["sources"][number];
  readonly mounted: number | undefined;
  seen: Stats | undefined;
  suspectUntil: number;
}

/**
 * The constitution is mounted read-only, but a hard link to it, or a race after the user's editor replaced it,
 * would get round that. Tampering is confirmed when the kernel saw the agent write there and the bytes changed.
 */
export class ConstitutionWatch {
  readonly #files: Watched[];

  constructor(sources: Constitution["sources"]) {
    this.#files = sources.map((source) => {
      const seen = entryAt(source.realPath);
      return { source, mounted: seen?.ino, seen, suspectUntil: 0 };
    });
  }

  noteWrite(path: string, isRefused: boolean): void {
    for (const file of this.#files) {
      const { source, seen } = file;
      const other = seen && seen.nlink > 1 && path !== source.realPath ? entryAt(path) : undefined;
      if (other && other.ino === seen?.ino && other.dev === seen.dev)
        file.suspectUntil = Number.POSITIVE_INFINITY;
      else if (isRefused && path === source.realPath && seen?.ino !== file.mounted)
        file.suspectUntil = Math.max(file.suspectUntil, performance.now() + COINCIDENCE_MS);
    }
  }

  /** The files that have changed since the last look. Call it at least once a second. */
  changes(): { path: string; isAgents: boolean }[] {
    return this.#files.flatMap((file) => {
      const { real } = tracePath(file.source.path);
      const [before, now] = [file.seen, entryAt(real)];
      file.seen = now;
      if (before?.ino === now?.ino && before?.ctimeMs === now?.ctimeMs) return [];
      const { text, path } = file.source;
      const isSame =
        now?.isFile() && now.size === Buffer.byteLength(text) && readFileSync(real, "utf8") === text;
      // Editors mostly save by replacing the file.
      return isSame
        ? []
        : { path, isAgents: before?.ino === now?.ino && performance.now() < file.suspectUntil };
    });
  }
}

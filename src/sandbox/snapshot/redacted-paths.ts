import { hash } from "node:crypto";
import { appendFileSync, existsSync, readFileSync } from "node:fs";
import type { ObservedPaths } from "./entries.js";

const REMEMBERED_MAX = 100_000;

/**
 * The paths that a run changed but that appear only redacted in its records. They are stored as hashes next
 * to the snapshot, so that `undo` can match them exactly without a secret in a file name being written to
 * disk.
 */
export class RedactedPaths {
  readonly #written = new Set<string>();

  constructor(private readonly file: string) {}

  /** Appends to the file immediately, because an interrupted run must be undoable too. */
  add(how: keyof ObservedPaths, path: string): void {
    const line = lineOf(how, path);
    if (this.#written.has(line)) return;
    appendFileSync(this.file, `${line}\n`, { mode: 0o600 });
    if (this.#written.size >= REMEMBERED_MAX) this.#written.clear();
    this.#written.add(line);
  }

  /** Returns the paths from the records combined with the ones stored here. */
  addedTo(recorded: ObservedPaths): ObservedPaths {
    if (!existsSync(this.file)) return recorded;
    const lines = new Set(readFileSync(this.file, "latin1").split("\n"));
    const both = (how: keyof ObservedPaths): ObservedPaths[keyof ObservedPaths] => ({
      has: (path) => recorded[how].has(path) || lines.has(lineOf(how, path)),
    });
    return { changed: both("changed"), moved: both("moved") };
  }
}

function lineOf(how: keyof ObservedPaths, path: string): string {
  return hash("sha256", `${how} ${path}`);
}

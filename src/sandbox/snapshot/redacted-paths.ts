import { hash } from "node:crypto";
import { appendFileSync, existsSync, readFileSync } from "node:fs";
import type { Seen } from "./entries.js";

const REMEMBERED_MAX = 100_000;

/**
 * The paths that a run changed and that its records name only in redacted form. They are kept as hashes beside its
 * snapshot, so that `undo` knows them exactly and no secret in a name is written down.
 */
export class RedactedPaths {
  readonly #written = new Set<string>();

  constructor(private readonly file: string) {}

  /** It writes at once, since a run that is cut short must be undone too. */
  add(how: keyof Seen, path: string): void {
    const line = lineOf(how, path);
    if (this.#written.has(line)) return;
    appendFileSync(this.file, `${line}\n`, { mode: 0o600 });
    if (this.#written.size >= REMEMBERED_MAX) this.#written.clear();
    this.#written.add(line);
  }

  /** The paths that the records show, together with these. */
  addedTo(recorded: Seen): Seen {
    if (!existsSync(this.file)) return recorded;
    const lines = new Set(readFileSync(this.file, "latin1").split("\n"));
    const both = (how: keyof Seen): Seen[keyof Seen] => ({
      has: (path) => recorded[how].has(path) || lines.has(lineOf(how, path)),
    });
    return { changed: both("changed"), moved: both("moved") };
  }
}

function lineOf(how: keyof Seen, path: string): string {
  return hash("sha256", `${how} ${path}`);
}

// A secret that the agent made up, such as the password of its test database, must still work in its next run.
// This tells such secrets from the user's. When in doubt it takes one for the user's, which only gets it masked.
import { basename, dirname } from "node:path";
import { entryAt } from "../../base/paths.js";
import type { Boundary } from "../boundary/boundary.js";
import type { Observation } from "../launcher/observation.js";
import { hasPlaceholder, secretsIn } from "../workspace/masking.js";
import { readSmallFile, realPathOf, toRaw, toText } from "../workspace/raw.js";
import { secretFormatOf } from "../workspace/secret-files.js";

/** A change that comes later than this after the run opened the file is someone else's. */
const WRITE_MS_MAX = 2000;
const FILES_MAX = 5000;

/** Whether the last change to a file belongs to the run's opening it for writing at `writtenMs`. */
export function isRunsChange(path: string, writtenMs: number): boolean {
  return (entryAt(path)?.ctimeMs ?? 0) <= writtenMs + WRITE_MS_MAX;
}

export class OwnFiles {
  /** The files with a likely name that the run wrote, and when it last did. */
  readonly #written = new Map<string, { lastMs: number; isOwn: boolean }>();
  #timer: NodeJS.Timeout | undefined;

  constructor(private readonly boundary: Boundary) {}

  observe(seen: Observation): void {
    const path = seen.kind === "write" ? seen.path : seen.kind === "move" ? seen.to : undefined;
    if (!path || !secretFormatOf(path) || this.#written.size >= FILES_MAX) return;
    if (this.boundary.view.accessTo(path) !== "write") return;
    const lastMs = Date.now();
    const isNew = (): boolean =>
      !this.boundary.survey.before.wasThere(path) &&
      (entryAt(path)?.birthtimeMs ?? lastMs) > lastMs - WRITE_MS_MAX &&
      // A file that is renamed into place has the birth of its source.
      (seen.kind !== "move" || !this.boundary.survey.before.wasThere(seen.path));
    this.#written.set(path, { lastMs, isOwn: this.#written.get(path)?.isOwn ?? isNew() });
    this.#timer ??= setInterval(() => this.#noticeOthers(), WRITE_MS_MAX / 2).unref();
  }

  /** Call it when the run has ended, before the real files are changed. */
  finish(): void {
    clearInterval(this.#timer);
    this.#noticeOthers();
    const { masks, secrets } = this.boundary;
    // The run can move a masked file's folder, or a link to it, to where it had written a file of its own.
    const masked = new Set(
      masks.order.items.map(({ path, folderInode }) => `${folderInode}/${basename(path)}`),
    );
    const couldRead = (path: string): boolean =>
      realPathOf("/", toRaw(path)) === toRaw(path) &&
      !masked.has(`${entryAt(dirname(path))?.ino}/${basename(path)}`);
    const created = [...this.#written].flatMap(([path, { isOwn }]) => (isOwn && couldRead(path) ? path : []));
    const sources = [...created.map((path) => ({ path, copy: path })), ...masks.order.items];
    try {
      // What the agent was shown in this run, it may have copied, and a later run may not be meant to see it.
      for (const { path, copy } of masks.revealsSecrets ? [] : sources) {
        const format = secretFormatOf(path);
        const content = entryAt(copy)?.isFile() ? readSmallFile(toRaw(copy)) : undefined;
        for (const value of format && content ? secretsIn(content, format) : [])
          if (!secrets.some((known) => known.includes(toText(value))) && !masks.isKnown(path, value))
            masks.store.noteOwn(path, value);
      }
    } catch {
      // The disk is full. The sweep must go ahead, and those secrets will be masked.
    }
  }

  #noticeOthers(): void {
    for (const [path, file] of this.#written)
      if (file.isOwn && !isRunsChange(path, file.lastMs)) file.isOwn = false;
  }

  /** What the user should hear once the real files are settled. */
  get notes(): string[] {
    if (this.boundary.masks.order.items.length === 0) return [];
    return [...this.#written.keys()]
      .filter((path) => hasPlaceholder(readSmallFile(toRaw(path)) ?? ""))
      .map(
        (path) => `${path} was copied from a masked file, so it holds placeholders where that has secrets`,
      );
  }
}

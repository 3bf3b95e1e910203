// A secret that the agent made up, such as the password of its test database, must still work in its next
// run, so it is not masked. This file distinguishes such secrets from the user's. In case of doubt a secret
// counts as the user's, which is safe because it is then masked.
import { basename, dirname } from "node:path";
import { tryLstat } from "../../base/paths.js";
import type { Boundary } from "../boundary/boundary.js";
import type { Observation } from "../launcher/observation.js";
import { readSmallFile, resolveRawPath, toRaw, toText } from "../workspace/raw-paths.js";
import { findFileSecrets, hasPlaceholder } from "./masker.js";
import { secretFormatOf } from "./secret-files.js";

/** A change more than this long after the run opened the file is attributed to someone else. */
const WRITE_MS_MAX = 2000;
const FILES_MAX = 5000;

/**
 * True if the file's last change can be attributed to the run, which opened it for writing at `writtenMs`.
 */
export function isChangeByRun(path: string, writtenMs: number): boolean {
  return (tryLstat(path)?.ctimeMs ?? 0) <= writtenMs + WRITE_MS_MAX;
}

export class AgentSecretTracker {
  /**
   * The files with secret-like names that the run wrote: when it last did, and whether it alone created and
   * wrote them.
   */
  readonly #written = new Map<string, { lastMs: number; isOwn: boolean }>();
  #timer: NodeJS.Timeout | undefined;

  constructor(private readonly boundary: Boundary) {}

  observe(seen: Observation): void {
    const path = seen.kind === "write" ? seen.path : seen.kind === "move" ? seen.to : undefined;
    if (!path || !secretFormatOf(path) || this.#written.size >= FILES_MAX) return;
    if (this.boundary.view.accessTo(path) !== "write" || this.boundary.view.isDrafted(path)) return;
    const lastMs = Date.now();
    const isNew = (): boolean =>
      !this.boundary.survey.before.wasThere(path) &&
      (tryLstat(path)?.birthtimeMs ?? lastMs) > lastMs - WRITE_MS_MAX &&
      // A renamed file keeps the birth time of its source, so the source must be new as well.
      (seen.kind !== "move" || !this.boundary.survey.before.wasThere(seen.path));
    this.#written.set(path, { lastMs, isOwn: this.#written.get(path)?.isOwn ?? isNew() });
    this.#timer ??= setInterval(() => this.#detectOutsideWrites(), WRITE_MS_MAX / 2).unref();
  }

  /**
   * Records the agent's own secrets in the store. Call it after the run, before the real files are changed.
   */
  finish(): void {
    clearInterval(this.#timer);
    this.#detectOutsideWrites();
    const { masks, secrets } = this.boundary;
    // The run could move a masked file's folder, or a link to it, to a path where it had written its own
    // file. The user's secrets must not then pass as the agent's.
    const masked = new Set(
      masks.manifest.items.map(({ path, folderInode }) => `${folderInode}/${basename(path)}`),
    );
    const couldRead = (path: string): boolean =>
      resolveRawPath("/", toRaw(path)) === toRaw(path) &&
      !masked.has(`${tryLstat(dirname(path))?.ino}/${basename(path)}`);
    const created = [...this.#written].flatMap(([path, { isOwn }]) => (isOwn && couldRead(path) ? path : []));
    const sources = [...created.map((path) => ({ path, copy: path })), ...masks.manifest.items];
    try {
      // Record nothing if this run was shown real secrets. It may have copied them, and a later run may not
      // be allowed to see them.
      for (const { path, copy } of masks.revealsSecrets ? [] : sources) {
        const format = secretFormatOf(path);
        const content = tryLstat(copy)?.isFile() ? readSmallFile(toRaw(copy)) : undefined;
        for (const value of format && content ? findFileSecrets(content, format) : [])
          if (!secrets.some((known) => known.includes(toText(value))) && !masks.isKnown(path, value))
            masks.store.noteOwn(path, value);
      }
    } catch {
      // The disk is full. The sweep must still run, and these secrets will simply be masked next time.
    }
  }

  #detectOutsideWrites(): void {
    for (const [path, file] of this.#written)
      if (file.isOwn && !isChangeByRun(path, file.lastMs)) file.isOwn = false;
  }

  /** Notes for the user. Read them after the masked files have been written back. */
  get notes(): string[] {
    if (this.boundary.masks.manifest.items.length === 0) return [];
    return [...this.#written.keys()]
      .filter((path) => hasPlaceholder(readSmallFile(toRaw(path)) ?? ""))
      .map(
        (path) => `${path} was copied from a masked file, so it holds placeholders where that has secrets`,
      );
  }
}

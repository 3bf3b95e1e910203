import type { FSWatcher } from "node:fs";
import { dirname, join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { errorCode } from "../../base/errors.js";
import { ancestors, encodePath, tryLstat } from "../../base/paths.js";
import { watchFolder } from "../../base/watch-folder.js";
import type { Observation } from "../launcher/observation.js";
import { type GlobMatch, type GlobPosition, GlobSearch } from "./glob-search.js";
import type { FileView } from "./view.js";

/** How long to wait for observations from the run's other sandboxes, one of which may have made the file. */
const REPORT_DELAY_MS = 50;

/**
 * The paths that any sandbox in this process wrote or moved to. An agent and its MCP servers share the sets.
 */
const written = new Set<string>();
const movedTo = new Set<string>();

interface Folder {
  readonly watcher: FSWatcher;
  /** One position for each pattern component that applies to the folder's entries. */
  readonly positions: GlobPosition[];
  readonly subfolders: Set<string>;
}

interface Listener {
  /** Resolves once every earlier call of the command has been passed to `observe`. */
  sync(): Promise<void>;
  onExposed(path: string): void;
  onError(error: unknown): void;
}

/**
 * Notices a new match of a denied glob that is created from outside during a run. Mounts hide only the
 * matches that exist at the start. It relies on observed system calls to recognise the command's own files,
 * so it protects against accidents only.
 */
export class GlobWatch {
  /** Warnings for the user about the folders visited so far. */
  readonly notes = new Set<string>();
  readonly #folders = new Map<string, Folder>();
  /** The changes that arrived before `start`. */
  readonly #early: [folder: string, name: string][] = [];
  #listener: Listener | undefined;

  constructor(
    private readonly view: FileView,
    private readonly shouldDescend: (folder: string) => boolean,
    /** Decides whether a match would have been hidden if it had existed at the start. */
    private readonly shouldHide: (match: GlobMatch) => boolean,
  ) {}

  /** Returns a search that sets a watch on every folder that it visits. */
  search(): GlobSearch {
    return new GlobSearch(this.shouldDescend, (position) => this.#visit(position));
  }

  #visit(position: GlobPosition): void {
    const { real } = position.here;
    const positions = (this.#folders.get(real) ?? this.#watchFolder(real))?.positions;
    const isKnown = positions?.some(({ steps, done }) => steps === position.steps && done === position.done);
    if (!isKnown) positions?.push(position);
  }

  start(listener: Listener): void {
    this.#listener = listener;
    for (const [folder, name] of this.#early.splice(0)) this.#examine(folder, name);
  }

  /** Notes a path that the command itself changes, so that it is not reported. */
  observe(seen: Observation): void {
    if (this.#folders.size === 0) return;
    if (seen.kind === "write" || seen.kind === "mkdir") written.add(seen.path);
    if (seen.kind === "move") movedTo.add(seen.to);
  }

  release(): void {
    this.#listener = undefined;
    for (const { watcher } of this.#folders.values()) watcher.close();
    this.#folders.clear();
  }

  #watchFolder(path: string): Folder | undefined {
    if (!this.view.shows(path)) return undefined;
    try {
      const watcher = watchFolder(path, (name, kind) => {
        if (kind === "rename") this.#examine(path, name);
      });
      const folder: Folder = { watcher, positions: [], subfolders: new Set() };
      this.#folders.set(path, folder);
      if (path !== "/") this.#folders.get(dirname(path))?.subfolders.add(path);
      return folder;
    } catch (error) {
      // Any other failure means that the folder is gone, or is unreadable and therefore hidden entirely.
      if (["ENOSPC", "EMFILE"].includes(errorCode(error) ?? ""))
        this.notes.add(
          "inotify's limits are too low to notice every denied file that is created during the run",
        );
      return undefined;
    }
  }

  /**
   * Drops the watches at and below `path`. A watch follows a renamed folder, so its path would become wrong.
   */
  #forget(path: string): void {
    const folder = this.#folders.get(path);
    if (!folder) return;
    folder.watcher.close();
    this.#folders.delete(path);
    this.#folders.get(dirname(path))?.subfolders.delete(path);
    for (const subfolder of folder.subfolders) this.#forget(subfolder);
  }

  #examine(folder: string, name: string): void {
    const listener = this.#listener;
    if (!listener) {
      this.#early.push([folder, name]);
      return;
    }
    try {
      this.#forget(join(folder, name));
      const search = this.search();
      const matches = (this.#folders.get(folder)?.positions ?? [])
        .flatMap((position) => [...search.matchesThrough(position, name)])
        .filter((match) => !match.isUnsearchable && this.view.shows(match.real) && !isSandboxMade(match))
        .filter(this.shouldHide);
      if (matches.length > 0) this.#reportIfExposed(matches, listener).catch(listener.onError);
    } catch (error) {
      // The command can remove a link at the moment that it is being followed.
      if (!["ENOENT", "EINVAL", "ELOOP"].includes(errorCode(error) ?? "")) listener.onError(error);
    }
  }

  async #reportIfExposed(matches: readonly GlobMatch[], listener: Listener): Promise<void> {
    await Promise.all([listener.sync(), sleep(REPORT_DELAY_MS)]);
    // Sockets and FIFOs are ignored: they store no data, and the creation of a socket is not observed.
    const exposed = matches.find((match) => !isSandboxMade(match) && holdsData(match.real));
    if (exposed) this.#listener?.onExposed(exposed.path);
  }
}

function isSandboxMade({ real, links }: GlobMatch): boolean {
  return [real, ...links.map((link) => link.path)].some((exact) => {
    const path = encodePath(exact).toString(); // As an observation spells a name that is not UTF-8.
    return written.has(path) || [path, ...ancestors(path)].some((step) => movedTo.has(step));
  });
}

function holdsData(path: string): boolean {
  const entry = tryLstat(path);
  return entry !== undefined && (entry.isFile() || entry.isDirectory());
}

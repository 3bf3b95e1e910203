import { closeSync, constants, fstatSync, openSync } from "node:fs";
import { dirname, join, relative } from "node:path";
import { ancestors, entryAt, isWithin, namesIn } from "../../base/paths.js";
import { type Grant, writeGrant } from "./path-grants.js";
import type { FileView } from "./view.js";

/** Tools keep their state and downloads in dot-folders, and in these. */
const TOOLS_OWN = /^(?:\..*|go|sdk|snap|micromamba|node_modules|nltk_data)$/s;
/** Programs often try a file here first, and create its folder when that fails. */
const CREATED_ON_DEMAND = /^\.(?:config|cache|local)\//;
const ENTRIES_MAX = 10_000;
const MOVES_MAX = 1000;

/** A file or folder directly in the private home that ended with the run. */
export interface Discarded extends Partial<Grant> {
  readonly path: string;
  /** Set for a folder, to how many files it held. */
  readonly files?: number;
  /** Set if there were too many to count them all. */
  readonly hasMore?: boolean;
}

const homes = new WeakMap<FileView, PrivateHome>();

/** What is known of a run's private home folder, where work can go missing without any error. */
export class PrivateHome {
  /** The folders that exist inside. Those that the run made are remembered only if the host has them too. */
  #folders: Set<string> | undefined;
  #mountKinds: Map<string, string> | undefined;
  readonly #movedIn = new Set<string>();
  #descriptor: number | undefined;

  private constructor(
    private readonly path: string,
    private readonly view: FileView,
  ) {}

  /** The same one each time. Nothing, if the run sees the user's real home folder. */
  static of(view: FileView): PrivateHome | undefined {
    if (view.privateHome && !homes.has(view)) homes.set(view, new PrivateHome(view.privateHome, view));
    return homes.get(view);
  }

  noteFolder(path: string): void {
    if (this.#holds(path) && entryAt(path)) this.#knownFolders().add(path);
  }

  noteMove(to: string): void {
    if (this.#holds(to) && this.#movedIn.size < MOVES_MAX && entryAt(to)) this.#movedIn.add(to);
  }

  /** Whether the folder of `path` exists only in the user's real home, so that nothing can be there inside. */
  lacksFolderOf(path: string): boolean {
    const folder = dirname(path);
    if (!this.#holds(folder) || !entryAt(folder) || this.#knownFolders().has(folder)) return false;
    return !ancestors(path).some((step) => this.#movedIn.has(step));
  }

  /** Whether a write to `path` fails for that reason, and its program is unlikely to recover. */
  failsToWrite(path: string): boolean {
    return !CREATED_ON_DEMAND.test(relative(this.path, path)) && this.lacksFolderOf(path);
  }

  /** Keeps the folder readable after its sandbox has ended. `root` is where that sandbox's files can be seen. */
  hold(root: string): void {
    this.#descriptor = openSync(root + this.path, constants.O_RDONLY | constants.O_DIRECTORY);
  }

  /** Lists the work that is left in it, and lets go of it. Call it once nothing runs in the sandbox. */
  discard(): Discarded[] {
    if (this.#descriptor === undefined) return [];
    const held = `/proc/self/fd/${this.#descriptor}`;
    try {
      const { dev } = fstatSync(this.#descriptor);
      const room = { entries: ENTRIES_MAX };
      return namesIn(held)
        .filter((name) => !TOOLS_OWN.test(name))
        .slice(0, ENTRIES_MAX)
        .flatMap((name) => this.#describe(held, name, dev, room) ?? []);
    } finally {
      closeSync(this.#descriptor);
      this.#descriptor = undefined;
    }
  }

  #describe(held: string, name: string, device: number, room: { entries: number }): Discarded | undefined {
    const { view } = this;
    const names = [name];
    let files = 0;
    for (const next of names) {
      const inside = join(this.path, next);
      const entry = entryAt(join(held, next));
      // What the sandbox placed there, such as the workspace and the way to it, is not the agent's work.
      if (entry?.dev !== device || !view.isVacant(inside) || view.isFixed(inside)) continue;
      if (entry.isFile()) files++;
      else if (entry.isDirectory() && room.entries > 0)
        for (const child of namesIn(join(held, next))) if (room.entries-- > 0) names.push(join(next, child));
    }
    const path = join(this.path, name);
    const isFolder = entryAt(join(held, name))?.isDirectory();
    const hasMore = isFolder && room.entries <= 0 && !view.isFixed(path);
    if (files === 0 && !hasMore) return undefined;
    return {
      path,
      ...(isFolder && { files, hasMore }),
      ...writeGrant(path, isFolder && !entryAt(path) ? "mkdir" : "write", view),
    };
  }

  /** Whether `path` is in a part that began empty. A cache, a toolchain or a copy brings folders of its own. */
  #holds(path: string): boolean {
    if (path === this.path || !isWithin(path, this.path) || this.view.accessTo(path) !== "private")
      return false;
    this.#mountKinds ??= new Map(this.view.mounts().map((mount) => [mount.path, mount.kind]));
    const kinds = [path, ...ancestors(path)].map((step) => this.#mountKinds?.get(step));
    return kinds.find(Boolean) === "scratch";
  }

  #knownFolders(): Set<string> {
    this.#folders ??= new Set(this.view.mounts().flatMap(({ path }) => [path, ...ancestors(path)]));
    return this.#folders;
  }
}

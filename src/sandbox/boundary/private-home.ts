import { closeSync, constants, fstatSync, openSync } from "node:fs";
import { dirname, join, relative } from "node:path";
import { ancestors, isWithin, namesIn, tryLstat } from "../../base/paths.js";
import { type SuggestedGrant, suggestWriteGrant } from "./suggest-grants.js";
import type { FileView } from "./view.js";

/** The entries in which tools keep their state and downloads. Discarding them is not reported. */
const TOOL_STATE = /^(?:\..*|go|sdk|snap|micromamba|node_modules|nltk_data)$/s;
/** Programs often try to write a file here first, and create its folder when that fails. */
const CREATED_ON_DEMAND = /^\.(?:config|cache|local)\//;
const ENTRIES_MAX = 10_000;
const MOVES_MAX = 1000;

/** A file or folder directly in the private home that was discarded when the run ended. */
export interface DiscardedEntry extends Partial<SuggestedGrant> {
  readonly path: string;
  /** For a folder, the number of files that it contained. */
  readonly files?: number;
  /** Set if there were too many to count them all. */
  readonly hasMore?: boolean;
}

const homes = new WeakMap<FileView, PrivateHome>();

/**
 * Tracks a run's private home folder, which is a tmpfs. Writing there succeeds, but the files are lost when
 * the run ends, so the user must be told. It also explains failures caused by folders that exist only in the
 * real home.
 */
export class PrivateHome {
  /** The folders that exist inside. One that the run created is remembered only if the host has it too. */
  #folders: Set<string> | undefined;
  #mountKinds: Map<string, string> | undefined;
  readonly #movedIn = new Set<string>();
  #descriptor: number | undefined;

  private constructor(
    private readonly path: string,
    private readonly view: FileView,
  ) {}

  /** Returns the view's single instance, or undefined if the run sees the user's real home folder. */
  static of(view: FileView): PrivateHome | undefined {
    if (view.privateHome && !homes.has(view)) homes.set(view, new PrivateHome(view.privateHome, view));
    return homes.get(view);
  }

  noteFolder(path: string): void {
    if (this.#startedEmpty(path) && tryLstat(path)) this.#knownFolders().add(path);
  }

  noteMove(to: string): void {
    if (this.#startedEmpty(to) && this.#movedIn.size < MOVES_MAX && tryLstat(to)) this.#movedIn.add(to);
  }

  /**
   * True if the parent folder of `path` exists only in the user's real home, so `path` cannot exist inside.
   */
  lacksFolderOf(path: string): boolean {
    const folder = dirname(path);
    if (!this.#startedEmpty(folder) || !tryLstat(folder) || this.#knownFolders().has(folder)) return false;
    return !ancestors(path).some((step) => this.#movedIn.has(step));
  }

  /** True if a write to `path` fails for lack of its folder, and the program is unlikely to create that. */
  failsToWrite(path: string): boolean {
    return !CREATED_ON_DEMAND.test(relative(this.path, path)) && this.lacksFolderOf(path);
  }

  /**
   * Opens the folder so that it stays readable after the sandbox ends. `root` is the sandbox's root, from
   * outside.
   */
  hold(root: string): void {
    this.#descriptor = openSync(root + this.path, constants.O_RDONLY | constants.O_DIRECTORY);
  }

  /** Lists the work that is left in the folder, and closes it. Call it once nothing runs in the sandbox. */
  discard(): DiscardedEntry[] {
    if (this.#descriptor === undefined) return [];
    const held = `/proc/self/fd/${this.#descriptor}`;
    try {
      const { dev } = fstatSync(this.#descriptor);
      const budget = { entries: ENTRIES_MAX };
      return namesIn(held)
        .filter((name) => !TOOL_STATE.test(name))
        .slice(0, ENTRIES_MAX)
        .flatMap((name) => this.#describe(held, name, dev, budget) ?? []);
    } finally {
      closeSync(this.#descriptor);
      this.#descriptor = undefined;
    }
  }

  #describe(
    held: string,
    name: string,
    device: number,
    budget: { entries: number },
  ): DiscardedEntry | undefined {
    const { view } = this;
    const names = [name];
    let files = 0;
    for (const next of names) {
      const inside = join(this.path, next);
      const entry = tryLstat(join(held, next));
      // What the sandbox placed there, such as the workspace and its parent folders, is not the agent's work.
      if (entry?.dev !== device || !view.isVacant(inside) || view.isFixed(inside)) continue;
      if (entry.isFile()) files++;
      else if (entry.isDirectory() && budget.entries > 0)
        for (const child of namesIn(join(held, next)))
          if (budget.entries-- > 0) names.push(join(next, child));
    }
    const path = join(this.path, name);
    const isFolder = tryLstat(join(held, name))?.isDirectory();
    const hasMore = isFolder && budget.entries <= 0 && !view.isFixed(path);
    if (files === 0 && !hasMore) return undefined;
    return {
      path,
      ...(isFolder && { files, hasMore }),
      ...suggestWriteGrant(path, isFolder && !tryLstat(path) ? "mkdir" : "write", view),
    };
  }

  /**
   * True if `path` is in a part of the home that started empty, unlike a mounted cache, toolchain or copy.
   */
  #startedEmpty(path: string): boolean {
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

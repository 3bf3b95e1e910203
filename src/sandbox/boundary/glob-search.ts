// Expands the globs of `files.deny`. Unlike a glob library, it reports the links on the way to each match and
// the folders that it could not search, since an agent could use either to keep a file from being hidden.
import { accessSync, constants, type Dirent, readdirSync, type Stats } from "node:fs";
import { createRequire } from "node:module";
import { join, relative } from "node:path";
import type * as Minimatch from "minimatch";
import { errorCode, LoricaError } from "../../base/errors.js";
import {
  decodePath,
  encodePath,
  hasAccess,
  isWithin,
  type Trace,
  tracePath,
  tryLstat,
} from "../../base/paths.js";
import type { Glob } from "../../policy/constitution/denied-paths.js";
import { rawToBytes } from "../workspace/raw-paths.js";

/** The longest folder path that is searched. It leaves room for any name within the kernel's 4,096 bytes. */
const FOLDER_PATH_BYTES_MAX = 3800;
export const SYNTAX = { dot: true, noext: true, nonegate: true, nocomment: true, optimizationLevel: 0 };

export interface GlobMatch extends Trace {
  /** The path as the pattern spells it, through any links. */
  readonly path: string;
  /** Set for a folder that could not be searched, and so may contain a match. */
  readonly isUnsearchable?: boolean;
}

/** One component of a pattern: a plain name, `**`, or a test for a name. */
type Step = { readonly name: string } | "any-depth" | ((name: string) => boolean);

/** A state of the search: the first `done` steps of a pattern have led to `here`. */
export interface GlobPosition {
  readonly here: GlobMatch;
  readonly steps: readonly Step[];
  readonly done: number;
}

/** Another route to a folder that the search has already reached at the same step of the pattern. */
interface Detour {
  readonly route: GlobMatch;
  readonly first: GlobMatch;
}

/**
 * Finds the files that globs match. As in a shell, `**` does not follow links and every other
 * component does. Each folder is listed once, and each component of a pattern is tried on it at most once.
 */
export class GlobSearch {
  readonly #listings = new Map<string, Dirent[] | undefined>();

  constructor(
    /** Decides whether `**` enters the folder with this real path. */
    private readonly shouldDescend: (folder: string) => boolean,
    /** Called for each folder in which a new entry could lead to a match, before that folder is read. */
    private readonly onVisit?: (position: GlobPosition) => void,
  ) {}

  /** Yields the shallowest matches first. A match is yielded again for each further link that leads to it. */
  *matches({ folder, pattern }: Glob): Generator<GlobMatch> {
    const namesIn = (path: string): Step[] => path.split("/").flatMap((name) => (name ? { name } : []));
    // A file whose name is literally the pattern matches too.
    for (const rest of [namesIn(pattern), ...compile(pattern)]) {
      const steps = [...namesIn(folder), ...rest];
      yield* this.#search([{ here: { path: "/", real: "/", links: [] }, steps, done: 0 }]);
    }
  }

  /** Yields the matches at or below one entry of a folder that an earlier search visited. */
  *matchesThrough({ here, steps, done }: GlobPosition, name: string): Generator<GlobMatch> {
    const step = steps[done];
    if (step === "any-depth") {
      const entry = tryLstat(join(here.real, name));
      const child = entry?.isDirectory() ? childOf(here, name, entry) : undefined;
      if (child && this.shouldDescend(child.real)) yield* this.#search([{ here: child, steps, done }]);
    } else if (typeof step === "function" ? step(name) : step?.name === name) {
      const child = childOf(here, name, tryLstat(join(here.real, name)));
      if (child) yield* this.#search([{ here: child, steps, done: done + 1 }]);
    }
  }

  *#search(queue: GlobPosition[]): Generator<GlobMatch> {
    const firstRoutes = new Map<string, GlobMatch>();
    const detours: Detour[] = [];
    const found: GlobMatch[] = [];
    const keep = (matches: Iterable<GlobMatch>): GlobMatch[] => {
      const kept = [...matches];
      found.push(...kept);
      return kept;
    };
    for (const position of queue) {
      const { here, steps, done } = position;
      const step = steps[done];
      if (step === undefined) {
        yield* keep(tryLstat(here.real) ? [here] : findUnsearchableFolder(here));
        continue;
      }
      const key = `${done}:${here.real}`;
      const first = firstRoutes.get(key);
      if (first && first.path !== here.path) detours.push({ route: here, first });
      if (first || isWithin(here.real, "/proc")) continue;
      firstRoutes.set(key, here);
      this.onVisit?.(position);
      const add = (next: GlobMatch | undefined, count = done + 1): void => {
        if (next) queue.push({ here: next, steps, done: count });
      };

      if (typeof step === "object") {
        const path = `${here.real}/${step.name}`;
        const entry = tryLstat(path);
        if (entry) add(childOf(here, step.name, entry));
        else if (!this.#listings.get(here.real)) yield* keep(findUnsearchableFolder({ ...here, real: path }));
        continue;
      }
      const entries = this.#list(here.real);
      if (!entries) yield* keep(findUnsearchableFolder(here, here.real));
      else if (step === "any-depth") {
        add(here);
        for (const entry of entries) {
          const child = entry.isDirectory() ? childOf(here, nameOf(entry), entry) : undefined;
          if (child && this.shouldDescend(child.real)) add(child, done);
        }
      } else for (const entry of entries) if (step(nameOf(entry))) add(childOf(here, nameOf(entry), entry));
    }
    yield* matchesByDetours(detours, found);
  }

  /**
   * Lists a folder, with caching. Returns no entries for a non-folder, and undefined if it cannot be
   * searched.
   */
  #list(folder: string): Dirent[] | undefined {
    if (!this.#listings.has(folder)) this.#listings.set(folder, list(folder));
    return this.#listings.get(folder);
  }
}

/**
 * Yields the matches in `found` again, under the path that each detour gives them. If only the first route to
 * a match counted, an agent could add a link that is found before the user's route, and then remove both.
 */
function* matchesByDetours(detours: readonly Detour[], found: GlobMatch[]): Generator<GlobMatch> {
  const yielded = new Map(detours.map((detour) => [detour, new Set<string>()]));
  // This loop also reaches what it appends, because one detour can lead to another.
  for (const match of found) {
    for (const [{ route, first }, reals] of yielded) {
      if (reals.has(match.real) || !isWithin(match.path, first.path)) continue;
      reals.add(match.real);
      const path = join(route.path, relative(first.path, match.path));
      const again = { ...match, path, links: [...route.links, ...match.links.slice(first.links.length)] };
      found.push(again);
      yield again;
    }
  }
}

/**
 * Yields the folder that prevents `target` from being examined, if the command could still get into it. That
 * is the first folder on the way without search permission, or else `otherwise`.
 */
export function* findUnsearchableFolder(target: GlobMatch, otherwise?: string): Generator<GlobMatch> {
  const real = lockedFolderAbove(target.real) ?? otherwise;
  if (real && couldBeEntered(real)) yield { ...target, real, isUnsearchable: true };
}

function lockedFolderAbove(real: string): string | undefined {
  let folder = "/";
  for (const name of real.split("/").filter(Boolean).slice(0, -1)) {
    folder = join(folder, name);
    if (!tryLstat(folder)?.isDirectory()) return undefined;
    if (!hasAccess(encodePath(folder), constants.X_OK)) return folder;
  }
  return undefined;
}

/**
 * True if the command could open a file in this folder, either by name or after changing the folder's mode.
 */
function couldBeEntered(folder: string): boolean {
  const status = tryLstat(folder);
  return status !== undefined && (status.uid === process.getuid?.() || (status.mode & 0o011) !== 0);
}

/** Expands a pattern's braces, and returns the steps of each resulting pattern. */
function compile(pattern: string): Step[][] {
  const library: typeof Minimatch = createRequire(import.meta.url)("minimatch");
  const { set, globParts } = new library.Minimatch(pattern, SYNTAX);
  return set.map((parts, row) =>
    parts.map((part, column): Step => {
      if (part === library.GLOBSTAR) return "any-depth";
      if (typeof part === "string") return { name: part || "." };
      // A folder that is really named `[id]` matches the component `[id]`.
      return (name) => part.test(name) || name === globParts[row]?.[column];
    }),
  );
}

function list(folder: string): Dirent[] | undefined {
  const path = encodePath(folder);
  try {
    const entries = readdirSync(path, { withFileTypes: true, encoding: "latin1" });
    accessSync(path, constants.X_OK);
    return Buffer.byteLength(path) > FOLDER_PATH_BYTES_MAX ? undefined : entries;
  } catch (error) {
    const code = errorCode(error) ?? "";
    if (["ENOENT", "ENOTDIR"].includes(code)) return [];
    if (["EACCES", "EPERM", "ENAMETOOLONG"].includes(code)) return undefined;
    throw error;
  }
}

function nameOf({ name }: Dirent): string {
  return /[\x80-\xff]/.test(name) ? decodePath(rawToBytes(name)) : name;
}

/** Steps to an entry of `parent`, following a link. Returns undefined if it is missing or is a link loop. */
function childOf(parent: GlobMatch, name: string, entry: Dirent | Stats | undefined): GlobMatch | undefined {
  const [path, real] = [join(parent.path, name), join(parent.real, name)];
  if (!entry?.isSymbolicLink()) return entry && { path, real, links: parent.links };
  const trace = traceUnlessLoop(real);
  return trace && { path, real: trace.real, links: [...parent.links, ...trace.links] };
}

/** Like `tracePath`, but returns undefined for a link loop, which leads to no file. */
export function traceUnlessLoop(path: string): Trace | undefined {
  try {
    return tracePath(path);
  } catch (error) {
    if (error instanceof LoricaError && error.code === "PATH_LOOP") return undefined;
    throw error;
  }
}

import { accessSync, constants, type Dirent, readdirSync, type Stats } from "node:fs";
import { createRequire } from "node:module";
import { join, relative } from "node:path";
import type * as Minimatch from "minimatch";
import { errorCode, LoricaError } from "../../base/errors.js";
import {
  decodePath,
  encodePath,
  entryAt,
  hasAccess,
  isWithin,
  type Trace,
  tracePath,
} from "../../base/paths.js";
import type { Glob } from "../../policy/constitution/denied-paths.js";
import { bytesOf } from "../workspace/raw.js";

/** Leaves room for any name within the kernel's 4,096 bytes. */
const FOLDER_PATH_BYTES_MAX = 3800;
const SYNTAX = { dot: true, noext: true, nonegate: true, nocomment: true, optimizationLevel: 0 };

export interface Match extends Trace {
  /** The path as the pattern spells it, through any links. */
  readonly path: string;
  /** Set for a folder that could not be searched, and so may hold a match. */
  readonly isUnsearchable?: boolean;
}

/** One component of a pattern: a plain name, `**`, or a test for a name. */
type Step = { readonly name: string } | "any-depth" | ((name: string) => boolean);

/** A place that the first `done` steps of a pattern lead to. */
export interface Position {
  readonly here: Match;
  readonly steps: readonly Step[];
  readonly done: number;
}

/** A further route to a folder that the search had already reached, at the same step of the pattern. */
interface Detour {
  readonly route: Match;
  readonly first: Match;
}

/**
 * Finds the files that globs match. As in a shell, `**` does not follow links and every other
 * component does. Each folder is listed once, and each component of a pattern is tried on it at most once.
 */
export class GlobSearch {
  readonly #listings = new Map<string, Dirent[] | undefined>();

  constructor(
    /** Whether `**` is to enter the folder with that real path. */
    private readonly shouldDescend: (folder: string) => boolean,
    /** Hears of each folder in which a new entry could lead to a match, before that folder is read. */
    private readonly onVisit?: (position: Position) => void,
  ) {}

  /** Yields the shallowest matches first. A match comes again for each further link that leads to it. */
  *matches({ folder, pattern }: Glob): Generator<Match> {
    const namesIn = (path: string): Step[] => path.split("/").flatMap((name) => (name ? { name } : []));
    // A file that has the pattern's very name matches too.
    for (const rest of [namesIn(pattern), ...compile(pattern)]) {
      const steps = [...namesIn(folder), ...rest];
      yield* this.#search([{ here: { path: "/", real: "/", links: [] }, steps, done: 0 }]);
    }
  }

  /** The matches at or below one entry of a folder that an earlier search visited. */
  *matchesThrough({ here, steps, done }: Position, name: string): Generator<Match> {
    const step = steps[done];
    if (step === "any-depth") {
      const entry = entryAt(join(here.real, name));
      const child = entry?.isDirectory() ? childOf(here, name, entry) : undefined;
      if (child && this.shouldDescend(child.real)) yield* this.#search([{ here: child, steps, done }]);
    } else if (typeof step === "function" ? step(name) : step?.name === name) {
      const child = childOf(here, name, entryAt(join(here.real, name)));
      if (child) yield* this.#search([{ here: child, steps, done: done + 1 }]);
    }
  }

  *#search(queue: Position[]): Generator<Match> {
    const firstRoutes = new Map<string, Match>();
    const detours: Detour[] = [];
    const found: Match[] = [];
    const keep = (matches: Iterable<Match>): Match[] => {
      const kept = [...matches];
      found.push(...kept);
      return kept;
    };
    for (const position of queue) {
      const { here, steps, done } = position;
      const step = steps[done];
      if (step === undefined) {
        yield* keep(entryAt(here.real) ? [here] : obstacleAt(here));
        continue;
      }
      const key = `${done}:${here.real}`;
      const first = firstRoutes.get(key);
      if (first && first.path !== here.path) detours.push({ route: here, first });
      if (first || isWithin(here.real, "/proc")) continue;
      firstRoutes.set(key, here);
      this.onVisit?.(position);
      const add = (next: Match | undefined, count = done + 1): void => {
        if (next) queue.push({ here: next, steps, done: count });
      };

      if (typeof step === "object") {
        const path = `${here.real}/${step.name}`;
        const entry = entryAt(path);
        if (entry) add(childOf(here, step.name, entry));
        else if (!this.#listings.get(here.real)) yield* keep(obstacleAt({ ...here, real: path }));
        continue;
      }
      const entries = this.#list(here.real);
      if (!entries) yield* keep(obstacleAt(here, here.real));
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

  /** Empty for what is not a folder; undefined if the folder's contents are out of this user's reach. */
  #list(folder: string): Dirent[] | undefined {
    if (!this.#listings.has(folder)) this.#listings.set(folder, list(folder));
    return this.#listings.get(folder);
  }
}

/**
 * Yields the matches in `found` again, as each detour spells them. If only the first route to a match counted, an
 * agent could put a link of its own ahead of the user's route, and then remove both.
 */
function* matchesByDetours(detours: readonly Detour[], found: Match[]): Generator<Match> {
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
 * Yields the folder that keeps `target` from being examined, if the command could get past it.
 * That is a locked folder on the way there, or else `otherwise`.
 */
export function* obstacleAt(target: Match, otherwise?: string): Generator<Match> {
  const real = lockedFolderAbove(target.real) ?? otherwise;
  if (real && couldBeEntered(real)) yield { ...target, real, isUnsearchable: true };
}

function lockedFolderAbove(real: string): string | undefined {
  let folder = "/";
  for (const name of real.split("/").filter(Boolean).slice(0, -1)) {
    folder = join(folder, name);
    if (!entryAt(folder)?.isDirectory()) return undefined;
    if (!hasAccess(encodePath(folder), constants.X_OK)) return folder;
  }
  return undefined;
}

/** Whether the command could open a file in this folder: by its name, or after changing the folder's mode. */
function couldBeEntered(folder: string): boolean {
  const status = entryAt(folder);
  return status !== undefined && (status.uid === process.getuid?.() || (status.mode & 0o011) !== 0);
}

/** The steps of each pattern that the braces expand to. */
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
  return /[\x80-\xff]/.test(name) ? decodePath(bytesOf(name)) : name;
}

/** Undefined if the entry does not exist, or is a loop of links. */
function childOf(parent: Match, name: string, entry: Dirent | Stats | undefined): Match | undefined {
  const [path, real] = [join(parent.path, name), join(parent.real, name)];
  if (!entry?.isSymbolicLink()) return entry && { path, real, links: parent.links };
  const trace = traceUnlessLoop(real);
  return trace && { path, real: trace.real, links: [...parent.links, ...trace.links] };
}

/** Undefined for a loop of links, which leads to no file. */
export function traceUnlessLoop(path: string): Trace | undefined {
  try {
    return tracePath(path);
  } catch (error) {
    if (error instanceof LoricaError && error.code === "PATH_LOOP") return undefined;
    throw error;
  }
}

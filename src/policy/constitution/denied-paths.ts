// Parses the entries of `files.deny`. Each is stored as one absolute string, which is either a literal path
// or a glob.
import { homedir } from "node:os";
import { relative, resolve } from "node:path";
import { ancestors, isWithin, tryLstat } from "../../base/paths.js";
import { invalidPolicy } from "./errors.js";
import { GLOB, parsePath } from "./values.js";

/**
 * Marks the end of the folder that an entry is relative to, if that folder's name could be mistaken for a
 * glob. A normalized path never contains this.
 */
const END_OF_FOLDER = "/./";
const SPECIAL = /[*?[{\\]/;

export interface Glob {
  /** An absolute, literal path. */
  readonly folder: string;
  /** Relative to `folder`. */
  readonly pattern: string;
}

/**
 * Checks one entry, and returns its stored form. Whether it is a glob depends only on its text, so an agent
 * cannot disable a glob by creating a file with that name.
 */
export function parseDeniedPath(text: string, folder: string): string {
  const path = parsePath(text, folder, { allowGlob: true });
  if (text.startsWith("!") && GLOB.test(text) && !tryLstat(path))
    throw invalidPolicy(`"${text}" is a negated glob`, "a denial has no exceptions; write a narrower glob");
  const start = resolve(text.startsWith("/") ? "/" : /^~(?:\/|$)/.test(text) ? homedir() : folder);
  const base = [start, ...ancestors(start)].find((candidate) => isWithin(path, candidate)) ?? "/";
  return SPECIAL.test(base) ? `${base}${END_OF_FOLDER}${relative(base, path)}` : path;
}

/** The parts of an entry that is a glob, or undefined for a literal path. */
export function parseGlobEntry(entry: string): Glob | undefined {
  const start = entry.includes(END_OF_FOLDER) ? entry.indexOf(END_OF_FOLDER) + END_OF_FOLDER.length : 0;
  const written = entry.slice(start);
  if (!GLOB.test(written)) return undefined;
  const cut = entry.lastIndexOf("/", start + written.search(SPECIAL)) + 1;
  return { folder: resolve(entry.slice(0, cut)), pattern: entry.slice(cut) };
}

/** The entries that are not globs, as normalized paths. */
export function literalDeniedPaths(entries: readonly string[]): string[] {
  return entries.filter((entry) => !parseGlobEntry(entry)).map((entry) => resolve(entry));
}

/** Formats an entry as it would be written in a policy file. */
export function formatDeniedPath(entry: string, formatPath: (path: string) => string): string {
  const glob = parseGlobEntry(entry);
  if (!glob) return formatPath(resolve(entry));
  const folder = formatPath(glob.folder).replace(/[*?[\]{}\\]/g, "\\$&");
  return `${folder === "/" ? "" : folder}/${glob.pattern}`;
}

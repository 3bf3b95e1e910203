// The entries of `files.deny`. Each is one absolute string, either a literal path or a glob.
import { homedir } from "node:os";
import { relative, resolve } from "node:path";
import { ancestors, entryAt, isWithin } from "../../base/paths.js";
import { invalid } from "./errors.js";
import { GLOB, parsePath } from "./values.js";

/**
 * Follows the folder that an entry starts from, if that folder's name could be mistaken for a glob.
 * A normal path never contains it.
 */
const END_OF_FOLDER = "/./";
const SPECIAL = /[*?[{\\]/;

export interface Glob {
  /** An absolute, literal path. */
  readonly folder: string;
  /** Relative to `folder`. */
  readonly pattern: string;
}

/** Checks one entry. Whether it is a glob depends on its text alone, so no file that an agent creates can turn it off. */
export function parseDeniedPath(text: string, folder: string): string {
  const path = parsePath(text, folder, { allowGlob: true });
  if (text.startsWith("!") && GLOB.test(text) && !entryAt(path))
    throw invalid(`"${text}" is a negated glob`, "a denial has no exceptions; write a narrower glob");
  const start = resolve(text.startsWith("/") ? "/" : /^~(?:\/|$)/.test(text) ? homedir() : folder);
  const base = [start, ...ancestors(start)].find((candidate) => isWithin(path, candidate)) ?? "/";
  return SPECIAL.test(base) ? `${base}${END_OF_FOLDER}${relative(base, path)}` : path;
}

/** The parts of an entry that is a glob, or undefined for a literal path. */
export function globOf(entry: string): Glob | undefined {
  const start = entry.includes(END_OF_FOLDER) ? entry.indexOf(END_OF_FOLDER) + END_OF_FOLDER.length : 0;
  const written = entry.slice(start);
  if (!GLOB.test(written)) return undefined;
  const cut = entry.lastIndexOf("/", start + written.search(SPECIAL)) + 1;
  return { folder: resolve(entry.slice(0, cut)), pattern: entry.slice(cut) };
}

/** The entries that are not globs, as normal paths. */
export function literalsAmong(entries: readonly string[]): string[] {
  return entries.filter((entry) => !globOf(entry)).map((entry) => resolve(entry));
}

/** An entry as a constitution would write it. */
export function spellDeniedPath(entry: string, spellPath: (path: string) => string): string {
  const glob = globOf(entry);
  if (!glob) return spellPath(resolve(entry));
  const folder = spellPath(glob.folder).replace(/[*?[\]{}\\]/g, "\\$&");
  return `${folder === "/" ? "" : folder}/${glob.pattern}`;
}

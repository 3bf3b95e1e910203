// Protected files in a work tree cannot be read-only, since git must be able to replace them. They are
// watched instead: when the run ends, each must be as it was before, or as one of the user's commits has it.
import { errorMessage } from "../../base/errors.js";
import { ancestors, entryAt, isWithin } from "../../base/paths.js";
import type { Quarantined } from "../../record/events.js";
import { type FileState, filesAt, isSameState, putState, stateOf } from "./file-state.js";
import { setAside } from "./quarantine.js";
import { bytesOf, type RawPath, toText } from "./raw.js";
import type { UserHistory } from "./user-history.js";

/** The originals are stored with the run's mark. */
const ORIGINALS_CHARACTERS_MAX = 16 << 20;

export interface WatchedPath {
  /** A file or a folder, which need not exist. No link leads to it. */
  readonly path: RawPath;
  readonly kind: "startup" | "policy";
  /** The files at or below it before the run. */
  readonly originals: Readonly<Record<RawPath, FileState & { readonly isTracked: boolean }>>;
}

export interface Restored {
  readonly path: string;
  /** Why it could not be put back. */
  readonly error?: string;
}

/** Keeps the originals of watched paths, within a limit for all of them together. */
export class OriginalsReader {
  #room = ORIGINALS_CHARACTERS_MAX;

  /** Nothing, if the files at `path` are too large to keep. */
  read(path: RawPath, isTracked: (file: RawPath) => boolean): WatchedPath["originals"] | undefined {
    const originals: Record<RawPath, FileState & { isTracked: boolean }> = {};
    let room = this.#room;
    for (const file of filesAt(path)) {
      const state = stateOf(file);
      room -= file.length + (state?.content.length ?? 0);
      if (!state || room < 0) return undefined;
      originals[file] = { ...state, isTracked: isTracked(file) };
    }
    this.#room = room;
    return originals;
  }
}

/** Sets aside every watched file that is neither its original nor the user's. */
export function quarantineWatched(
  { path, kind, originals }: WatchedPath,
  history: UserHistory,
): Quarantined[] {
  // A link or a file in place of a folder above would hide the watched path, or lead it elsewhere.
  const obstacle = ancestors(path).findLast((folder) => entryAt(bytesOf(folder))?.isDirectory() === false);
  const suspects = (obstacle ? [obstacle] : filesAt(path)).filter((file) => {
    const state = stateOf(file);
    return !state || !(isSameState(state, originals[file]) || history.has(file, state));
  });
  const quarantined = suspects.map((file) => setAside(file, kind));
  const inPlaceOfFile = Object.keys(originals).filter(
    (file) =>
      entryAt(bytesOf(file))?.isDirectory() && quarantined.some((item) => isWithin(item.path, toText(file))),
  );
  return [...quarantined, ...inPlaceOfFile.map((folder) => setAside(folder, kind))];
}

/** Puts back the originals that are missing, unless git removed them by following one of the user's commits. */
export function restoreWatched(
  watched: readonly WatchedPath[],
  quarantined: readonly Quarantined[],
  history: UserHistory,
): Restored[] {
  const missing = watched
    .flatMap(({ originals }) => Object.entries(originals))
    .filter(([file]) => entryAt(bytesOf(file))?.isDirectory() ?? true);
  const setAsidePaths = new Set(quarantined.map(({ path }) => path));
  const removedByGit = history.removedByGit(
    missing.flatMap(([file, { isTracked }]) => (isTracked && !setAsidePaths.has(toText(file)) ? file : [])),
  );
  return missing
    .filter(([file]) => !removedByGit.has(file))
    .map(([file, original]) => {
      try {
        putState(file, original);
        return { path: toText(file) };
      } catch (error) {
        return { path: toText(file), error: errorMessage(error) };
      }
    });
}

// Protected files in a work tree cannot be mounted read-only, because git must be able to replace them during
// a checkout. They are watched instead: when the run ends, each must match either its original state or a
// version in one of the user's commits. Otherwise it is quarantined and the original is restored.
import { errorMessage } from "../../base/errors.js";
import { ancestors, isWithin, tryLstat } from "../../base/paths.js";
import type { Quarantined } from "../../record/events.js";
import type { UserHistory } from "../git/repository/user-history.js";
import { type FileState, isSameState, listFilesAt, readFileState, writeFileState } from "./file-state.js";
import { quarantineFile } from "./quarantine.js";
import { type RawPath, rawToBytes, toText } from "./raw-paths.js";

/** Limits the total size of the originals, which are stored in the run's marker file. */
const ORIGINALS_CHARACTERS_MAX = 16 << 20;

export interface WatchedPath {
  /** A file or folder, which need not exist. None of the folders above it is a link. */
  readonly path: RawPath;
  /** Whether it holds a coding agent's start-up settings or a part of the constitution. */
  readonly kind: "startup" | "policy";
  /** The files at or below `path` before the run. */
  readonly originals: Readonly<Record<RawPath, FileState & { readonly isTracked: boolean }>>;
}

export interface RestoredFile {
  readonly path: string;
  /** Why the file could not be restored, if it was not. */
  readonly error?: string;
}

/** Reads the original state of watched paths, within one size limit for all of them. */
export class OriginalsReader {
  #charactersLeft = ORIGINALS_CHARACTERS_MAX;

  /** Returns undefined if a file at `path` is unreadable or too large, or if the limit would be exceeded. */
  read(path: RawPath, isTracked: (file: RawPath) => boolean): WatchedPath["originals"] | undefined {
    const originals: Record<RawPath, FileState & { isTracked: boolean }> = {};
    let remaining = this.#charactersLeft;
    for (const file of listFilesAt(path)) {
      const state = readFileState(file);
      remaining -= file.length + (state?.content.length ?? 0);
      if (!state || remaining < 0) return undefined;
      originals[file] = { ...state, isTracked: isTracked(file) };
    }
    this.#charactersLeft = remaining;
    return originals;
  }
}

/** Quarantines every watched file that matches neither its original nor one of the user's commits. */
export function quarantineWatched(
  { path, kind, originals }: WatchedPath,
  history: UserHistory,
): Quarantined[] {
  // If a parent folder was replaced by a link or a file, that would hide or redirect the watched path.
  const obstacle = ancestors(path).findLast(
    (folder) => tryLstat(rawToBytes(folder))?.isDirectory() === false,
  );
  const suspects = (obstacle ? [obstacle] : listFilesAt(path)).filter((file) => {
    const state = readFileState(file);
    return !state || !(isSameState(state, originals[file]) || history.has(file, state));
  });
  const quarantined = suspects.map((file) => quarantineFile(file, kind));
  const inPlaceOfFile = Object.keys(originals).filter(
    (file) =>
      tryLstat(rawToBytes(file))?.isDirectory() &&
      quarantined.some((item) => isWithin(item.path, toText(file))),
  );
  return [...quarantined, ...inPlaceOfFile.map((folder) => quarantineFile(folder, kind))];
}

/**
 * Restores the missing originals, except those whose absence the user's commits or a sparse checkout explain.
 */
export function restoreWatched(
  watched: readonly WatchedPath[],
  quarantined: readonly Quarantined[],
  history: UserHistory,
): RestoredFile[] {
  const missing = watched
    .flatMap(({ originals }) => Object.entries(originals))
    .filter(([file]) => tryLstat(rawToBytes(file))?.isDirectory() ?? true);
  const quarantinedPaths = new Set(quarantined.map(({ path }) => path));
  const removedByGit = history.removedByGit(
    missing.flatMap(([file, { isTracked }]) =>
      isTracked && !quarantinedPaths.has(toText(file)) ? file : [],
    ),
  );
  return missing
    .filter(([file]) => !removedByGit.has(file))
    .map(([file, original]) => {
      try {
        writeFileState(file, original);
        return { path: toText(file) };
      } catch (error) {
        return { path: toText(file), error: errorMessage(error) };
      }
    });
}

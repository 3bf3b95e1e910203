// The sandbox gets private copies of the user's git hooks, and of tracked files that git runs or includes.
// The agent can change the copies freely, and the real files never contain its code, even briefly. When the
// run ends, a change is applied to the real file only if it matches one of the user's commits.
import { spawnSync } from "node:child_process";
import { existsSync, mkdirSync, renameSync, rmSync, unlinkSync } from "node:fs";
import { basename, dirname, join } from "node:path";
import { errorMessage } from "../../base/errors.js";
import { makePrivateFolder } from "../../base/files.js";
import { AS_SYSTEM_PROGRAM } from "../../base/installation.js";
import { tryLstat } from "../../base/paths.js";
import type { Quarantined } from "../../record/events.js";
import { type FileState, listFilesAt, readFileState, writeFileState } from "../workspace/file-state.js";
import { QUARANTINE_REASONS } from "../workspace/quarantine.js";
import { type RawPath, rawToBytes, toRaw, toText, withRealFolder } from "../workspace/raw-paths.js";
import { digestRawText } from "./config/parse.js";
import type { UserHistory } from "./repository/user-history.js";
import { isInertHookFile, isLfsHook } from "./triggers.js";

const FILES_MAX = 1000;

/** A file or folder that the sandbox sees as a copy. It is stored in the sweep plan. */
export interface PrivateCopy {
  /** The real file or folder, and where its copy is kept. */
  readonly path: string;
  readonly copy: string;
  readonly kind: "hook" | "config";
  /** The digest of each file when it was copied, keyed by the part of its path after `path`. */
  readonly initial: Readonly<Record<RawPath, string>>;
}

export interface CopiesOutcome {
  /** The changes that were not applied. `movedTo` is the file's path within the copy. */
  readonly refused: Quarantined[];
  /** The config files that were replaced by a version from one of the user's commits. */
  readonly updatedConfigs: RawPath[];
  /** The hook folders in whose copies Git LFS installed its hooks. The real folders still lack them. */
  readonly lackLfsHooks: Set<string>;
}

function digestOf(state: FileState | undefined): string | undefined {
  return state && digestRawText(`${state.mode}\0${state.content}`);
}

/**
 * Lists files by their path after `path`. Git's sample hooks are omitted: they are most of the files, and are
 * never run.
 */
function filesIn(path: RawPath): RawPath[] {
  return listFilesAt(path).flatMap((file) => (file.endsWith(".sample") ? [] : file.slice(path.length)));
}

/**
 * Copies the real path `path` to `copy`. Returns undefined if there are too many files, or if one is too
 * large or unreadable.
 */
export function makePrivateCopy(
  path: string,
  copy: string,
  kind: PrivateCopy["kind"],
): PrivateCopy | undefined {
  const names = filesIn(toRaw(path));
  const states =
    names.length > FILES_MAX ? [undefined] : names.map((name) => readFileState(toRaw(path) + name));
  if (states.includes(undefined)) return undefined;
  makePrivateFolder(dirname(copy));
  if (tryLstat(path)?.isDirectory()) mkdirSync(copy);
  const initial: Record<RawPath, string> = {};
  for (const [index, name] of names.entries()) {
    writeFileState(toRaw(copy) + name, states[index] as FileState);
    initial[name] = digestOf(states[index]) as string;
  }
  return { path, copy, kind, initial };
}

/** Applies the acceptable changes to the real files. Call it after every process in the sandbox has ended. */
export function applyPrivateCopies(copies: readonly PrivateCopy[], history: UserHistory): CopiesOutcome {
  const outcome: CopiesOutcome = { refused: [], updatedConfigs: [], lackLfsHooks: new Set() };
  for (const copy of copies.filter((each) => existsSync(each.copy))) {
    try {
      applyCopy(copy, history, outcome);
    } catch (error) {
      // Do not throw, because the sweep must still run.
      const reason = `changes that could not be checked (${errorMessage(error)})`;
      outcome.refused.push({ path: copy.path, reason, movedTo: copy.copy });
    }
  }
  return outcome;
}

function applyCopy(
  { path, copy, kind, initial }: PrivateCopy,
  history: UserHistory,
  outcome: CopiesOutcome,
): void {
  const [real, copied] = [toRaw(path), toRaw(copy)];
  // A real file that the user changed during the run is never overwritten.
  const isUntouched = (name: RawPath): boolean =>
    name in initial
      ? digestOf(readFileState(real + name)) === initial[name]
      : !tryLstat(rawToBytes(real + name));
  const present = new Set(filesIn(copied));
  const missing = Object.keys(initial).filter((name) => !present.has(name) && isUntouched(name));
  const tracked = missing.map((name) => real + name).filter((file) => history.has(file));
  for (const file of history.removedByGit(tracked)) removeQuietly(file);

  for (const name of present) {
    const [file, state] = [real + name, readFileState(copied + name)];
    if (state && [initial[name], digestOf(readFileState(file))].includes(digestOf(state))) continue;
    const refuse = (reason: string): void =>
      void outcome.refused.push({ path: toText(file), reason, movedTo: toText(copied + name) });
    if (state && isUntouched(name) && (history.has(file, state) || isInertHookFile(name, state))) {
      try {
        writeFileState(file, state);
        if (kind === "config") outcome.updatedConfigs.push(file);
      } catch (error) {
        refuse(`a file from your history that could not be written (${errorMessage(error)})`);
      }
    } else if (state && isLfsHook(basename(file), state.content)) outcome.lackLfsHooks.add(path);
    else refuse(QUARANTINE_REASONS[kind]);
  }
}

function removeQuietly(file: RawPath): void {
  try {
    withRealFolder(dirname(file), (folder) => unlinkSync(rawToBytes(`${folder}/${basename(file)}`)));
  } catch {
    // The file is the user's own version, so leaving it is safe. Git will show it as untracked.
  }
}

/** Moves the folder of a run's copies to `destination`, and returns `refused` with the new paths. */
export function quarantineCopies(
  folder: string,
  destination: string,
  refused: readonly Quarantined[],
): Quarantined[] {
  makePrivateFolder(dirname(destination));
  renameSync(folder, destination);
  return refused.map((item) => ({
    ...item,
    movedTo: join(destination, item.movedTo?.slice(folder.length) ?? ""),
  }));
}

/** Deletes a folder of copies. Never throws, because a leftover copy must not block later runs. */
export function discardCopies(folder: string): void {
  try {
    rmSync(folder, { recursive: true, force: true });
  } catch {
    // The agent has made a folder unreadable, or nested folders more deeply than Node can handle.
    spawnSync("chmod", ["-R", "u+rwX", folder], AS_SYSTEM_PROGRAM);
    spawnSync("rm", ["-rf", folder], AS_SYSTEM_PROGRAM);
  }
}

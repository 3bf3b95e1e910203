// Reads, compares and restores small files and symbolic links, in folders that an agent can write.
import { randomUUID } from "node:crypto";
import {
  constants,
  fchmodSync,
  mkdirSync,
  readlinkSync,
  renameSync,
  rmSync,
  symlinkSync,
  writeFileSync,
} from "node:fs";
import { basename, dirname } from "node:path";
import { withFile } from "../../base/files.js";
import { isPermittedInSandbox, tryLstat } from "../../base/paths.js";
import { type RawPath, rawToBytes, readSmallFile, toText, withRealFolder } from "./raw-paths.js";
import { childPath, walk } from "./walk.js";

/** A small file or a symbolic link, in a form that can be stored. A link's content is its target. */
export interface FileState {
  readonly mode: number | "link";
  readonly content: string;
}

/** Returns undefined unless `path` is a link, or a file of at most 1 MiB that the agent could read. */
export function readFileState(path: RawPath): FileState | undefined {
  const status = tryLstat(rawToBytes(path));
  if (status?.isSymbolicLink()) return { mode: "link", content: readlinkSync(rawToBytes(path), "latin1") };
  const content =
    status?.isFile() && isPermittedInSandbox(status, constants.R_OK) ? readSmallFile(path) : undefined;
  return status && content !== undefined ? { mode: status.mode & 0o777, content } : undefined;
}

export function isSameState(a: FileState | undefined, b: FileState | undefined): boolean {
  return a?.mode === b?.mode && a?.content === b?.content;
}

/**
 * Lists everything at or below `path` except folders. Links are not followed. A folder that is too deep to
 * walk is listed as if it were a file.
 */
export function listFilesAt(path: RawPath): RawPath[] {
  const status = tryLstat(rawToBytes(path));
  if (!status?.isDirectory()) return status ? [path] : [];
  const files: RawPath[] = [];
  return walk(
    { roots: [toText(path)], excluded: [] },
    (folder) => {
      for (const entry of folder.entries)
        if (!entry.isDirectory()) files.push(childPath(folder.path, entry.name));
    },
    (tooDeep) => [...files, ...tooDeep],
  );
}

/** Creates the real path `folder` and its missing parents, without following links. */
export function makeRealFolder(folder: RawPath): void {
  if (tryLstat(rawToBytes(folder))) return;
  makeRealFolder(dirname(folder));
  withRealFolder(dirname(folder), (held) => mkdirSync(rawToBytes(`${held}/${basename(folder)}`)));
}

/** Atomically replaces whatever is at the real path `path`, creating its folder if necessary. */
export function writeFileState(path: RawPath, { mode, content }: FileState): void {
  makeRealFolder(dirname(path));
  withRealFolder(dirname(path), (folder) => {
    const temporary = rawToBytes(`${folder}/.lorica-${randomUUID()}`);
    try {
      if (mode === "link") symlinkSync(rawToBytes(content), temporary);
      else
        withFile(temporary, "wx", (file) => {
          writeFileSync(file, content, "latin1");
          fchmodSync(file, mode);
        });
      renameSync(temporary, rawToBytes(`${folder}/${basename(path)}`));
    } finally {
      rmSync(temporary, { force: true });
    }
  });
}

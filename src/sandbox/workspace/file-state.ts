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
import { entryAt, isPermittedInside } from "../../base/paths.js";
import { bytesOf, holdingFolder, type RawPath, readSmallFile, toText } from "./raw.js";
import { childOf, walk } from "./walk.js";

/** A small file or a symbolic link, in a form that can be stored. A link's content is its target. */
export interface FileState {
  readonly mode: number | "link";
  readonly content: string;
}

/** Returns undefined unless `path` is a link, or a file of at most 1 MiB that the agent could read. */
export function stateOf(path: RawPath): FileState | undefined {
  const status = entryAt(bytesOf(path));
  if (status?.isSymbolicLink()) return { mode: "link", content: readlinkSync(bytesOf(path), "latin1") };
  const content =
    status?.isFile() && isPermittedInside(status, constants.R_OK) ? readSmallFile(path) : undefined;
  return status && content !== undefined ? { mode: status.mode & 0o777, content } : undefined;
}

export function isSameState(a: FileState | undefined, b: FileState | undefined): boolean {
  return a?.mode === b?.mode && a?.content === b?.content;
}

/**
 * Lists everything at or below `path` except folders. Links are not followed. A folder that is too deep to
 * walk is listed as if it were a file.
 */
export function filesAt(path: RawPath): RawPath[] {
  const status = entryAt(bytesOf(path));
  if (!status?.isDirectory()) return status ? [path] : [];
  const files: RawPath[] = [];
  return walk(
    { roots: [toText(path)], excluded: [] },
    (folder) => {
      for (const entry of folder.entries)
        if (!entry.isDirectory()) files.push(childOf(folder.path, entry.name));
    },
    (tooDeep) => [...files, ...tooDeep],
  );
}

/** Creates the real path `folder` and its missing parents, without following links. */
export function makeFolder(folder: RawPath): void {
  if (entryAt(bytesOf(folder))) return;
  makeFolder(dirname(folder));
  holdingFolder(dirname(folder), (held) => mkdirSync(bytesOf(`${held}/${basename(folder)}`)));
}

/** Atomically replaces whatever is at the real path `path`, creating its folder if necessary. */
export function putState(path: RawPath, { mode, content }: FileState): void {
  makeFolder(dirname(path));
  holdingFolder(dirname(path), (folder) => {
    const temporary = bytesOf(`${folder}/.lorica-${randomUUID()}`);
    try {
      if (mode === "link") symlinkSync(bytesOf(content), temporary);
      else
        withFile(temporary, "wx", (file) => {
          writeFileSync(file, content, "latin1");
          fchmodSync(file, mode);
        });
      renameSync(temporary, bytesOf(`${folder}/${basename(path)}`));
    } finally {
      rmSync(temporary, { force: true });
    }
  });
}

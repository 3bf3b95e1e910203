// A repository's branches, HEAD and index are only consistent together, so undo restores all of them or none.
// These functions detect whether the user has also worked in the repository.
import { hash } from "node:crypto";
import { readFileSync } from "node:fs";
import { decodePath } from "../../base/paths.js";
import { type RawPath, rawToBytes } from "../workspace/raw-paths.js";
import { childPath, walk } from "../workspace/walk.js";
import { type EntryChange, readSnapshotEntry, type SnapshotEntry, withContent } from "./entries.js";
import type { SnapshotObjects } from "./objects.js";

const LOCAL_REF = /^(?:worktrees\/[^/]+\/|modules\/.+\/)?(?:HEAD|packed-refs|refs\/(?!remotes\/).+)$/;
const STATE =
  /^(?:worktrees\/[^/]+\/|modules\/.+\/)?(?:HEAD|index|packed-refs|(?:refs|logs|reftable)(?:\/.+)?)$/;
/** A bare repository is known by its usual names, and by git's own entries in it, as it may hold worktrees too. */
const IN_BARE_REPOSITORY =
  /^.*?\/(?:[^/]+\.git|\.bare)(?=\/(?:$|(?:[A-Z_]*HEAD|branches|config|description|hooks|index|info|lfs|logs|modules|objects|packed-refs|refs|reftable|shallow|worktrees)(?:\/|$)))/;
const STAT_BYTES = 40;
const ID_BYTES = 20;

/** Returns the outermost `.git` folder that contains `path`, or else the bare repository that does. */
export function enclosingGitFolder(path: RawPath): RawPath | undefined {
  return (/^.*?\/\.git(?=\/)/.exec(path) ?? IN_BARE_REPOSITORY.exec(path))?.[0];
}

export function isGitObject(path: RawPath): boolean {
  const gitFolder = enclosingGitFolder(path);
  return (
    gitFolder !== undefined &&
    /^\/(?:modules\/.+\/)?(?:lfs\/)?objects(?:\/|$)/.test(path.slice(gitFolder.length))
  );
}

export function isIndex(path: RawPath): boolean {
  return path.endsWith("/index") && enclosingGitFolder(path) !== undefined;
}

/** True if the change only updated the timestamps in a git index, as `git status` does. */
export function isIndexRefresh({ path, before, after }: EntryChange, objects: SnapshotObjects): boolean {
  if (!isIndex(path) || !before?.hash || !after?.hash) return false;
  if (!objects.has(before.hash, before.size) || !objects.has(after.hash, after.size)) return false;
  return hashStagedFiles(objects.read(before.hash)) === hashStagedFiles(objects.read(after.hash));
}

/** True for a branch, a tag or a HEAD. Remote branches do not count, because editors fetch automatically. */
export function isLocalRef(path: RawPath): boolean {
  return LOCAL_REF.test(path.slice((enclosingGitFolder(path)?.length ?? path.length) + 1));
}

/** True for what says where a repository stands: its refs, their logs, HEAD and the index. */
export function isGitState(path: RawPath): boolean {
  const gitFolder = enclosingGitFolder(path);
  return gitFolder !== undefined && STATE.test(path.slice(gitFolder.length + 1)) && !isGitObject(path);
}

/** True if the index at `path` stages the same as the stored one. Even `git status` rewrites an index. */
export function stagesSameAs(
  path: RawPath,
  index: SnapshotEntry | undefined,
  objects: SnapshotObjects,
): boolean {
  if (!index?.hash || !objects.has(index.hash, index.size)) return false;
  const staged = withContent(path, (file) => hashStagedFiles(readFileSync(file)));
  return staged === hashStagedFiles(objects.read(index.hash));
}

/** The local refs and indexes in a git folder that were written after `sinceMs`. */
export function listStateWrittenSince(gitFolder: RawPath, sinceMs: number): RawPath[] {
  const written: RawPath[] = [];
  return walk(
    { roots: [decodePath(rawToBytes(gitFolder))], excluded: [], skipFolder: isGitObject },
    (folder) => {
      for (const { name } of folder.entries) {
        const path = childPath(folder.path, name);
        const entry = isLocalRef(path) || isIndex(path) ? readSnapshotEntry(path) : undefined;
        if (entry?.kind === "file" && entry.changedMs > sinceMs) written.push(path);
      }
    },
    () => written,
  );
}

/** Hashes the paths, modes and object ids in an index of version 2 or 3. Any other index is hashed whole. */
function hashStagedFiles(index: Buffer): string {
  const isKnown =
    index.length >= 12 && index.toString("latin1", 0, 4) === "DIRC" && index.readUInt32BE(4) <= 3;
  const parts: Buffer[] = [];
  for (let left = isKnown ? index.readUInt32BE(8) : 0, start = 12; left > 0; left--) {
    const flags = start + STAT_BYTES + ID_BYTES;
    const name = flags + ((index[flags] ?? 0) & 0x40 ? 4 : 2);
    const end = index.indexOf(0, name);
    if (end < 0 || Math.min(end - name, 0xfff) !== (index.readUInt16BE(flags) & 0xfff))
      return hash("sha256", index);
    parts.push(index.subarray(start + 24, start + 28), index.subarray(start + STAT_BYTES, end + 1));
    start += (end - start + 8) & ~7;
  }
  return hash("sha256", isKnown ? Buffer.concat(parts) : index);
}

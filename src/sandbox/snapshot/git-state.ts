// A repository's branches, HEAD and index are only consistent together, so undo restores all of them or none.
// These functions detect whether the user has also worked in the repository.
import { hash } from "node:crypto";
import { readFileSync } from "node:fs";
import { type RawPath, toText } from "../workspace/raw-paths.js";
import { type EntryChange, withContent, withListing } from "./entries.js";
import type { SnapshotObjects } from "./objects.js";

const LOCAL_REF = /^(?:worktrees\/[^/]+\/|modules\/.+\/)?(?:HEAD|packed-refs|refs\/(?!remotes\/).+)$/;
const STAT_BYTES = 40;
const ID_BYTES = 20;

/** Returns the outermost `.git` folder that contains `path`. */
export function enclosingGitFolder(path: RawPath): RawPath | undefined {
  return /^.*?\/\.git(?=\/)/.exec(path)?.[0];
}

export function isGitObject(path: RawPath): boolean {
  return /\/\.git\/(?:modules\/.+\/)?(?:lfs\/)?objects(?:\/|$)/.test(path);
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

/**
 * True if the user has committed, staged, branched or switched branches in this repository since `endedMs`.
 */
export function hasGitActivitySince(
  gitFolder: RawPath,
  endedMs: number,
  changes: readonly EntryChange[],
  objects: SnapshotObjects,
): boolean {
  const area = { roots: [toText(gitFolder)], excluded: [toText(`${gitFolder}/objects`)] };
  const later = withListing(
    area,
    () => {},
    (listing) => [...listing].filter(([, { kind, changedMs }]) => kind === "file" && changedMs > endedMs),
  );
  return later.some(([path]) => {
    const { after } = changes.find((change) => change.path === path) ?? {};
    if (!isIndex(path) || !after?.hash) return isLocalRef(path);
    if (after.changedMs > endedMs) return true; // The run was interrupted, so its final index is unknown.
    // Compare what is staged, because even `git status` rewrites the index with new timestamps.
    return (
      hashStagedFiles(objects.read(after.hash)) !==
      withContent(path, (file) => hashStagedFiles(readFileSync(file)))
    );
  });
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

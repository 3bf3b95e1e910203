// A write through one name of a file changes all of its names, and some may be outside the snapshot.
import { dirname } from "node:path";
import { shellWord } from "../../base/display.js";
import { ancestors, tryLstat } from "../../base/paths.js";
import { type RawPath, toText } from "../workspace/raw-paths.js";
import { type EntryChange, isSameEntry, readSnapshotEntry } from "./entries.js";

/** The changes to files that had several names before the run, by inode. */
export function groupByInode(changes: readonly EntryChange[]): Map<number, EntryChange[]> {
  const groups = new Map<number, EntryChange[]>();
  for (const change of changes) {
    const { before } = change;
    if (before?.links && groups.get(before.inode)?.push(change) === undefined)
      groups.set(before.inode, [change]);
  }
  return groups;
}

/**
 * Names the files whose other names stay changed: the run wrote to the file, and then removed or replaced every
 * name that it had in the snapshot. `wasRewritten` says whether the run was seen to write into a path's file.
 */
export function findUnreachableNames(
  changes: readonly EntryChange[],
  wasRewritten: (path: RawPath) => boolean,
): { path: RawPath; reason: string }[] {
  const byInodeAfter = new Map(changes.flatMap(({ after }) => (after?.links ? [[after.inode, after]] : [])));
  return [...groupByInode(changes)].flatMap(([inode, names]) => {
    const [{ path, before }] = names as [EntryChange];
    if (names.length >= (before?.links ?? 1)) return [];
    const survivor = byInodeAfter.get(inode);
    const wasWritten = survivor
      ? !isSameEntry(before, survivor)
      : names.some((name) => wasRewritten(name.path));
    if (!wasWritten || names.some((name) => readSnapshotEntry(name.path)?.inode === inode)) return [];
    const search = `find ${shellWord(mountPointOf(toText(path)))} -xdev -inum ${inode}`;
    return {
      path,
      reason: `the run wrote to it through a hard link, and its other names are not restored; list them with: ${search}`,
    };
  });
}

function mountPointOf(path: string): string {
  const folders = ancestors(path).filter((folder) => tryLstat(folder));
  const device = tryLstat(folders[0] ?? "/")?.dev;
  return folders.find((folder) => tryLstat(dirname(folder))?.dev !== device) ?? "/";
}

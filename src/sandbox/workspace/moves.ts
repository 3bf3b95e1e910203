// A sandbox keeps writing to its folders when someone outside renames them or a folder above them. This file
// finds where they have gone, so that the sweep and the snapshot look in the right place.
import { closeSync, constants, fstatSync, openSync, readlinkSync } from "node:fs";
import { dirname } from "node:path";
import { decodePath, isWithin, tryLstat } from "../../base/paths.js";
import { PathWatcher } from "../watcher.js";
import { O_PATH, type RawPath, rawToBytes, toRaw, toText } from "./raw-paths.js";

/** This is a stored format. */
export interface FolderMove {
  readonly from: RawPath;
  readonly to: RawPath;
  readonly inode: number;
}

/** Returns where `path` is after the moves. The move of the innermost folder above it decides. */
export function relocate(path: RawPath, moves: readonly FolderMove[]): RawPath {
  let innermost: FolderMove | undefined;
  for (const move of moves)
    if (isWithin(path, move.from) && move.from.length > (innermost?.from.length ?? 0)) innermost = move;
  return innermost ? innermost.to + path.slice(innermost.from.length) : path;
}

/** Like `relocate`, for a path that is not raw. */
export function relocateText(path: string, moves: readonly FolderMove[]): string {
  return moves.length > 0 ? decodePath(rawToBytes(relocate(toRaw(path), moves))) : path;
}

export function reverseMoves(moves: readonly FolderMove[]): FolderMove[] {
  return moves.map(({ from, to, inode }) => ({ from: to, to: from, inode }));
}

/** Holds a descriptor of each of some folders, through which the kernel reports its current path. */
export class HeldFolders {
  /** Outer folders come first. */
  readonly #descriptors = new Map<RawPath, number>();
  readonly #roots: readonly RawPath[];
  #watcher: PathWatcher | undefined;

  /** Holds the writable `roots`, the folders of those that are files, and `others`. End with `release`. */
  constructor(roots: readonly string[], others: readonly string[] = []) {
    const isFolder = (path: string): boolean => tryLstat(path)?.isDirectory() ?? false;
    const folders = [...roots.map((root) => (tryLstat(root)?.isFile() ? dirname(root) : root)), ...others];
    this.#roots = roots.filter(isFolder).map(toRaw);
    for (const folder of [...new Set(folders.filter(isFolder).map(toRaw))].sort())
      this.#descriptors.set(folder, openSync(rawToBytes(folder), O_PATH | constants.O_NOFOLLOW));
  }

  /** The moves so far. A root that has only moved within another root is an ordinary change there. */
  moves(): FolderMove[] {
    const moves: FolderMove[] = [];
    for (const [from, descriptor] of this.#descriptors) {
      const to = locate(descriptor);
      if (to === undefined || to === relocate(from, moves)) continue;
      if (!this.#rootsAbove(from).some((root) => isWithin(to, relocate(root, moves))))
        moves.push({ from, to, inode: fstatSync(descriptor).ino });
    }
    return moves;
  }

  /** Says which folder is no longer in its place, if there is one. */
  describeLoss(): string | undefined {
    const [move] = this.moves();
    if (move) return `${toText(move.from)} was moved to ${toText(move.to)}`;
    const removed = this.#roots.find(
      (root) => this.#rootsAbove(root).length === 0 && !locate(this.#descriptors.get(root) as number),
    );
    return removed && `${toText(removed)} was removed, or moved to another file system`;
  }

  /** Calls `onLoss` with the result of `describeLoss`, perhaps more than once and perhaps before returning. */
  watch(onLoss: (description: string) => void): void {
    const paths = Array.from(this.#descriptors.keys(), (path) => decodePath(rawToBytes(path)));
    this.#watcher = new PathWatcher(paths, () => {
      const loss = this.describeLoss();
      if (loss) onLoss(loss);
    });
    this.#watcher.start();
  }

  stopWatching(): void {
    this.#watcher?.close();
  }

  release(): void {
    this.stopWatching();
    for (const descriptor of this.#descriptors.values()) closeSync(descriptor);
    this.#descriptors.clear();
  }

  #rootsAbove(path: RawPath): RawPath[] {
    return this.#roots.filter((root) => root !== path && isWithin(path, root));
  }
}

/** Returns undefined if no path leads to the folder any more. */
function locate(descriptor: number): RawPath | undefined {
  const { dev, ino } = fstatSync(descriptor);
  const readPath = (): RawPath => readlinkSync(`/proc/self/fd/${descriptor}`, "latin1");
  for (;;) {
    const path = readPath();
    const found = tryLstat(rawToBytes(path));
    if (found?.dev === dev && found.ino === ino) return path;
    if (readPath() === path) return undefined; // Otherwise it has just moved again.
  }
}

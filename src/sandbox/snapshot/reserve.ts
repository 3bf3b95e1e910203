// Files that only take up room. When a run fills the disk, some are given back, so that the run's last records and
// `undo` can still be written. A disk can run out of bytes or of inodes, so each portion holds some of both.
import { randomBytes } from "node:crypto";
import { rmSync, statfsSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { diskFullError, makePrivateFolder } from "../../base/files.js";
import { namesIn, tryLstat } from "../../base/paths.js";

const PORTIONS = 4;
const PORTION_BYTES = 1 << 20;
const EMPTY_FILES_PER_PORTION = 8;
export const RESERVE_BYTES = PORTIONS * PORTION_BYTES;

export class DiskReserve {
  readonly #portions: string;

  constructor(private readonly folder: string) {
    this.#portions = join(folder, "reserve");
  }

  /** The room on the reserve's disk that this user can write to. */
  freeBytes(): number {
    makePrivateFolder(this.folder);
    const { bavail, blocks, bsize } = statfsSync(this.folder);
    return blocks === 0 ? Number.POSITIVE_INFINITY : bavail * bsize; // Some file systems report no size.
  }

  fill(): void {
    for (let number = 0; number < PORTIONS; number++) {
      const portion = join(this.#portions, String(number));
      if (tryLstat(join(portion, "bytes"))?.size !== PORTION_BYTES) writePortion(portion);
    }
  }

  /** Gives back a portion if the disk is full. It finds that out by writing one, which also notices a quota. */
  drawIfFull(): void {
    const last = namesIn(this.#portions)
      .sort()
      .findLast((name) => name !== "probe");
    if (last === undefined) return;
    const probe = join(this.#portions, "probe");
    try {
      removeQuietly(probe); // A killed process may have left it.
      writePortion(probe);
    } catch (error) {
      if (diskFullError("", error)) removeQuietly(join(this.#portions, last));
    }
    removeQuietly(probe);
  }

  remove(): void {
    removeQuietly(this.#portions);
  }
}

/** The bytes are random, so that a file system which compresses still sets room aside. */
function writePortion(folder: string): void {
  makePrivateFolder(folder);
  for (let number = 0; number < EMPTY_FILES_PER_PORTION; number++)
    writeFileSync(join(folder, String(number)), "", { mode: 0o600 });
  writeFileSync(join(folder, "bytes"), randomBytes(PORTION_BYTES), { mode: 0o600 });
}

function removeQuietly(folder: string): void {
  try {
    rmSync(folder, { recursive: true, force: true });
  } catch {
    // The write that needs the room reports the failure.
  }
}

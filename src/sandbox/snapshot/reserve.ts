// A file that only takes up room. When a run fills the disk, part of it is given back, so that the run's last
// records and `undo` can still be written.
import { randomBytes } from "node:crypto";
import { appendFileSync, rmSync, statfsSync, truncateSync } from "node:fs";
import { join } from "node:path";
import { diskFullError, makePrivateFolder } from "../../base/files.js";
import { tryLstat } from "../../base/paths.js";

const PORTION_BYTES = 1 << 20;
export const RESERVE_BYTES = 4 * PORTION_BYTES;

export class DiskReserve {
  readonly #file: string;

  constructor(private readonly folder: string) {
    this.#file = join(folder, "reserve");
  }

  /** The room on the reserve's disk that this user can write to. */
  freeBytes(): number {
    makePrivateFolder(this.folder);
    const { bavail, blocks, bsize } = statfsSync(this.folder);
    return blocks === 0 ? Number.POSITIVE_INFINITY : bavail * bsize; // Some file systems report no size.
  }

  fill(): void {
    const missing = RESERVE_BYTES - this.#size();
    if (missing > 0) this.#grow(missing);
  }

  /** Gives back a portion if the disk is full. It finds that out by writing, which also notices a quota. */
  drawIfFull(): void {
    const size = this.#size();
    if (size === 0) return;
    let kept = Math.min(size, RESERVE_BYTES);
    try {
      this.#grow(PORTION_BYTES);
    } catch (error) {
      if (diskFullError("", error)) kept = Math.max(0, kept - PORTION_BYTES);
    }
    try {
      truncateSync(this.#file, kept);
    } catch {
      // The write that needs the room reports the failure.
    }
  }

  remove(): void {
    rmSync(this.#file, { force: true });
  }

  #size(): number {
    return tryLstat(this.#file)?.size ?? 0;
  }

  /** The bytes are random, so that a file system which compresses still sets room aside. */
  #grow(bytes: number): void {
    appendFileSync(this.#file, randomBytes(bytes), { mode: 0o600 });
  }
}

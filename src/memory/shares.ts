import { randomBytes } from "node:crypto";
import { closeSync, constants, fdatasyncSync, fstatSync, openSync, readSync, writeSync } from "node:fs";
import { dirname } from "node:path";
import { errorCode, LoricaError } from "../base/errors.js";
import { syncFolder } from "../base/files.js";

const SHARE_BYTES = 32;
const HEADER = Buffer.from("lorica shares v1".padEnd(SHARE_BYTES));
const AHEAD = 1024;
const ERASED = Buffer.alloc(SHARE_BYTES);

/**
 * One random share for each record, at a place of its own in a plain file. A database moves its rows about and
 * keeps journals; here a share is written once, and erased by writing over it.
 */
export class Shares {
  readonly #file: number;

  constructor(
    private readonly path: string,
    mayCreate: boolean,
  ) {
    try {
      this.#file = openSync(path, constants.O_RDWR | (mayCreate ? constants.O_CREAT : 0), 0o600);
    } catch (error) {
      throw errorCode(error) === "ENOENT" ? lost(path, "is missing") : error;
    }
    const header = this.#readAt(0, SHARE_BYTES);
    const isUnfinished = mayCreate && fstatSync(this.#file).size < SHARE_BYTES; // Its first write was torn.
    if (header.equals(HEADER) || header.equals(ERASED) || isUnfinished) return;
    this.close();
    throw new LoricaError(
      "MEMORY_VERSION",
      `${path} is damaged, or from another version of Lorica`,
      "upgrade Lorica, or restore it",
    );
  }

  /** Call it under the store's write lock. Shares are made ahead, so that few adds wait for this file. */
  forNew(position: number): Buffer {
    const { size } = fstatSync(this.#file);
    if (position > 0 && size < offsetOf(position)) throw lost(this.path, "is cut short");
    if (size < offsetOf(position + 1) || !this.isLive(position)) {
      this.#writeAt(0, HEADER);
      this.#writeAt(offsetOf(position), randomBytes(AHEAD * SHARE_BYTES));
      fdatasyncSync(this.#file);
      syncFolder(dirname(this.path));
    }
    return this.read(position, position);
  }

  /** Both ends are included. */
  read(first: number, last: number): Buffer {
    return this.#readAt(offsetOf(first), (last - first + 1) * SHARE_BYTES);
  }

  isLive(position: number): boolean {
    return !this.read(position, position).equals(ERASED);
  }

  /** Writes what a backup held. A record with no share was forgotten. */
  restore(shares: readonly (readonly [position: number, share: Buffer | undefined])[]): void {
    this.#writeAt(0, HEADER);
    for (const [position, share = ERASED] of shares) this.#writeAt(offsetOf(position), share);
    fdatasyncSync(this.#file);
  }

  erase(positions: readonly number[]): void {
    for (const position of positions) this.#writeAt(offsetOf(position), ERASED);
    fdatasyncSync(this.#file);
  }

  close(): void {
    closeSync(this.#file);
  }

  /** On a full disk a write may go only part of the way, and report no error. */
  #writeAt(offset: number, bytes: Buffer): void {
    for (let done = 0; done < bytes.length; )
      done += writeSync(this.#file, bytes, done, bytes.length - done, offset + done);
  }

  #readAt(offset: number, length: number): Buffer {
    const bytes = Buffer.alloc(length);
    readSync(this.#file, bytes, 0, length, offset);
    return bytes;
  }
}

function lost(path: string, how: string): LoricaError {
  return new LoricaError(
    "MEMORY_ALTERED",
    `${path} ${how}, and no memory opens without its share`,
    "restore that folder from a backup, or move it away and run lorica memory restore",
  );
}

function offsetOf(position: number): number {
  return (position + 1) * SHARE_BYTES;
}

import { randomBytes } from "node:crypto";
import { closeSync, constants, fdatasyncSync, fstatSync, openSync, readSync, writeSync } from "node:fs";
import { dirname } from "node:path";
import { errorCode, LoricaError } from "../base/errors.js";
import { syncFolder } from "../base/files.js";

const SHARE_BYTES = 32;
const HEADER = Buffer.from("lorica shares v1".padEnd(SHARE_BYTES));
const BATCH_SHARES = 1024;
const ERASED = Buffer.alloc(SHARE_BYTES);

/**
 * The file of key shares: 32 random bytes for each record, without which its key cannot be unwrapped.
 * Overwriting a share therefore erases the record, including every copy of its block. Shares are kept at
 * fixed offsets in a plain file because a database moves rows and keeps journals, which would leave copies
 * behind.
 */
export class KeyShareFile {
  readonly #file: number;

  constructor(
    private readonly path: string,
    mayCreate: boolean,
  ) {
    try {
      this.#file = openSync(path, constants.O_RDWR | (mayCreate ? constants.O_CREAT : 0), 0o600);
    } catch (error) {
      throw errorCode(error) === "ENOENT" ? lostSharesError(path, "is missing") : error;
    }
    const header = this.#readAt(0, SHARE_BYTES);
    const isUnfinished = mayCreate && fstatSync(this.#file).size < SHARE_BYTES; // The first write was torn.
    if (header.equals(HEADER) || header.equals(ERASED) || isUnfinished) return;
    this.close();
    throw new LoricaError(
      "MEMORY_VERSION",
      `${path} is damaged, or from another version of Lorica`,
      "upgrade Lorica, or restore it",
    );
  }

  /**
   * Returns the share for a new record. Call it under the store's write lock. Shares are generated in
   * batches, so that most adds do not have to sync this file.
   */
  allocate(position: number): Buffer {
    const { size } = fstatSync(this.#file);
    if (position > 0 && size < offsetOf(position)) throw lostSharesError(this.path, "is cut short");
    if (size < offsetOf(position + 1) || !this.isLive(position)) {
      this.#writeAt(0, HEADER);
      this.#writeAt(offsetOf(position), randomBytes(BATCH_SHARES * SHARE_BYTES));
      fdatasyncSync(this.#file);
      syncFolder(dirname(this.path));
    }
    return this.read(position, position);
  }

  /** Reads the shares from `first` to `last`, inclusive. */
  read(first: number, last: number): Buffer {
    return this.#readAt(offsetOf(first), (last - first + 1) * SHARE_BYTES);
  }

  isLive(position: number): boolean {
    return !this.read(position, position).equals(ERASED);
  }

  /** Writes the shares from a key backup. An undefined share marks a forgotten record. */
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

  /** Loops because, on a full disk, a write can be partial without reporting an error. */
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

function lostSharesError(path: string, problem: string): LoricaError {
  return new LoricaError(
    "MEMORY_ALTERED",
    `${path} ${problem}, and memories cannot be decrypted without the key shares in it`,
    "restore that folder from a backup, or move it away and run lorica memory restore",
  );
}

function offsetOf(position: number): number {
  return (position + 1) * SHARE_BYTES;
}

import { createHash, hash as hashBytes, randomUUID } from "node:crypto";
import {
  existsSync,
  ftruncateSync,
  opendirSync,
  readFileSync,
  readSync,
  renameSync,
  rmSync,
  statSync,
  writeSync,
} from "node:fs";
import { errorCode } from "../../base/errors.js";
import { makePrivateFolder, withFile } from "../../base/files.js";
import { flushFileSystems } from "./folders.js";

export const DAMAGED_COPY = "its copy in the snapshot is damaged";
const CHUNK = Buffer.allocUnsafe(1 << 20);
const EMPTY_BLOCK = Buffer.alloc(4096);

/** Reads at most `bytes` from a file, even if it grows meanwhile, and returns the SHA-256 of what it read. */
export function hashContent(
  source: number,
  bytes: number,
  onChunk: (chunk: Buffer, position: number) => void = () => {},
): string {
  const hash = createHash("sha256");
  for (let done = 0, got = 1; done < bytes && got > 0; done += got) {
    got = readSync(source, CHUNK, 0, Math.min(CHUNK.length, bytes - done), done);
    hash.update(CHUNK.subarray(0, got));
    onChunk(CHUNK.subarray(0, got), done);
  }
  return hash.digest("hex");
}

/** Appends a chunk to a file whose length is `position`. A block of zeros becomes a hole. */
export function appendSparsely(target: number, chunk: Buffer, position: number): void {
  const block = EMPTY_BLOCK.length;
  const isHole = (at: number): boolean =>
    at + block <= chunk.length && EMPTY_BLOCK.compare(chunk, at, at + block) === 0;
  let written = 0;
  for (let start = 0; start < chunk.length; start += block) {
    let end = start;
    while (end < chunk.length && !isHole(end)) end = Math.min(end + block, chunk.length);
    for (; start < end; written = start)
      start += writeSync(target, chunk, start, end - start, position + start);
  }
  if (written < chunk.length) ftruncateSync(target, position + chunk.length);
}

/** A content-addressed store: each distinct file content is stored once, named by its SHA-256. */
export class SnapshotObjects {
  /** What this instance has stored, and the store has not yet accounted for. */
  readonly added = { objects: 0, bytes: 0 };
  #hasFolder = false;

  constructor(private readonly folder: string) {}

  path(hash: string): string {
    return `${this.folder}/${hash}`;
  }

  /** A truncated object counts as missing. */
  has(hash: string, bytes: number): boolean {
    return statSync(this.path(hash), { throwIfNoEntry: false })?.size === bytes;
  }

  /** True if the object is there, and its content matches its hash. */
  isIntact(hash: string, bytes: number): boolean {
    return (
      this.has(hash, bytes) && withFile(this.path(hash), "r", (file) => hashContent(file, bytes)) === hash
    );
  }

  /** Stores at most `bytes` from the descriptor `source`. */
  add(source: number, bytes: number): string {
    if (bytes <= CHUNK.length) {
      const got = bytes > 0 ? readSync(source, CHUNK, 0, bytes, 0) : 0;
      if (got === bytes) return this.addBytes(CHUNK.subarray(0, got));
    }
    return this.#addThroughTemporary(bytes, (copy) =>
      hashContent(source, bytes, (chunk, position) => appendSparsely(copy, chunk, position)),
    );
  }

  addBytes(content: Buffer): string {
    const hash = hashBytes("sha256", content);
    this.#makeFolder();
    // Writing under the final name saves a rename. It is safe because nobody relies on an object that is
    // already there without checking its content.
    try {
      withFile(this.path(hash), "wx", (file) => appendSparsely(file, content, 0));
      this.#count(content.length);
      return hash;
    } catch (error) {
      if (errorCode(error) !== "EEXIST") throw error;
    }
    if (this.has(hash, content.length) && this.read(hash).equals(content)) return hash;
    return this.#addThroughTemporary(content.length, (file) => {
      appendSparsely(file, content, 0);
      return hash;
    });
  }

  read(hash: string): Buffer {
    return readFileSync(this.path(hash));
  }

  /**
   * Writes an object to the empty file `target`, keeping its holes. Throws if the stored content does not match
   * `hash`.
   */
  copyTo(target: number, hash: string, bytes: number): void {
    const copied =
      this.has(hash, bytes) &&
      withFile(this.path(hash), "r", (source) =>
        hashContent(source, bytes, (chunk, position) => appendSparsely(target, chunk, position)),
      );
    if (copied !== hash) throw new Error(DAMAGED_COPY);
  }

  /** Makes everything that was added durable. */
  flush(): void {
    this.#makeFolder();
    flushFileSystems([this.folder]);
  }

  /** Removes the objects for which `isNeeded` is false, and returns how many remain. */
  keepOnly(isNeeded: (hash: string) => boolean): number {
    if (!existsSync(this.folder)) return 0;
    const folder = opendirSync(this.folder, { bufferSize: 1024 });
    let kept = 0;
    try {
      for (let entry = folder.readSync(); entry; entry = folder.readSync()) {
        if (isNeeded(entry.name)) kept++;
        else rmSync(this.path(entry.name), { force: true });
      }
    } finally {
      folder.closeSync();
    }
    return kept;
  }

  #addThroughTemporary(bytes: number, write: (file: number) => string): string {
    this.#makeFolder();
    const temporary = this.path(`partial-${randomUUID()}`);
    try {
      const hash = withFile(temporary, "wx", write);
      // An intact object stays, because a power failure could damage a replacement that is not yet flushed.
      if (!this.isIntact(hash, bytes)) {
        renameSync(temporary, this.path(hash));
        this.#count(bytes);
      }
      return hash;
    } finally {
      rmSync(temporary, { force: true });
    }
  }

  #makeFolder(): void {
    if (!this.#hasFolder) makePrivateFolder(this.folder);
    this.#hasFolder = true;
  }

  #count(bytes: number): void {
    this.added.objects++;
    this.added.bytes += bytes;
  }
}

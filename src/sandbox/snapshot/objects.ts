import { createHash, randomUUID } from "node:crypto";
import {
  constants,
  existsSync,
  readdirSync,
  readFileSync,
  readSync,
  renameSync,
  rmSync,
  statSync,
  writeFileSync,
} from "node:fs";
import { join } from "node:path";
import { makePrivateFolder, withFile } from "../../base/files.js";
import { flushFileSystems } from "./folders.js";

const CHUNK = Buffer.allocUnsafe(1 << 20);

/** Reads at most `bytes` from a file, even if it grows meanwhile, and returns the SHA-256 of what it read. */
export function hashContent(
  source: number,
  bytes: number,
  onChunk: (chunk: Buffer) => void = () => {},
): string {
  const hash = createHash("sha256");
  for (let done = 0, got = 1; done < bytes && got > 0; done += got) {
    got = readSync(source, CHUNK, 0, Math.min(CHUNK.length, bytes - done), done);
    hash.update(CHUNK.subarray(0, got));
    onChunk(CHUNK.subarray(0, got));
  }
  return hash.digest("hex");
}

/** A content-addressed store: each distinct file content is stored once, named by its SHA-256. */
export class SnapshotObjects {
  constructor(private readonly folder: string) {}

  /** A truncated object counts as missing, so that the next snapshot stores it again. */
  has(hash: string, bytes: number): boolean {
    return statSync(join(this.folder, hash), { throwIfNoEntry: false })?.size === bytes;
  }

  add(source: number, bytes: number): string {
    makePrivateFolder(this.folder);
    const temporary = join(this.folder, `draft-${randomUUID()}`);
    try {
      const hash = withFile(temporary, "wx", (copy) =>
        hashContent(source, bytes, (chunk) => writeFileSync(copy, chunk)),
      );
      renameSync(temporary, join(this.folder, hash));
      return hash;
    } catch (error) {
      rmSync(temporary, { force: true });
      throw error;
    }
  }

  read(hash: string): Buffer {
    return readFileSync(join(this.folder, hash));
  }

  /** Writes an object to the descriptor `target`. Throws if the stored content does not match `hash`. */
  copyTo(target: number, hash: string, bytes: number): void {
    const copied =
      this.has(hash, bytes) &&
      withFile(join(this.folder, hash), constants.O_RDONLY, (source) =>
        hashContent(source, bytes, (chunk) => writeFileSync(target, chunk)),
      );
    if (copied !== hash) throw new Error("its copy in the snapshot is damaged");
  }

  flush(): void {
    makePrivateFolder(this.folder);
    flushFileSystems([this.folder]);
  }

  keepOnly(hashes: ReadonlySet<string | undefined>): void {
    for (const name of existsSync(this.folder) ? readdirSync(this.folder) : [])
      if (!hashes.has(name)) rmSync(join(this.folder, name), { force: true });
  }
}

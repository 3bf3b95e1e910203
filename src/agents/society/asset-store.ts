import { createHash, randomUUID } from "node:crypto";
import { createReadStream } from "node:fs";
import { rename, rm, writeFile } from "node:fs/promises";
import { basename, join } from "node:path";
import { errorMessage, LoricaError } from "../../base/errors.js";
import { makePrivateFolder, syncFolder } from "../../base/files.js";
import type { NamedFile } from "./machine/acts.js";

const BYTES_MAX = 16 * 2 ** 30;

/** A file that is about to be stored. */
export interface AssetUpload {
  readonly name: string;
  open(): AsyncIterable<Uint8Array> | Iterable<Uint8Array>;
}

/** The name and hash of each upload, in the same order. */
export type StoredFiles<Uploads> = { -readonly [Index in keyof Uploads]: NamedFile };

export function fileUpload(path: string): AssetUpload {
  return { name: basename(path), open: () => createReadStream(path) };
}

/** Stores files under their SHA-256 hashes. */
export class AssetStore {
  constructor(private readonly folder: string) {}

  /**
   * Stores all the files, or none: none if one cannot be read, or if `approve` throws when given their
   * hashes.
   */
  async store<const Uploads extends readonly AssetUpload[]>(
    uploads: Uploads,
    approve: (files: StoredFiles<Uploads>) => void,
  ): Promise<StoredFiles<Uploads>> {
    makePrivateFolder(this.folder);
    const stem = join(this.folder, randomUUID());
    const temporaryPath = (index: number): string => `${stem}.${index}.tmp`;
    const files: NamedFile[] = [];
    try {
      for (const [index, upload] of uploads.entries())
        files.push({ name: upload.name, hash: await copy(upload, temporaryPath(index)) });
      approve(files as StoredFiles<Uploads>);
      for (const [index, { hash }] of files.entries())
        await rename(temporaryPath(index), join(this.folder, hash));
      syncFolder(this.folder);
      return files as StoredFiles<Uploads>;
    } finally {
      for (const index of uploads.keys()) await rm(temporaryPath(index), { force: true });
    }
  }

  /**
   * Streams a file. The hash is checked after the last chunk, so do not use the bytes before the stream has
   * ended.
   */
  async *read(hash: string): AsyncIterable<Buffer> {
    const digest = createHash("sha256");
    for await (const chunk of createReadStream(join(this.folder, hash))) {
      digest.update(chunk);
      yield chunk;
    }
    if (digest.digest("hex") !== hash)
      throw new LoricaError("SOCIETY_ALTERED", `${join(this.folder, hash)} does not match its hash`);
  }
}

/** Copies an upload to `path`, and resolves to its hash. */
async function copy({ name, open }: AssetUpload, path: string): Promise<string> {
  const digest = createHash("sha256");
  async function* hashed(): AsyncIterable<Uint8Array> {
    let bytes = 0;
    for await (const chunk of open()) {
      bytes += chunk.length;
      if (bytes > BYTES_MAX) throw new Error(`it has over ${BYTES_MAX / 2 ** 30} GiB`);
      digest.update(chunk);
      yield chunk;
    }
  }
  await writeFile(path, hashed(), { mode: 0o600, flush: true }).catch((cause) => {
    const message = `cannot store ${name}: ${errorMessage(cause)}`;
    throw new LoricaError("ASSET_UNREADABLE", message, undefined, { cause });
  });
  return digest.digest("hex");
}

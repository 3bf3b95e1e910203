import { createHash, randomUUID } from "node:crypto";
import { createReadStream } from "node:fs";
import { rename, rm, writeFile } from "node:fs/promises";
import { join } from "node:path";
import { errorMessage, LoricaError } from "../errors.js";
import { makePrivateFolder, syncFolder } from "../files.js";

const BYTES_MAX = 16 * 2 ** 30;

type Bytes = AsyncIterable<Uint8Array> | Iterable<Uint8Array>;

/** Files by their SHA-256. */
export class AssetStore {
  constructor(private readonly folder: string) {}

  async keep(content: Bytes): Promise<string> {
    makePrivateFolder(this.folder);
    const [digest, draft] = [createHash("sha256"), join(this.folder, `${randomUUID()}.tmp`)];
    async function* hashed(): AsyncIterable<Uint8Array> {
      let bytes = 0;
      for await (const chunk of content) {
        bytes += chunk.length;
        if (bytes > BYTES_MAX) throw new Error(`it has over ${BYTES_MAX / 2 ** 30} GiB`);
        digest.update(chunk);
        yield chunk;
      }
    }
    try {
      await writeFile(draft, hashed(), { mode: 0o600, flush: true });
      const hash = digest.digest("hex");
      await rename(draft, join(this.folder, hash));
      syncFolder(this.folder);
      return hash;
    } finally {
      await rm(draft, { force: true });
    }
  }

  keepFile(path: string): Promise<string> {
    async function* opened(): AsyncIterable<Uint8Array> {
      yield* createReadStream(path);
    }
    return this.keep(opened()).catch((cause) => {
      throw new LoricaError("ASSET_UNREADABLE", `cannot take ${path}: ${errorMessage(cause)}`, undefined, {
        cause,
      });
    });
  }

  /** Throws at the end if the bytes are not those of the hash, so use none before then. */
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

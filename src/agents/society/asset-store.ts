import { createHash, randomUUID } from "node:crypto";
import { createReadStream } from "node:fs";
import { rename, rm, writeFile } from "node:fs/promises";
import { basename, join } from "node:path";
import { errorMessage, LoricaError } from "../../base/errors.js";
import { makePrivateFolder, syncFolder } from "../../base/files.js";
import type { NamedFile } from "./machine/acts.js";

const BYTES_MAX = 16 * 2 ** 30;

/** A file that is still to be kept. */
export interface Offer {
  readonly name: string;
  open(): AsyncIterable<Uint8Array> | Iterable<Uint8Array>;
}

export type Kept<Offers> = { -readonly [Index in keyof Offers]: NamedFile };

export function offerFile(path: string): Offer {
  return { name: basename(path), open: () => createReadStream(path) };
}

/** Files by their SHA-256. */
export class AssetStore {
  constructor(private readonly folder: string) {}

  /** `approve` sees their hashes first. If it throws, or one cannot be read, none is kept. */
  async keep<const Offers extends readonly Offer[]>(
    offers: Offers,
    approve: (files: Kept<Offers>) => void,
  ): Promise<Kept<Offers>> {
    makePrivateFolder(this.folder);
    const stem = join(this.folder, randomUUID());
    const draftOf = (index: number): string => `${stem}.${index}.tmp`;
    const files: NamedFile[] = [];
    try {
      for (const [index, offer] of offers.entries())
        files.push({ name: offer.name, hash: await copy(offer, draftOf(index)) });
      approve(files as Kept<Offers>);
      for (const [index, { hash }] of files.entries()) await rename(draftOf(index), join(this.folder, hash));
      syncFolder(this.folder);
      return files as Kept<Offers>;
    } finally {
      for (const index of offers.keys()) await rm(draftOf(index), { force: true });
    }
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

/** Resolves to the hash of what it wrote. */
async function copy({ name, open }: Offer, path: string): Promise<string> {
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
    const message = `cannot take ${name}: ${errorMessage(cause)}`;
    throw new LoricaError("ASSET_UNREADABLE", message, undefined, { cause });
  });
  return digest.digest("hex");
}

import { randomBytes } from "node:crypto";
import { LoricaError } from "../errors.js";
import { cidOf, makeBlock, openBlock } from "./block.js";
import { decrypt, encrypt, jointKey, KEY_BYTES } from "./cipher.js";
import type { Content } from "./model.js";
import type { Made, MemoryStore, Sealed } from "./store.js";
import { createVaultKey, hasVault, readVaultKey } from "./vault-key.js";

export interface Opened {
  /** Whatever derives from this memory is encrypted under it too, and so dies with it. */
  readonly key: Buffer;
  readonly content: Content;
}

/** The one holder of the vault key. */
export class Opener {
  #vaultKey: Buffer | undefined;

  constructor(private readonly store: MemoryStore) {}

  /** Call it under the store's write lock. The first block also makes the vault key. */
  seal(content: Content, previous: string | null, share: Buffer): Made {
    if (previous === null && !hasVault(this.store.folder)) this.#vaultKey = createVaultKey(this.store.folder);
    const key = randomBytes(KEY_BYTES);
    const block = makeBlock(key, content, previous);
    const cid = cidOf(block);
    return { cid, block, wrappedKey: encrypt(this.keyFor(share, "record"), key, cid) };
  }

  /** Nothing, if its share has just been erased. */
  open({ position, cid, block, wrappedKey }: Sealed): Opened | undefined {
    const { shares } = this.store;
    const key = decrypt(this.keyFor(shares.read(position, position), "record"), wrappedKey, cid);
    const content = key && openBlock(key, block);
    if (content) return { key, content };
    if (!shares.isLive(position)) return undefined;
    throw new LoricaError(
      "MEMORY_ALTERED",
      `memory ${cid} does not open: it, its key or its share is damaged`,
      `to go on without it: lorica memory forget ${cid}`,
    );
  }

  keyFor(shares: Buffer, purpose: "record" | "segment"): Buffer {
    this.#vaultKey ??= readVaultKey(this.store.folder);
    return jointKey(this.#vaultKey, shares, purpose);
  }

  close(): void {
    this.#vaultKey?.fill(0); // Best effort: the engine may hold copies.
    this.#vaultKey = undefined;
  }
}

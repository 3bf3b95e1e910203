import { randomBytes } from "node:crypto";
import { LoricaError } from "../base/errors.js";
import type { Queries } from "../ledger/queries.js";
import { cidOf, makeBlock, openBlock } from "./block.js";
import { decrypt, encrypt, jointKey, KEY_BYTES } from "./cipher.js";
import {
  type Custody,
  custodyIn,
  keepCustody,
  newSecrets,
  ownIdOf,
  type Secrets,
  unwrap,
  wrapUnder,
} from "./custody/custody.js";
import { firstLock, type Lock, type Means } from "./custody/owner.js";
import type { Content } from "./model.js";
import { damaged, type Made, type MemoryStore, type Sealed } from "./store.js";
import { stateIn } from "./tables.js";

export interface Unlocked {
  readonly generation: number;
  readonly custody: Custody;
  readonly lock: Lock;
  readonly secrets: Secrets;
}

/** Holds the unlocked vault key, and encrypts and decrypts records with it. */
export class Opener {
  #unlocked: Unlocked | undefined;

  constructor(
    private readonly store: MemoryStore,
    private readonly passphrase: string | undefined,
  ) {}

  /**
   * Loads the vault key, or reloads it if it has been replaced. If the vault has no key yet, this creates
   * one, so in that case call it under the write lock.
   */
  unlock(sql: Queries): Unlocked {
    const { generation } = stateIn(sql);
    if (generation === this.#unlocked?.generation) return this.#unlocked;
    const credentials: Means = {
      folder: this.store.folder,
      passphrase: this.passphrase || process.env.LORICA_VAULT_PASSPHRASE,
    };
    const custody = custodyIn(sql);
    if (custody) {
      this.#unlocked = { generation, custody, ...unwrap(custody, credentials) };
      return this.#unlocked;
    }
    const [secrets, lock] = [newSecrets(), firstLock(credentials)];
    const first = {
      generation: 1,
      secrets,
      lock,
      custody: { id: ownIdOf(secrets), ...wrapUnder(lock, secrets) },
    };
    keepCustody(sql, first.custody, first.generation);
    return first; // Not cached, because the transaction may still fail.
  }

  /** Encrypts a block under a new random key, and wraps that key with the vault key and the record's share. */
  seal(sql: Queries, content: Content, previous: string | null, share: Buffer): Made {
    const vaultKey = Buffer.from(this.unlock(sql).secrets.vaultKey, "hex");
    const key = randomBytes(KEY_BYTES);
    const block = makeBlock(key, content, previous);
    const cid = cidOf(block);
    return { cid, block, wrappedKey: encrypt(jointKey(vaultKey, share, "record"), key, cid) };
  }

  /** Returns undefined if the record's share has been erased. Throws if the record is damaged. */
  open(
    { position, cid, wrappedKey, generation }: Sealed,
    block: Buffer,
  ): { key: Buffer; content: Content } | undefined {
    if (generation !== this.#unlocked?.generation)
      throw new LoricaError("MEMORY_CHANGED", "another process has just changed the vault key", "try again");
    const { shares } = this.store;
    const key = decrypt(this.keyFor(shares.read(position, position), "record"), wrappedKey, cid);
    const content = key && openBlock(key, block);
    if (content) return { key, content };
    if (!shares.isLive(position)) return undefined;
    throw damaged(this.store, cid);
  }

  keyFor(shares: Buffer, purpose: "record" | "segment"): Buffer {
    if (!this.#unlocked) throw new Error("the vault was not unlocked");
    return jointKey(Buffer.from(this.#unlocked.secrets.vaultKey, "hex"), shares, purpose);
  }

  close(): void {
    this.#unlocked = undefined;
  }
}

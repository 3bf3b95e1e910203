import { randomBytes } from "node:crypto";
import { LoricaError } from "../base/errors.js";
import type { Queries } from "../ledger/queries.js";
import { computeCid, decryptBlock, makeBlock } from "./block.js";
import { decrypt, deriveJointKey, encrypt, KEY_BYTES } from "./cipher.js";
import {
  type Custody,
  deriveVaultDid,
  newSecrets,
  selectCustody,
  unwrapSecrets,
  type VaultSecrets,
  wrapSecrets,
  writeCustody,
} from "./custody/custody.js";
import { initialOwnerKey, type OwnerKey, type VaultCredentials } from "./custody/owner-key.js";
import type { BlockContent } from "./model.js";
import { damagedMemoryError, type EncryptedRecord, type MemoryStore, type NewBlock } from "./store.js";
import { readVaultState } from "./tables.js";

export interface UnlockedKeys {
  readonly generation: number;
  readonly custody: Custody;
  readonly lock: OwnerKey;
  readonly secrets: VaultSecrets;
}

/** Holds the unlocked vault key, and encrypts and decrypts records with it. */
export class KeyHolder {
  #unlocked: UnlockedKeys | undefined;

  constructor(
    private readonly store: MemoryStore,
    private readonly passphrase: string | undefined,
  ) {}

  /**
   * Loads the vault key, or reloads it if it has been replaced. If the vault has no key yet, this creates
   * one, so in that case call it under the write lock.
   */
  unlock(sql: Queries): UnlockedKeys {
    const { generation } = readVaultState(sql);
    if (generation === this.#unlocked?.generation) return this.#unlocked;
    const credentials: VaultCredentials = {
      folder: this.store.folder,
      passphrase: this.passphrase || process.env.LORICA_VAULT_PASSPHRASE,
    };
    const custody = selectCustody(sql);
    if (custody) {
      this.#unlocked = { generation, custody, ...unwrapSecrets(custody, credentials) };
      return this.#unlocked;
    }
    const [secrets, lock] = [newSecrets(), initialOwnerKey(credentials)];
    const first = {
      generation: 1,
      secrets,
      lock,
      custody: { id: deriveVaultDid(secrets), ...wrapSecrets(lock, secrets) },
    };
    writeCustody(sql, first.custody, first.generation);
    return first; // Not cached, because the transaction may still fail.
  }

  /** Encrypts a block under a new random key, and wraps that key with the vault key and the record's share. */
  encryptRecord(sql: Queries, content: BlockContent, previous: string | null, share: Buffer): NewBlock {
    const vaultKey = Buffer.from(this.unlock(sql).secrets.vaultKey, "hex");
    const key = randomBytes(KEY_BYTES);
    const block = makeBlock(key, content, previous);
    const cid = computeCid(block);
    return { cid, block, wrappedKey: encrypt(deriveJointKey(vaultKey, share, "record"), key, cid) };
  }

  /** Returns undefined if the record's share has been erased. Throws if the record is damaged. */
  decryptRecord(
    { position, cid, wrappedKey, generation }: EncryptedRecord,
    block: Buffer,
  ): { key: Buffer; content: BlockContent } | undefined {
    if (generation !== this.#unlocked?.generation)
      throw new LoricaError("MEMORY_CHANGED", "another process has just changed the vault key", "try again");
    const { shares } = this.store;
    const key = decrypt(this.keyFor(shares.read(position, position), "record"), wrappedKey, cid);
    const content = key && decryptBlock(key, block);
    if (content) return { key, content };
    if (!shares.isLive(position)) return undefined;
    throw damagedMemoryError(this.store, cid);
  }

  keyFor(shares: Buffer, purpose: "record" | "segment"): Buffer {
    if (!this.#unlocked) throw new Error("the vault was not unlocked");
    return deriveJointKey(Buffer.from(this.#unlocked.secrets.vaultKey, "hex"), shares, purpose);
  }

  close(): void {
    this.#unlocked = undefined;
  }
}

// A vault's secrets, and the stored record of who can unlock them.
import { randomBytes } from "node:crypto";
import { NODE_PRIMITIVES } from "../../ledger/keys/primitives.js";
import { publicKeyOfSeed } from "../../ledger/keys/signing-key.js";
import type { Queries } from "../../ledger/queries.js";
import { decrypt, deriveKey, encrypt, KEY_BYTES } from "../cipher.js";
import type { MemoryStore } from "../store.js";
import type { EncryptedEnvelope, KeyCard } from "./card.js";
import {
  finalizeKeyFiles,
  findOwnerKey,
  type OwnerKey,
  type OwnerKeySource,
  type VaultCredentials,
} from "./owner-key.js";

const CONTEXT = "lorica memory v1 vault key";

/** A vault's secrets, in hex. */
export interface VaultSecrets {
  readonly vaultKey: string;
  /** The seed of the keys on the vault's card. It stays the same when the vault key is replaced. */
  readonly identity: string;
}

/** Says who can unlock a vault. It is stored unencrypted, except for `wrapped` and the guardian's envelope. */
export interface Custody {
  /** A `did:key`: the vault's own, or a wallet's. */
  readonly id: string;
  /** Stored only if a wallet signed the card. Otherwise the card is derived from the secrets. */
  readonly card?: KeyCard | undefined;
  readonly owner: OwnerKeySource;
  /** The secrets, encrypted with the owner's key, in Base64. */
  readonly wrapped: string;
  readonly guardian?:
    | { readonly card: KeyCard; readonly untilMs: number; readonly envelope: EncryptedEnvelope }
    | undefined;
  /** True once the owner has permanently ruled out guardians. */
  readonly isBlackBox?: boolean | undefined;
}

export function randomKey(): string {
  return randomBytes(KEY_BYTES).toString("hex");
}

export function deriveSigningSeed({ identity }: VaultSecrets): string {
  return deriveKey(identity, "signing").toString("hex");
}

/** Returns the DID that the vault has unless a wallet provides one. */
export function deriveVaultDid(secrets: VaultSecrets): string {
  return NODE_PRIMITIVES.didKey(publicKeyOfSeed(deriveSigningSeed(secrets)));
}

export function newSecrets(): VaultSecrets {
  return { vaultKey: randomKey(), identity: randomKey() };
}

export function wrapSecrets(
  { owner, key }: OwnerKey,
  secrets: VaultSecrets,
): Pick<Custody, "owner" | "wrapped"> {
  return { owner, wrapped: encrypt(key, Buffer.from(JSON.stringify(secrets)), CONTEXT).toString("base64") };
}

export function unwrapSecrets(
  custody: Custody,
  credentials: VaultCredentials,
): { lock: OwnerKey; secrets: VaultSecrets } {
  const key = findOwnerKey(custody.owner, credentials, (each) => decryptSecrets(custody, each) !== undefined);
  return { lock: { owner: custody.owner, key }, secrets: JSON.parse(String(decryptSecrets(custody, key))) };
}

/** Leaves only the key file that unlocks the vault, if any. Call it under the write lock. */
export function cleanUpKeyFiles(sql: Queries, folder: string): void {
  const custody = selectCustody(sql);
  if (custody) finalizeKeyFiles(custody.owner, folder, (key) => decryptSecrets(custody, key) !== undefined);
}

function decryptSecrets({ wrapped }: Custody, key: Buffer): Buffer | undefined {
  return decrypt(key, Buffer.from(wrapped, "base64"), CONTEXT);
}

export function selectCustody(sql: Queries): Custody | undefined {
  return sql.value<Custody>("custody", "state WHERE custody IS NOT NULL");
}

export async function readCustody(store: MemoryStore): Promise<Custody | undefined> {
  return store.exists ? store.database.read(selectCustody) : undefined;
}

export function writeCustody(sql: Queries, custody: Custody, generation: number): void {
  const row = [JSON.stringify(custody), custody.guardian?.untilMs ?? null, generation];
  sql.run("UPDATE state SET custody = ?, guardian_until_ms = ?, generation = ?", ...row);
}

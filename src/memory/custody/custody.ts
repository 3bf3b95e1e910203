// A vault's secrets, and the stored record of who can unlock them.
import { randomBytes } from "node:crypto";
import { PRIMITIVES } from "../../ledger/keys/primitives.js";
import { publicKeyOfSeed } from "../../ledger/keys/signing-key.js";
import type { Queries } from "../../ledger/queries.js";
import { decrypt, derive, encrypt, KEY_BYTES } from "../cipher.js";
import type { MemoryStore } from "../store.js";
import type { Card, Envelope } from "./card.js";
import { findKey, type Lock, type Means, type Owner, settleKeyFiles } from "./owner.js";

const CONTEXT = "lorica memory v1 vault key";

/** A vault's secrets, in hex. */
export interface Secrets {
  readonly vaultKey: string;
  /** The seed of the keys on the vault's card. It stays the same when the vault key is replaced. */
  readonly identity: string;
}

/** Says who can unlock a vault. It is stored unencrypted, except for `wrapped` and the guardian's envelope. */
export interface Custody {
  /** A `did:key`: the vault's own, or a wallet's. */
  readonly id: string;
  /** Stored only if a wallet signed the card. Otherwise the card is derived from the secrets. */
  readonly card?: Card | undefined;
  readonly owner: Owner;
  /** The secrets, encrypted with the owner's key, in Base64. */
  readonly wrapped: string;
  readonly guardian?:
    | { readonly card: Card; readonly untilMs: number; readonly envelope: Envelope }
    | undefined;
  /** True once the owner has permanently ruled out guardians. */
  readonly isBlackBox?: boolean | undefined;
}

export function randomKey(): string {
  return randomBytes(KEY_BYTES).toString("hex");
}

export function signingSeedOf({ identity }: Secrets): string {
  return derive(identity, "signing").toString("hex");
}

/** Returns the DID that the vault has unless a wallet provides one. */
export function ownIdOf(secrets: Secrets): string {
  return PRIMITIVES.didKey(publicKeyOfSeed(signingSeedOf(secrets)));
}

export function newSecrets(): Secrets {
  return { vaultKey: randomKey(), identity: randomKey() };
}

export function wrapUnder({ owner, key }: Lock, secrets: Secrets): Pick<Custody, "owner" | "wrapped"> {
  return { owner, wrapped: encrypt(key, Buffer.from(JSON.stringify(secrets)), CONTEXT).toString("base64") };
}

export function unwrap(custody: Custody, credentials: Means): { lock: Lock; secrets: Secrets } {
  const key = findKey(custody.owner, credentials, (each) => opened(custody, each) !== undefined);
  return { lock: { owner: custody.owner, key }, secrets: JSON.parse(String(opened(custody, key))) };
}

/** Leaves only the key file that unlocks the vault, if any. Call it under the write lock. */
export function tidyKeyFiles(sql: Queries, folder: string): void {
  const custody = custodyIn(sql);
  if (custody) settleKeyFiles(custody.owner, folder, (key) => opened(custody, key) !== undefined);
}

function opened({ wrapped }: Custody, key: Buffer): Buffer | undefined {
  return decrypt(key, Buffer.from(wrapped, "base64"), CONTEXT);
}

export function custodyIn(sql: Queries): Custody | undefined {
  return sql.value<Custody>("custody", "state WHERE custody IS NOT NULL");
}

export async function readCustody(store: MemoryStore): Promise<Custody | undefined> {
  return store.exists ? store.database.read(custodyIn) : undefined;
}

export function keepCustody(sql: Queries, custody: Custody, generation: number): void {
  const row = [JSON.stringify(custody), custody.guardian?.untilMs ?? null, generation];
  sql.run("UPDATE state SET custody = ?, guardian_until_ms = ?, generation = ?", ...row);
}

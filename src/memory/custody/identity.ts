import { sign } from "node:crypto";
import { NODE_PRIMITIVES } from "../../ledger/keys/primitives.js";
import { privateKeyOf, publicKeyOfSeed } from "../../ledger/keys/signing-key.js";
import type { Wallet } from "../../ledger/keys/wallet.js";
import { deriveKey } from "../cipher.js";
import type { VaultRecords } from "../records.js";
import {
  decryptEnvelope,
  deriveExchangeKey,
  type EncryptedEnvelope,
  type KeyCard,
  type SignedDocument,
  signWith,
} from "./card.js";
import { type Custody, deriveSigningSeed, deriveVaultDid, type VaultSecrets } from "./custody.js";

/** A vault's key card with its private keys, which sign documents and open envelopes. */
export class VaultIdentity {
  readonly card: KeyCard;
  readonly #seed: string;
  readonly #exchangeSeed: Buffer;

  /** If `wallet` is given, it signs a new card, and its key becomes the vault's DID. */
  constructor(secrets: VaultSecrets, { card }: Pick<Custody, "card">, wallet?: Wallet) {
    this.#seed = deriveSigningSeed(secrets);
    this.#exchangeSeed = deriveKey(secrets.identity, "exchange");
    const keys = { signing: publicKeyOfSeed(this.#seed), exchange: deriveExchangeKey(this.#exchangeSeed) };
    this.card = wallet
      ? signWith(wallet.sign, "lorica-card", {
          id: NODE_PRIMITIVES.didKey(wallet.publicKey.toString("hex")),
          ...keys,
        })
      : (card ?? this.sign("lorica-card", { id: deriveVaultDid(secrets), ...keys }));
  }

  sign<Format extends string, Body extends object>(format: Format, body: Body): SignedDocument<Format, Body> {
    return signWith((bytes) => sign(null, bytes, privateKeyOf(this.#seed)), format, body);
  }

  open(envelope: EncryptedEnvelope, context: string): Buffer | undefined {
    return decryptEnvelope(this.#exchangeSeed, envelope, context);
  }
}

/** Loads the vault's identity, and creates the vault if it does not exist. */
export async function loadVaultIdentity(records: VaultRecords): Promise<VaultIdentity> {
  const { secrets, custody } = await records.unlock();
  return new VaultIdentity(secrets, custody);
}

import { sign } from "node:crypto";
import { PRIMITIVES } from "../../ledger/keys/primitives.js";
import { privateKeyOf, publicKeyOfSeed } from "../../ledger/keys/signing-key.js";
import type { Wallet } from "../../ledger/keys/wallet.js";
import { derive } from "../cipher.js";
import type { Records } from "../records.js";
import { type Card, type Envelope, exchangeKeyOf, openEnvelope, type Signed, signWith } from "./card.js";
import { type Custody, ownIdOf, type Secrets, signingSeedOf } from "./custody.js";

/** A vault's key card with its private keys, which sign documents and open envelopes. */
export class VaultIdentity {
  readonly card: Card;
  readonly #seed: string;
  readonly #exchangeSeed: Buffer;

  /** If `wallet` is given, it signs a new card, and its key becomes the vault's DID. */
  constructor(secrets: Secrets, { card }: Pick<Custody, "card">, wallet?: Wallet) {
    this.#seed = signingSeedOf(secrets);
    this.#exchangeSeed = derive(secrets.identity, "exchange");
    const keys = { signing: publicKeyOfSeed(this.#seed), exchange: exchangeKeyOf(this.#exchangeSeed) };
    this.card = wallet
      ? signWith(wallet.sign, "lorica-card", {
          id: PRIMITIVES.didKey(wallet.publicKey.toString("hex")),
          ...keys,
        })
      : (card ?? this.sign("lorica-card", { id: ownIdOf(secrets), ...keys }));
  }

  sign<Format extends string, Body extends object>(format: Format, body: Body): Signed<Format, Body> {
    return signWith((bytes) => sign(null, bytes, privateKeyOf(this.#seed)), format, body);
  }

  open(envelope: Envelope, context: string): Buffer | undefined {
    return openEnvelope(this.#exchangeSeed, envelope, context);
  }
}

/** Loads the vault's identity, and creates the vault if it does not exist. */
export async function loadVaultIdentity(records: Records): Promise<VaultIdentity> {
  const { secrets, custody } = await records.unlock();
  return new VaultIdentity(secrets, custody);
}

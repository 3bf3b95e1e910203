import { sign } from "node:crypto";
import { PRIMITIVES } from "../../ledger/keys/primitives.js";
import { privateKeyOf, publicKeyOfSeed } from "../../ledger/keys/signing-key.js";
import type { Wallet } from "../../ledger/keys/wallet.js";
import { derive } from "../cipher.js";
import type { Records } from "../records.js";
import { type Card, type Envelope, exchangeKeyOf, openEnvelope, type Signed, signWith } from "./card.js";
import { type Custody, ownIdOf, type Secrets, signingSeedOf } from "./custody.js";

/** Holds the private keys of a card. */
export class VaultIdentity {
  readonly card: Card;
  readonly #seed: string;
  readonly #exchangeSeed: Buffer;

  /** With a wallet, that signs a new card and so becomes the identity. */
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

/** Makes the vault, if there is none. */
export async function loadVaultIdentity(records: Records): Promise<VaultIdentity> {
  const { secrets, custody } = await records.unlock();
  return new VaultIdentity(secrets, custody);
}

// The one file that all of a fleet's overseers share. No key is in the database, so whoever has only that can sign nothing.

import { createHmac, randomBytes, sign } from "node:crypto";
import { existsSync } from "node:fs";
import { LoricaError } from "../errors.js";
import type { FleetKeys } from "../fleet/index.js";
import {
  generateKey,
  KEY_FILE,
  PRIMITIVES,
  privateKeyOf,
  publicKeyOfSeed,
  readSecretFile,
  SigningKey,
  type StoredKey,
  writeSecretFile,
} from "../keys/index.js";
import { overseerPath } from "../orders/index.js";
import { type Checkpoint, type Witness, witnessKey, writeCosignature } from "../proof/index.js";
import { readStored, type StoredFormat } from "../stored.js";
import { type Authority, createAuthority } from "./authority.js";

const FORMAT: StoredFormat<Stored> = {
  ...KEY_FILE,
  version: 1,
  isWhole: ({ lease, witness }) =>
    lease.secret && new SigningKey(lease, lease.secret) && publicKeyOfSeed(witness),
};

export interface Founding {
  readonly domain: string;
  /** Where members find the overseers. */
  readonly urls: readonly string[];
  /** SPIRE issues the certificates, so there is no authority here. */
  readonly isSpire: boolean;
}

interface Stored extends Omit<Founding, "isSpire"> {
  readonly authority: Authority | undefined;
  readonly lease: Required<StoredKey>;
  readonly witness: string;
  readonly orders: string;
}

export class Secrets {
  readonly domain: string;
  readonly urls: readonly string[];
  readonly authority: Authority | undefined;
  readonly leaseKey: SigningKey;
  readonly publicKeys: FleetKeys;
  readonly #witness: Witness;
  readonly #stored: Stored;

  private constructor(
    readonly home: string,
    stored: Stored,
  ) {
    const { lease, witness, domain } = stored;
    ({ domain: this.domain, urls: this.urls, authority: this.authority } = stored);
    this.#stored = stored;
    this.#witness = { name: `${domain}/lorica/witness`, publicKey: publicKeyOfSeed(witness) };
    this.leaseKey = new SigningKey(lease, lease.secret as NonNullable<StoredKey["secret"]>);
    this.publicKeys = {
      lease: { ed25519: lease.ed25519, ml_dsa_65: lease.ml_dsa_65 },
      witness: witnessKey(PRIMITIVES.sha256, this.#witness),
    };
  }

  static async create(home: string, { domain, urls, isSpire }: Founding): Promise<Secrets> {
    if (existsSync(overseerPath(home)))
      throw new LoricaError(
        "FLEET_EXISTS",
        `${overseerPath(home)} exists already`,
        "new keys would shut out every member; remove it if you mean that",
      );
    const [witness, orders] = [randomBytes(32).toString("hex"), randomBytes(32).toString("hex")];
    const authority = isSpire ? undefined : await createAuthority(domain);
    const stored = {
      version: FORMAT.version,
      domain,
      urls,
      authority,
      lease: generateKey(0),
      witness,
      orders,
    };
    writeSecretFile(home, overseerPath(home), `${JSON.stringify(stored, null, 2)}\n`);
    return Secrets.read(home);
  }

  static read(home: string): Secrets {
    const stored = readStored(overseerPath(home), FORMAT, readSecretFile);
    if (stored) return new Secrets(home, stored);
    throw new LoricaError(
      "FLEET_NONE",
      `there is no ${overseerPath(home)}`,
      "`lorica serve init` makes a new fleet; for one more overseer, copy that file from the first",
    );
  }

  cosign(checkpoint: Checkpoint): string {
    const signText = (text: string): string =>
      sign(null, Buffer.from(text), privateKeyOf(this.#stored.witness)).toString("hex");
    return writeCosignature(
      PRIMITIVES.sha256,
      checkpoint,
      this.#witness,
      Math.floor(Date.now() / 1000),
      signText,
    );
  }

  /** Shows that an overseer stored this order. */
  tagOf(serial: number, tenant: string, order: string, text: string | null): string {
    return createHmac("sha256", Buffer.from(this.#stored.orders, "hex"))
      .update(JSON.stringify([serial, tenant, order, text]))
      .digest("hex");
  }
}

// The secret keys in overseer.json, the one file that all of a fleet's overseers share. No key is stored in
// the database, so access to the database alone lets nobody sign anything.

import { createHmac, randomBytes, sign } from "node:crypto";
import { existsSync } from "node:fs";
import { LoricaError } from "../../base/errors.js";
import { readStored, type StoredFormat } from "../../base/stored.js";
import { NODE_PRIMITIVES } from "../../ledger/keys/primitives.js";
import { KEY_FILE } from "../../ledger/keys/sealed-file.js";
import { readSecretFile, writeSecretFile } from "../../ledger/keys/secret-file.js";
import {
  generateKey,
  privateKeyOf,
  publicKeyOfSeed,
  SigningKey,
  type StoredKey,
} from "../../ledger/keys/signing-key.js";
import { namedStatement, type PostgresQuery } from "../../ledger/postgres/database.js";
import { fileChangeStamp, overseerPath } from "../../policy/orders/fleet-files.js";
import type { Checkpoint } from "../../record/proof/checkpoint.js";
import { type Witness, witnessKey, writeCosignature } from "../../record/proof/cosignature.js";
import { firstLeaseKey, parseKeyChange, type SignedKeyChange, signKeyChange } from "../member/key-changes.js";
import type { FleetKeys } from "../member/membership.js";
import { type CertificateAuthority, createAuthority, rotateAuthority } from "./authority.js";

const FORMAT: StoredFormat<Stored> = {
  ...KEY_FILE,
  version: 1,
  isValid: ({ lease, witness }) =>
    lease.secret && new SigningKey(lease, lease.secret) && publicKeyOfSeed(witness),
};

export interface FleetSettings {
  readonly domain: string;
  /** The URLs at which members reach the overseers. */
  readonly urls: readonly string[];
  /** True if SPIRE issues the certificates, in which case there is no built-in authority. */
  readonly isSpire: boolean;
}

/** The keys that a rotation replaces. */
interface StoredKeys {
  readonly authority: CertificateAuthority | undefined;
  readonly lease: StoredKey;
  /** The seed of the Ed25519 key that cosigns checkpoints. */
  readonly witness: string;
  /** The HMAC key for the tags on all database rows, not only on orders. */
  readonly orders: string;
  /** Every rotation so far, oldest first. Lorica 0.1 did not write this. */
  readonly changes?: readonly SignedKeyChange[];
}

interface Stored extends Omit<FleetSettings, "isSpire">, StoredKeys {
  /** The new keys of a rotation that has not finished. */
  readonly next?: StoredKeys;
}

/**
 * The overseer's current keys. `reload` can replace them, so read a key where it is needed instead of keeping
 * a copy.
 */
export class OverseerSecrets {
  leaseKey!: SigningKey;
  publicKeys!: FleetKeys;
  /** The highest epoch that another overseer has reported since these keys came into use. */
  reportedEpoch = 0;
  /** True if the database said, at the last check, that these keys have been rotated. */
  isRetired = false;
  #witness!: Witness;
  #stored!: Stored;
  #stamp = "";

  private constructor(
    readonly home: string,
    stored: Stored,
  ) {
    this.#use(stored);
  }

  static async create(home: string, { domain, urls, isSpire }: FleetSettings): Promise<OverseerSecrets> {
    if (existsSync(overseerPath(home)))
      throw new LoricaError(
        "FLEET_EXISTS",
        `${overseerPath(home)} exists already`,
        "`lorica serve rotate` replaces its keys; to start another fleet, remove it",
      );
    const authority = isSpire ? undefined : await createAuthority(domain);
    write(home, { domain, urls, authority, ...newKeys(0), changes: [] });
    return OverseerSecrets.read(home);
  }

  static read(home: string): OverseerSecrets {
    return new OverseerSecrets(home, read(home));
  }

  get domain(): string {
    return this.#stored.domain;
  }

  get urls(): readonly string[] {
    return this.#stored.urls;
  }

  get authority(): CertificateAuthority | undefined {
    return this.#stored.authority;
  }

  /** The number of rotations so far. */
  get epoch(): number {
    return this.#stored.lease.epoch;
  }

  get changes(): readonly SignedKeyChange[] {
    return this.#stored.changes ?? [];
  }

  /** An identifier of the fleet that stays the same across rotations. */
  get fleetId(): string {
    const formerKeys = this.changes.map((change) => parseKeyChange(change).from);
    return firstLeaseKey({ keys: this.publicKeys, formerKeys }).slice(0, 16);
  }

  /** True for a fleet that Lorica 0.1 created, until its first rotation. */
  get mayHaveUntaggedMembers(): boolean {
    return this.#stored.changes === undefined;
  }

  /**
   * Switches to the keys in the file if they are a later epoch of this fleet's. Any other keys are ignored.
   */
  reload(): void {
    const stamp = fileChangeStamp(overseerPath(this.home));
    if (stamp === this.#stamp) return;
    const stored = read(this.home);
    const currentLeaseKey = this.publicKeys.lease.ed25519;
    if (stored.changes?.some((change) => parseKeyChange(change).from.lease === currentLeaseKey))
      this.#use(stored);
    this.#stamp = stamp;
  }

  /**
   * Returns the next epoch's keys. They are saved as pending first, so an interrupted rotation resumes with
   * the same ones.
   */
  async prepareNext(): Promise<OverseerSecrets> {
    const next = this.#stored.next ?? (await this.#makeNext());
    write(this.home, { ...this.#stored, next });
    return new OverseerSecrets(this.home, { domain: this.domain, urls: this.urls, ...next });
  }

  /** Writes these keys to overseer.json, replacing all the secret keys that it contained. */
  save(): void {
    write(this.home, this.#stored);
  }

  /** Returns the witness's cosignature line for a checkpoint. It does not check the checkpoint. */
  cosign(checkpoint: Checkpoint): string {
    const signText = (text: string): string =>
      sign(null, Buffer.from(text), privateKeyOf(this.#stored.witness)).toString("hex");
    return writeCosignature(
      NODE_PRIMITIVES.sha256,
      checkpoint,
      this.#witness,
      Math.floor(Date.now() / 1000),
      signText,
    );
  }

  /**
   * Returns an HMAC that shows that an overseer stored these values. To keep the kinds apart, an order's
   * values start with its serial, and all others start with a string that names their kind.
   */
  tagOf(...values: unknown[]): string {
    return createHmac("sha256", Buffer.from(this.#stored.orders, "hex"))
      .update(JSON.stringify(values))
      .digest("hex");
  }

  async #makeNext(): Promise<StoredKeys> {
    const authority = this.authority && (await rotateAuthority(this.authority, this.domain));
    const keys = { authority, ...newKeys(this.epoch + 1) };
    const change = {
      from: { lease: this.publicKeys.lease.ed25519, witness: this.publicKeys.witness },
      to: new OverseerSecrets(this.home, { ...this.#stored, ...keys }).publicKeys,
      root: authority?.certificate ?? null,
    };
    return { ...keys, changes: [...this.changes, signKeyChange(change, this.leaseKey)] };
  }

  #use(stored: Stored): void {
    const { lease, witness, domain } = stored;
    this.#stored = stored;
    this.reportedEpoch = 0; // Whoever had the former keys could have reported any number.
    this.isRetired = false;
    this.#witness = { name: `${domain}/lorica/witness`, publicKey: publicKeyOfSeed(witness) };
    this.leaseKey = new SigningKey(lease, lease.secret as NonNullable<StoredKey["secret"]>);
    this.publicKeys = {
      lease: { ed25519: lease.ed25519, ml_dsa_65: lease.ml_dsa_65 },
      witness: witnessKey(NODE_PRIMITIVES.sha256, this.#witness),
    };
  }
}

/**
 * Returns the lease key that replaced these keys, if any has. Only a holder of these keys can create the row
 * that says so.
 */
export async function readSuccessorKey(
  query: PostgresQuery,
  secrets: OverseerSecrets,
): Promise<string | undefined> {
  const sql = namedStatement("SELECT successor FROM lorica.retired_keys WHERE tag = $1");
  return (await query(sql, secrets.tagOf("retired")))[0]?.successor;
}

/**
 * Throws if the keys have been rotated and the new ones cannot be loaded. An overseer with retired keys would
 * treat every new order as a forgery, so it must stop serving and let another overseer respond.
 */
export async function requireCurrentKeys(query: PostgresQuery, secrets: OverseerSecrets): Promise<void> {
  for (;;) {
    const { epoch } = secrets;
    const isRetired = (await readSuccessorKey(query, secrets)) !== undefined;
    if (secrets.epoch === epoch) secrets.isRetired = isRetired;
    if (!isRetired && epoch >= secrets.reportedEpoch) return;
    secrets.reload();
    if (secrets.epoch === epoch) throw retiredKeysError();
  }
}

export function retiredKeysError(): LoricaError {
  return new LoricaError(
    "KEYS_RETIRED",
    "this overseer's keys have been rotated, and it does not have the new ones",
    "copy overseer.json from where `lorica serve rotate` ran; if that command was interrupted, run it there again",
  );
}

function newKeys(epoch: number): Pick<StoredKeys, "lease" | "witness" | "orders"> {
  const [witness, orders] = [randomBytes(32).toString("hex"), randomBytes(32).toString("hex")];
  return { lease: generateKey(epoch), witness, orders };
}

function read(home: string): Stored {
  const stored = readStored(overseerPath(home), FORMAT, readSecretFile);
  if (stored) return stored;
  throw new LoricaError(
    "FLEET_NONE",
    `there is no ${overseerPath(home)}`,
    "`lorica serve init` makes a new fleet; for one more overseer, copy that file from the first",
  );
}

function write(home: string, stored: Stored): void {
  const text = JSON.stringify({ version: FORMAT.version, ...stored }, null, 2);
  writeSecretFile(home, overseerPath(home), `${text}\n`);
}

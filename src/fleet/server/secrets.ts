// The one file that all of a fleet's overseers share. No key is in the database, so whoever has only that can sign nothing.

import { createHmac, randomBytes, sign } from "node:crypto";
import { existsSync } from "node:fs";
import { LoricaError } from "../../base/errors.js";
import { readStored, type StoredFormat } from "../../base/stored.js";
import { KEY_FILE } from "../../ledger/keys/envelope.js";
import { PRIMITIVES } from "../../ledger/keys/primitives.js";
import { readSecretFile, writeSecretFile } from "../../ledger/keys/secret-file.js";
import {
  generateKey,
  privateKeyOf,
  publicKeyOfSeed,
  SigningKey,
  type StoredKey,
} from "../../ledger/keys/signing-key.js";
import { planned, type Query } from "../../ledger/postgres/database.js";
import { overseerPath, stampOf } from "../../policy/orders/folder.js";
import type { Checkpoint } from "../../record/proof/checkpoint.js";
import { type Witness, witnessKey, writeCosignature } from "../../record/proof/cosignature.js";
import { changeIn, firstLeaseKey, type SignedKeyChange, signKeyChange } from "../member/key-changes.js";
import type { FleetKeys } from "../member/membership.js";
import { type Authority, createAuthority, succeedAuthority } from "./authority.js";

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

/** What a rotation replaces. */
interface StoredKeys {
  readonly authority: Authority | undefined;
  readonly lease: StoredKey;
  readonly witness: string;
  readonly orders: string;
  /** Every rotation so far, oldest first. Lorica 0.1 did not write this. */
  readonly changes?: readonly SignedKeyChange[];
}

interface Stored extends Omit<Founding, "isSpire">, StoredKeys {
  /** The keys of a rotation that has begun. */
  readonly next?: StoredKeys;
}

/** The keys in use. They change when the file does, so read a key where it is needed, and keep no copy. */
export class Secrets {
  leaseKey!: SigningKey;
  publicKeys!: FleetKeys;
  /** The newest epoch that another overseer has said it has, since these keys came into use. */
  reportedEpoch = 0;
  /** Whether the database said, when it was last asked, that these keys have a successor. */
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

  static async create(home: string, { domain, urls, isSpire }: Founding): Promise<Secrets> {
    if (existsSync(overseerPath(home)))
      throw new LoricaError(
        "FLEET_EXISTS",
        `${overseerPath(home)} exists already`,
        "`lorica serve rotate` replaces its keys; to start another fleet, remove it",
      );
    const authority = isSpire ? undefined : await createAuthority(domain);
    write(home, { domain, urls, authority, ...newKeys(0), changes: [] });
    return Secrets.read(home);
  }

  static read(home: string): Secrets {
    return new Secrets(home, read(home));
  }

  get domain(): string {
    return this.#stored.domain;
  }

  get urls(): readonly string[] {
    return this.#stored.urls;
  }

  get authority(): Authority | undefined {
    return this.#stored.authority;
  }

  /** How many rotations there have been. */
  get epoch(): number {
    return this.#stored.lease.epoch;
  }

  get changes(): readonly SignedKeyChange[] {
    return this.#stored.changes ?? [];
  }

  get fleetId(): string {
    const formerKeys = this.changes.map((change) => changeIn(change).from);
    return firstLeaseKey({ keys: this.publicKeys, formerKeys }).slice(0, 16);
  }

  /** True for a fleet that Lorica 0.1 founded, until its first rotation. */
  get mayHaveUntaggedMembers(): boolean {
    return this.#stored.changes === undefined;
  }

  /** Takes up the file's keys if they are a later epoch of this fleet's. */
  reload(): void {
    const stamp = stampOf(overseerPath(this.home));
    if (stamp === this.#stamp) return;
    const stored = read(this.home);
    const own = this.publicKeys.lease.ed25519;
    if (stored.changes?.some((change) => changeIn(change).from.lease === own)) this.#use(stored);
    this.#stamp = stamp;
  }

  /** The keys that follow these. They are saved first, so a rotation that is cut short goes on with the same ones. */
  async prepareNext(): Promise<Secrets> {
    const next = this.#stored.next ?? (await this.#makeNext());
    write(this.home, { ...this.#stored, next });
    return new Secrets(this.home, { domain: this.domain, urls: this.urls, ...next });
  }

  /** Makes these the keys of the home, which ends all the secret keys that it had. */
  save(): void {
    write(this.home, this.#stored);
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

  /** Shows that an overseer stored these values. An order's start with its serial, and all others with a word for their kind. */
  tagOf(...values: unknown[]): string {
    return createHmac("sha256", Buffer.from(this.#stored.orders, "hex"))
      .update(JSON.stringify(values))
      .digest("hex");
  }

  async #makeNext(): Promise<StoredKeys> {
    const authority = this.authority && (await succeedAuthority(this.authority, this.domain));
    const keys = { authority, ...newKeys(this.epoch + 1) };
    const change = {
      from: { lease: this.publicKeys.lease.ed25519, witness: this.publicKeys.witness },
      to: new Secrets(this.home, { ...this.#stored, ...keys }).publicKeys,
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
      witness: witnessKey(PRIMITIVES.sha256, this.#witness),
    };
  }
}

/** The lease key that took over from these keys, if any has. Only a holder of these keys can make the row that says so. */
export async function successorOf(query: Query, secrets: Secrets): Promise<string | undefined> {
  const sql = planned("SELECT successor FROM lorica.retired_keys WHERE tag = $1");
  return (await query(sql, secrets.tagOf("retired")))[0]?.successor;
}

/** An overseer with retired keys would take every new order for a forgery, so it must stop, and let another answer. */
export async function requireCurrentKeys(query: Query, secrets: Secrets): Promise<void> {
  for (;;) {
    const { epoch } = secrets;
    const isRetired = (await successorOf(query, secrets)) !== undefined;
    if (secrets.epoch === epoch) secrets.isRetired = isRetired;
    if (!isRetired && epoch >= secrets.reportedEpoch) return;
    secrets.reload();
    if (secrets.epoch === epoch) throw retiredKeys();
  }
}

export function retiredKeys(): LoricaError {
  return new LoricaError(
    "KEYS_RETIRED",
    "this overseer's keys have been rotated, and it does not have the new ones",
    "copy overseer.json from where `lorica serve rotate` ran; if that command was cut short, run it there again",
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

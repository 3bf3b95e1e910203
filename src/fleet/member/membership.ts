import { LoricaError } from "../../base/errors.js";
import { readStored } from "../../base/stored.js";
import { KEY_FILE } from "../../ledger/keys/envelope.js";
import { readSecretFile, writeSecretFile } from "../../ledger/keys/secret-file.js";
import { type Seat, seatPath } from "../../policy/orders/folder.js";
import type { Expectation } from "../../policy/orders/orders.js";
import type { KeyPairing } from "../../record/proof/checkpoint.js";
import type { Svid } from "./svid.js";

const FORMAT = { ...KEY_FILE, version: 1, cure: "join again with a new token" };

/** The public keys that all of a fleet's overseers share. */
export interface FleetKeys {
  readonly lease: KeyPairing;
  readonly witness: string;
}

/** Those of before a rotation: the Ed25519 lease key, and the witness's key, under which old cosignatures verify. */
export interface FormerKeys {
  readonly lease: string;
  readonly witness: string;
}

/** What whoever joins asks of the fleet. */
export interface Demands {
  /** If there are any, only these operator keys can give this machine a constitution, an approval or a release. */
  readonly signers: readonly string[];
  /** If there are any, an overseer's TPM must match one of them. */
  readonly overseers: readonly Expectation[];
}

export interface Membership extends Demands {
  readonly urls: readonly string[];
  /** The built-in authority's, or the folder that SPIRE keeps current. */
  readonly svid: Svid | string;
  /** The operator key of whoever made the join token. */
  readonly inviter?: string | undefined;
  readonly keys: FleetKeys;
  /** Oldest first. */
  readonly formerKeys?: readonly FormerKeys[] | undefined;
  readonly renewedMs: number;
}

/** The operator keys whose constitutions may run programs on this machine. Those that its owner named replace the inviter's. */
export function pinnedKeys({ signers, inviter }: Membership): readonly string[] {
  return signers.length > 0 || inviter === undefined ? signers : [inviter];
}

export function readMembership(home: string, seat: Seat): Membership {
  const membership = readStored<Membership>(seatPath(home, seat), FORMAT, readSecretFile);
  if (membership) return membership;
  throw new LoricaError(
    "FLEET_NONE",
    `this machine has not joined a fleet as ${seat === "warden" ? "a warden" : "an operator or an auditor"}`,
    "get a token from an operator, then: lorica fleet join TOKEN",
  );
}

export function writeMembership(home: string, seat: Seat, membership: Membership): void {
  writeSecretFile(
    home,
    seatPath(home, seat),
    `${JSON.stringify({ ...membership, version: FORMAT.version })}\n`,
  );
}

// The file in which a member keeps its certificate, the overseers' URLs, and the keys that it has pinned.
import { LoricaError } from "../../base/errors.js";
import { readStored } from "../../base/stored.js";
import { KEY_FILE } from "../../ledger/keys/sealed-file.js";
import { readSecretFile, writeSecretFile } from "../../ledger/keys/secret-file.js";
import { type MembershipKind, membershipPath } from "../../policy/orders/fleet-files.js";
import type { TpmExpectation } from "../../policy/orders/orders.js";
import type { HexByAlgorithm } from "../../record/proof/checkpoint.js";
import type { Svid } from "./svid.js";

const FORMAT = { ...KEY_FILE, version: 1, remedy: "join again with a new token" };

/** The public keys that all of a fleet's overseers share. */
export interface FleetKeys {
  readonly lease: HexByAlgorithm;
  readonly witness: string;
}

/**
 * The keys from before a rotation: the Ed25519 lease key, and the witness key that verifies old cosignatures.
 */
export interface FormerKeys {
  readonly lease: string;
  readonly witness: string;
}

/** The restrictions that a machine's owner sets when joining, with `--signer` and `--expect-overseer`. */
export interface TrustPins {
  /**
   * If not empty, only these operator keys can give this machine a constitution, an approval or a release.
   */
  readonly signers: readonly string[];
  /** If not empty, an overseer's TPM quote must match one of these. */
  readonly overseers: readonly TpmExpectation[];
}

export interface Membership extends TrustPins {
  readonly urls: readonly string[];
  /** The certificate from the built-in authority, or the path of the folder that SPIRE maintains. */
  readonly svid: Svid | string;
  /** The operator key of whoever made the join token. */
  readonly inviter?: string | undefined;
  readonly keys: FleetKeys;
  /** Oldest first. */
  readonly formerKeys?: readonly FormerKeys[] | undefined;
  readonly renewedMs: number;
}

/**
 * The operator keys whose constitutions may run programs on this machine: those from `--signer`, or else the
 * inviter's.
 */
export function pinnedKeys({ signers, inviter }: Membership): readonly string[] {
  return signers.length > 0 || inviter === undefined ? signers : [inviter];
}

export function readMembership(home: string, kind: MembershipKind): Membership {
  const membership = readStored<Membership>(membershipPath(home, kind), FORMAT, readSecretFile);
  if (membership) return membership;
  throw new LoricaError(
    "FLEET_NONE",
    `this machine has not joined a fleet as ${kind === "warden" ? "a warden" : "an operator or an auditor"}`,
    "get a token from an operator, then: lorica fleet join TOKEN",
  );
}

export function writeMembership(home: string, kind: MembershipKind, membership: Membership): void {
  writeSecretFile(
    home,
    membershipPath(home, kind),
    `${JSON.stringify({ ...membership, version: FORMAT.version })}\n`,
  );
}

// How a member learns the overseer's new keys. Each change is signed by the lease keys that it retires, so a
// member that was offline for any number of rotations can get from the keys that it pinned to the current
// ones.
import { LoricaError } from "../../base/errors.js";
import { NODE_PRIMITIVES } from "../../ledger/keys/primitives.js";
import type { SigningKey } from "../../ledger/keys/signing-key.js";
import { type HexByAlgorithm, parseCheckpoint } from "../../record/proof/checkpoint.js";
import { cosignedAt, parseWitnessKey } from "../../record/proof/cosignature.js";
import type { FleetKeys, FormerKeys, Membership } from "./membership.js";

const SIGNED_PREFIX = "lorica overseer keys 1\n";

export interface KeyChange {
  readonly from: FormerKeys;
  readonly to: FleetKeys;
  /** The new root certificate. Null with SPIRE. */
  readonly root: string | null;
}

export interface SignedKeyChange {
  /** The change, as JSON. */
  readonly text: string;
  readonly signatures: HexByAlgorithm;
}

/** The response to `GET /v1/keys`. Lorica 0.1 sends no `changes`. */
export interface PublishedKeys extends FleetKeys {
  readonly changes?: readonly SignedKeyChange[];
}

type KnownKeys = Pick<Membership, "keys" | "formerKeys" | "svid">;

export function signKeyChange(change: KeyChange, key: SigningKey): SignedKeyChange {
  const text = JSON.stringify(change);
  const signed = SIGNED_PREFIX + text;
  return { text, signatures: { ed25519: key.sign(signed), ml_dsa_65: key.signMlDsa(signed) } };
}

/**
 * The keys that a joining member pins. It trusts the overseer for them, as it has only its token's root to
 * check against.
 */
export function keysOnJoining(
  svid: Membership["svid"],
  { lease, witness, changes = [] }: PublishedKeys,
): KnownKeys {
  const known = changes.map(parseKeyChange).reduce(applyChange, { svid, keys: { lease, witness } });
  return { ...known, keys: { lease, witness } };
}

/**
 * Applies each change that follows from the known keys. Throws if one lacks either signature of the keys that
 * it retires.
 */
export function applyKeyChanges(known: KnownKeys, { changes = [] }: PublishedKeys): KnownKeys {
  return changes.reduce((current, signed) => {
    const change = parseKeyChange(signed);
    if (change.from.lease !== current.keys.lease.ed25519) return current;
    if (isSignedBy(signed, current.keys.lease)) return applyChange(current, change);
    throw refused("the keys that it retires did not sign it");
  }, known);
}

/** The fleet's original lease key, which identifies the fleet across rotations. */
export function firstLeaseKey({ keys, formerKeys }: Omit<KnownKeys, "svid">): string {
  return formerKeys?.[0]?.lease ?? keys.lease.ed25519;
}

/** Returns the fleet's current or former witness key that cosigned the checkpoint, if any did. */
export function findCosigner({ keys, formerKeys = [] }: KnownKeys, note: string): string | undefined {
  const checkpoint = parseCheckpoint(note);
  return [keys, ...formerKeys]
    .map(({ witness }) => witness)
    .find(
      (key) =>
        cosignedAt(NODE_PRIMITIVES, checkpoint, parseWitnessKey(NODE_PRIMITIVES.sha256, key)) !== undefined,
    );
}

/**
 * The new root replaces the old one, so that whoever has the old root's key can no longer pose as an
 * overseer.
 */
function applyChange({ svid, formerKeys = [] }: KnownKeys, { from, to, root }: KeyChange): KnownKeys {
  return {
    keys: to,
    formerKeys: [...formerKeys, from],
    svid: typeof svid === "string" || root === null ? svid : { ...svid, bundle: root },
  };
}

/** Parses a change without verifying its signatures. */
export function parseKeyChange({ text }: SignedKeyChange): KeyChange {
  try {
    const change: KeyChange = JSON.parse(text);
    if (typeof change.from.lease === "string" && typeof change.to.lease.ed25519 === "string") return change;
  } catch {
    // Reported below.
  }
  throw refused("it is malformed");
}

function isSignedBy({ text, signatures }: SignedKeyChange, keys: HexByAlgorithm): boolean {
  return (
    NODE_PRIMITIVES.verifyEd25519(signatures.ed25519, SIGNED_PREFIX + text, keys.ed25519) &&
    NODE_PRIMITIVES.verifyMlDsa(signatures.ml_dsa_65, SIGNED_PREFIX + text, keys.ml_dsa_65)
  );
}

function refused(reason: string): LoricaError {
  return new LoricaError("LEASE_REFUSED", `a change of the overseer's keys was refused: ${reason}`);
}

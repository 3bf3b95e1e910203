// A lease states that a warden reached an overseer moments ago, and which orders were then in force. The
// overseer signs the Merkle root of all the leases that it grants together, so a whole fleet needs one ML-DSA
// signature.
import { hash } from "node:crypto";
import { LoricaError } from "../../base/errors.js";
import { NODE_PRIMITIVES } from "../../ledger/keys/primitives.js";
import type { SigningKey } from "../../ledger/keys/signing-key.js";
import type { Order } from "../../policy/orders/orders.js";
import type { HexByAlgorithm } from "../../record/proof/checkpoint.js";
import {
  inclusionProof,
  leafHash,
  nodeHash,
  rootFromProof,
  type Subtree,
  splitPoint,
} from "../../record/proof/merkle.js";
import { isHex, ML_DSA_SIGNATURE_BYTES } from "../../record/proof/primitives.js";

const { sha256 } = NODE_PRIMITIVES;

export interface Lease {
  readonly version: 1;
  /** The warden's SPIFFE ID. */
  readonly holder: string;
  /** Chosen by the warden for this request, so that an earlier lease cannot be replayed. */
  readonly nonce: string;
  /** The duration, counted from when the warden sent its request, so the two clocks need not agree. */
  readonly lasts_ms: number;
  /** The serial of the newest order that the overseer knew. */
  readonly serial: number;
  readonly orders: readonly Order[];
}

/**
 * A lease, its Merkle inclusion proof in a batch of `size` leases, and the signatures of that batch's root.
 */
export interface SignedLease {
  /** The lease, as JSON. */
  readonly text: string;
  readonly index: number;
  readonly size: number;
  readonly proof: readonly string[];
  readonly signatures: HexByAlgorithm;
}

function signedText(root: string): string {
  return `lorica leases 1\n${root}\n`;
}

export function signLeases(leases: readonly Lease[], key: SigningKey): SignedLease[] {
  const texts = leases.map((lease) => JSON.stringify(lease));
  const subtree = buildTree(texts.map((text) => hash("sha256", text)));
  const size = texts.length;
  const signed = signedText(subtree(0, size));
  const signatures = { ed25519: key.sign(signed), ml_dsa_65: key.signMlDsa(signed) };
  return texts.map((text, index) => ({
    text,
    index,
    size,
    proof: inclusionProof(subtree, index, size),
    signatures,
  }));
}

/**
 * Verifies and parses a lease. Throws unless both of the overseer's keys signed it, for this warden and this
 * request.
 */
export function verifyLease(
  signed: SignedLease,
  keys: HexByAlgorithm,
  wanted: Pick<Lease, "holder" | "nonce">,
): Lease {
  const refuse = (reason: string): LoricaError =>
    new LoricaError("LEASE_REFUSED", `a lease was refused: ${reason}`);
  if (!isWellFormed(signed)) throw refuse("it is malformed");
  const { text, index, size, proof, signatures } = signed;
  const root = rootFromProof(sha256, { recordHash: hash("sha256", text), index, size }, proof);
  if (!root || !NODE_PRIMITIVES.verifyEd25519(signatures.ed25519, signedText(root), keys.ed25519))
    throw refuse("its Ed25519 signature is not the overseer's");
  if (!NODE_PRIMITIVES.verifyMlDsa(signatures.ml_dsa_65, signedText(root), keys.ml_dsa_65))
    throw refuse("its ML-DSA-65 signature is not the overseer's");
  const lease: Lease = JSON.parse(text);
  if (lease.version !== 1) throw refuse(`it has version ${lease.version}, so upgrade Lorica`);
  if (lease.holder !== wanted.holder) throw refuse("it is another warden's");
  if (lease.nonce !== wanted.nonce) throw refuse("it answers an earlier request");
  return lease;
}

function isWellFormed(signed: SignedLease | null): boolean {
  const { text, index, size, proof, signatures } = signed ?? {};
  return (
    [index, size].every(Number.isSafeInteger) &&
    typeof text === "string" &&
    Array.isArray(proof) &&
    proof.every((step) => isHex(step, 32)) &&
    isHex(signatures?.ed25519, 64) &&
    isHex(signatures.ml_dsa_65, ML_DSA_SIGNATURE_BYTES)
  );
}

/** Returns a memoized function that gives the Merkle root of any range of the leaves. */
function buildTree(leaves: readonly string[]): Subtree {
  const known = new Map<string, string>();
  return function subtree(start, end): string {
    let root = known.get(`${start} ${end}`);
    if (root) return root;
    const middle = splitPoint(start, end);
    root =
      end - start === 1
        ? leafHash(sha256, leaves[start] ?? "")
        : nodeHash(sha256, subtree(start, middle), subtree(middle, end));
    known.set(`${start} ${end}`, root);
    return root;
  };
}

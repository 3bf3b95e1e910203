// The verifier's cryptography for browsers. It must give the same answers as libsodium does in
// `lorica verify`.
import { ED25519_TORSION_SUBGROUP, ed25519 } from "@noble/curves/ed25519.js";
import { sha256 } from "@noble/hashes/sha2.js";
import { sha3_256 } from "@noble/hashes/sha3.js";
import { bytesToHex, hexToBytes, utf8ToBytes } from "@noble/hashes/utils.js";
import { ml_dsa65 } from "@noble/post-quantum/ml-dsa.js";
import { base58 } from "@scure/base";
import type { Primitives } from "../../../record/proof/primitives.js";

export interface SignedText {
  readonly signature: string;
  readonly text: string;
  readonly publicKey: string;
}

const cacheKey = ({ signature, text, publicKey }: SignedText): string => `${signature} ${publicKey} ${text}`;
const browserKeys = new Map<string, Promise<CryptoKey | undefined>>();
/** The signatures that the latest call of `preverifySignatures` found valid. */
let confirmed = new Set<string>();

/**
 * True if the point is in the prime-order subgroup. libsodium rejects small-order points and verifies without
 * the cofactor, whereas noble verifies with it. Within this subgroup the two checks agree.
 */
function isStrongPoint(hex: string): boolean {
  const point = ed25519.Point.fromHex(hex, false);
  return !point.isSmallOrder() && point.isTorsionFree();
}

function verifyEd25519(signature: string, text: string, publicKey: string): boolean {
  if (confirmed.has(cacheKey({ signature, text, publicKey }))) return true;
  return falseOnError(
    () =>
      isStrongPoint(publicKey) &&
      isStrongPoint(signature.slice(0, 64)) &&
      ed25519.verify(hexToBytes(signature), utf8ToBytes(text), hexToBytes(publicKey), { zip215: false }),
  );
}

function falseOnError(check: () => boolean): boolean {
  try {
    return check();
  } catch {
    return false; // The bytes do not encode a point or a signature.
  }
}

export const BROWSER_PRIMITIVES: Primitives = {
  sha3: (text) => bytesToHex(sha3_256(utf8ToBytes(text))),
  sha256: (hex) => bytesToHex(sha256(hexToBytes(hex))),
  verifyEd25519,
  verifyMlDsa: (signature, text, publicKey) =>
    falseOnError(() => ml_dsa65.verify(hexToBytes(signature), utf8ToBytes(text), hexToBytes(publicKey))),
  didKey: (publicKey) => `did:key:z${base58.encode(hexToBytes(`ed01${publicKey}`))}`,
};

/**
 * Verifies signatures in advance with WebCrypto, which is much faster but asynchronous, so the synchronous
 * verifier cannot call it. Any signature that this does not confirm is verified in JavaScript when the
 * verifier asks for it.
 */
export async function preverifySignatures(all: readonly SignedText[]): Promise<void> {
  const results = await Promise.all(all.map((signed) => verifyInBrowser(signed).catch(() => false)));
  confirmed = new Set(all.filter((_, index) => results[index]).map(cacheKey));
}

async function verifyInBrowser({ signature, text, publicKey }: SignedText): Promise<boolean> {
  if (!browserKeys.has(publicKey)) browserKeys.set(publicKey, importKey(publicKey));
  const key = await browserKeys.get(publicKey);
  if (!key || ED25519_TORSION_SUBGROUP.includes(signature.slice(0, 64))) return false;
  return crypto.subtle.verify("Ed25519", key, hexToBytes(signature), utf8ToBytes(text));
}

async function importKey(publicKey: string): Promise<CryptoKey | undefined> {
  if (!isStrongPoint(publicKey)) return undefined;
  return crypto.subtle.importKey("raw", hexToBytes(publicKey), "Ed25519", false, ["verify"]);
}

import { ED25519_TORSION_SUBGROUP, ed25519 } from "@noble/curves/ed25519.js";
import { sha256 } from "@noble/hashes/sha2.js";
import { sha3_256 } from "@noble/hashes/sha3.js";
import { bytesToHex, hexToBytes, utf8ToBytes } from "@noble/hashes/utils.js";
import { ml_dsa65 } from "@noble/post-quantum/ml-dsa.js";
import { base58 } from "@scure/base";
import type { Primitives } from "../../../record/proof/primitives.js";

export interface Signed {
  readonly signature: string;
  readonly text: string;
  readonly publicKey: string;
}

const nameOf = ({ signature, text, publicKey }: Signed): string => `${signature} ${publicKey} ${text}`;
const browserKeys = new Map<string, Promise<CryptoKey | undefined>>();
let confirmed = new Set<string>();

/** libsodium refuses points of small order, and checks without the cofactor. In the prime subgroup both checks agree. */
function isStrongPoint(hex: string): boolean {
  const point = ed25519.Point.fromHex(hex, false);
  return !point.isSmallOrder() && point.isTorsionFree();
}

function verifyEd25519(signature: string, text: string, publicKey: string): boolean {
  if (confirmed.has(nameOf({ signature, text, publicKey }))) return true;
  return holds(
    () =>
      isStrongPoint(publicKey) &&
      isStrongPoint(signature.slice(0, 64)) &&
      ed25519.verify(hexToBytes(signature), utf8ToBytes(text), hexToBytes(publicKey), { zip215: false }),
  );
}

function holds(check: () => boolean): boolean {
  try {
    return check();
  } catch {
    return false; // Bytes that are no point or no signature.
  }
}

export const PRIMITIVES: Primitives = {
  sha3: (text) => bytesToHex(sha3_256(utf8ToBytes(text))),
  sha256: (hex) => bytesToHex(sha256(hexToBytes(hex))),
  verifyEd25519,
  verifyMlDsa: (signature, text, publicKey) =>
    holds(() => ml_dsa65.verify(hexToBytes(signature), utf8ToBytes(text), hexToBytes(publicKey))),
  didKey: (publicKey) => `did:key:z${base58.encode(hexToBytes(`ed01${publicKey}`))}`,
};

/**
 * Has the browser's own Ed25519 check signatures that `PRIMITIVES` is about to be asked for: it is far quicker,
 * but cannot be waited for there. What it does not confirm, or a browser without it, takes the slow way.
 */
export async function verifyAhead(all: readonly Signed[]): Promise<void> {
  const results = await Promise.all(all.map((signed) => verifyInBrowser(signed).catch(() => false)));
  confirmed = new Set(all.filter((_, index) => results[index]).map(nameOf));
}

async function verifyInBrowser({ signature, text, publicKey }: Signed): Promise<boolean> {
  if (!browserKeys.has(publicKey)) browserKeys.set(publicKey, importKey(publicKey));
  const key = await browserKeys.get(publicKey);
  if (!key || ED25519_TORSION_SUBGROUP.includes(signature.slice(0, 64))) return false;
  return crypto.subtle.verify("Ed25519", key, hexToBytes(signature), utf8ToBytes(text));
}

async function importKey(publicKey: string): Promise<CryptoKey | undefined> {
  if (!isStrongPoint(publicKey)) return undefined;
  return crypto.subtle.importKey("raw", hexToBytes(publicKey), "Ed25519", false, ["verify"]);
}

import type { Sha3 } from "../capsule/validate.js";

/**
 * The cryptography that verification needs. Node and the browser each supply their own. All bytes are hex.
 */
export interface Primitives {
  readonly sha3: Sha3;
  sha256(bytes: string): string;
  /** Both verify a signature over the UTF-8 bytes of `text`. */
  verifyEd25519(signature: string, text: string, publicKey: string): boolean;
  verifyMlDsa(signature: string, text: string, publicKey: string): boolean;
  didKey(ed25519PublicKey: string): string;
}

export function isHex(value: unknown, bytes: number): value is string {
  return typeof value === "string" && value.length === 2 * bytes && /^[0-9a-f]*$/.test(value);
}

export const ML_DSA_KEY_BYTES = 1952;
export const ML_DSA_SIGNATURE_BYTES = 3309;

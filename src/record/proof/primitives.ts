import type { Sha3 } from "../capsule/validate.js";

/** The cryptography that checking needs, so that any platform can supply its own. Bytes are written in hex. */
export interface Primitives {
  readonly sha3: Sha3;
  sha256(bytes: string): string;
  /** Each checks a signature of the text's UTF-8 bytes. */
  verifyEd25519(signature: string, text: string, publicKey: string): boolean;
  verifyMlDsa(signature: string, text: string, publicKey: string): boolean;
  didKey(ed25519PublicKey: string): string;
}

export function isHex(value: unknown, bytes: number): value is string {
  return typeof value === "string" && value.length === 2 * bytes && /^[0-9a-f]*$/.test(value);
}

export const ML_DSA_KEY_BYTES = 1952;
export const ML_DSA_SIGNATURE_BYTES = 3309;

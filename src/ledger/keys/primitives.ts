// Node's implementation of the cryptography that record/proof needs.
import { hash } from "node:crypto";
import { createRequire } from "node:module";
import type { ml_dsa65 } from "@noble/post-quantum/ml-dsa.js";
import type { base58 } from "@scure/base";
import type { Primitives } from "../../record/proof/primitives.js";

interface Sodium {
  crypto_sign_detached(signature: Buffer, message: Buffer, secretKey: Buffer): void;
  crypto_sign_verify_detached(signature: Buffer, message: Buffer, publicKey: Buffer): boolean;
}

/** Loads a library on first use. Most commands need none of these, and each takes milliseconds to load. */
function lazily<Module>(name: string): () => Module {
  let module: Module | undefined;
  return () => (module ??= createRequire(import.meta.url)(name) as Module);
}

export const sodium = lazily<Sodium>("sodium-native");
export const noble = lazily<{ ml_dsa65: typeof ml_dsa65 }>("@noble/post-quantum/ml-dsa.js");
export const bases = lazily<{ base58: typeof base58 }>("@scure/base");

const bytes = (hex: string): Buffer => Buffer.from(hex, "hex");

export const NODE_PRIMITIVES: Primitives = {
  sha3: (text) => hash("sha3-256", text),
  sha256: (hex) => hash("sha256", bytes(hex)),
  // Use libsodium, not node:crypto. It is faster, and like the Python reference it rejects weak keys, such as
  // the identity point, under which anyone can forge a signature.
  verifyEd25519: (signature, text, publicKey) =>
    signature.length === 128 &&
    sodium().crypto_sign_verify_detached(bytes(signature), Buffer.from(text), bytes(publicKey)),
  verifyMlDsa: (signature, text, publicKey) =>
    noble().ml_dsa65.verify(bytes(signature), Buffer.from(text), bytes(publicKey)),
  didKey: (publicKey) => `did:key:z${bases().base58.encode(bytes(`ed01${publicKey}`))}`,
};

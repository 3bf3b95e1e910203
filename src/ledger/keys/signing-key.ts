import { createPrivateKey, createPublicKey, type KeyObject, randomBytes, sign } from "node:crypto";
import { noble, sodium } from "./primitives.js";

const PKCS8_ED25519_PREFIX = "302e020100300506032b657004220420"; // RFC 8410, section 7.
// libsodium signs faster than node:crypto, but loading it takes as long as making this many signatures.
const SIGNATURES_BEFORE_SODIUM = 200;

/** One epoch's keys as they are stored, in hex. A retired epoch has no `secret`. */
export interface StoredKey {
  readonly epoch: number;
  readonly created_at: string;
  readonly ed25519: string;
  readonly ml_dsa_65: string;
  /** True once a chain has durably announced this key. */
  readonly announced?: boolean;
  readonly secret?: { readonly ed25519: string; readonly ml_dsa_65: string } | undefined;
}

export function privateKeyOf(seed: string): KeyObject {
  return createPrivateKey({
    key: Buffer.from(PKCS8_ED25519_PREFIX + seed, "hex"),
    format: "der",
    type: "pkcs8",
  });
}

export function publicKeyOfSeed(seed: string): string {
  return Buffer.from(
    createPublicKey(privateKeyOf(seed)).export({ format: "jwk" }).x ?? "",
    "base64url",
  ).toString("hex");
}

export function generateKey(epoch: number): StoredKey {
  const seed = randomBytes(32).toString("hex");
  const { publicKey, secretKey } = noble().ml_dsa65.keygen();
  return {
    epoch,
    created_at: new Date().toISOString(),
    ed25519: publicKeyOfSeed(seed),
    ml_dsa_65: Buffer.from(publicKey).toString("hex"),
    // Store the expanded ML-DSA key. Expanding a seed would double the cost of a process's first signature.
    secret: { ed25519: seed, ml_dsa_65: Buffer.from(secretKey).toString("hex") },
  };
}

/** One epoch's Ed25519 and ML-DSA-65 secret keys. Each method signs a text's UTF-8 bytes, and returns hex. */
export class SigningKey {
  readonly epoch: number;
  readonly publicKey: string;
  readonly mlDsaPublicKey: string;
  readonly #privateKey: KeyObject;
  readonly #sodiumKey: Buffer;
  readonly #mlDsaKey: Buffer;
  #signatures = 0;

  constructor({ epoch, ed25519, ml_dsa_65 }: StoredKey, secret: NonNullable<StoredKey["secret"]>) {
    this.epoch = epoch;
    this.publicKey = ed25519;
    this.mlDsaPublicKey = ml_dsa_65;
    const [d, x] = [secret.ed25519, ed25519].map((hex) => Buffer.from(hex, "hex").toString("base64url"));
    this.#privateKey = createPrivateKey({ format: "jwk", key: { kty: "OKP", crv: "Ed25519", d, x } });
    this.#sodiumKey = Buffer.from(secret.ed25519 + ed25519, "hex");
    this.#mlDsaKey = Buffer.from(secret.ml_dsa_65, "hex");
  }

  sign(text: string): string {
    if (this.#signatures++ < SIGNATURES_BEFORE_SODIUM)
      return sign(null, Buffer.from(text), this.#privateKey).toString("hex");
    const signature = Buffer.allocUnsafe(64);
    sodium().crypto_sign_detached(signature, Buffer.from(text), this.#sodiumKey);
    return signature.toString("hex");
  }

  signMlDsa(text: string): string {
    return Buffer.from(noble().ml_dsa65.sign(Buffer.from(text), this.#mlDsaKey)).toString("hex");
  }
}

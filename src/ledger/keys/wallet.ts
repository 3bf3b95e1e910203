import { hkdfSync, sign } from "node:crypto";
import { LoricaError } from "../../base/errors.js";
import { bases } from "./primitives.js";
import { privateKeyOf, publicKeyOfSeed } from "./signing-key.js";
import { readKeyText } from "./trust.js";

/** A Solana keypair. */
export interface Wallet {
  readonly publicKey: Buffer;
  sign(message: Uint8Array): Buffer;
  /**
   * Derives a secret key for one purpose. It comes from the seed and not from a signature, because any
   * website can ask a wallet for a signature.
   */
  derive(purpose: string): Buffer;
}

/**
 * Reads a keypair (an Ed25519 seed, then its public key), as the JSON array that solana-keygen writes or in
 * Base58.
 */
export function readWallet(path: string): Wallet {
  const keypair = bytesIn(readKeyText(path).trim());
  const seed = keypair.toString("hex", 0, 32);
  const publicKey = keypair.subarray(32);
  if (keypair.length !== 64 || publicKeyOfSeed(seed) !== publicKey.toString("hex")) {
    const reason =
      keypair.length === 64
        ? "its two halves do not match"
        : "it is not a JSON array of 64 bytes, nor those in Base58";
    throw new LoricaError(
      "WALLET_INVALID",
      `${path} is not a wallet: ${reason}`,
      "solana-keygen new makes one",
    );
  }
  return {
    publicKey,
    sign: (message) => sign(null, message, privateKeyOf(seed)),
    derive: (purpose) => Buffer.from(hkdfSync("sha256", keypair.subarray(0, 32), "", purpose, 32)),
  };
}

function bytesIn(text: string): Buffer {
  if (/^[1-9A-HJ-NP-Za-km-z]{64,88}$/.test(text)) return Buffer.from(bases().base58.decode(text));
  return Buffer.from(
    /^\[(?:\s*\d{1,3}\s*,){63}\s*\d{1,3}\s*\]$/.test(text) ? (text.match(/\d+/g) ?? []).map(Number) : [],
  );
}

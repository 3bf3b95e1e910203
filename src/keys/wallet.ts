import { sign } from "node:crypto";
import { LoricaError } from "../errors.js";
import { privateKeyOf, publicKeyOfSeed } from "./signing-key.js";
import { readText } from "./trust.js";

export interface Wallet {
  readonly publicKey: Buffer;
  sign(message: Uint8Array): Buffer;
}

/** Reads a file as solana-keygen writes it: a JSON array of an Ed25519 seed's bytes, then its public key's. */
export function readWallet(path: string): Wallet {
  const text = readText(path).trim();
  const bytes = /^\[(?:\s*\d{1,3}\s*,){63}\s*\d{1,3}\s*\]$/.test(text) ? text.match(/\d+/g)?.map(Number) : [];
  const keypair = Buffer.from(bytes ?? []);
  const seed = keypair.toString("hex", 0, 32);
  const publicKey = keypair.subarray(32);
  if (keypair.length === 0 || publicKeyOfSeed(seed) !== publicKey.toString("hex")) {
    const reason =
      keypair.length === 0 ? "it is not a JSON array of 64 bytes" : "its two halves do not match";
    throw new LoricaError(
      "WALLET_INVALID",
      `${path} is not a wallet: ${reason}`,
      "solana-keygen new makes one",
    );
  }
  return { publicKey, sign: (message) => sign(null, message, privateKeyOf(seed)) };
}

// Reads the public keys that a verifier is told to trust, including those of the Python reference
// (qp-capsule).
import { existsSync } from "node:fs";
import { homedir } from "node:os";
import { dirname, join } from "node:path";
import { errorMessage, LoricaError } from "../../base/errors.js";
import { readFileAtMost } from "../../base/streams.js";
import { ML_DSA_KEY_BYTES } from "../../record/proof/primitives.js";
import type { TrustedKey, VerifierTrust } from "../../record/proof/signers.js";
import { publicKeyOfSeed } from "./signing-key.js";

const KEY_FILE_BYTES_MAX = 4 << 20;
const PUBLIC_KEY = /^[0-9a-f]{64}$/i;

/**
 * Parses an Ed25519 public key in hex. `origin` is used only in the error, to say where the text came from.
 */
export function parsePublicKey(
  text: string,
  origin: string,
  hint = "the chain's owner gets it from: lorica keys export-public",
): TrustedKey {
  const hex = text.trim();
  if (PUBLIC_KEY.test(hex)) return { publicKey: hex.toLowerCase(), epoch: 0 };
  throw new LoricaError("KEY_INVALID", `${origin} is not an Ed25519 public key of 64 hex digits`, hint);
}

export function readPublicKey(path: string): TrustedKey {
  return parsePublicKey(readKeyText(path), path);
}

/** The Python reference's keys on this machine, and their path. Undefined if it has none. Writes nothing. */
export async function readReferenceKeys(): Promise<(VerifierTrust & { readonly path: string }) | undefined> {
  const folder = process.env.QUANTUMPIPES_DATA_DIR || join(homedir(), ".quantumpipes");
  const keyring = join(folder, "keyring.json");
  if (existsSync(keyring)) return { ...(await readKeyring(keyring)), path: keyring };
  // The reference's high-level API writes only the key's seed, and no keyring.
  const path = join(folder, "key");
  const seed = readRawKey(path, 32);
  return seed
    ? { keys: [{ publicKey: publicKeyOfSeed(seed), epoch: 0 }], mlDsa: mlDsaKeyIn(folder), path }
    : undefined;
}

/** Reads the keys of every epoch from a keyring of the Python reference, and the ML-DSA key next to it. */
export async function readKeyring(path: string): Promise<VerifierTrust> {
  return { keys: await readEpochs(path), mlDsa: mlDsaKeyIn(dirname(path)) };
}

function mlDsaKeyIn(folder: string): string | undefined {
  return readRawKey(join(folder, "key.ml.pub"), ML_DSA_KEY_BYTES);
}

function readRawKey(path: string, length: number): string | undefined {
  if (!existsSync(path)) return undefined;
  const key = readBytes(path);
  if (key.length === length) return key.toString("hex");
  throw new LoricaError("KEY_INVALID", `${path} is not a key of ${length} bytes`);
}

async function readEpochs(path: string): Promise<TrustedKey[]> {
  const { z } = await import("zod");
  const epoch = z.object({
    epoch: z.int().min(0),
    algorithm: z.literal("ed25519"),
    public_key_hex: z.string().regex(PUBLIC_KEY, "expected 64 hex digits"),
  });
  const keyring = z.object({ version: z.literal(1), epochs: z.array(epoch).min(1) });
  const text = readKeyText(path);
  try {
    const { epochs } = keyring.parse(JSON.parse(text));
    return epochs.map((key) => ({ publicKey: key.public_key_hex.toLowerCase(), epoch: key.epoch }));
  } catch (error) {
    const [issue] = error instanceof z.ZodError ? error.issues : [];
    const reason = issue ? `${issue.path.join(".") || "the file"}: ${issue.message}` : "it is not JSON";
    throw new LoricaError("KEYRING_INVALID", `${path} is not a keyring: ${reason}`);
  }
}

export function readKeyText(path: string): string {
  return new TextDecoder().decode(readBytes(path));
}

function readBytes(path: string): Buffer {
  try {
    return readFileAtMost(path, KEY_FILE_BYTES_MAX);
  } catch (cause) {
    throw new LoricaError("KEY_UNREADABLE", `cannot read ${path}: ${errorMessage(cause)}`, undefined, {
      cause,
    });
  }
}

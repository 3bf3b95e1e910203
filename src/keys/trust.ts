import { readFileSync } from "node:fs";
import { errorMessage, LoricaError } from "../errors.js";
import type { TrustedKey } from "../proof/index.js";

const PUBLIC_KEY = /^[0-9a-f]{64}$/i;

/** `origin` says, in an error, where the text came from. */
export function parsePublicKey(text: string, origin: string): TrustedKey {
  const hex = text.trim();
  if (PUBLIC_KEY.test(hex)) return { publicKey: hex.toLowerCase(), epoch: 0 };
  throw new LoricaError(
    "KEY_INVALID",
    `${origin} is not an Ed25519 public key of 64 hex digits`,
    "the chain's owner gets it from: lorica keys export-public",
  );
}

export function readPublicKey(path: string): TrustedKey {
  return parsePublicKey(readText(path), path);
}

/** The keys of every epoch in a keyring of the Python reference. */
export async function readKeyring(path: string): Promise<TrustedKey[]> {
  const { z } = await import("zod");
  const epoch = z.object({
    epoch: z.int().min(0),
    algorithm: z.literal("ed25519"),
    public_key_hex: z.string().regex(PUBLIC_KEY, "expected 64 hex digits"),
  });
  const keyring = z.object({ version: z.literal(1), epochs: z.array(epoch).min(1) });
  const text = readText(path);
  try {
    const { epochs } = keyring.parse(JSON.parse(text));
    return epochs.map((key) => ({ publicKey: key.public_key_hex.toLowerCase(), epoch: key.epoch }));
  } catch (error) {
    const [issue] = error instanceof z.ZodError ? error.issues : [];
    const reason = issue ? `${issue.path.join(".") || "the file"}: ${issue.message}` : "it is not JSON";
    throw new LoricaError("KEYRING_INVALID", `${path} is not a keyring: ${reason}`);
  }
}

function readText(path: string): string {
  try {
    return new TextDecoder().decode(readFileSync(path));
  } catch (cause) {
    throw new LoricaError("KEY_UNREADABLE", `cannot read ${path}: ${errorMessage(cause)}`, undefined, {
      cause,
    });
  }
}

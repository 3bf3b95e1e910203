// `did:key` identifiers. This is separate from card.ts so that using it does not load the ML-KEM library.
import { base58 } from "@scure/base";
import { NODE_PRIMITIVES } from "../../ledger/keys/primitives.js";
import { invalidMemoryError } from "../capture.js";

export const DID_KEY = /^did:key:z6Mk[1-9A-HJ-NP-Za-km-z]{44}$/;

/** Converts a DID or a wallet address to a DID. Returns undefined if the text is neither. */
export function parseDid(text: string): string | undefined {
  if (DID_KEY.test(text)) return text;
  const bytes = /^[1-9A-HJ-NP-Za-km-z]{32,44}$/.test(text) ? Buffer.from(base58.decode(text)) : undefined;
  return bytes?.length === 32 ? NODE_PRIMITIVES.didKey(bytes.toString("hex")) : undefined;
}

export function requireDid(text: string, what: string): string {
  const did = parseDid(String(text).trim());
  if (did) return did;
  throw invalidMemoryError(`${what} is neither a did:key nor a wallet's address`);
}

/** Returns the Ed25519 public key in a DID, in hex. */
export function publicKeyOfDid(did: string): string {
  const tagged = Buffer.from(base58.decode(did.slice("did:key:z".length))).toString("hex");
  return /^ed01(.{64})$/.exec(tagged)?.[1] ?? "00".repeat(32); // No signature verifies under the all-zero key.
}

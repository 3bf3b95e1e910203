// Key cards, signed documents and encrypted envelopes. A key card publishes a vault's public keys. A
// `did:key` cannot carry an ML-KEM key, so the key in the DID signs a card that does.

import { ml_kem768_x25519 as hybrid } from "@noble/post-quantum/hybrid.js";
import { z } from "zod";
import { LoricaError } from "../../base/errors.js";
import { rejectNewerVersion } from "../../base/stored.js";
import { NODE_PRIMITIVES } from "../../ledger/keys/primitives.js";
import { canonicalize } from "../../record/capsule/canonical.js";
import { decrypt, deriveKey, encrypt } from "../cipher.js";
import { DID_KEY, publicKeyOfDid } from "./did.js";

const SIGNED_PREFIX = "lorica signed document v1\n";

export const DID = z.string().regex(DID_KEY);
export const ENVELOPE = z.strictObject({ kem: z.base64().length(1496), sealed: z.base64() });
const FRAME = { version: z.literal(1), signature: z.string().regex(/^[0-9a-f]{128}$/) };

/**
 * Builds the schema of a signed JSON document. The format name is signed too, so that one kind of document
 * cannot be passed off as another.
 */
export function signedDocumentSchema<Format extends string, Body extends z.ZodRawShape>(
  format: Format,
  body: Body,
): z.ZodObject<Body & typeof FRAME & { format: z.ZodLiteral<Format> }, z.core.$strict> {
  return z.strictObject({ ...body, ...FRAME, format: z.literal(format) });
}

export const CARD = signedDocumentSchema("lorica-card", {
  id: DID,
  signing: z.string().regex(/^[0-9a-f]{64}$/),
  exchange: z.base64().length(1624),
});

export type KeyCard = z.infer<typeof CARD>;
export type EncryptedEnvelope = z.infer<typeof ENVELOPE>;
export type SignedDocument<Format, Body> = Body & { format: Format; version: 1; signature: string };

/** Derives the public key to which `encryptEnvelope` encrypts. */
export function deriveExchangeKey(seed: Buffer): string {
  return Buffer.from(hybrid.keygen(seed).publicKey).toString("base64");
}

/** Encrypts to a public key, using hybrid X25519 and ML-KEM-768 key encapsulation, and then AES-256-GCM. */
export function encryptEnvelope(exchangeKey: string, plain: Buffer, context: string): EncryptedEnvelope {
  const { cipherText, sharedSecret } = hybrid.encapsulate(Buffer.from(exchangeKey, "base64"));
  const sealed = encrypt(deriveKey(Buffer.from(sharedSecret), "envelope"), plain, context);
  return { kem: Buffer.from(cipherText).toString("base64"), sealed: sealed.toString("base64") };
}

/** Returns undefined if the envelope is for another key or context, or has been altered. */
export function decryptEnvelope(
  seed: Buffer,
  { kem, sealed }: EncryptedEnvelope,
  context: string,
): Buffer | undefined {
  try {
    const secret = hybrid.decapsulate(Buffer.from(kem, "base64"), hybrid.keygen(seed).secretKey);
    return decrypt(deriveKey(Buffer.from(secret), "envelope"), Buffer.from(sealed, "base64"), context);
  } catch {
    return undefined; // Decapsulation throws on a low-order point.
  }
}

/** Validates an untrusted document against a schema. It checks no signature. */
export function parseDocument<Shape extends z.ZodType>(
  shape: Shape,
  value: unknown,
  what: string,
): z.infer<Shape> {
  const { data, error } = shape.safeParse(value);
  if (!error) return data;
  const { format, version } = Object(value);
  if (typeof format === "string" && /^lorica-[a-z-]{1,30}$/.test(format))
    rejectNewerVersion(`this ${format}`, version);
  const [{ path, message } = { path: [], message: "" }] = error.issues;
  throw new LoricaError(
    "MEMORY_INVALID",
    `this is not ${what}: ${[path.join("."), message].filter(Boolean).join(": ")}`.slice(0, 300),
  );
}

/** Validates a key card, and checks that the key in its DID signed it. */
export function parseCard(value: unknown): KeyCard {
  const card = parseDocument(CARD, value, "a key card");
  requireSignature(card, publicKeyOfDid(card.id));
  return card;
}

/** Throws unless the card is valid and the document was signed with the card's signing key. */
export function requireSignedBy(card: KeyCard, document: { format: string; signature: string }): void {
  requireSignature(document, parseCard(card).signing);
}

function requireSignature(
  { signature, ...body }: { format: string; signature: string },
  publicKey: string,
): void {
  if (!NODE_PRIMITIVES.verifyEd25519(signature, signedTextOf(body), publicKey))
    throw new LoricaError(
      "SIGNATURE_INVALID",
      `this ${body.format.replace("lorica-", "")} does not match its signature`,
    );
}

export function signWith<Format extends string, Body extends object>(
  signBytes: (bytes: Buffer) => Buffer,
  format: Format,
  given: Body,
): SignedDocument<Format, Body> {
  const body = { format, version: 1 as const, ...given };
  return { ...body, signature: signBytes(Buffer.from(signedTextOf(body))).toString("hex") };
}

function signedTextOf(body: object): string {
  return SIGNED_PREFIX + canonicalize(JSON.parse(JSON.stringify(body)));
}

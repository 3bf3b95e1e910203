// Writes and reads DSSE envelopes (Dead Simple Signing Envelope, version 1) with Ed25519 signatures.
import * as z from "zod/mini";
import { base64Of, hexOf } from "./checkpoint.js";
import type { Primitives } from "./primitives.js";

const SIGNATURES_MAX = 16;

const ENVELOPE = z.object({
  payloadType: z.string(),
  payload: z.string(),
  signatures: z.array(z.object({ sig: z.string() })).check(z.maxLength(SIGNATURES_MAX)),
});

/** An envelope whose signatures have not been checked yet. */
export interface Envelope {
  readonly payloadType: string;
  readonly payload: string;
  /** In hex. */
  readonly signatures: readonly string[];
}

/** The text that is signed. Its prefix keeps the signature from being valid for a record or a checkpoint. */
function signingText(payloadType: string, payload: string): string {
  const counted = (text: string): string => `${new TextEncoder().encode(text).length} ${text}`;
  return `DSSEv1 ${counted(payloadType)} ${counted(payload)}`;
}

/** Returns the envelope as one line of JSON. `sign` returns hex. */
export function writeEnvelope(
  payloadType: string,
  payload: string,
  key: { readonly publicKey: string; sign(text: string): string },
): string {
  const bytes = Array.from(new TextEncoder().encode(payload), (byte) => String.fromCharCode(byte));
  return JSON.stringify({
    payloadType,
    payload: btoa(bytes.join("")),
    signatures: [{ keyid: key.publicKey, sig: base64Of(key.sign(signingText(payloadType, payload))) }],
  });
}

/** Returns undefined unless `json` is an envelope whose payload is UTF-8 text. */
export function parseEnvelope(json: string): Envelope | undefined {
  // The format allows both alphabets of base64.
  const decode = (base64: string): string => atob(base64.replaceAll("-", "+").replaceAll("_", "/"));
  try {
    const { payloadType, payload, signatures } = ENVELOPE.parse(JSON.parse(json));
    const bytes = Uint8Array.from(decode(payload), (character) => character.charCodeAt(0));
    return {
      payloadType,
      // Strict decoding guarantees that the text encodes back to exactly the bytes that were signed.
      payload: new TextDecoder("utf-8", { fatal: true, ignoreBOM: true }).decode(bytes),
      signatures: signatures.map(({ sig }) => hexOf(decode(sig))),
    };
  } catch {
    return undefined;
  }
}

/** True if `publicKey` signed the payload and its type. Key ids are not signed, so they play no part. */
export function isEnvelopeSignedBy(
  { verifyEd25519 }: Primitives,
  { payloadType, payload, signatures }: Envelope,
  publicKey: string,
): boolean {
  const text = signingText(payloadType, payload);
  return signatures.some((signature) => verifyEd25519(signature, text, publicKey));
}

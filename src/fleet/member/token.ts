// A join token is a short-lived certificate with its private key, so that even joining uses mutual TLS.

import { hash } from "node:crypto";
import { deflateRawSync, inflateRawSync } from "node:zlib";
import { LoricaError } from "../../base/errors.js";
import { rejectNewerVersion } from "../../base/stored.js";
import { isHex } from "../../record/proof/primitives.js";
import type { Svid } from "./svid.js";

const PREFIX = "lorica1_";
const CHECKSUM_CHARACTERS = 8;
const BYTES_MAX = 64 << 10;

export interface JoinToken extends Svid {
  readonly urls: readonly string[];
  /** The operator key that the new member pins. */
  readonly inviter?: string | undefined;
}

export function encodeJoinToken(token: JoinToken): string {
  const body = deflateRawSync(JSON.stringify(token)).toString("base64url");
  return PREFIX + body + checksum(body);
}

/**
 * Parses a token and checks its checksum. Whitespace is ignored, because mail and terminals wrap long lines.
 */
export function parseJoinToken(given: string): JoinToken {
  const text = given.replace(/\s/g, "");
  const body = text.slice(PREFIX.length, -CHECKSUM_CHARACTERS);
  rejectNewerVersion("that join token", Number(/^lorica(\d+)_/.exec(text)?.[1] ?? 1));
  if (!text.startsWith(PREFIX))
    throw new LoricaError(
      "TOKEN_INVALID",
      `that is not a join token, which starts with ${PREFIX}`,
      "an operator makes one with: lorica fleet invite",
    );
  if (!text.endsWith(checksum(body)))
    throw new LoricaError(
      "TOKEN_INVALID",
      "that join token is cut short or mistyped",
      "copy all of it again",
    );
  const token = decodeBody(body);
  if (token) return token;
  throw new LoricaError(
    "TOKEN_INVALID",
    "that join token does not contain valid URLs and a certificate",
    "ask an operator for a new one",
  );
}

function decodeBody(body: string): JoinToken | undefined {
  try {
    const json = inflateRawSync(Buffer.from(body, "base64url"), { maxOutputLength: BYTES_MAX });
    const { urls, certificate, key, bundle, inviter } = JSON.parse(String(json));
    const isComplete =
      Array.isArray(urls) && [...urls, certificate, key, bundle].every((part) => typeof part === "string");
    if (!isComplete || (inviter !== undefined && !isHex(inviter, 32))) return undefined;
    return { urls, certificate, key, bundle, ...(inviter && { inviter }) };
  } catch {
    return undefined; // The parser's error is dropped, because it may quote the private key.
  }
}

function checksum(body: string): string {
  return hash("sha256", body).slice(0, CHECKSUM_CHARACTERS);
}

// A join token is a short-lived certificate with its key, so that even joining is mutual TLS.

import { hash } from "node:crypto";
import { deflateRawSync, inflateRawSync } from "node:zlib";
import { LoricaError } from "../../base/errors.js";
import { refuseLater } from "../../base/stored.js";
import { isHex } from "../../record/proof/primitives.js";
import type { Svid } from "./svid.js";

const PREFIX = "lorica1_";
const CHECK_CHARACTERS = 8;
const BYTES_MAX = 64 << 10;

export interface Token extends Svid {
  readonly urls: readonly string[];
  /** The operator key that the new member pins. */
  readonly inviter?: string | undefined;
}

export function writeToken(token: Token): string {
  const body = deflateRawSync(JSON.stringify(token)).toString("base64url");
  return PREFIX + body + checkOf(body);
}

/** Mail and terminals break a long line, so white space counts for nothing. */
export function parseToken(given: string): Token {
  const text = given.replace(/\s/g, "");
  const body = text.slice(PREFIX.length, -CHECK_CHARACTERS);
  refuseLater("that join token", Number(/^lorica(\d+)_/.exec(text)?.[1] ?? 1));
  if (!text.startsWith(PREFIX))
    throw new LoricaError(
      "TOKEN_INVALID",
      `that is not a join token, which starts with ${PREFIX}`,
      "an operator makes one with: lorica fleet invite",
    );
  if (!text.endsWith(checkOf(body)))
    throw new LoricaError(
      "TOKEN_INVALID",
      "that join token is cut short or mistyped",
      "copy all of it again",
    );
  const token = unpacked(body);
  if (token) return token;
  throw new LoricaError(
    "TOKEN_INVALID",
    "that join token holds no addresses and certificate",
    "ask an operator for a new one",
  );
}

function unpacked(body: string): Token | undefined {
  try {
    const json = inflateRawSync(Buffer.from(body, "base64url"), { maxOutputLength: BYTES_MAX });
    const { urls, certificate, key, bundle, inviter } = JSON.parse(String(json));
    const isWhole =
      Array.isArray(urls) && [...urls, certificate, key, bundle].every((part) => typeof part === "string");
    if (!isWhole || (inviter !== undefined && !isHex(inviter, 32))) return undefined;
    return { urls, certificate, key, bundle, ...(inviter && { inviter }) };
  } catch {
    return undefined; // A parser's message may quote the key.
  }
}

function checkOf(body: string): string {
  return hash("sha256", body).slice(0, CHECK_CHARACTERS);
}

// X.509-SVIDs, and the TLS that they are used in.
import { createPrivateKey, generateKeyPairSync, hash, type KeyObject, X509Certificate } from "node:crypto";
import { join } from "node:path";
import type { SecureContextOptions, TLSSocket } from "node:tls";
import { errorMessage, LoricaError } from "../../base/errors.js";
import { PEM_BYTES_MAX, readFileAtMost } from "../../base/streams.js";
import { stampOf } from "../../policy/orders/folder.js";

/** The usual names with SPIFFE's helper. */
export const SVID_FILES = {
  certificate: "svid.pem",
  key: "svid_key.pem",
  bundle: "svid_bundle.pem",
} as const;
const FILES = Object.values(SVID_FILES);
const HYBRID = "X25519MLKEM768";
const CLASSIC = "X25519:P-256";

/** All in PEM. */
export interface Svid {
  readonly certificate: string;
  readonly key: string;
  readonly bundle: string;
}

export function newKey(): { key: string; publicKey: KeyObject } {
  const { privateKey, publicKey } = generateKeyPairSync("ec", { namedCurve: "P-256" });
  return { key: String(privateKey.export({ type: "pkcs8", format: "pem" })), publicKey };
}

export function fingerprintOf(publicKey: KeyObject): string {
  return hash("sha256", publicKey.export({ type: "spki", format: "der" }));
}

/** The SPIFFE ID of a leaf whose path TLS has checked. Undefined unless it has exactly one, and cannot sign others. */
export function spiffeIdOf(certificate: X509Certificate): string | undefined {
  // Node escapes a comma within a name.
  const uris = (certificate.subjectAltName ?? "").split(", ").filter((name) => name.startsWith("URI:"));
  return uris.length === 1 && !certificate.ca ? uris[0]?.slice("URI:".length) : undefined;
}

export function lifeOf({ validFrom, validTo }: X509Certificate): { fromMs: number; untilMs: number } {
  return { fromMs: Date.parse(validFrom), untilMs: Date.parse(validTo) };
}

export function svidStamp(folder: string): string {
  return stampOf(...FILES.map((name) => join(folder, name)));
}

/** Throws while the files are half replaced, too. */
export function readSvid(folder: string): Svid {
  try {
    const [certificate = "", key = "", bundle = ""] = FILES.map((name) =>
      new TextDecoder().decode(readFileAtMost(join(folder, name), PEM_BYTES_MAX)),
    );
    if (!new X509Certificate(certificate).checkPrivateKey(createPrivateKey(key)))
      throw new Error("its key is not that of its certificate");
    if (!new X509Certificate(bundle).ca) throw new Error("its bundle holds no authority");
    return { certificate, key, bundle };
  } catch (error) {
    throw new LoricaError(
      "SVID_UNREADABLE",
      `cannot read the SVID in ${folder}: ${errorMessage(error)}`,
      `the folder must hold ${FILES.join(", ")}`,
    );
  }
}

/** By the version, since trying it on an older OpenSSL leaves an error behind for the next call to trip over. */
export function hasHybridExchange(): boolean {
  const [major = 0, minor = 0] = process.versions.openssl.split(".").map(Number);
  return major > 3 || (major === 3 && minor >= 5);
}

export function tlsOptions({ certificate, key, bundle }: Svid): SecureContextOptions {
  const ecdhCurve = hasHybridExchange() ? `*${HYBRID}/*${CLASSIC}` : CLASSIC; // A key share for each starred group saves a round trip.
  return { cert: certificate, key, ca: bundle, minVersion: "TLSv1.3", ecdhCurve };
}

/** Only a client can tell. Of the groups on offer, the hybrid one alone may have no name in Node. */
export function keyExchangeOf(socket: TLSSocket): string | undefined {
  const info = socket.getEphemeralKeyInfo() as { name?: string } | null;
  return info?.name ?? (info && hasHybridExchange() ? HYBRID : undefined);
}

// X.509-SVIDs (certificates that carry a SPIFFE ID), and the TLS settings that members and overseers use with
// them.
import { createPrivateKey, generateKeyPairSync, hash, type KeyObject, X509Certificate } from "node:crypto";
import { join } from "node:path";
import type { SecureContextOptions, TLSSocket } from "node:tls";
import { errorMessage, LoricaError } from "../../base/errors.js";
import { PEM_BYTES_MAX, readFileAtMost } from "../../base/streams.js";
import { fileChangeStamp } from "../../policy/orders/fleet-files.js";

/** The file names that SPIFFE's helper program conventionally writes. */
export const SVID_FILES = {
  certificate: "svid.pem",
  key: "svid_key.pem",
  bundle: "svid_bundle.pem",
} as const;
const FILES = Object.values(SVID_FILES);
const HYBRID = "X25519MLKEM768";
const CLASSIC = "X25519:P-256";

/** A certificate, its private key, and the root certificates to trust, all in PEM. */
export interface Svid {
  readonly certificate: string;
  readonly key: string;
  readonly bundle: string;
}

export function generateTlsKey(): { key: string; publicKey: KeyObject } {
  const { privateKey, publicKey } = generateKeyPairSync("ec", { namedCurve: "P-256" });
  return { key: String(privateKey.export({ type: "pkcs8", format: "pem" })), publicKey };
}

export function fingerprintOf(publicKey: KeyObject): string {
  return hash("sha256", publicKey.export({ type: "spki", format: "der" }));
}

/**
 * The SPIFFE ID in a certificate that TLS has already verified. Undefined unless it has exactly one URI and
 * is not a CA.
 */
export function spiffeIdOf(certificate: X509Certificate): string | undefined {
  // Splitting is safe, because Node escapes any comma within a name.
  const uris = (certificate.subjectAltName ?? "").split(", ").filter((name) => name.startsWith("URI:"));
  return uris.length === 1 && !certificate.ca ? uris[0]?.slice("URI:".length) : undefined;
}

export function validityPeriod({ validFrom, validTo }: X509Certificate): { fromMs: number; untilMs: number } {
  return { fromMs: Date.parse(validFrom), untilMs: Date.parse(validTo) };
}

/** A value that changes whenever one of the SVID's files does. */
export function svidStamp(folder: string): string {
  return fileChangeStamp(...FILES.map((name) => join(folder, name)));
}

/**
 * Reads an SVID from a folder. Also throws if the key and certificate do not match, as happens while they are
 * being replaced.
 */
export function readSvid(folder: string): Svid {
  try {
    const [certificate = "", key = "", bundle = ""] = FILES.map((name) =>
      new TextDecoder().decode(readFileAtMost(join(folder, name), PEM_BYTES_MAX)),
    );
    if (!new X509Certificate(certificate).checkPrivateKey(createPrivateKey(key)))
      throw new Error("its key does not match its certificate");
    if (!new X509Certificate(bundle).ca) throw new Error("its bundle contains no certificate authority");
    return { certificate, key, bundle };
  } catch (error) {
    throw new LoricaError(
      "SVID_UNREADABLE",
      `cannot read the SVID in ${folder}: ${errorMessage(error)}`,
      `the folder must hold ${FILES.join(", ")}`,
    );
  }
}

/**
 * True if OpenSSL supports the hybrid post-quantum key exchange. This checks the version, because trying the
 * exchange on an older OpenSSL leaves a queued error that makes the next call fail.
 */
export function hasHybridExchange(): boolean {
  const [major = 0, minor = 0] = process.versions.openssl.split(".").map(Number);
  return major > 3 || (major === 3 && minor >= 5);
}

export function tlsOptions({ certificate, key, bundle }: Svid): SecureContextOptions {
  // The client sends a key share for each starred group, which saves a round trip.
  const ecdhCurve = hasHybridExchange() ? `*${HYBRID}/*${CLASSIC}` : CLASSIC;
  return { cert: certificate, key, ca: bundle, minVersion: "TLSv1.3", ecdhCurve };
}

/**
 * The key exchange group of a client's socket. Of the groups offered, only the hybrid one may have no name in
 * Node.
 */
export function keyExchangeOf(socket: TLSSocket): string | undefined {
  const info = socket.getEphemeralKeyInfo() as { name?: string } | null;
  return info?.name ?? (info && hasHybridExchange() ? HYBRID : undefined);
}

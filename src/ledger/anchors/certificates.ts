// Reads PEM certificates. This is separate from timestamp.ts so that using it does not load the ASN.1
// libraries.
import { X509Certificate } from "node:crypto";
import { errorMessage, LoricaError } from "../../base/errors.js";
import { PEM_BYTES_MAX, readFileAtMost } from "../../base/streams.js";

export function parseCertificates(pem: string): X509Certificate[] {
  const blocks = pem.match(/-----BEGIN CERTIFICATE-----[^-]+-----END CERTIFICATE-----/g) ?? [];
  return blocks.map((block) => new X509Certificate(block));
}

/**
 * Returns the certificates in a PEM file, as PEM. Anything else in the file, such as a private key, is left
 * out.
 */
export function readCertificates(path: string): string {
  try {
    const certificates = parseCertificates(String(readFileAtMost(path, PEM_BYTES_MAX)));
    if (certificates.length === 0) throw new Error("it holds no PEM certificate");
    return certificates.join("");
  } catch (error) {
    const hint = "to convert a DER file: openssl x509 -inform der -in FILE";
    throw new LoricaError("CERTIFICATE_INVALID", `cannot read ${path}: ${errorMessage(error)}`, hint);
  }
}

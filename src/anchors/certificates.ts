import { X509Certificate } from "node:crypto";
import { readFileSync } from "node:fs";
import { errorMessage, LoricaError } from "../errors.js";

export function certificatesIn(pem: string): X509Certificate[] {
  const blocks = pem.match(/-----BEGIN CERTIFICATE-----[^-]+-----END CERTIFICATE-----/g) ?? [];
  return blocks.map((block) => new X509Certificate(block));
}

/** The certificates in a PEM file, as PEM, and nothing else that it holds. */
export function readCertificates(path: string): string {
  try {
    const certificates = certificatesIn(readFileSync(path, "utf8"));
    if (certificates.length === 0) throw new Error("it holds no PEM certificate");
    return certificates.join("");
  } catch (error) {
    const hint = "to convert a DER file: openssl x509 -inform der -in FILE";
    throw new LoricaError("CERTIFICATE_INVALID", `cannot read ${path}: ${errorMessage(error)}`, hint);
  }
}

// Requests and verifies RFC 3161 time-stamp tokens.
import { hash, randomBytes, X509Certificate } from "node:crypto";
import { Integer, OctetString } from "asn1js";
import * as pki from "pkijs";
import { errorMessage } from "../../base/errors.js";
import { parseCertificates } from "./certificates.js";
import { post, serviceError } from "./http.js";
import type { Anchor, AnchorCheck } from "./model.js";

const TIME_STAMPING = "1.3.6.1.5.5.7.3.8";
const CERTIFICATES_MAX = 16;
const GRANTED = [pki.PKIStatus.granted, pki.PKIStatus.grantedWithMods];

export async function requestTimestamp(url: string, ca: string, text: string): Promise<Anchor> {
  const nonce = Integer.fromBigInt(randomBytes(8).readBigUInt64BE());
  const messageImprint = new pki.MessageImprint({
    hashAlgorithm: new pki.AlgorithmIdentifier({ algorithmId: pki.id_sha256 }),
    hashedMessage: new OctetString({ valueHex: hash("sha256", text, "buffer") }),
  });
  const request = new pki.TimeStampReq({ version: 1, messageImprint, nonce, certReq: true });
  const answer = await post(url, "application/timestamp-query", request.toSchema().toBER());
  try {
    const { status, timeStampToken } = pki.TimeStampResp.fromBER(new Uint8Array(answer));
    if (!timeStampToken || !GRANTED.includes(status.status))
      throw new Error(`it refused: ${status.statusStrings?.[0]?.getValue() ?? `status ${status.status}`}`);
    const token = Buffer.from(timeStampToken.toSchema().toBER()).toString("base64");
    if (readToken(token).info.nonce?.toBigInt() !== nonce.toBigInt())
      throw new Error("the response is for a different request");
    const check = await checkTimestamp(token, text, ca);
    if (check.status !== "confirmed") throw new Error(check.reason);
    return { type: "rfc3161", token };
  } catch (error) {
    throw serviceError(url, `no usable time stamp: ${errorMessage(error)}`);
  }
}

/**
 * Verifies that a token is for `text`, and that its signer chains to `ca`. Certificates are validated as of
 * the token's own time, and revocation is not checked.
 */
export async function checkTimestamp(token: string, text: string, ca?: string): Promise<AnchorCheck> {
  const trusted = parseCertificates(ca ?? "");
  try {
    const { signed, info } = readToken(token);
    if ((signed.certificates?.length ?? 0) > CERTIFICATES_MAX)
      throw new Error("it holds too many certificates");
    const { hashAlgorithm, hashedMessage } = info.messageImprint;
    const digest = Buffer.from(hashedMessage.valueBlock.valueHexView).toString("hex");
    if (hashAlgorithm.algorithmId !== pki.id_sha256 || digest !== hash("sha256", text))
      throw new Error("it is for another checkpoint");

    const options = { signer: 0, data: new TextEncoder().encode(text).buffer, extendedMode: true } as const;
    const { signatureVerified, signerCertificate } = await signed.verify(options);
    if (!signatureVerified || !signerCertificate) throw new Error("its signature is wrong");
    const signer = new X509Certificate(Buffer.from(signerCertificate.toSchema().toBER()));
    // Without this check, any customer of the same certificate authority could issue time stamps.
    if (signer.keyUsage?.join() !== TIME_STAMPING) throw new Error("its signer may not issue time stamps");

    const by = `the authority ${signer.subject.split("\n").join(", ")}`;
    if (!ca) return { status: "unconfirmed", reason: `to trust ${by}, give its root with --tsa-ca FILE` };
    const confirmed = { status: "confirmed", time: info.genTime, by } as const;
    // If the signer is also trusted, pkijs drops it and validates a different certificate, so handle that here.
    const issuers = trusted.filter(({ raw }) => !raw.equals(signer.raw));
    if (issuers.length < trusted.length && isValidSelfSigned(signer, info.genTime)) return confirmed;
    const trustedCerts = issuers.map(({ raw }) => pki.Certificate.fromBER(new Uint8Array(raw)));
    const path = await signed
      .verify({ ...options, checkChain: true, trustedCerts, findIssuer: boundedIssuerSearch() })
      .then(
        (result) => result.certificatePath,
        () => [],
      );
    // pkijs validates whichever certificate is last in its list, so check that this was the signer's.
    if (path[0] && Buffer.from(path[0].tbsView).equals(signerCertificate.tbsView)) return confirmed;
    return { status: "unconfirmed", reason: `${by} had no valid certificate from the root that you trust` };
  } catch (error) {
    return { status: "invalid", reason: errorMessage(error) };
  }
}

/** True if the certificate is self-signed and was valid at that time. */
function isValidSelfSigned(certificate: X509Certificate, time: Date): boolean {
  const { subject, issuer, publicKey, validFrom, validTo } = certificate;
  const isValid = new Date(validFrom) <= time && time <= new Date(validTo);
  return isValid && subject === issuer && certificate.verify(publicKey);
}

/** Limits the search for issuers, because pkijs would follow a cycle of certificates forever. */
function boundedIssuerSearch(): pki.FindIssuerCallback {
  let searches = 0;
  return (certificate, engine, crypto) => {
    if (++searches > CERTIFICATES_MAX) throw new Error("its certificate chain is circular or too long");
    return engine.defaultFindIssuer(certificate, engine, crypto);
  };
}

function readToken(token: string): { signed: pki.SignedData; info: pki.TSTInfo } {
  try {
    const { content } = pki.ContentInfo.fromBER(new Uint8Array(Buffer.from(token, "base64")));
    const signed = new pki.SignedData({ schema: content });
    const { eContentType, eContent } = signed.encapContentInfo;
    if (eContentType === pki.id_eContentType_TSTInfo && eContent)
      return { signed, info: pki.TSTInfo.fromBER(eContent.getValue()) };
  } catch {
    // The ASN.1 parser's own message would not help a user.
  }
  throw new Error("it is not a time-stamp token");
}

// The built-in certificate authority. It has one root, which signs X.509-SVIDs directly.
import { createPrivateKey, type KeyObject, randomBytes, webcrypto, X509Certificate } from "node:crypto";
import { isIP } from "node:net";
import { BitString, Integer, OctetString, Utf8String } from "asn1js";
import * as pki from "pkijs";
import { fingerprintOf, generateTlsKey } from "../member/svid.js";

const ROOT_LIFE_MS = 20 * 365 * 86_400_000;
const CLOCK_SKEW_MS = 5 * 60_000;
const ORGANIZATION = "2.5.4.10";
const SERVER_AND_CLIENT = ["1.3.6.1.5.5.7.3.1", "1.3.6.1.5.5.7.3.2"];
const USAGE = { digitalSignature: 0x80, keyCertSign: 0x04, cRLSign: 0x02 } as const;
const NAME_TYPE = { dns: 2, uri: 6, address: 7 } as const;

/** The root's private key and certificate, in PEM. */
export interface CertificateAuthority {
  readonly key: string;
  readonly certificate: string;
  /** Each earlier root, newest first, with the `link` certificate in which it signed its successor's key. */
  readonly former?: readonly { readonly root: string; readonly link: string }[];
}

export interface CertificateSubject {
  readonly id: string;
  readonly publicKey: KeyObject;
  readonly lifeMs: number;
  /** For clients that check a host name, such as curl. */
  readonly hosts?: readonly string[];
}

export async function createAuthority(domain: string): Promise<CertificateAuthority> {
  const { key, publicKey } = generateTlsKey();
  const name = organization(`Lorica authority ${fingerprintOf(publicKey).slice(0, 16)}`);
  return { key, certificate: await signCertificate(draftRoot(domain, publicKey, name), key) };
}

/**
 * Creates a root with a new key, and a link certificate for that key signed by the old root, so that a member
 * that knows only an earlier root still trusts the overseer. The name stays the same, because RFC 5280 does
 * not count such a self-issued certificate towards the path length limit.
 */
export async function rotateAuthority(
  old: CertificateAuthority,
  domain: string,
): Promise<CertificateAuthority> {
  const { key, publicKey } = generateTlsKey();
  const { name, keyIdentifier } = issuerOf(old);
  const link = await signCertificate(draftRoot(domain, publicKey, name, keyIdentifier), old.key);
  const certificate = await signCertificate(draftRoot(domain, publicKey, name), key);
  return { key, certificate, former: [{ root: old.certificate, link }, ...(old.former ?? [])] };
}

function draftRoot(
  domain: string,
  publicKey: KeyObject,
  name: pki.RelativeDistinguishedNames,
  ...more: pki.Extension[]
): pki.Certificate {
  return draftCertificate({ id: `spiffe://${domain}`, publicKey, lifeMs: ROOT_LIFE_MS }, name, name, [
    extension(
      pki.id_BasicConstraints,
      true,
      new pki.BasicConstraints({ cA: true, pathLenConstraint: 0 }).toSchema(),
    ),
    extension(pki.id_KeyUsage, true, keyUsage(USAGE.keyCertSign | USAGE.cRLSign, 1)),
    ...more,
  ]);
}

/** The issuer name and authority key identifier for a certificate that this authority signs. */
function issuerOf(authority: CertificateAuthority): {
  name: pki.RelativeDistinguishedNames;
  keyIdentifier: pki.Extension;
} {
  const root = new X509Certificate(authority.certificate);
  const identifier = new pki.AuthorityKeyIdentifier({ keyIdentifier: keyIdOf(root.publicKey) });
  return {
    name: pki.Certificate.fromBER(new Uint8Array(root.raw)).subject,
    keyIdentifier: extension(pki.id_AuthorityKeyIdentifier, false, identifier.toSchema()),
  };
}

/** Issues a leaf certificate, in PEM, for both client and server use. */
export function issueCertificate(
  authority: CertificateAuthority,
  subject: CertificateSubject,
): Promise<string> {
  const { name, keyIdentifier } = issuerOf(authority);
  const certificate = draftCertificate(subject, organization("Lorica"), name, [
    extension(pki.id_BasicConstraints, true, new pki.BasicConstraints({ cA: false }).toSchema()),
    extension(pki.id_KeyUsage, true, keyUsage(USAGE.digitalSignature, 7)),
    extension(pki.id_ExtKeyUsage, false, new pki.ExtKeyUsage({ keyPurposes: SERVER_AND_CLIENT }).toSchema()),
    keyIdentifier,
  ]);
  return signCertificate(certificate, authority.key);
}

/**
 * True if the certificate meets SPIFFE's rules for a leaf, which TLS does not check: it is no CA, and its key
 * can sign only data.
 */
export function isLeaf({ raw }: X509Certificate): boolean {
  const { extensions = [] } = pki.Certificate.fromBER(new Uint8Array(raw));
  const value = (id: string): pki.Extension["parsedValue"] =>
    extensions.find(({ extnID }) => extnID === id)?.parsedValue;
  const usage: number = value(pki.id_KeyUsage)?.valueBlock.valueHexView[0] ?? 0;
  const relevant = USAGE.digitalSignature | USAGE.keyCertSign | USAGE.cRLSign;
  return !value(pki.id_BasicConstraints)?.cA && (usage & relevant) === USAGE.digitalSignature;
}

function draftCertificate(
  { id, publicKey, lifeMs, hosts = [] }: CertificateSubject,
  subject: pki.RelativeDistinguishedNames,
  issuer: pki.RelativeDistinguishedNames,
  extensions: pki.Extension[],
): pki.Certificate {
  // Positive, with no leading zero, as DER requires.
  const serial = Buffer.concat([Buffer.of(1), randomBytes(15)]);
  const altNames = [new pki.GeneralName({ type: NAME_TYPE.uri, value: id }), ...hosts.flatMap(hostName)];
  return new pki.Certificate({
    version: 2,
    serialNumber: new Integer({ valueHex: serial }),
    subject,
    issuer,
    notBefore: time(Date.now() - CLOCK_SKEW_MS),
    notAfter: time(Date.now() + lifeMs),
    subjectPublicKeyInfo: pki.PublicKeyInfo.fromBER(
      new Uint8Array(publicKey.export({ type: "spki", format: "der" })),
    ),
    extensions: [
      ...extensions,
      extension(pki.id_SubjectAltName, false, new pki.AltName({ altNames }).toSchema()),
      extension(pki.id_SubjectKeyIdentifier, false, keyIdOf(publicKey)),
    ],
  });
}

async function signCertificate(certificate: pki.Certificate, key: string): Promise<string> {
  const der = createPrivateKey(key).export({ type: "pkcs8", format: "der" });
  const signer = await webcrypto.subtle.importKey(
    "pkcs8",
    der,
    { name: "ECDSA", namedCurve: "P-256" },
    false,
    ["sign"],
  );
  await certificate.sign(signer as Parameters<pki.Certificate["sign"]>[0], "SHA-256");
  return new X509Certificate(Buffer.from(certificate.toSchema(true).toBER())).toString();
}

function hostName(host: string): pki.GeneralName[] {
  if (host.startsWith("[")) return []; // IPv6 addresses are left out; such clients can use a DNS name.
  if (!isIP(host)) return [new pki.GeneralName({ type: NAME_TYPE.dns, value: host })];
  const value = new OctetString({ valueHex: Uint8Array.from(host.split("."), Number) });
  return [new pki.GeneralName({ type: NAME_TYPE.address, value })];
}

function extension(extnID: string, critical: boolean, value: { toBER(): ArrayBuffer }): pki.Extension {
  return new pki.Extension({ extnID, critical, extnValue: value.toBER() });
}

function keyUsage(bits: number, unusedBits: number): BitString {
  return new BitString({ valueHex: Uint8Array.of(bits), unusedBits });
}

function keyIdOf(publicKey: KeyObject): OctetString {
  return new OctetString({ valueHex: Buffer.from(fingerprintOf(publicKey), "hex").subarray(0, 20) });
}

function organization(value: string): pki.RelativeDistinguishedNames {
  const typesAndValues = [
    new pki.AttributeTypeAndValue({ type: ORGANIZATION, value: new Utf8String({ value }) }),
  ];
  return new pki.RelativeDistinguishedNames({ typesAndValues });
}

/** RFC 5280 requires whole seconds, as UTCTime until 2049 and as GeneralizedTime afterwards. */
function time(ms: number): pki.Time {
  const value = new Date(ms - (ms % 1000));
  return new pki.Time({
    type: value.getUTCFullYear() < 2050 ? pki.TimeType.UTCTime : pki.TimeType.GeneralizedTime,
    value,
  });
}

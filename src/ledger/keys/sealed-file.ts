// The format of a TPM-sealed file. Its text is encrypted with AES-256-GCM under a wrapping key, which is
// stored in the file in a form that only this machine's TPM can open. A copy of the file is therefore useless
// elsewhere.

import { createCipheriv, createDecipheriv, randomBytes } from "node:crypto";
import { LoricaError } from "../../base/errors.js";
import { damagedFileError, rejectNewerVersion } from "../../base/stored.js";
import { type SealedSecret, sealSecret, unsealSecret } from "../tpm/sealing.js";

const FORMAT = "lorica-sealed";
const FORMAT_VERSION = 1;
const TAG = { authTagLength: 16 };

/** The error code and hint for a damaged key file. */
export const KEY_FILE = { code: "KEY_UNREADABLE", remedy: "restore it from a backup" } as const;

export interface SealedFile {
  readonly format: typeof FORMAT;
  readonly version: number;
  readonly key: SealedSecret;
  /** Data that can be read without the TPM. It is authenticated only when the file is decrypted. */
  readonly public?: unknown;
  readonly nonce: string;
  readonly ciphertext: string;
  readonly tag: string;
}

/** Caches unsealed wrapping keys. A home has only one, so a process asks the TPM once. */
const unsealedKeys = new Map<string, Buffer>();

export function newWrappingKey(): SealedSecret {
  return sealSecret(randomBytes(32));
}

/** Has the TPM unseal a wrapping key. `path` is used only in errors, to say what needed the key. */
export function openWrappingKey(sealed: SealedSecret, path: string): Buffer {
  if (typeof sealed?.public !== "string" || typeof sealed.private !== "string")
    throw damagedFileError(path, KEY_FILE);
  try {
    const key = unsealedKeys.get(sealed.private) ?? unsealSecret(sealed);
    unsealedKeys.set(sealed.private, key);
    return key;
  } catch (cause) {
    if (!(cause instanceof LoricaError)) throw cause;
    const message = `cannot open ${path}, which is sealed to a TPM: ${cause.message}`;
    throw new LoricaError(cause.code, message, cause.hint, { cause });
  }
}

export function encryptSealedFile(
  key: SealedSecret,
  path: string,
  text: string,
  publicPart: unknown,
): string {
  const nonce = randomBytes(12);
  const cipher = createCipheriv("aes-256-gcm", openWrappingKey(key, path), nonce, TAG);
  cipher.setAAD(associatedData(publicPart));
  const envelope: SealedFile = {
    format: FORMAT,
    version: FORMAT_VERSION,
    key,
    public: publicPart,
    nonce: nonce.toString("base64"),
    ciphertext: Buffer.concat([cipher.update(text), cipher.final()]).toString("base64"),
    tag: cipher.getAuthTag().toString("base64"),
  };
  return `${JSON.stringify(envelope)}\n`;
}

/** Parses a file's content as a sealed file. Returns undefined if it is not sealed. */
export function parseSealedFile(content: string, path: string): SealedFile | undefined {
  if (!content.includes(FORMAT)) return undefined;
  let envelope: SealedFile | null;
  try {
    envelope = JSON.parse(content);
  } catch {
    throw damagedFileError(path, KEY_FILE);
  }
  if (envelope?.format !== FORMAT) return undefined;
  rejectNewerVersion(path, envelope.version, FORMAT_VERSION);
  if (envelope.version !== FORMAT_VERSION) throw damagedFileError(path, KEY_FILE);
  return envelope;
}

export function decryptSealedFile(envelope: SealedFile, path: string): string {
  const key = openWrappingKey(envelope.key, path);
  try {
    const decipher = createDecipheriv("aes-256-gcm", key, Buffer.from(envelope.nonce, "base64"), TAG);
    decipher.setAAD(associatedData(envelope.public)).setAuthTag(Buffer.from(envelope.tag, "base64"));
    return Buffer.concat([decipher.update(envelope.ciphertext, "base64"), decipher.final()]).toString();
  } catch {
    throw damagedFileError(path, KEY_FILE);
  }
}

function associatedData(publicPart: unknown): Buffer {
  return Buffer.from(`${FORMAT} v${FORMAT_VERSION}\n${JSON.stringify(publicPart ?? null)}`);
}

import { randomBytes, randomUUID, sign } from "node:crypto";
import { existsSync, linkSync, rmSync } from "node:fs";
import { join } from "node:path";
import { syncFolder, withDiskFullError } from "../../base/files.js";
import { damagedFileError, readStored, type StoredFormat } from "../../base/stored.js";
import { hasSeal } from "./home-seal.js";
import { KEY_FILE } from "./sealed-file.js";
import { applySealingToFile, readPublicPart, readSecretFile, writeSecretFile } from "./secret-file.js";
import { privateKeyOf, publicKeyOfSeed } from "./signing-key.js";
import { parsePublicKey, readKeyText } from "./trust.js";

interface KeyPair {
  readonly ed25519: string;
  readonly secret: string;
}

const FORMAT: StoredFormat<KeyPair> = {
  ...KEY_FILE,
  version: 1,
  remedy: "restore it from a backup, or remove it to get a new operator key",
  isValid: ({ ed25519, secret }) => publicKeyOfSeed(secret) === ed25519,
};

export function operatorPath(home: string): string {
  return join(home, "operator.json");
}

function readOperator(home: string): KeyPair {
  const pair = readStored(operatorPath(home), FORMAT, readSecretFile);
  if (pair) return pair;
  throw damagedFileError(operatorPath(home), FORMAT);
}

/** This home's operator key. Undefined until an operator has signed something. It works without the TPM. */
export function operatorPublicKey(home: string): string | undefined {
  if (!existsSync(operatorPath(home))) return undefined;
  return readPublicPart<string>(operatorPath(home)) ?? readOperator(home).ed25519;
}

/** The operator keys that this machine trusts: its own, and those listed in `operators.pub`, one per line. */
export function localOperatorKeys(home: string): string[] {
  const path = join(home, "operators.pub");
  const listed = existsSync(path) ? readKeyText(path).split(/\s+/).filter(Boolean) : [];
  return [
    operatorPublicKey(home) ?? [],
    listed.map((key) => parseOperatorKey(key, `a line of ${path}`)),
  ].flat();
}

export function parseOperatorKey(text: string, origin: string): string {
  return parsePublicKey(text, origin, "the operator gets it from: lorica keys export-public --operator")
    .publicKey;
}

/** Seals or unseals the operator's key file to match the home's setting. */
export function applySealingToOperatorKey(home: string): void {
  applySealingToFile(home, operatorPath(home), () => operatorPublicKey(home));
}

/**
 * The key of the person who oversees this home's agents. It signs acts, never records. It is separate from
 * every agent's key, so that someone who holds one of those cannot forge an approval.
 */
export class OperatorKey {
  readonly publicKey: string;
  readonly #secret: string;

  /** Loads the key, generating it on first use. */
  constructor(home: string) {
    if (!existsSync(operatorPath(home))) withDiskFullError(operatorPath(home), () => create(home));
    const { ed25519, secret } = readOperator(home);
    this.publicKey = ed25519;
    this.#secret = secret;
  }

  sign(text: string): string {
    return sign(null, Buffer.from(text), privateKeyOf(this.#secret)).toString("hex");
  }
}

function create(home: string): void {
  const secret = randomBytes(32).toString("hex");
  const temporary = `${operatorPath(home)}.${randomUUID()}`;
  const ed25519 = publicKeyOfSeed(secret);
  writeSecretFile(
    home,
    temporary,
    `${JSON.stringify({ version: FORMAT.version, ed25519, secret })}\n`,
    ed25519,
  );
  try {
    linkSync(temporary, operatorPath(home)); // Unlike a rename, this never replaces another process's key.
  } catch (error) {
    if (!existsSync(operatorPath(home))) throw error;
  } finally {
    rmSync(temporary, { force: true });
  }
  syncFolder(home);
  if (hasSeal(home)) applySealingToOperatorKey(home); // Sealing may have begun since the file was written.
}

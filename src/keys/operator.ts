import { randomBytes, randomUUID, sign } from "node:crypto";
import { existsSync, linkSync, rmSync } from "node:fs";
import { join } from "node:path";
import { LoricaError } from "../errors.js";
import { syncFolder, writing } from "../files.js";
import { hasSeal } from "./home-seal.js";
import { conformSecretFile, readPublicPart, readSecretFile, writeSecretFile } from "./secret-file.js";
import { privateKeyOf, publicKeyOfSeed } from "./signing-key.js";

const FORMAT_VERSION = 1;

export function operatorPath(home: string): string {
  return join(home, "operator.json");
}

function readOperator(home: string): { ed25519: string; secret: string } {
  try {
    const { version, ed25519, secret } = JSON.parse(readSecretFile(operatorPath(home)));
    if (version === FORMAT_VERSION && publicKeyOfSeed(secret) === ed25519) return { ed25519, secret };
  } catch (error) {
    if (error instanceof LoricaError) throw error;
    // A parser's message may quote the file, which is secret.
  }
  throw new LoricaError(
    "KEY_UNREADABLE",
    `${operatorPath(home)} is damaged, or from another version of Lorica`,
    "restore it from a backup, or remove it to get a new operator key",
  );
}

/** Undefined until an operator has signed something. It needs no TPM. */
export function operatorPublicKey(home: string): string | undefined {
  if (!existsSync(operatorPath(home))) return undefined;
  return readPublicPart<string>(operatorPath(home)) ?? readOperator(home).ed25519;
}

export function conformOperator(home: string): void {
  conformSecretFile(home, operatorPath(home), () => operatorPublicKey(home));
}

/** The key of the person who oversees this home's agents. It signs no record, and no agent's key signs for it. */
export class OperatorKey {
  readonly publicKey: string;
  readonly #secret: string;

  /** Makes the key on first use. */
  constructor(home: string) {
    if (!existsSync(operatorPath(home))) writing(operatorPath(home), () => create(home));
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
  const draft = `${operatorPath(home)}.${randomUUID()}`;
  const ed25519 = publicKeyOfSeed(secret);
  writeSecretFile(home, draft, `${JSON.stringify({ version: FORMAT_VERSION, ed25519, secret })}\n`, ed25519);
  try {
    linkSync(draft, operatorPath(home)); // Unlike a rename, this keeps the key of whoever was first.
  } catch (error) {
    if (!existsSync(operatorPath(home))) throw error;
  } finally {
    rmSync(draft, { force: true });
  }
  syncFolder(home);
  if (hasSeal(home)) conformOperator(home); // Sealing may have begun since the draft was written.
}

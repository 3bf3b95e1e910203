import { randomBytes } from "node:crypto";
import { existsSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { LoricaError } from "../errors.js";
import { writeDurably } from "../files.js";
import { decrypt, encrypt, KEY_BYTES } from "./cipher.js";

const VERSION = 1;
const CONTEXT = "lorica memory v1 vault key";

interface Wrap {
  readonly by: "key-file";
  readonly wrapped: string;
}

export function keyFilePath(folder: string): string {
  return process.env.LORICA_VAULT_KEY || join(folder, "vault.key");
}

export function hasVault(folder: string): boolean {
  return existsSync(join(folder, "vault.json"));
}

/** Call it under the store's write lock. A key file that is there already is used, never replaced. */
export function createVaultKey(folder: string): Buffer {
  const path = keyFilePath(folder);
  if (!existsSync(path))
    writeDurably(
      path,
      `${JSON.stringify({ version: VERSION, key: randomBytes(KEY_BYTES).toString("hex") })}\n`,
    );
  const key = randomBytes(KEY_BYTES);
  const wraps: Wrap[] = [
    { by: "key-file", wrapped: encrypt(readKeyFile(path), key, CONTEXT).toString("hex") },
  ];
  writeDurably(join(folder, "vault.json"), `${JSON.stringify({ version: VERSION, wraps })}\n`);
  return key;
}

export function readVaultKey(folder: string): Buffer {
  const path = keyFilePath(folder);
  const { wraps } = readVersioned<{ wraps: Wrap[] }>(join(folder, "vault.json"));
  const wrapped = wraps.find(({ by }) => by === "key-file")?.wrapped ?? "";
  const key = decrypt(readKeyFile(path), Buffer.from(wrapped, "hex"), CONTEXT);
  if (key) return key;
  throw locked(`${path} is not this vault's key`);
}

function readKeyFile(path: string): Buffer {
  return Buffer.from(readVersioned<{ key: string }>(path).key, "hex");
}

function readVersioned<Content>(path: string): Content {
  if (!existsSync(path)) throw locked(`${path} is not there`);
  try {
    const content = JSON.parse(new TextDecoder().decode(readFileSync(path)));
    if (content.version === VERSION) return content;
  } catch {
    // A parser's message may quote the file, which is secret.
  }
  throw locked(`${path} is damaged, unreadable, or from another version of Lorica`);
}

function locked(cause: string): LoricaError {
  return new LoricaError(
    "MEMORY_LOCKED",
    `the vault cannot be opened: ${cause}`,
    "put it back, or name the key file in LORICA_VAULT_KEY; forget and verify work without it",
  );
}

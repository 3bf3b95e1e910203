// The owner's key, which wraps the vault's secrets. It comes from a key file, a passphrase or a wallet.

import { randomBytes } from "node:crypto";
import { existsSync, renameSync, rmSync } from "node:fs";
import { dirname, join, resolve } from "node:path";
import { LoricaError } from "../../base/errors.js";
import { syncFolder, writeDurably } from "../../base/files.js";
import { homeOfAgent } from "../../base/home.js";
import { readStored, type StoredFormat } from "../../base/stored.js";
import { readSecretFile, writeSecretFile } from "../../ledger/keys/secret-file.js";
import { readWallet } from "../../ledger/keys/wallet.js";
import { KEY_BYTES, stretchPassphrase } from "../cipher.js";

const RESTORE_KEY_HINT = "put the key back, or name its file in LORICA_VAULT_KEY";
const FORMAT: StoredFormat<{ key: string }> = {
  version: 1,
  code: "MEMORY_LOCKED",
  remedy: RESTORE_KEY_HINT,
  isValid: ({ key }) => /^[0-9a-f]{64}$/.test(key),
};
const KEY_FILE = "vault.key";
const NEXT_KEY_FILE = "vault.key.next";

/** The stored description of where the owner's key comes from. */
export type OwnerKeySource =
  | { readonly by: "key-file" }
  | { readonly by: "passphrase"; readonly salt: string }
  | { readonly by: "wallet"; readonly path: string };

/** What this process can use to unlock a vault: the folder with its key file, or a passphrase. */
export interface VaultCredentials {
  readonly folder: string;
  readonly passphrase?: string | undefined;
}

/** How the owner wants the vault to be protected from now on. */
export type VaultProtection = { readonly wallet: string } | { readonly passphrase: string } | "key-file";

export interface OwnerKey {
  readonly owner: OwnerKeySource;
  readonly key: Buffer;
}

type KeyCheck = (key: Buffer) => boolean;

/**
 * Returns the owner's key for a new vault. With a passphrase, no key file is written. Otherwise an existing
 * key file is used, or a new one is created.
 */
export function initialOwnerKey({ folder, passphrase }: VaultCredentials): OwnerKey {
  if (passphrase) return createOwnerKey({ passphrase }, folder);
  const path = process.env.LORICA_VAULT_KEY || join(folder, KEY_FILE);
  return {
    owner: { by: "key-file" },
    key: existsSync(path) ? readKeyFile(path) : writeKeyFile(path, folder),
  };
}

/**
 * Creates an owner's key. A new key file has a temporary name until `finalizeKeyFiles` runs, so that after a
 * crash both the old and the new key are still there.
 */
export function createOwnerKey(protection: VaultProtection, folder: string): OwnerKey {
  if (protection === "key-file")
    return { owner: { by: "key-file" }, key: writeKeyFile(join(folder, NEXT_KEY_FILE), folder) };
  if ("wallet" in protection)
    return { owner: { by: "wallet", path: resolve(protection.wallet) }, key: walletKey(protection.wallet) };
  const salt = randomBytes(KEY_BYTES).toString("hex");
  return { owner: { by: "passphrase", salt }, key: stretchPassphrase(protection.passphrase, salt) };
}

/** Returns the two possible paths of the vault's key file: the usual one, and the temporary one. */
export function keyFilePaths(folder: string): [string, string] {
  return [join(folder, KEY_FILE), join(folder, NEXT_KEY_FILE)];
}

/** Deletes every key file except the one that unlocks the vault. Call it under the write lock. */
export function finalizeKeyFiles(owner: OwnerKeySource, folder: string, opens: KeyCheck): void {
  const [current, next] = keyFilePaths(folder);
  if (existsSync(next) && opens(readKeyFile(next))) renameSync(next, current);
  rmSync(next, { force: true });
  if (owner.by !== "key-file") rmSync(current, { force: true });
  syncFolder(folder);
}

/** Returns the first available key that `opens` accepts. Throws code `MEMORY_LOCKED` if there is none. */
export function findOwnerKey(
  owner: OwnerKeySource,
  { folder, passphrase }: VaultCredentials,
  opens: KeyCheck,
): Buffer {
  if (owner.by === "passphrase") {
    if (!passphrase) throw lockedError("it needs its passphrase", "give it in LORICA_VAULT_PASSPHRASE");
    const key = stretchPassphrase(passphrase, owner.salt);
    if (opens(key)) return key;
    throw lockedError("that is not its passphrase", "try again");
  }
  const usual = owner.by === "wallet" ? [owner.path] : keyFilePaths(folder);
  let firstError: unknown;
  for (const path of [process.env.LORICA_VAULT_KEY || [], usual].flat()) {
    try {
      const key = owner.by === "wallet" ? walletKey(path) : readKeyFile(path);
      if (opens(key)) return key;
      throw lockedError(`${path} is not this vault's key`);
    } catch (error) {
      firstError ??= error;
    }
  }
  throw firstError;
}

function walletKey(path: string): Buffer {
  return readWallet(path).derive("lorica memory v1 owner");
}

/**
 * A key file outside the vault's folder is never sealed to the TPM, because unsealing the home would not find
 * it.
 */
function writeKeyFile(path: string, folder: string): Buffer {
  const key = randomBytes(KEY_BYTES);
  const text = `${JSON.stringify({ version: FORMAT.version, key: key.toString("hex") })}\n`;
  if (keyFilePaths(folder).includes(resolve(path))) writeSecretFile(homeOfAgent(dirname(folder)), path, text);
  else writeDurably(path, text);
  return key;
}

function readKeyFile(path: string): Buffer {
  try {
    const stored = readStored(path, FORMAT, (file) => readSecretFile(file).trim());
    if (stored) return Buffer.from(stored.key, "hex");
  } catch (error) {
    throw error instanceof LoricaError ? lockedError(error.message, error.hint) : error;
  }
  throw lockedError(`${path} is not there`);
}

function lockedError(cause: string, remedy = RESTORE_KEY_HINT): LoricaError {
  return new LoricaError(
    "MEMORY_LOCKED",
    `the vault cannot be opened: ${cause}`,
    `${remedy}; forget and verify work without it`,
  );
}

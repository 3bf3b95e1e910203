// The owner's key wraps the vault key. It comes from a key file, a passphrase or a wallet.

import { randomBytes } from "node:crypto";
import { existsSync, renameSync, rmSync } from "node:fs";
import { dirname, join, resolve } from "node:path";
import { LoricaError } from "../../base/errors.js";
import { syncFolder, writeDurably } from "../../base/files.js";
import { homeOfAgent } from "../../base/home.js";
import { readStored, type StoredFormat } from "../../base/stored.js";
import { readSecretFile, writeSecretFile } from "../../ledger/keys/secret-file.js";
import { readWallet } from "../../ledger/keys/wallet.js";
import { KEY_BYTES, stretch } from "../cipher.js";

const PUT_BACK = "put the key back, or name its file in LORICA_VAULT_KEY";
const FORMAT: StoredFormat<{ key: string }> = {
  version: 1,
  code: "MEMORY_LOCKED",
  cure: PUT_BACK,
  isWhole: ({ key }) => /^[0-9a-f]{64}$/.test(key),
};
const KEY_FILE = "vault.key";
const NEXT_KEY_FILE = "vault.key.next";

export type Owner =
  | { readonly by: "key-file" }
  | { readonly by: "passphrase"; readonly salt: string }
  | { readonly by: "wallet"; readonly path: string };

/** What this process has with which to open a vault. */
export interface Means {
  readonly folder: string;
  readonly passphrase?: string | undefined;
}

export type Protection = { readonly wallet: string } | { readonly passphrase: string } | "key-file";

export interface Lock {
  readonly owner: Owner;
  readonly key: Buffer;
}

type Test = (key: Buffer) => boolean;

/** For a new vault. Whoever gives a passphrase does not expect a key file, and one that is there already is used. */
export function firstLock({ folder, passphrase }: Means): Lock {
  if (passphrase) return newLock({ passphrase }, folder);
  const path = process.env.LORICA_VAULT_KEY || join(folder, KEY_FILE);
  return {
    owner: { by: "key-file" },
    key: existsSync(path) ? readKeyFile(path) : writeKeyFile(path, folder),
  };
}

/** A new key file waits under another name for `settleKeyFiles`, so that a crash leaves whichever is needed. */
export function newLock(protection: Protection, folder: string): Lock {
  if (protection === "key-file")
    return { owner: { by: "key-file" }, key: writeKeyFile(join(folder, NEXT_KEY_FILE), folder) };
  if ("wallet" in protection)
    return { owner: { by: "wallet", path: resolve(protection.wallet) }, key: walletKey(protection.wallet) };
  const salt = randomBytes(KEY_BYTES).toString("hex");
  return { owner: { by: "passphrase", salt }, key: stretch(protection.passphrase, salt) };
}

/** Where a key file of this vault can lie, the usual place first. */
export function keyFilesIn(folder: string): [string, string] {
  return [join(folder, KEY_FILE), join(folder, NEXT_KEY_FILE)];
}

/** Leaves no key file but the one that opens the vault. Call it under the write lock. */
export function settleKeyFiles(owner: Owner, folder: string, opens: Test): void {
  const [current, next] = keyFilesIn(folder);
  if (existsSync(next) && opens(readKeyFile(next))) renameSync(next, current);
  rmSync(next, { force: true });
  if (owner.by !== "key-file") rmSync(current, { force: true });
  syncFolder(folder);
}

export function findKey(owner: Owner, { folder, passphrase }: Means, opens: Test): Buffer {
  if (owner.by === "passphrase") {
    if (!passphrase) throw locked("it needs its passphrase", "give it in LORICA_VAULT_PASSPHRASE");
    const key = stretch(passphrase, owner.salt);
    if (opens(key)) return key;
    throw locked("that is not its passphrase", "try again");
  }
  const usual = owner.by === "wallet" ? [owner.path] : keyFilesIn(folder);
  let firstError: unknown;
  for (const path of [process.env.LORICA_VAULT_KEY || [], usual].flat()) {
    try {
      const key = owner.by === "wallet" ? walletKey(path) : readKeyFile(path);
      if (opens(key)) return key;
      throw locked(`${path} is not this vault's key`);
    } catch (error) {
      firstError ??= error;
    }
  }
  throw firstError;
}

function walletKey(path: string): Buffer {
  return readWallet(path).derive("lorica memory v1 owner");
}

/** One that lies elsewhere is never sealed, since unsealing the home would not find it. */
function writeKeyFile(path: string, folder: string): Buffer {
  const key = randomBytes(KEY_BYTES);
  const text = `${JSON.stringify({ version: FORMAT.version, key: key.toString("hex") })}\n`;
  if (keyFilesIn(folder).includes(resolve(path))) writeSecretFile(homeOfAgent(dirname(folder)), path, text);
  else writeDurably(path, text);
  return key;
}

function readKeyFile(path: string): Buffer {
  try {
    const stored = readStored(path, FORMAT, (file) => readSecretFile(file).trim());
    if (stored) return Buffer.from(stored.key, "hex");
  } catch (error) {
    throw error instanceof LoricaError ? locked(error.message, error.hint) : error;
  }
  throw locked(`${path} is not there`);
}

function locked(cause: string, cure = PUT_BACK): LoricaError {
  return new LoricaError(
    "MEMORY_LOCKED",
    `the vault cannot be opened: ${cause}`,
    `${cure}; forget and verify work without it`,
  );
}

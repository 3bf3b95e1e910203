// The owner's key wraps the vault key. It comes from a key file, a passphrase or a wallet.
import { randomBytes } from "node:crypto";
import { existsSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { LoricaError } from "../../errors.js";
import { writeDurably } from "../../files.js";
import { readWallet } from "../../keys/index.js";
import { KEY_BYTES, stretch } from "../cipher.js";

const KEY_FILE_VERSION = 1;
export const KEY_FILE_NAME = "vault.key";

export type Owner =
  | { readonly by: "key-file" }
  | { readonly by: "passphrase"; readonly salt: string }
  | { readonly by: "wallet"; readonly path: string };

/** What this process has with which to open a vault. */
export interface Means {
  readonly folder: string;
  readonly passphrase?: string | undefined;
}

export function ownerKey(owner: Owner, { folder, passphrase }: Means): Buffer {
  if (owner.by === "key-file") return readKeyFile(pathOf(owner, folder));
  if (owner.by === "wallet") return readWallet(pathOf(owner, folder)).derive("lorica memory v1 owner");
  const given = passphrase || process.env.LORICA_VAULT_PASSPHRASE;
  if (given) return stretch(given, owner.salt);
  throw locked("it needs its passphrase", "give it in LORICA_VAULT_PASSPHRASE");
}

/** A key file that is there already is used, never replaced. */
export function provideKeyFile(folder: string): Owner {
  const owner = { by: "key-file" } as const;
  const path = pathOf(owner, folder);
  if (!existsSync(path))
    writeDurably(
      path,
      `${JSON.stringify({ version: KEY_FILE_VERSION, key: randomBytes(KEY_BYTES).toString("hex") })}\n`,
    );
  return owner;
}

export function wrongKey(owner: Owner, { folder }: Means): LoricaError {
  return owner.by === "passphrase"
    ? locked("that is not its passphrase", "try again")
    : locked(`${pathOf(owner, folder)} is not this vault's key`);
}

function pathOf(owner: Owner, folder: string): string {
  return process.env.LORICA_VAULT_KEY || (owner.by === "wallet" ? owner.path : join(folder, KEY_FILE_NAME));
}

function readKeyFile(path: string): Buffer {
  if (!existsSync(path)) throw locked(`${path} is not there`);
  try {
    const { version, key } = JSON.parse(new TextDecoder().decode(readFileSync(path)));
    if (version === KEY_FILE_VERSION && /^[0-9a-f]{64}$/.test(key)) return Buffer.from(key, "hex");
  } catch {
    // A parser's message may quote the file, which is secret.
  }
  throw locked(`${path} is damaged, unreadable, or from another version of Lorica`);
}

function locked(cause: string, cure = "put the key back, or name its file in LORICA_VAULT_KEY"): LoricaError {
  return new LoricaError(
    "MEMORY_LOCKED",
    `the vault cannot be opened: ${cause}`,
    `${cure}; forget and verify work without it`,
  );
}

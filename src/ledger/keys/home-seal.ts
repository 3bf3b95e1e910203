// A home's `tpm.json`, which says whether its secret files are sealed to the TPM, and holds the wrapping key.

import { existsSync, rmSync } from "node:fs";
import { join } from "node:path";
import { syncFolder, writeDurably } from "../../base/files.js";
import { readStored, type StoredFormat } from "../../base/stored.js";
import { withTpmLock } from "../tpm/lock.js";
import type { SealedSecret } from "../tpm/sealing.js";
import { KEY_FILE, newWrappingKey, openWrappingKey } from "./sealed-file.js";

const FORMAT: StoredFormat<Seal> = {
  ...KEY_FILE,
  version: 1,
  isValid: ({ key, in_force }) => key && typeof in_force === "boolean",
};

interface Seal {
  readonly key: SealedSecret;
  /** False while the home is being unsealed. */
  readonly in_force: boolean;
}

function sealPath(home: string): string {
  return join(home, "tpm.json");
}

/** True if the home has a wrapping key. Unlike `isSealed`, it stays true while the home is being unsealed. */
export function hasSeal(home: string): boolean {
  return existsSync(sealPath(home));
}

export function isSealed(home: string): boolean {
  return wrappingKeyOf(home) !== undefined;
}

/** The key to seal new secrets with. Undefined if they are to be written unencrypted. */
export function wrappingKeyOf(home: string): SealedSecret | undefined {
  const seal = readSeal(home);
  return seal?.in_force ? seal.key : undefined;
}

/** Throws if the home has a wrapping key that this machine's TPM cannot open. */
export function requireOwnSeal(home: string): void {
  const seal = readSeal(home);
  if (seal) openWrappingKey(seal.key, home);
}

/** Sets whether secrets are sealed from now on. The caller must rewrite the files that already exist. */
export function setSealing(home: string, inForce: boolean): void {
  withTpmLock(() => {
    const key = readSeal(home)?.key ?? (inForce ? newWrappingKey() : undefined);
    if (!key) return;
    openWrappingKey(key, home); // Prove that the TPM can unseal the key before anything depends on it.
    writeDurably(sealPath(home), `${JSON.stringify({ version: FORMAT.version, key, in_force: inForce })}\n`);
  });
}

/** Deletes the wrapping key, as the last step of unsealing. It does nothing if sealing is on again. */
export function removeSeal(home: string): void {
  withTpmLock(() => {
    if (readSeal(home)?.in_force !== false) return;
    rmSync(sealPath(home));
    syncFolder(home);
  });
}

function readSeal(home: string): Seal | undefined {
  return readStored(sealPath(home), FORMAT);
}

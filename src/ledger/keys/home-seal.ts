// Whether a home's secrets are to be sealed, and under which key.

import { existsSync, rmSync } from "node:fs";
import { join } from "node:path";
import { syncFolder, writeDurably } from "../../base/files.js";
import { readStored, type StoredFormat } from "../../base/stored.js";
import { withTpmLock } from "../tpm/lock.js";
import type { SealedSecret } from "../tpm/sealing.js";
import { KEY_FILE, newWrappingKey, openWrappingKey } from "./envelope.js";

const FORMAT: StoredFormat<Seal> = {
  ...KEY_FILE,
  version: 1,
  isWhole: ({ key, in_force }) => key && typeof in_force === "boolean",
};

interface Seal {
  readonly key: SealedSecret;
  /** False while the home is being unsealed. */
  readonly in_force: boolean;
}

function sealPath(home: string): string {
  return join(home, "tpm.json");
}

/** Also while the home is being unsealed. */
export function hasSeal(home: string): boolean {
  return existsSync(sealPath(home));
}

export function isSealed(home: string): boolean {
  return wrappingKeyOf(home) !== undefined;
}

/** Undefined if secrets are to be written plain. */
export function wrappingKeyOf(home: string): SealedSecret | undefined {
  const seal = readSeal(home);
  return seal?.in_force ? seal.key : undefined;
}

/** Throws if the home has a seal that this machine's TPM does not open. */
export function requireOwnSeal(home: string): void {
  const seal = readSeal(home);
  if (seal) openWrappingKey(seal.key, home);
}

/** From now on secrets are written sealed, or plain. Those that are there already are the caller's to rewrite. */
export function setSealing(home: string, inForce: boolean): void {
  withTpmLock(() => {
    const key = readSeal(home)?.key ?? (inForce ? newWrappingKey() : undefined);
    if (!key) return;
    openWrappingKey(key, home); // Nothing is entrusted to a key before the TPM has given it back.
    writeDurably(sealPath(home), `${JSON.stringify({ version: FORMAT.version, key, in_force: inForce })}\n`);
  });
}

/** The last step of unsealing. */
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

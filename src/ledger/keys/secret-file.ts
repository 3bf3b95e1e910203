// Reads and writes files that hold secrets. They are sealed to the TPM if the home is, and unencrypted
// otherwise.
import { existsSync, readdirSync, readFileSync, rmSync } from "node:fs";
import { basename, dirname, join } from "node:path";
import { writeDurably } from "../../base/files.js";
import { withTpmLock } from "../tpm/lock.js";
import { hasSeal, isSealed, wrappingKeyOf } from "./home-seal.js";
import { decryptSealedFile, encryptSealedFile, parseSealedFile } from "./sealed-file.js";

const TEMPORARY_SUFFIX = /^\.[0-9a-f-]{36}(?:\.tmp)?$/;

/**
 * Reads a secret file, sealed or not. Sealing stops the file from being read on another machine, but not from
 * being replaced.
 */
export function readSecretFile(path: string): string {
  const content = readFileSync(path, "utf8");
  const envelope = parseSealedFile(content, path);
  return envelope ? decryptSealedFile(envelope, path) : content;
}

/**
 * Writes a private file durably, and seals it if the home is sealed. `publicPart` stays readable without the
 * TPM.
 */
export function writeSecretFile(home: string, path: string, text: string, publicPart?: unknown): void {
  if (!hasSeal(home)) {
    writeDurably(path, text);
    if (!hasSeal(home)) return; // Otherwise sealing began meanwhile, and may have missed this file.
  }
  withTpmLock(() => {
    const key = wrappingKeyOf(home);
    writeDurably(path, key ? encryptSealedFile(key, path, text, publicPart) : text);
  });
}

/**
 * Reads a sealed file's public part without the TPM. Undefined if the file is not sealed or is unreadable;
 * `readSecretFile` reports why.
 */
export function readPublicPart<Part>(path: string): Part | undefined {
  try {
    return parseSealedFile(readFileSync(path, "utf8"), path)?.public as Part | undefined;
  } catch {
    return undefined;
  }
}

export function isSealedFile(path: string): boolean {
  return parseSealedFile(readFileSync(path, "utf8"), path) !== undefined;
}

/**
 * Seals or unseals a file, if it exists, to match the home's setting. `publicPart` is called only if the file
 * is rewritten.
 */
export function applySealingToFile(home: string, path: string, publicPart?: () => unknown): void {
  withTpmLock(() => {
    if (!existsSync(path)) return;
    if (isSealedFile(path) !== isSealed(home))
      writeSecretFile(home, path, readSecretFile(path), publicPart?.());
    removeTemporaryFiles(path);
  });
}

/**
 * Removes temporary files, in which a writer that crashed may have left the secret. No other writer may be
 * running.
 */
export function removeTemporaryFiles(path: string): void {
  for (const name of readdirSync(dirname(path)))
    if (name.startsWith(basename(path)) && TEMPORARY_SUFFIX.test(name.slice(basename(path).length)))
      rmSync(join(dirname(path), name), { force: true });
}

import { existsSync, readdirSync, readFileSync, rmSync } from "node:fs";
import { basename, dirname, join } from "node:path";
import { writeDurably } from "../../base/files.js";
import { withTpmLock } from "../tpm/lock.js";
import { enclose, envelopeIn, openEnvelope } from "./envelope.js";
import { hasSeal, isSealed, wrappingKeyOf } from "./home-seal.js";

const DRAFT_SUFFIX = /^\.[0-9a-f-]{36}(?:\.tmp)?$/;

/** The text, whether the file is sealed or plain. Sealing keeps it from being read elsewhere, not from being replaced. */
export function readSecretFile(path: string): string {
  const content = readFileSync(path, "utf8");
  const envelope = envelopeIn(content, path);
  return envelope ? openEnvelope(envelope, path) : content;
}

/** Durable, private, and sealed if the home is. `publicPart` is JSON that stays readable with no TPM. */
export function writeSecretFile(home: string, path: string, text: string, publicPart?: unknown): void {
  if (!hasSeal(home)) {
    writeDurably(path, text);
    if (!hasSeal(home)) return; // Or else sealing began meanwhile, and may have passed this file.
  }
  withTpmLock(() => {
    const key = wrappingKeyOf(home);
    writeDurably(path, key ? enclose(key, path, text, publicPart) : text);
  });
}

/** It needs no TPM. Undefined if the file is plain, or unreadable, which reading it whole will explain. */
export function readPublicPart<Part>(path: string): Part | undefined {
  try {
    return envelopeIn(readFileSync(path, "utf8"), path)?.public as Part | undefined;
  } catch {
    return undefined;
  }
}

export function isSealedFile(path: string): boolean {
  return envelopeIn(readFileSync(path, "utf8"), path) !== undefined;
}

/** Makes a file, if it is there, sealed or plain as its home is. `publicPart` is asked for only then. */
export function conformSecretFile(home: string, path: string, publicPart?: () => unknown): void {
  withTpmLock(() => {
    if (!existsSync(path)) return;
    if (isSealedFile(path) !== isSealed(home))
      writeSecretFile(home, path, readSecretFile(path), publicPart?.());
    removeDrafts(path);
  });
}

/** A writer that crashed may have left the secret in a draft. No other writer may be at work. */
export function removeDrafts(path: string): void {
  for (const name of readdirSync(dirname(path)))
    if (name.startsWith(basename(path)) && DRAFT_SUFFIX.test(name.slice(basename(path).length)))
      rmSync(join(dirname(path), name), { force: true });
}

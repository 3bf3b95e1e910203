// The state that masking keeps between runs, under LORICA_HOME/masking: the key from which placeholders are
// derived, and an empty file for each secret that an agent made up itself. The name of that file is a keyed
// hash, so the secret is not stored.
import { randomBytes, randomUUID } from "node:crypto";
import { existsSync, linkSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { errorCode } from "../../base/errors.js";
import { makePrivateFolder, withDiskFullError, writeDurably } from "../../base/files.js";
import { Masker } from "./masker.js";

const KEY_BYTES = 32;

export class MaskStore {
  readonly #folder: string;
  #masker: Masker | undefined;

  constructor(
    home: string,
    private readonly agent: string,
  ) {
    this.#folder = join(home, "masking");
  }

  /** The key is created on first use, so a run that finds no secrets writes nothing. */
  get masker(): Masker {
    const path = join(this.#folder, "key");
    if (!this.#masker && !existsSync(path)) withDiskFullError(path, () => createKey(path));
    this.#masker ??= new Masker(readFileSync(path));
    return this.#masker;
  }

  isOwn(path: string, value: string): boolean {
    return existsSync(this.#ownPath(path, value));
  }

  /** Records that the agent itself wrote this secret into this file, so that later runs leave it unmasked. */
  noteOwn(path: string, value: string): void {
    makePrivateFolder(join(this.#folder, "own"));
    writeFileSync(this.#ownPath(path, value), "");
  }

  #ownPath(path: string, value: string): string {
    return join(this.#folder, "own", this.masker.digest("own", this.agent, path, value));
  }
}

/**
 * Publishes the key with a hard link, which fails if it exists, so that concurrent runs end up with the same
 * key.
 */
function createKey(path: string): void {
  const temporary = `${path}.${randomUUID()}`;
  writeDurably(temporary, randomBytes(KEY_BYTES));
  try {
    linkSync(temporary, path);
  } catch (error) {
    if (errorCode(error) !== "EEXIST") throw error; // EEXIST means that another run created the key first.
  } finally {
    rmSync(temporary);
  }
}

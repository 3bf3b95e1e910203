// What masking keeps between runs, under LORICA_HOME/masking: the key of the placeholders, and an empty file for
// each secret that an agent made up itself. That file's name is a keyed hash, so no secret is stored.
import { randomBytes, randomUUID } from "node:crypto";
import { existsSync, linkSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { errorCode } from "../../base/errors.js";
import { makePrivateFolder, writeDurably, writing } from "../../base/files.js";
import { Masker } from "../workspace/masking.js";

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

  /** The key is made on first use, so a run that finds no secret writes nothing. */
  get masker(): Masker {
    const path = join(this.#folder, "key");
    if (!this.#masker && !existsSync(path)) writing(path, () => createKey(path));
    this.#masker ??= new Masker(readFileSync(path));
    return this.#masker;
  }

  isOwn(path: string, value: string): boolean {
    return existsSync(this.#ownPath(path, value));
  }

  /** Notes that the agent itself wrote this secret into that file, so that later runs show it. */
  noteOwn(path: string, value: string): void {
    makePrivateFolder(join(this.#folder, "own"));
    writeFileSync(this.#ownPath(path, value), "");
  }

  #ownPath(path: string, value: string): string {
    return join(this.#folder, "own", this.masker.digest("own", this.agent, path, value));
  }
}

function createKey(path: string): void {
  const draft = `${path}.${randomUUID()}`;
  writeDurably(draft, randomBytes(KEY_BYTES));
  try {
    linkSync(draft, path);
  } catch (error) {
    if (errorCode(error) !== "EEXIST") throw error; // Otherwise another run was first.
  } finally {
    rmSync(draft);
  }
}

// What an unattended run printed. It is the agent's text, so it is private, and is erased with all other kept text.
import { closeSync, existsSync, openSync, readdirSync, rmSync, statSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { errorMessage } from "../errors.js";
import { makePrivateFolder, writing } from "../files.js";

const START_BYTES_MAX = 15 << 20;
const END_BYTES_MAX = 1 << 20;
const FILE_NAME = /^([\w-]+)\.(\d+)\.log$/;

export interface StoredOutput {
  readonly run: string;
  readonly madeMs: number;
  readonly expiresMs: number;
  remove(): void;
}

/** Of a long output it keeps the start, which is written as it comes, and the end, which is written by `close`. */
export class RunOutput {
  readonly path: string;
  readonly #file: number;
  #room = START_BYTES_MAX;
  #end: Buffer[] = [];
  #endBytes = 0;
  #bytesPastStart = 0;
  #hasFailed = false;

  constructor(
    agentFolder: string,
    { run, retentionMs }: { readonly run: string; readonly retentionMs: number },
    private readonly onNote: (note: string) => void,
  ) {
    this.path = join(folderOf(agentFolder), `${run}.${Math.ceil(Date.now() + retentionMs)}.log`);
    this.#file = writing(this.path, () => {
      makePrivateFolder(folderOf(agentFolder));
      return openSync(this.path, "wx", 0o600);
    });
  }

  add(chunk: Buffer): void {
    const start = chunk.subarray(0, this.#room);
    this.#room -= start.length;
    this.#write(start);
    const rest = chunk.subarray(start.length);
    if (rest.length === 0) return;
    this.#end.push(rest);
    this.#endBytes += rest.length;
    this.#bytesPastStart += rest.length;
    if (this.#endBytes > 2 * END_BYTES_MAX) this.#trimEnd();
  }

  close(): void {
    this.#trimEnd();
    const omitted = this.#bytesPastStart - this.#endBytes;
    if (omitted > 0) this.#write(Buffer.from(`\nlorica: ${omitted} bytes of output are left out here\n`));
    for (const piece of this.#end) this.#write(piece);
    closeSync(this.#file);
  }

  #trimEnd(): void {
    const end = Buffer.concat(this.#end).subarray(-END_BYTES_MAX);
    this.#end = [end];
    this.#endBytes = end.length;
  }

  /** A full disk must not stop the command. */
  #write(bytes: Buffer): void {
    if (this.#hasFailed) return;
    try {
      writeFileSync(this.#file, bytes);
    } catch (error) {
      this.#hasFailed = true;
      this.onNote(`no more output is kept in ${this.path}: ${errorMessage(error)}`);
    }
  }
}

export function storedOutputs(agentFolder: string): StoredOutput[] {
  const folder = folderOf(agentFolder);
  return (existsSync(folder) ? readdirSync(folder) : []).flatMap((name) => {
    const [, run, expires] = FILE_NAME.exec(name) ?? [];
    const path = join(folder, name);
    const status = statSync(path, { throwIfNoEntry: false });
    if (run === undefined || !status) return [];
    const madeMs = status.birthtimeMs || status.mtimeMs; // Not every file system knows the first.
    return { run, madeMs, expiresMs: Number(expires), remove: () => rmSync(path, { force: true }) };
  });
}

function folderOf(agentFolder: string): string {
  return join(agentFolder, "output");
}

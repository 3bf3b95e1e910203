// Stores what an unattended run printed. This is the agent's text, so it is private, and is erased along with
// the side store's text.
import {
  closeSync,
  existsSync,
  ftruncateSync,
  openSync,
  readdirSync,
  readSync,
  rmSync,
  statSync,
  writeSync,
} from "node:fs";
import { join } from "node:path";
import { errorMessage } from "../base/errors.js";
import { makePrivateFolder, withDiskFullError } from "../base/files.js";

const START_BYTES_MAX = 15 << 20;
const END_BYTES_MAX = 1 << 20;
const FILE_NAME = /^([\w-]+)\.(\d+)\.log$/;

interface StoredOutput {
  readonly run: string;
  readonly madeMs: number;
  readonly expiresMs: number;
  remove(): void;
}

/**
 * Writes a run's output to a file, keeping only the start and the end of a long one. Each chunk is written as
 * it arrives and the middle is cut out later, so the file has the latest output even if this process is
 * killed.
 */
export class RunOutput {
  readonly path: string;
  readonly #file: number;
  #fileBytes = 0;
  #outputBytes = 0;
  #hasFailed = false;

  constructor(
    agentFolder: string,
    { run, retentionMs }: { readonly run: string; readonly retentionMs: number },
    private readonly onNote: (note: string) => void,
  ) {
    this.path = join(folderOf(agentFolder), `${run}.${Math.ceil(Date.now() + retentionMs)}.log`);
    this.#file = withDiskFullError(this.path, () => {
      makePrivateFolder(folderOf(agentFolder));
      return openSync(this.path, "wx+", 0o600);
    });
  }

  add(chunk: Buffer): void {
    this.#attempt(() => {
      this.#outputBytes += chunk.length;
      this.#writeAt(this.#fileBytes, chunk);
      // At this size, the end no longer overlaps the place that it is copied to.
      if (this.#fileBytes > START_BYTES_MAX + 3 * END_BYTES_MAX) this.#cutMiddle();
    });
  }

  close(): void {
    if (this.#outputBytes > START_BYTES_MAX + END_BYTES_MAX) this.#attempt(() => this.#cutMiddle());
    closeSync(this.#file);
  }

  #cutMiddle(): void {
    const end = Buffer.alloc(END_BYTES_MAX);
    readSync(this.#file, end, 0, end.length, this.#fileBytes - end.length);
    const omitted = this.#outputBytes - START_BYTES_MAX - end.length;
    const notice = Buffer.from(`\nlorica: ${omitted} bytes of output are left out here\n`);
    this.#writeAt(START_BYTES_MAX, Buffer.concat([notice, end]));
    ftruncateSync(this.#file, this.#fileBytes);
  }

  /** Writes `bytes` at `position`, and treats the end of them as the end of the file. */
  #writeAt(position: number, bytes: Buffer): void {
    for (let done = 0; done < bytes.length; )
      done += writeSync(this.#file, bytes, done, bytes.length - done, position + done);
    this.#fileBytes = position + bytes.length;
  }

  /**
   * Runs a write, and stops storing output after the first failure. A full disk must not stop the command.
   */
  #attempt(work: () => void): void {
    if (this.#hasFailed) return;
    try {
      work();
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
    const madeMs = status.birthtimeMs || status.mtimeMs; // Not every file system records a creation time.
    return { run, madeMs, expiresMs: Number(expires), remove: () => rmSync(path, { force: true }) };
  });
}

function folderOf(agentFolder: string): string {
  return join(agentFolder, "output");
}

import { randomUUID } from "node:crypto";
import {
  closeSync,
  constants,
  fstatSync,
  fsyncSync,
  mkdirSync,
  openSync,
  readFileSync,
  readlinkSync,
  renameSync,
  rmSync,
  writeFileSync,
} from "node:fs";
import { dirname } from "node:path";
import { errorCode, LoricaError } from "./errors.js";

const SMALL_FILE_BYTES_MAX = 1 << 20;

/** Undefined unless that is the cause. */
export function diskFull(path: string, cause: unknown): LoricaError | undefined {
  if (!["ENOSPC", "EDQUOT", "SQLITE_FULL"].includes(errorCode(cause) ?? "")) return undefined;
  const hint = "free some space there, then try again";
  return new LoricaError("WRITE_FAILED", `cannot write ${path}: the disk is full`, hint, { cause });
}

/** Runs `work`, which changes `path`, and explains a full disk. */
export function writing<Result>(path: string, work: () => Result): Result {
  try {
    return work();
  } catch (error) {
    throw diskFull(path, error) ?? error;
  }
}

/** Opens a file for as long as `use` runs. A new one is for this user alone. */
export function withFile<Result>(
  path: string | Buffer,
  flags: number | string,
  use: (file: number) => Result,
): Result {
  const file = openSync(path, flags, 0o600);
  try {
    return use(file);
  } finally {
    closeSync(file);
  }
}

/**
 * Reads a small file at a real path that has been checked. Another run may be swapping it for a link or a FIFO,
 * so this looks at what it has opened. A `RangeError` says why the file was refused.
 */
export function readRealFile(real: string): Buffer {
  return withFile(real, constants.O_RDONLY | constants.O_NOFOLLOW | constants.O_NONBLOCK, (file) => {
    const status = fstatSync(file);
    if (!status.isFile() || readlinkSync(`/proc/self/fd/${file}`) !== real)
      throw new RangeError("it changed while it was being read");
    if (status.size > SMALL_FILE_BYTES_MAX) throw new RangeError("it is larger than 1 MiB");
    // Node reads a file of size 0 to its end, and some in /proc have none.
    return status.size === 0 ? Buffer.alloc(0) : readFileSync(file);
  });
}

/** Creates a folder, and those above it, for this user alone. */
export function makePrivateFolder(folder: string): void {
  mkdirSync(folder, { recursive: true, mode: 0o700 });
}

/** Replaces a private file so that a crash leaves the old content or the new, never a part of either. */
export function writeDurably(path: string, content: string | Uint8Array): void {
  const draft = `${path}.${randomUUID()}.tmp`;
  writing(path, () => {
    makePrivateFolder(dirname(path));
    try {
      writeFileSync(draft, content, { mode: 0o600, flag: "wx", flush: true });
      renameSync(draft, path);
    } catch (error) {
      rmSync(draft, { force: true });
      throw error;
    }
    syncFolder(dirname(path));
  });
}

/** A new name is durable only once its folder is. */
export function syncFolder(folder: string): void {
  if (process.platform === "win32") return; // Windows cannot flush a folder.
  const descriptor = openSync(folder, "r");
  try {
    fsyncSync(descriptor);
  } finally {
    closeSync(descriptor);
  }
}

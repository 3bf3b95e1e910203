// Helpers for files that must be private to this user, survive a crash, or be read safely next to an agent.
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

/** A `WRITE_FAILED` error if `cause` is a full disk or an exceeded quota, otherwise undefined. */
export function diskFullError(path: string, cause: unknown): LoricaError | undefined {
  if (!["ENOSPC", "EDQUOT", "SQLITE_FULL"].includes(errorCode(cause) ?? "")) return undefined;
  const hint = "free some space there, then try again";
  return new LoricaError("WRITE_FAILED", `cannot write ${path}: the disk is full`, hint, { cause });
}

/** Runs `work`, which changes `path`. If the disk is full, it throws an error that names the path. */
export function withDiskFullError<Result>(path: string, work: () => Result): Result {
  try {
    return work();
  } catch (error) {
    throw diskFullError(path, error) ?? error;
  }
}

/** Opens a file, calls `use` and closes it. A file that it creates has mode 0600. */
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
 * Reads a small regular file at a symlink-free path that the caller has already checked. Guarantees that the
 * bytes come from that path: another run may swap in a symlink or a FIFO, so this checks the descriptor that
 * it opened. Throws a `RangeError` that says why a file was refused.
 */
export function readRealFile(real: string): Buffer {
  return withFile(real, constants.O_RDONLY | constants.O_NOFOLLOW | constants.O_NONBLOCK, (file) => {
    const status = fstatSync(file);
    if (!status.isFile() || readlinkSync(`/proc/self/fd/${file}`) !== real)
      throw new RangeError("it changed while it was being read");
    if (status.size > SMALL_FILE_BYTES_MAX) throw new RangeError("it is larger than 1 MiB");
    // Node reads a file of size 0 until EOF, and some files in /proc never end.
    return status.size === 0 ? Buffer.alloc(0) : readFileSync(file);
  });
}

/** Creates a folder and any missing parents with mode 0700. */
export function makePrivateFolder(folder: string): void {
  mkdirSync(folder, { recursive: true, mode: 0o700 });
}

/** Atomically replaces a file (mode 0600) and syncs it. A crash leaves either the old content or the new. */
export function writeDurably(path: string, content: string | Uint8Array): void {
  const temporary = `${path}.${randomUUID()}.tmp`;
  withDiskFullError(path, () => {
    makePrivateFolder(dirname(path));
    try {
      writeFileSync(temporary, content, { mode: 0o600, flag: "wx", flush: true });
      renameSync(temporary, path);
    } catch (error) {
      rmSync(temporary, { force: true });
      throw error;
    }
    syncFolder(dirname(path));
  });
}

/** Syncs a folder. A new or renamed file is durable only once its folder has been synced. */
export function syncFolder(folder: string): void {
  if (process.platform === "win32") return; // Windows cannot flush a folder.
  const descriptor = openSync(folder, "r");
  try {
    fsyncSync(descriptor);
  } finally {
    closeSync(descriptor);
  }
}

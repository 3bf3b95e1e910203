// File access that is safe in folders which an agent controls. There a name need not be valid UTF-8, a file
// may be a FIFO or endless, and a folder may be swapped for a link at any moment.
import {
  closeSync,
  constants,
  fstatSync,
  openSync,
  readFileSync,
  readlinkSync,
  readSync,
  realpathSync,
} from "node:fs";
import { errorCode } from "../../base/errors.js";
import { withFile } from "../../base/files.js";
import { decodePath, encodePath, isPermittedInSandbox, isWithin, tracePath } from "../../base/paths.js";

/**
 * A path as a Latin-1 string, with one character for each byte. File names need not be valid UTF-8, and
 * decoding them would let an agent hide a repository under a name that we could not open again.
 */
export type RawPath = string;

/** The largest file that is read into memory to be checked, copied or masked. */
export const FILE_BYTES_MAX = 1 << 20;
const LEASE_WAIT_MS = 100;
/** Linux's flag for a descriptor that only identifies a file. Node does not export it. */
export const O_PATH = 0o10000000;

export function toRaw(path: string): RawPath {
  return encodePath(path).toString("latin1");
}

export function rawToBytes(path: RawPath): Buffer {
  return Buffer.from(path, "latin1");
}

/** The reverse of `toRaw`. The result names the same file, even if it is not valid UTF-8. */
export function fromRaw(path: RawPath): string {
  return decodePath(rawToBytes(path));
}

/** Decodes a raw path as UTF-8. Invalid bytes are lost, so the result may not name the same file. */
export function toText(path: RawPath): string {
  return rawToBytes(path).toString();
}

/**
 * Resolves `path`, relative to `folder`, to a real path. Returns undefined if it does not exist, or if it
 * passes through a link in /proc, whose target depends on which process asks.
 */
export function resolveRawPath(folder: RawPath, path: RawPath): RawPath | undefined {
  const whole = path.startsWith("/") ? path : `${folder}/${path}`;
  try {
    const viaProcess = tracePath(toText(whole)).links.some((link) => isWithin(link.path, "/proc"));
    return viaProcess ? undefined : realpathSync.native(rawToBytes(whole), "latin1");
  } catch {
    return undefined;
  }
}

/** Opens a file for reading, and retries while another warden holds a lease on it to rewrite a git config. */
function openDespiteLease(path: RawPath): number {
  for (let tries = 1; ; tries++) {
    try {
      return openSync(rawToBytes(path), constants.O_RDONLY | constants.O_NONBLOCK | constants.O_NOCTTY);
    } catch (error) {
      if (errorCode(error) !== "EAGAIN" || tries === LEASE_WAIT_MS) throw error;
      Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, 1);
    }
  }
}

/** Reads a regular file of at most 1 MiB as Latin-1, or returns undefined. Never blocks on a FIFO. */
export function readSmallFile(path: RawPath): string | undefined {
  let file: number | undefined;
  try {
    file = openDespiteLease(path);
    const status = fstatSync(file);
    if (!status.isFile() || status.size > FILE_BYTES_MAX) return undefined;
    // Node reads a file of size 0 until EOF, and some files in /proc never reach EOF.
    return status.size === 0 ? "" : readFileSync(file, "latin1");
  } catch {
    return undefined;
  } finally {
    if (file !== undefined) closeSync(file);
  }
}

/**
 * Reads a file in a folder that `withSandboxFolder` has opened. Throws unless it is a regular file of at most
 * 1 MiB that the agent itself could read.
 */
export function readFileAsAgent(entry: string): string {
  return withFile(entry, constants.O_RDONLY | constants.O_NOFOLLOW | constants.O_NONBLOCK, (file) => {
    const status = fstatSync(file);
    if (!status.isFile() || status.size > FILE_BYTES_MAX)
      throw new Error("it is over 1 MiB, or no regular file");
    if (!isPermittedInSandbox(status, constants.R_OK)) throw new Error("the agent cannot read it");
    const bytes = Buffer.alloc(status.size);
    return bytes.toString("latin1", 0, readSync(file, bytes));
  });
}

/**
 * Opens the real path `folder`, and calls `act` with a /proc/self/fd path for it. Throws if the path passes
 * through a link.
 *
 * `act` is guaranteed to work on that very folder, even if an agent in another run replaces a part of its
 * path with a link meanwhile. The warden must make every change to a workspace this way, or an agent could
 * redirect the write to any of the user's files.
 */
export function withRealFolder<Result>(folder: RawPath, act: (fdPath: RawPath) => Result): Result {
  const descriptor = openSync(rawToBytes(folder), O_PATH | constants.O_DIRECTORY);
  try {
    const fdPath = `/proc/self/fd/${descriptor}`;
    if (readlinkSync(fdPath, "latin1") !== folder) throw new Error("it is behind a symbolic link");
    return act(fdPath);
  } finally {
    closeSync(descriptor);
  }
}

/**
 * Like `withRealFolder`, for a folder as seen inside the sandbox whose root is at `root`. The sandbox's
 * mounts apply, so `act` can read and change only what the agent can. Links are not followed, because the
 * kernel would resolve an absolute one against the warden's root, outside the sandbox.
 */
export function withSandboxFolder<Result>(
  root: string,
  folder: string,
  act: (fdPath: string) => Result,
): Result {
  let descriptor = openSync(root, O_PATH | constants.O_DIRECTORY);
  try {
    for (const name of folder.split("/").filter(Boolean)) {
      if (name === ".." || !isPermittedInSandbox(fstatSync(descriptor), constants.X_OK))
        throw new Error("the agent cannot reach it");
      const parent = descriptor;
      descriptor = openSync(
        `/proc/self/fd/${parent}/${name}`,
        O_PATH | constants.O_DIRECTORY | constants.O_NOFOLLOW,
      );
      closeSync(parent);
    }
    return act(`/proc/self/fd/${descriptor}`);
  } finally {
    closeSync(descriptor);
  }
}

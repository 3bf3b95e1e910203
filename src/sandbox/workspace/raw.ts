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
import { encodePath, isPermittedInside, isWithin, tracePath } from "../../base/paths.js";

/**
 * A path with one character for each byte. Names need not be UTF-8, and one that is not must
 * be no place to hide a repository.
 */
export type RawPath = string;

export const FILE_BYTES_MAX = 1 << 20;
const LEASE_WAIT_MS = 100;
export const O_PATH = 0o10000000;

export function toRaw(path: string): RawPath {
  return encodePath(path).toString("latin1");
}

export function bytesOf(path: RawPath): Buffer {
  return Buffer.from(path, "latin1");
}

export function toText(path: RawPath): string {
  return bytesOf(path).toString();
}

/** Where `path` leads from `folder`; undefined if nowhere, or if that depends on which process asks. */
export function realPathOf(folder: RawPath, path: RawPath): RawPath | undefined {
  const whole = path.startsWith("/") ? path : `${folder}/${path}`;
  try {
    const viaProcess = tracePath(toText(whole)).links.some((link) => isWithin(link.path, "/proc"));
    return viaProcess ? undefined : realpathSync.native(bytesOf(whole), "latin1");
  } catch {
    return undefined;
  }
}

/** Another warden holds a lease for a moment while it rewrites a config. */
function openDespiteLease(path: RawPath): number {
  for (let tries = 1; ; tries++) {
    try {
      return openSync(bytesOf(path), constants.O_RDONLY | constants.O_NONBLOCK | constants.O_NOCTTY);
    } catch (error) {
      if (errorCode(error) !== "EAGAIN" || tries === LEASE_WAIT_MS) throw error;
      Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, 1);
    }
  }
}

/** The bytes of a regular file of ordinary size, as characters. Never waits on a FIFO. */
export function readSmallFile(path: RawPath): string | undefined {
  let file: number | undefined;
  try {
    file = openDespiteLease(path);
    const status = fstatSync(file);
    if (!status.isFile() || status.size > FILE_BYTES_MAX) return undefined;
    // Node reads a file of size 0 to its end, and some in /proc have none.
    return status.size === 0 ? "" : readFileSync(file, "latin1");
  } catch {
    return undefined;
  } finally {
    if (file !== undefined) closeSync(file);
  }
}

/** Reads an entry of a folder that `holdingFolderInside` holds. Throws unless it is a small file that the agent can read. */
export function readFileInside(entry: string): string {
  return withFile(entry, constants.O_RDONLY | constants.O_NOFOLLOW | constants.O_NONBLOCK, (file) => {
    const status = fstatSync(file);
    if (!status.isFile() || status.size > FILE_BYTES_MAX)
      throw new Error("it is over 1 MiB, or no regular file");
    if (!isPermittedInside(status, constants.R_OK)) throw new Error("the agent cannot read it");
    const bytes = Buffer.alloc(status.size);
    return bytes.toString("latin1", 0, readSync(file, bytes));
  });
}

/**
 * Calls `act` with a path that keeps naming `folder`, even while an agent in another run swaps
 * a part of the real one for a link. Every change that the warden makes to a workspace goes through here.
 */
export function holdingFolder<Result>(folder: RawPath, act: (held: RawPath) => Result): Result {
  const descriptor = openSync(bytesOf(folder), O_PATH | constants.O_DIRECTORY);
  try {
    const held = `/proc/self/fd/${descriptor}`;
    if (readlinkSync(held, "latin1") !== folder) throw new Error("it is behind a symbolic link");
    return act(held);
  } finally {
    closeSync(descriptor);
  }
}

/**
 * The same for a folder as a sandbox sees it, whose root is at `root`. The sandbox's mounts apply, so `act`
 * can read and change only what the agent can. No link is followed, since it would lead out of the sandbox.
 */
export function holdingFolderInside<Result>(
  root: string,
  folder: string,
  act: (held: string) => Result,
): Result {
  let descriptor = openSync(root, O_PATH | constants.O_DIRECTORY);
  try {
    for (const name of folder.split("/").filter(Boolean)) {
      if (name === ".." || !isPermittedInside(fstatSync(descriptor), constants.X_OK))
        throw new Error("the agent cannot reach it");
      const above = descriptor;
      descriptor = openSync(
        `/proc/self/fd/${above}/${name}`,
        O_PATH | constants.O_DIRECTORY | constants.O_NOFOLLOW,
      );
      closeSync(above);
    }
    return act(`/proc/self/fd/${descriptor}`);
  } finally {
    closeSync(descriptor);
  }
}

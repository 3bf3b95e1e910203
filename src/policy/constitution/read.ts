import { closeSync, constants, fstatSync, openSync, readSync, statSync } from "node:fs";
import { errorCode, errorMessage, LoricaError } from "../../base/errors.js";
import { tracePath } from "../../base/paths.js";
import { decodeText } from "../../base/text.js";
import type { PolicySource } from "./model.js";

export const POLICY_FILE_BYTES_MAX = 64 * 1024;

/**
 * Reads a regular UTF-8 file, once. The text keeps any byte order mark, so its hash is that of the exact
 * bytes.
 */
export function readPolicySource(path: string, bytesMax: number): PolicySource {
  const realPath = tracePath(path).real;
  try {
    return { path, realPath, text: decodeText(readBytes(realPath, bytesMax)) };
  } catch (error) {
    const hint =
      errorCode(error) === "ENOENT" ? "check the path; `lorica init` writes a new constitution" : undefined;
    throw new LoricaError("POLICY_UNREADABLE", `cannot read ${path}: ${describe(error)}`, hint, {
      cause: error,
    });
  }
}

function readBytes(realPath: string, bytesMax: number): Buffer {
  // Opening a device can have side effects, so the type is checked first. The flags guard against a FIFO or a
  // link that is swapped in after that check.
  if (!statSync(realPath).isFile()) throw new Error("it is not a regular file");
  const descriptor = openSync(realPath, constants.O_RDONLY | constants.O_NONBLOCK | constants.O_NOFOLLOW);
  try {
    const { size } = fstatSync(descriptor);
    if (size > bytesMax) throw new Error(`it is larger than ${bytesMax / 1024} KiB`);
    const bytes = Buffer.alloc(size + 1);
    if (readSync(descriptor, bytes) !== size) throw new Error("its size changed while it was read");
    return bytes.subarray(0, size);
  } finally {
    closeSync(descriptor);
  }
}

function describe(error: unknown): string {
  const code = errorCode(error);
  if (code === "ENOENT" || code === "ENOTDIR") return "there is no such file";
  return code === "EACCES" ? "permission denied" : errorMessage(error);
}

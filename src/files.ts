import { hash, randomUUID } from "node:crypto";
import { closeSync, fsyncSync, mkdirSync, openSync, renameSync, rmSync, writeFileSync } from "node:fs";
import { dirname } from "node:path";
import { errorCode, LoricaError } from "./errors.js";

const CHECKSUM = /,"checksum":"([0-9a-f]{64})"}$/;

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

/** JSON that ends in its own checksum, for a file in which one wrong byte would do harm and still parse. */
export function checkedJson(content: { readonly version: number }): string {
  const open = JSON.stringify(content).slice(0, -1);
  return `${open},"checksum":"${hash("sha256", open)}"}`;
}

/** Throws unless it is JSON that fits its checksum, if it has one. */
export function parseCheckedJson<Content>(text: string): Content & { readonly version: number } {
  const sum = CHECKSUM.exec(text);
  if (sum && sum[1] !== hash("sha256", text.slice(0, sum.index))) throw new Error("its checksum differs");
  return JSON.parse(text);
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

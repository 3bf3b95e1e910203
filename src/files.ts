import { randomUUID } from "node:crypto";
import { closeSync, fsyncSync, mkdirSync, openSync, renameSync, rmSync, writeFileSync } from "node:fs";
import { dirname } from "node:path";

/** Creates a folder, and those above it, for this user alone. */
export function makePrivateFolder(folder: string): void {
  mkdirSync(folder, { recursive: true, mode: 0o700 });
}

/** Replaces a private file so that a crash leaves the old content or the new, never a part of either. */
export function writeDurably(path: string, content: string | Uint8Array): void {
  makePrivateFolder(dirname(path));
  const draft = `${path}.${randomUUID()}.tmp`;
  writeFileSync(draft, content, { mode: 0o600, flag: "wx", flush: true });
  try {
    renameSync(draft, path);
  } catch (error) {
    rmSync(draft);
    throw error;
  }
  syncFolder(dirname(path));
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

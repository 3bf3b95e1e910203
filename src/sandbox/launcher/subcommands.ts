// One-off operations that Node cannot perform, and that the launcher program offers as subcommands.

import { execFileSync, spawnSync } from "node:child_process";
import { constants } from "node:os";
import { type RawPath, rawToBytes } from "../workspace/raw-paths.js";
import { describeErrno, LAUNCHER } from "./failures.js";

/**
 * Mounts the host file `source` on the file `path` in a running sandbox. `root` is that sandbox's
 * `/proc/PID/root`. Returns whether it worked. native/cover.c explains how.
 */
export function coverWhileRunning(
  root: string,
  path: string,
  source: string,
  access: "read" | "write",
): boolean {
  return changeMounts("cover", root, [access, source, path]);
}

/**
 * Removes the read-only mount on the folder `path`, or makes it writable if it is in use. Returns whether it
 * worked.
 */
export function uncoverWhileRunning(root: string, path: string): boolean {
  return changeMounts("uncover", root, [path]);
}

function changeMounts(command: string, root: string, args: readonly string[]): boolean {
  const [, , pid = ""] = root.split("/");
  return spawnSync(LAUNCHER, [command, pid, ...args], { stdio: "ignore", env: {} }).status === 0;
}

/** Returns those of these folders in an overlay's upper layer that hide the folder below them. */
export function findOpaqueFolders(folders: readonly RawPath[]): Set<RawPath> {
  if (folders.length === 0) return new Set();
  const input = rawToBytes(folders.map((folder) => `${folder}\0`).join(""));
  const marks = execFileSync(LAUNCHER, ["opaque"], { input, env: {}, maxBuffer: folders.length }).toString();
  return new Set(folders.filter((_, index) => marks[index] === "1"));
}

/**
 * Replaces the content of an open file without replacing the file. Every sandbox therefore keeps its mount on
 * it, and no reader sees a partial change. native/rewrite.c explains how.
 */
export function rewriteInPlace(file: number, content: Buffer): void {
  const input = Buffer.concat([content, Buffer.of(0)]);
  const { status, error } = spawnSync(LAUNCHER, ["rewrite"], {
    input,
    stdio: ["pipe", file, "ignore"],
    env: {},
  });
  if (status === 0) return;
  if (status === constants.errno.EAGAIN) throw new Error("another program has it open");
  if (status === constants.errno.EINVAL) throw new Error("its file system has no leases");
  throw error ?? new Error(status === null ? "the launcher was killed" : describeErrno(status));
}

import { spawnSync } from "node:child_process";
import { LAUNCHER } from "./failures.js";

/**
 * Shows the host's file `source` in place of the file `path`, in the running sandbox whose file system is at `root`.
 * Returns whether it worked. native/cover.c explains how.
 */
export function coverWhileRunning(
  root: string,
  path: string,
  source: string,
  access: "read" | "write",
): boolean {
  return changeMounts("cover", root, [access, source, path]);
}

/** Removes the read-only mount on the folder `path`, or makes it writable if it is in use. Returns whether it worked. */
export function uncoverWhileRunning(root: string, path: string): boolean {
  return changeMounts("uncover", root, [path]);
}

function changeMounts(command: string, root: string, args: readonly string[]): boolean {
  const [, , pid = ""] = root.split("/");
  return spawnSync(LAUNCHER, [command, pid, ...args], { stdio: "ignore", env: {} }).status === 0;
}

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
  const [, , pid = ""] = root.split("/");
  return spawnSync(LAUNCHER, ["cover", pid, access, source, path], { stdio: "ignore", env: {} }).status === 0;
}

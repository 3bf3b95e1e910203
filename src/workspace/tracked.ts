import { spawnSync } from "node:child_process";
import { existsSync } from "node:fs";
import { join, relative } from "node:path";
import { isWithin } from "../paths.js";

const PATIENCE_MS = 10_000;

/** Those of the real paths at or below which the repository at `root` tracks a file. `git` must be a program that no agent could write. */
export function trackedAmong(git: string | undefined, root: string, paths: readonly string[]): string[] {
  const inside = paths.filter((path) => isWithin(path, root) && existsSync(path));
  if (!git || inside.length === 0 || !existsSync(join(root, ".git"))) return [];
  const args = ["--literal-pathspecs", "-c", "core.fsmonitor=false", "ls-files", "-z", "--"];
  const { stdout } = spawnSync(git, [...args, ...inside.map((path) => relative(root, path))], {
    cwd: root,
    env: { ...process.env, GIT_NO_LAZY_FETCH: "1" }, // An agent may have written the index.
    encoding: "utf8",
    timeout: PATIENCE_MS,
  });
  const files = (stdout ?? "").split("\0").map((name) => join(root, name));
  return inside.filter((path) => files.some((file) => isWithin(file, path)));
}

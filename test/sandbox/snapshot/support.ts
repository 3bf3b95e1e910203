import { readFileSync } from "node:fs";
import { join } from "node:path";
import type { ConfinedWorld } from "../../support/confined.js";
import { CLI, type Result } from "../../support/world.js";

export const SNAPSHOT = { flags: ["--snapshot"] };

/** A script that prints every name, kind, mode, link target and checksum, apart from git's objects. */
export const STATE =
  "find . -path ./.git/objects -prune -o -printf '%p %y %m %l\\n' -type f -exec cksum {} + | LC_ALL=C sort | cat -v";

export function read(world: ConfinedWorld, path: string): string {
  return readFileSync(join(world.workspace, path), "utf8");
}

/** Runs a script outside the sandbox, with `lorica` as a command, while each of `disks` is a small file system. */
export async function onSmallDisks(
  world: ConfinedWorld,
  disks: Record<string, string>,
  script: string,
): Promise<Result> {
  const mounts = Object.entries(disks).map(
    ([path, size]) => `mkdir -p ${path}; mount -t tmpfs -o size=${size} disk ${path}`,
  );
  const setup = `set -e; ${mounts.join("; ")}; mkdir -p ${world.workspace}; cd ${world.workspace}; set +e
    lorica() { unshare --user --map-user=1000 --map-group=1000 ${process.execPath} ${CLI} "$@"; }`;
  return world.exec("unshare", ["--map-root-user", "--mount", "sh", "-c", `${setup}\n${script}`]);
}

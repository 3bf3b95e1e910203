import { readFileSync } from "node:fs";
import { join } from "node:path";
import type { ConfinedWorld } from "../../support/confined.js";

export const SNAPSHOT = { flags: ["--snapshot"] };

/** A script that prints every name, kind, mode, link target and checksum, apart from git's objects. */
export const STATE =
  "find . -path ./.git/objects -prune -o -printf '%p %y %m %l\\n' -type f -exec cksum {} + | LC_ALL=C sort | cat -v";

export function read(world: ConfinedWorld, path: string): string {
  return readFileSync(join(world.workspace, path), "utf8");
}

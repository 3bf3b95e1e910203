// A server holds grants that the agent does not, so the agent must not be able to change what the server runs.
import { existsSync } from "node:fs";
import { dirname, isAbsolute, join } from "node:path";
import type { ServerPolicy } from "../constitution/index.js";
import { LoricaError } from "../errors.js";
import { ancestors, entryAt, isWithin, tracePath } from "../paths.js";
import { isCrowded, SYSTEM_FOLDERS } from "../sandbox/index.js";
import { onPath } from "./unconfined.js";

const SCRIPT = /\.(?:[cm]?[jt]s|py|sh|rb|jar)$/;

export interface ServerCode {
  /** With its program's full path. */
  readonly command: readonly string[];
  /** The server can read these, and nobody can write them. Some may not exist. */
  readonly paths: readonly string[];
}

/** `writable` is what the agent and the servers can write. */
export function serverCode(
  name: string,
  { command: [word = "", ...args], read, write }: ServerPolicy,
  writable: readonly string[],
): ServerCode {
  const [program] = onPath(word);
  if (!program)
    throw new LoricaError(
      "COMMAND_REFUSED",
      `server ${name}: ${word} was not found`,
      "install it, or give its full path",
    );
  const script = args.find((argument) => isAbsolute(argument) && SCRIPT.test(argument));
  const visible = [...read, ...write].map((path) => tracePath(path).real);

  const paths = [program, ...(script ? [script] : [])].flatMap((file) => {
    const { real } = tracePath(file);
    const environment = ancestors(file)
      .slice(0, 2)
      .find((folder) => existsSync(join(folder, "pyvenv.cfg")));
    const packages = /^.*?\/node_modules(?=\/)/.exec(real)?.[0];
    const isSystems = SYSTEM_FOLDERS.some((folder) => isWithin(real, folder));
    const folder = dirname(real);
    const holdsTheWork = writable.some((root) => isWithin(root, folder));
    if (holdsTheWork && visible.some((root) => isWithin(folder, root))) {
      throw new LoricaError(
        "COMMAND_REFUSED",
        `server ${name} could load what the agent writes beside ${real}`,
        "move the server into a folder of its own, which is then read-only",
      );
    }
    const own =
      packages ?? (isSystems || holdsTheWork || isCrowded(folder) || dirname(folder) === "/" ? real : folder);
    // Node looks for packages in every folder above a script.
    const above = SCRIPT.test(real) ? ancestors(real).map((each) => join(each, "node_modules")) : [];
    const reachable = above.filter((each) => entryAt(each) || visible.some((root) => isWithin(each, root)));
    return [file, own, ...(environment ? [environment] : []), ...reachable];
  });
  return { command: [program, ...args], paths: [...new Set(paths)] };
}

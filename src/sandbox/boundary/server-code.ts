// A server holds grants that the agent does not, so the agent must not be able to change what the server runs.
import { existsSync } from "node:fs";
import { dirname, isAbsolute, join } from "node:path";
import { LoricaError } from "../../base/errors.js";
import { ancestors, entryAt, isWithin, outermostModules, tracePath } from "../../base/paths.js";
import type { ServerPolicy } from "../../policy/constitution/model.js";
import { isCrowded } from "./homes.js";
import { SYSTEM_FOLDERS } from "./system.js";
import { type Exposure, onPath, pathsNamedIn, trustedProgram } from "./unconfined.js";

const SCRIPT = /\.(?:[cm]?[jt]s|py|sh|rb|jar)$/;
const MANIFESTS = ["package.json", "pyproject.toml"];

export interface ServerCode {
  /** With its program's full path. */
  readonly command: readonly string[];
  /** The server can read these, and nobody can write them. Some may not exist. */
  readonly paths: readonly string[];
}

/** `writable` is what the agent and the servers can write, as real paths. */
export function serverCode(
  name: string,
  server: ServerPolicy,
  writable: readonly string[],
  exposure: Exposure,
): ServerCode {
  const [word = "", ...args] = server.command;
  const program = isAbsolute(word) ? onPath(word)[0] : trustedProgram(word, exposure);
  if (!program) {
    const [planted] = onPath(word);
    const cause = planted ? `is only at ${planted}, where an agent could have put it` : "was not found";
    throw new LoricaError(
      "COMMAND_REFUSED",
      `server ${name}: ${word} ${cause}`,
      `install it${planted ? " elsewhere" : ""}, or give its full path`,
    );
  }
  const [readable = [], own = []] = [server.read, server.write].map((paths) =>
    paths.map((path) => tracePath(path).real),
  );
  const isVisible = (path: string): boolean => [...readable, ...own].some((root) => isWithin(path, root));
  const holdsTheWork = (folder: string): boolean => writable.some((root) => isWithin(root, folder));
  const isApart = (folder: string): boolean =>
    !holdsTheWork(folder) && !isCrowded(folder) && dirname(folder) !== "/";
  const isProject = (folder: string): boolean =>
    isApart(folder) && MANIFESTS.some((manifest) => existsSync(join(folder, manifest)));

  /** The file, with all that it would load. */
  function codeAround(file: string): string[] {
    const { real } = tracePath(file);
    const folder = dirname(real);
    if (holdsTheWork(folder) && isVisible(folder)) {
      throw new LoricaError(
        "COMMAND_REFUSED",
        `server ${name} could load what the agent writes beside ${real}`,
        "move the server into a folder of its own, which is then read-only",
      );
    }
    const isSystems = SYSTEM_FOLDERS.some((system) => isWithin(real, system));
    const whole =
      outermostModules(real) ??
      (isSystems ? real : (ancestors(real).slice(0, 2).find(isProject) ?? (isApart(folder) ? folder : real)));
    const environment = ancestors(file)
      .slice(0, 2)
      .filter((each) => existsSync(join(each, "pyvenv.cfg")));
    // Node looks for packages in every folder above a script.
    const packages =
      file === program && isSystems ? [] : ancestors(real).map((each) => join(each, "node_modules"));
    return [file, whole, ...environment, ...packages.filter((each) => entryAt(each) || isVisible(each))];
  }

  const named = pathsNamedIn(args).flatMap((path) => {
    const { real } = tracePath(path);
    const entry = entryAt(real);
    if (entry?.isFile() && (SCRIPT.test(real) || entry.mode & 0o111)) return codeAround(path);
    // What the server may write is its data. Any other file that it is given may well be its settings.
    if (own.some((root) => isWithin(real, root))) return [];
    return entry?.isFile() || (entry?.isDirectory() && isProject(real)) ? path : [];
  });
  return { command: [program, ...args], paths: [...new Set([...codeAround(program), ...named])] };
}

// Finds the code that an MCP server runs, so that it can be made read-only. A server has grants that the
// agent lacks, so an agent that could change that code would gain them.
import { existsSync } from "node:fs";
import { dirname, isAbsolute, join } from "node:path";
import { LoricaError } from "../../base/errors.js";
import { ancestors, isWithin, outermostModules, tracePath, tryLstat } from "../../base/paths.js";
import type { ServerPolicy } from "../../policy/constitution/model.js";
import { containsHomeOrXdgFolder } from "./homes.js";
import { SYSTEM_FOLDERS } from "./system.js";
import { type Exposure, findOnPath, findTrustedProgram, pathsNamedIn } from "./trusted-programs.js";

const SCRIPT = /\.(?:[cm]?[jt]s|py|sh|rb|jar)$/;
const MANIFESTS = ["package.json", "pyproject.toml"];

interface ServerCode {
  /** The server's command, with the full path of its program. */
  readonly command: readonly string[];
  /** The server can read these, and nobody can write them. Some may not exist. */
  readonly paths: readonly string[];
}

/**
 * Throws if an agent could have planted the server's program, or could add files beside it. `writable` lists
 * the real paths that the agent and the servers can write to.
 */
export function findServerCode(
  name: string,
  server: ServerPolicy,
  writable: readonly string[],
  exposure: Exposure,
): ServerCode {
  const [word = "", ...args] = server.command;
  const program = isAbsolute(word) ? findOnPath(word)[0] : findTrustedProgram(word, exposure);
  if (!program) {
    const [planted] = findOnPath(word);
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
  const containsWritable = (folder: string): boolean => writable.some((root) => isWithin(root, folder));
  const isDedicated = (folder: string): boolean =>
    !containsWritable(folder) && !containsHomeOrXdgFolder(folder) && dirname(folder) !== "/";
  const isProject = (folder: string): boolean =>
    isDedicated(folder) && MANIFESTS.some((manifest) => existsSync(join(folder, manifest)));

  /** Returns the file and everything that it could load: its project, virtual environment and packages. */
  function codeAround(file: string): string[] {
    const { real } = tracePath(file);
    const folder = dirname(real);
    if (containsWritable(folder) && isVisible(folder)) {
      throw new LoricaError(
        "COMMAND_REFUSED",
        `server ${name} could load what the agent writes beside ${real}`,
        "move the server into a folder of its own, which is then read-only",
      );
    }
    const isSystemFile = SYSTEM_FOLDERS.some((system) => isWithin(real, system));
    const whole =
      outermostModules(real) ??
      (isSystemFile
        ? real
        : (ancestors(real).slice(0, 2).find(isProject) ?? (isDedicated(folder) ? folder : real)));
    const environment = ancestors(file)
      .slice(0, 2)
      .filter((each) => existsSync(join(each, "pyvenv.cfg")));
    // Node looks for packages in every folder above a script.
    const packages =
      file === program && isSystemFile ? [] : ancestors(real).map((each) => join(each, "node_modules"));
    return [file, whole, ...environment, ...packages.filter((each) => tryLstat(each) || isVisible(each))];
  }

  const named = pathsNamedIn(args).flatMap((path) => {
    const { real } = tracePath(path);
    const entry = tryLstat(real);
    if (entry?.isFile() && (SCRIPT.test(real) || entry.mode & 0o111)) return codeAround(path);
    // A file that the server may write is its data. Any other file among its arguments may be its
    // configuration.
    if (own.some((root) => isWithin(real, root))) return [];
    return entry?.isFile() || (entry?.isDirectory() && isProject(real)) ? path : [];
  });
  return { command: [program, ...args], paths: [...new Set([...codeAround(program), ...named])] };
}

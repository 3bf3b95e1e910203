import { basename } from "node:path";
import { shellWord } from "../../base/display.js";
import { isWithin } from "../../base/paths.js";

const SHELL = /^(?:ba|da|z|k|a)?sh$/;
const COMPARED_CHARACTERS_MAX = 4096;

/**
 * What an agent declares that an action will do. Paths are absolute with links resolved, and cover everything
 * under them.
 */
export interface DeclaredEffects {
  /** Each is a shell command line, or an array of a program and its arguments. */
  readonly commands: readonly (string | readonly string[])[];
  readonly paths: readonly string[];
  /** Each is HOST or HOST:PORT. */
  readonly hosts: readonly string[];
}

/**
 * Checks observed effects against those that the agent declared. A declaration is active from its call's
 * verdict until the call's result. Processes that a declared command started stay covered permanently. A
 * process is identified by its `lineage`: the number of the last exec by it or its ancestors.
 */
export class Declarations {
  readonly #open = new Map<string, DeclaredEffects>();
  /** Indexed by lineage. The byte is 1 if that exec was covered. */
  #covered = new Uint8Array(1024);

  open(id: string, effects: DeclaredEffects): void {
    this.#open.set(id, effects);
  }

  close(id: string): void {
    this.#open.delete(id);
  }

  /**
   * Whether an exec was declared. Call it for every exec, because it also marks `newLineage`, the process's
   * lineage from now on, as covered.
   */
  coversExec(lineage: number, newLineage: number, argv: readonly string[]): boolean {
    const isCovered = this.#covers(lineage, ({ commands }) =>
      commands.some((command) => isCommand(argv, command)),
    );
    if (!isCovered) return false;
    if (newLineage >= this.#covered.length) {
      const larger = new Uint8Array(2 * newLineage);
      larger.set(this.#covered);
      this.#covered = larger;
    }
    this.#covered[newLineage] = 1;
    return true;
  }

  /**
   * Whether a change to `path` was declared. Declaring a file also covers creating its parent folders, and a
   * temporary file next to it named `FILE.SUFFIX`.
   */
  coversPath(lineage: number, path: string, makesFolder: boolean): boolean {
    const isTemporaryFor = (declared: string): boolean =>
      path.startsWith(`${declared}.`) && !path.includes("/", declared.length);
    return this.#covers(lineage, ({ paths }) =>
      paths.some(
        (declared) =>
          isWithin(path, declared) || (makesFolder ? isWithin(declared, path) : isTemporaryFor(declared)),
      ),
    );
  }

  coversHost(lineage: number, spellings: readonly string[]): boolean {
    return this.#covers(lineage, ({ hosts }) => hosts.some((host) => spellings.includes(host.toLowerCase())));
  }

  #covers(lineage: number, declares: (effects: DeclaredEffects) => boolean): boolean {
    return this.#covered[lineage] === 1 || [...this.#open.values()].some(declares);
  }
}

function isCommand(
  [program = "", ...rest]: readonly string[],
  command: DeclaredEffects["commands"][number],
): boolean {
  const spellings = [program, basename(program)].map((name) => [name, ...rest]);
  if (typeof command !== "string")
    return spellings.some(
      (argv) => argv.length === command.length && argv.every((word, index) => word === command[index]),
    );
  const isForShell =
    SHELL.test(basename(program)) &&
    /^(?:-[a-z]+ )*-[a-z]*c$/.test(rest.slice(0, -1).join(" ")) &&
    (rest.at(-1) === command || wraps(rest.at(-1) ?? "", command));
  return (
    isForShell ||
    spellings.some((argv) => [argv, argv.map(shellWord)].some((words) => words.join(" ") === command))
  );
}

/**
 * Whether `script` is a wrapper that runs `command`. Coding agents set up their shell first, and then pass it
 * the command in quotes. Only the start of a long command is compared, because the observed arguments are
 * truncated.
 */
function wraps(script: string, command: string): boolean {
  const bare = (text: string): string => text.replace(/['"\\\s]|< ?\/dev\/null/g, "");
  const start = bare(command.slice(0, COMPARED_CHARACTERS_MAX));
  const whole = bare(script);
  const isStart = command.length > COMPARED_CHARACTERS_MAX && whole.startsWith(start);
  return start !== "" && (isStart || ["eval", "-c"].some((word) => whole.includes(word + start)));
}

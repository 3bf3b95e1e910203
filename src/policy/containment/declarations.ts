import { basename } from "node:path";
import { isWithin } from "../../base/paths.js";
import { shellWord } from "../../base/words.js";

const SHELL = /^(?:ba|da|z|k|a)?sh$/;
const COMPARED_CHARACTERS_MAX = 4096;

/** What an agent says that an action will do. Paths are real and absolute, and cover what lies under them. */
export interface Effects {
  /** Each as a shell would be given it, or as its words. */
  readonly commands: readonly (string | readonly string[])[];
  readonly paths: readonly string[];
  /** HOST or HOST:PORT. */
  readonly hosts: readonly string[];
}

/**
 * Holds what the kernel saw against what the agent declared. A declaration counts from its verdict to its
 * result; what a declared command started stays covered for good.
 */
export class Declarations {
  readonly #open = new Map<string, Effects>();
  /** One byte for each exec, by its number. */
  #covered = new Uint8Array(1024);

  open(id: string, effects: Effects): void {
    this.#open.set(id, effects);
  }

  close(id: string): void {
    this.#open.delete(id);
  }

  /** Call it for every exec. `begins` is the lineage that the process has from now on. */
  coversExec(lineage: number, begins: number, argv: readonly string[]): boolean {
    const isCovered = this.#covers(lineage, ({ commands }) =>
      commands.some((command) => isCommand(argv, command)),
    );
    if (!isCovered) return false;
    if (begins >= this.#covered.length) {
      const larger = new Uint8Array(2 * begins);
      larger.set(this.#covered);
      this.#covered = larger;
    }
    this.#covered[begins] = 1;
    return true;
  }

  /** Writing a file may take creating its folders, and a draft beside it whose name holds its own. */
  coversPath(lineage: number, path: string, makesFolder: boolean): boolean {
    const isDraftOf = (declared: string): boolean =>
      path.startsWith(`${declared}.`) && !path.includes("/", declared.length);
    return this.#covers(lineage, ({ paths }) =>
      paths.some(
        (declared) =>
          isWithin(path, declared) || (makesFolder ? isWithin(declared, path) : isDraftOf(declared)),
      ),
    );
  }

  coversHost(lineage: number, spellings: readonly string[]): boolean {
    return this.#covers(lineage, ({ hosts }) => hosts.some((host) => spellings.includes(host.toLowerCase())));
  }

  #covers(lineage: number, names: (effects: Effects) => boolean): boolean {
    return this.#covered[lineage] === 1 || [...this.#open.values()].some(names);
  }
}

function isCommand(
  [program = "", ...rest]: readonly string[],
  command: Effects["commands"][number],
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

/** Coding agents set their shell up first, and then hand it the command in quotes. The kernel's report of a long one is cut. */
function wraps(script: string, command: string): boolean {
  const bare = (text: string): string => text.replace(/['"\\\s]|< ?\/dev\/null/g, "");
  const start = bare(command.slice(0, COMPARED_CHARACTERS_MAX));
  const whole = bare(script);
  const isStart = command.length > COMPARED_CHARACTERS_MAX && whole.startsWith(start);
  return start !== "" && (isStart || ["eval", "-c"].some((word) => whole.includes(word + start)));
}

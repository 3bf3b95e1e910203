import { Command, type ErrorOptions } from "commander";
import { LoricaError } from "../../base/errors.js";
import { shellWord } from "../../base/words.js";

const ENDING = "lorica contain 5, which ends the agent's runs, and bars new ones until lorica release";

/** What people type out of habit. */
const INSTEAD = new Map([
  ["lorica version", "lorica --version"],
  ["lorica -v", "lorica --version"],
  ["lorica stop", ENDING],
  ["lorica kill", ENDING],
  ["lorica allow", "lorica log --refusals, which says how to allow each thing"],
  ["lorica memory delete", "lorica memory forget"],
  ["lorica memory remove", "lorica memory forget"],
  ["lorica memory list", "lorica memory export, which prints every memory with its CID"],
]);

/** A command that tells a mistake in its use as Lorica tells any error: the cause, then the next step. */
export class GuidingCommand extends Command {
  override createCommand(name?: string): Command {
    return new GuidingCommand(name);
  }

  override error(message: string, { code }: ErrorOptions = {}): never {
    const [cause = "", guess] = message.replace(/^error: /, "").split("\n");
    const step = stepFor(this, code) ?? guess?.replace(/^\(D(.*)\)$/, "d$1");
    throw new LoricaError("USAGE", cause, [...(step ? [step] : []), helpHint(this)].join("\n"));
  }
}

/** What is typed to reach a command, such as `lorica memory add`. */
export function pathOf(command: Command): string {
  return command.parent ? `${pathOf(command.parent)} ${command.name()}` : command.name();
}

export function helpHint(command: Command): string {
  return `\`${pathOf(command)} --help\` tells what it takes, with examples`;
}

/** What `lorica help WORDS` stands for. Only the names of commands are kept: a flag or a `--` would swallow `--help`. */
export function wordsForHelp(command: Command, [word, ...rest]: readonly string[]): string[] {
  const named = command.commands.find((each) => [each.name(), ...each.aliases()].includes(word ?? ""));
  return named ? [named.name(), ...wordsForHelp(named, rest)] : ["--help"];
}

export function commandsUnder(command: Command): Command[] {
  return command.commands.flatMap((each) => [each, ...commandsUnder(each)]);
}

/** The mistakes for which Commander's guess by spelling would mislead, or is missing. */
function stepFor(command: Command, code: string | undefined): string | undefined {
  const [word = ""] = command.args;
  const instead = INSTEAD.get(`${pathOf(command)} ${word}`);
  if (instead) return `try ${instead}`;
  if (code === "commander.unknownCommand" && !command.parent) {
    if (word.includes("/") || process.argv[2] === "--")
      return `to run it in the sandbox: lorica run -- ${command.args.map(shellWord).join(" ")}`;
    const deeper = commandsUnder(command).filter((each) => each.name() === word);
    return deeper.length > 0 ? `did you mean ${deeper.map(pathOf).join(", or ")}?` : undefined;
  }
  if (code === "commander.unknownOption" && command.options.every(({ long }) => long === "--version"))
    return `flags go after the command: ${pathOf(command)} COMMAND --flag`;
  if (code !== "commander.excessArguments") return undefined;
  if (command.options.some(({ long }) => long === "--run"))
    return /^(?:[\da-f-]+|last)$/i.test(word)
      ? `to name a run: --run ${word}`
      : "it takes no file, and tells of this machine's runs; `lorica verify` and `lorica inspect` read an export";
  // A group's default command is handed the misspelt name of another.
  const group = command.parent?.args[0] === word ? command.parent : command;
  const names = group.commands.map((each) => each.name());
  return names.length > 0 ? `the commands of \`${pathOf(group)}\` are ${names.join(", ")}` : undefined;
}

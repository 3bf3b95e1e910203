// Turns Commander's parse errors into Lorica errors with a useful hint, and implements `lorica help`.
import { Command, type ErrorOptions } from "commander";
import { shellWord } from "../../base/display.js";
import { LoricaError } from "../../base/errors.js";

const HOW_TO_STOP = "lorica contain 5, which ends the agent's runs, and blocks new ones until lorica release";

/** Commands that people expect from other tools, and what to use instead. */
const ALTERNATIVES = new Map([
  ["lorica version", "lorica --version"],
  ["lorica -v", "lorica --version"],
  ["lorica stop", HOW_TO_STOP],
  ["lorica kill", HOW_TO_STOP],
  ["lorica allow", "lorica log --refusals, which says how to allow each thing"],
  ["lorica memory delete", "lorica memory forget"],
  ["lorica memory remove", "lorica memory forget"],
  ["lorica memory list", "lorica memory export, which prints every memory with its CID"],
]);

/** A Commander command whose usage errors are `LoricaError`s, with a cause and a next step like any other. */
export class CommandWithHints extends Command {
  override createCommand(name?: string): Command {
    return new CommandWithHints(name);
  }

  override error(message: string, { code }: ErrorOptions = {}): never {
    const [cause = "", guess] = message.replace(/^error: /, "").split("\n");
    const step = hintFor(this, code) ?? guess?.replace(/^\(D(.*)\)$/, "d$1");
    throw new LoricaError("USAGE", cause, [...(step ? [step] : []), helpHint(this)].join("\n"));
  }
}

/** The words that select a command, such as `lorica memory add`. */
export function commandPath(command: Command): string {
  return command.parent ? `${commandPath(command.parent)} ${command.name()}` : command.name();
}

export function helpHint(command: Command): string {
  return `\`${commandPath(command)} --help\` shows its options and examples`;
}

/**
 * Rewrites `lorica help WORDS` as `WORDS --help`. Only command names are kept, because a flag or `--` could
 * consume the `--help` and run the command.
 */
export function wordsForHelp(command: Command, [word, ...rest]: readonly string[]): string[] {
  const named = command.commands.find((each) => [each.name(), ...each.aliases()].includes(word ?? ""));
  return named ? [named.name(), ...wordsForHelp(named, rest)] : ["--help"];
}

export function commandsUnder(command: Command): Command[] {
  return command.commands.flatMap((each) => [each, ...commandsUnder(each)]);
}

/** A hint for mistakes where Commander's spelling suggestion is missing or would mislead. */
function hintFor(command: Command, code: string | undefined): string | undefined {
  const [word = ""] = command.args;
  const instead = ALTERNATIVES.get(`${commandPath(command)} ${word}`);
  if (instead) return `try ${instead}`;
  if (code === "commander.unknownCommand" && !command.parent) {
    if (word.includes("/") || process.argv[2] === "--")
      return `to run it in the sandbox: lorica run -- ${command.args.map(shellWord).join(" ")}`;
    const deeper = commandsUnder(command).filter((each) => each.name() === word);
    return deeper.length > 0 ? `did you mean ${deeper.map(commandPath).join(", or ")}?` : undefined;
  }
  if (code === "commander.unknownOption" && command.options.every(({ long }) => long === "--version"))
    return `flags go after the command: ${commandPath(command)} COMMAND --flag`;
  if (code !== "commander.excessArguments") return undefined;
  if (command.options.some(({ long }) => long === "--run"))
    return /^(?:[\da-f-]+|last)$/i.test(word)
      ? `to name a run: --run ${word}`
      : "this command takes no file, and reads this machine's runs; `lorica verify` and `lorica inspect` read an export";
  // A misspelt subcommand reaches the group's default command as an argument, so list the group's commands.
  const group = command.parent?.args[0] === word ? command.parent : command;
  const names = group.commands.map((each) => each.name());
  return names.length > 0 ? `the commands of \`${commandPath(group)}\` are ${names.join(", ")}` : undefined;
}

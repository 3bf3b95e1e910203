import { type Command, InvalidArgumentError, Option } from "commander";
import { LoricaError } from "../../../base/errors.js";
import { isInSandbox } from "../../../base/paths.js";

export function agentOption(): Option {
  return new Option("--agent <name>", "the agent (default: LORICA_AGENT, else named after the workspace)");
}

export function policyOption(): Option {
  return new Option("--policy <file>", "the constitution (default: the nearest lorica.yaml)");
}

/** For a command that a host starts, perhaps with a bare environment. */
export function homeOption(): Option {
  return new Option("--home <folder>", "where Lorica keeps its state (default: LORICA_HOME)");
}

/** Parser for a flag that may be repeated. */
export function collect(value: string, earlier: string[] = []): string[] {
  if (value === "--") throw new InvalidArgumentError("Its value is missing.");
  return [...earlier, value];
}

export function examples(...commands: string[]): string {
  return `\nExamples:\n${commands.map((command) => `  ${command}`).join("\n")}`;
}

/** The places that a chain can be read from, besides a file. */
export function addSourceOptions(command: Command): Command {
  return command
    .option("--db <path>", "a Lorica ledger, or a SQLite store of qp-capsule")
    .option("--pg <url>", "a PostgreSQL ledger, with --agent; or a PostgreSQL store of qp-capsule")
    .option("--tenant <id>", 'with --pg, whose chain; "" for qp-capsule\'s rows that have none')
    .addOption(agentOption());
}

export function outsideSandboxOnly(group: Command, hint: string): Command {
  return group.hook("preSubcommand", () => {
    if (isInSandbox()) throw new LoricaError("USAGE", "a sandbox cannot reach the vault", hint);
  });
}

/** Makes commands under `parent` that take --agent and have examples. `path` is what is typed before them. */
export function commandsOf(
  parent: Command,
  path: string,
  defaultName?: string,
): (name: string, description: string, ...shown: string[]) => Command {
  return (name, description, ...shown) =>
    parent
      .command(name, { isDefault: name === defaultName })
      .description(description)
      .addOption(agentOption())
      .addHelpText("after", examples(...shown.map((rest) => `lorica ${path} ${rest}`)));
}

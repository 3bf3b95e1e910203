// Options and helpers that the definitions of several commands share.
import { type Command, InvalidArgumentError, Option } from "commander";
import { LoricaError } from "../../../base/errors.js";
import { isInSandbox } from "../../../base/paths.js";

export function agentOption(): Option {
  return new Option(
    "--agent <name>",
    "which agent to use (default: LORICA_AGENT, or else this workspace's agent)",
  );
}

export function policyOption(): Option {
  return new Option("--policy <file>", "the constitution file (default: the nearest lorica.yaml)");
}

/** For commands that an agent program starts, since it may not pass LORICA_HOME on. */
export function homeOption(): Option {
  return new Option("--home <folder>", "the folder where Lorica stores its state (default: LORICA_HOME)");
}

/** Parser for a flag that may be repeated. */
export function collect(value: string, earlier: string[] = []): string[] {
  if (value === "--") throw new InvalidArgumentError("Its value is missing.");
  return [...earlier, value];
}

/** Formats the list of examples that ends a help page. */
export function examples(...commands: string[]): string {
  return `\nExamples:\n${commands.map((command) => `  ${command}`).join("\n")}`;
}

/** Adds the options for reading a chain from a database instead of a file. */
export function addSourceOptions(command: Command): Command {
  return command
    .option(
      "--db <path>",
      "read the chain from this SQLite file: a Lorica ledger, or a store of the Python library qp-capsule",
    )
    .option(
      "--pg <url>",
      "read the chain from this PostgreSQL database: a Lorica ledger (with --agent) or a qp-capsule store",
    )
    .option(
      "--tenant <id>",
      'with --pg, the tenant whose chain to read; "" selects qp-capsule rows that have no tenant',
    )
    .addOption(agentOption());
}

/** Makes every subcommand of `group` fail, with `hint`, if it is run inside the sandbox. */
export function outsideSandboxOnly(group: Command, hint: string): Command {
  return group.hook("preSubcommand", () => {
    if (isInSandbox()) throw new LoricaError("USAGE", "the vault is not available inside the sandbox", hint);
  });
}

/**
 * Returns a function that declares a subcommand of `parent` with `--agent` and examples. Each example is
 * prefixed with `lorica` and `path`.
 */
export function subcommandFactory(
  parent: Command,
  path: string,
  defaultName?: string,
): (name: string, description: string, ...exampleLines: string[]) => Command {
  return (name, description, ...exampleLines) =>
    parent
      .command(name, { isDefault: name === defaultName })
      .description(description)
      .addOption(agentOption())
      .addHelpText("after", examples(...exampleLines.map((rest) => `lorica ${path} ${rest}`)));
}

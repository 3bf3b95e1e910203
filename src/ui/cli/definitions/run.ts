import { existsSync } from "node:fs";
import type { Command } from "commander";
import { hostChoices } from "../../../agents/hosts/hosts.js";
import { builtInNames } from "../../../agents/hosts/profile/built-in.js";
import { shellWord } from "../../../base/display.js";
import { LoricaError } from "../../../base/errors.js";
import { agentOption, collect, examples, policyOption } from "./common.js";

/** Other programs also have flags with these names, so after the command they are probably not a mistake. */
const COMMON_FLAGS = ["--agent", "--policy", "--profile", "--quiet"];
const PATH_FLAGS = ["--allow-read", "--allow-write", "--allow-create", "--deny-path", "--policy"];
const PATH_WORDS_MAX = 8;

/** Rejects an unquoted path with spaces, whose later words would otherwise be run as the command. */
function refuseSplitPath(command: string[]): void {
  const [flag = "", start = ""] = process.argv.slice(-command.length - 2);
  if (!PATH_FLAGS.includes(flag)) return;
  const whole = command
    .slice(0, PATH_WORDS_MAX)
    .map((_, last) => [start, ...command.slice(0, last + 1)].join(" "))
    .findLast((path) => existsSync(path));
  if (whole)
    throw new LoricaError(
      "USAGE",
      `${whole} has a space, and no quotes`,
      `write ${flag} ${shellWord(whole)}`,
    );
}

/**
 * Rejects one of Lorica's flags after the command, unless `--` came before the command. A late `--snapshot` would
 * otherwise be passed on silently, and the run could not be undone.
 */
function refuseLateFlags(run: Command, [program = "", ...args]: string[]): void {
  if (process.argv.at(-args.length - 2) === "--") return;
  const late = args
    .slice(0, args.includes("--") ? args.indexOf("--") : undefined)
    .map((arg) => arg.replace(/=.*/s, ""))
    .find((name) => !COMMON_FLAGS.includes(name) && run.options.some(({ long }) => long === name));
  if (late)
    throw new LoricaError(
      "USAGE",
      `${late} comes after the command, so it would go to ${program}`,
      "Lorica's flags go before --, and the command's after: lorica run FLAGS -- COMMAND ITS_FLAGS",
    );
}

export function addRunCommand(program: Command): void {
  program
    .command("run")
    .description(
      "Run a command in the sandbox and record what it does. The command can write to the workspace. Network hosts, and other files of yours, must be allowed with these options or in lorica.yaml. Exits with the command's own code, or with 125 if Lorica refused or ended the run.",
    )
    .argument("<command...>", "the command and its arguments, after --")
    .option(
      "--allow-host <host[:port]>",
      "allow connections to a host name, *.name or IP address (repeatable)",
      collect,
    )
    .option(
      "--allow-read <path>",
      "allow reading a file or folder, including any secrets in it (repeatable)",
      collect,
    )
    .option("--allow-write <path>", "allow writing to a file or folder (repeatable)", collect)
    .option(
      "--allow-create <path>",
      "create a missing file, or a folder if the path ends in /, and allow writing to it (repeatable)",
      collect,
    )
    .option(
      "--deny-path <path>",
      "hide a path or a quoted glob, even inside the workspace (repeatable)",
      collect,
    )
    .option("--allow-caches", "allow reading your package caches; they are never modified")
    .option(
      "--allow-env <name>",
      "pass in an environment variable that is otherwise withheld because it looks secret (repeatable)",
      collect,
    )
    .option(
      "--allow-mcp <name>",
      "use an MCP server from the agent program's own settings, in a sandbox of its own (repeatable)",
      collect,
    )
    .option(
      "--publish <[hostport:]port>",
      "make a port in the sandbox reachable on this machine's 127.0.0.1 (repeatable)",
      collect,
    )
    .option("--max-processes <count>", "maximum number of processes and threads (default: 4096)")
    .option("--max-memory <size>", "maximum memory use, such as 2G")
    .option("--max-time <duration>", "maximum running time, such as 30m")
    .addOption(policyOption())
    .option(
      "--profile <name|file>",
      `the settings for an agent program: ${hostChoices([...builtInNames(), "none", "a profile file"])} (default: chosen by the command's name)`,
    )
    .option(
      "--unattended",
      "run non-interactively, take a snapshot, and keep running if the terminal closes; also turns off a coding agent's own permission prompts, and saves the output to a file",
    )
    .option(
      "--draft",
      "work on a private copy of the project; nothing reaches the project until `lorica apply`",
    )
    .option("--continue-draft <id>", "work on the draft of an earlier run: the start of its id, or `last`")
    .option("--snapshot", "save a copy of the writable files first, for `lorica diff` and `lorica undo`")
    .option("--no-snapshot", "take no snapshot, even with --unattended")
    .option(
      "--report-only",
      "record how suspicious behaviour would restrict the agent (see `lorica contain`), but do not enforce that",
    )
    .option("-q, --quiet", "print the closing summary only if something needs your attention")
    .addOption(agentOption())
    .passThroughOptions()
    .addHelpText(
      "after",
      examples(
        "lorica run -- claude",
        'lorica run --draft --unattended -- codex "fix the failing tests" > night.log',
        "lorica run -- npm test",
        "lorica run --allow-host api.example.com --allow-env API_KEY -- ./agent",
        "lorica run --publish 3000 --max-time 8h -- npm run dev",
      ),
    )
    .action(async (command, options, run) => {
      refuseSplitPath(command);
      refuseLateFlags(run, command);
      return (await import("../run/run.js")).run(command, options);
    });
}

export function addDoctorCommand(program: Command): void {
  program
    .command("doctor")
    .description(
      "Check which protections this machine supports, and how to fix what is missing. Exits with 1 if a check fails.",
    )
    .option("--apparmor", "print the AppArmor profile that Ubuntu 24.04 and later need")
    .option("--json", "print the result as JSON")
    .addHelpText(
      "after",
      examples("lorica doctor", "lorica doctor --apparmor | sudo tee /etc/apparmor.d/lorica"),
    )
    .action(async (options) => (await import("../run/doctor.js")).doctor(options));
}

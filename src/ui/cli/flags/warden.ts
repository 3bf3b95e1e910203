import { existsSync } from "node:fs";
import { type Command, Option } from "commander";
import { CODING_AGENTS, hostChoices } from "../../../agents/hosts/hosts.js";
import { LoricaError } from "../../../base/errors.js";
import { shellWord } from "../../../base/words.js";
import { agentOption, collect, examples, policyOption } from "./common.js";

/** Other programs have flags of these names too. */
const COMMON_FLAGS = ["--agent", "--policy", "--profile", "--quiet"];
const PATH_FLAGS = ["--allow-read", "--allow-write", "--allow-create", "--deny-path", "--policy"];
const PATH_WORDS_MAX = 8;

/** The rest of a path that lacks its quotes would be taken for the command. */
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

/** With no `--` before the command, a late `--snapshot` would go to the command in silence, and the run could not be undone. */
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

export function addWardenCommands(program: Command): void {
  program
    .command("run")
    .description("run a command in the sandbox, and record what it does")
    .argument("<command...>", "the command and its arguments, after --")
    .option("--allow-host <host[:port]>", "let it reach a name, *.name or address (repeatable)", collect)
    .option("--allow-read <path>", "let it read a file or folder, secrets included (repeatable)", collect)
    .option("--allow-write <path>", "let it write a file or folder (repeatable)", collect)
    .option(
      "--allow-create <path>",
      "create a missing file or FOLDER/, and let it write there (repeatable)",
      collect,
    )
    .option("--deny-path <path>", "hide a path or a quoted glob, even in the workspace (repeatable)", collect)
    .option("--allow-caches", "let it read your package caches; they are never written")
    .option("--allow-env <name>", "pass in a variable that looks secret (repeatable)", collect)
    .option("--publish <[hostport:]port>", "offer its server on the host's loopback (repeatable)", collect)
    .option("--max-processes <count>", "cap on processes and threads (default: 4096)")
    .option("--max-memory <size>", "cap on memory, such as 2G")
    .option("--max-time <duration>", "cap on wall time, such as 30m")
    .addOption(policyOption())
    .option("--profile <host>", `${hostChoices(CODING_AGENTS, "none")} (default: by the command's name)`)
    .option("--unattended", "with no terminal and no questions, a snapshot, and past a hang-up")
    .option("--snapshot", "keep what is writable as it was, for `diff` and `undo`")
    .option("--report-only", "record the level that findings would lead to, without imposing it")
    .option("-q, --quiet", "at the end, say only what needs your attention")
    .addOption(agentOption())
    .passThroughOptions()
    .addHelpText(
      "after",
      examples(
        "lorica run -- claude",
        'lorica run --unattended -- codex "mend the failing tests" > night.log',
        "lorica run -- npm test",
        "lorica run --allow-host api.example.com --allow-env API_KEY -- ./agent",
        "lorica run --publish 3000 --max-time 8h -- npm run dev",
      ),
    )
    .action(async (command, options, run) => {
      refuseSplitPath(command);
      refuseLateFlags(run, command);
      return (await import("../run.js")).run(command, options);
    });

  program
    .command("log")
    .description("tell what the agent ran, wrote and contacted, and what was refused")
    .option("--run <id>", "one run: the start of its id, or `last`")
    .option("--refusals", "only what was refused")
    .option("--since <time>", "from then on: 2026-05-01, 2026-05-01T09:30, or 2h for two hours ago")
    .option("--until <time>", "up to then")
    .option("-f, --follow", "keep going as records arrive")
    .option("-v, --verbose", "every event on its own line, with whole arguments and results")
    .option("--json", "print the sealed records, as JSON Lines")
    .addOption(
      new Option("--format <format>", "print a line for each action, for a spreadsheet or a SIEM")
        .choices(["csv", "ocsf"])
        .conflicts("json"),
    )
    .addOption(agentOption())
    .addHelpText(
      "after",
      examples(
        "lorica log --run last",
        "lorica log --refusals --since 12h",
        "lorica log --follow",
        "lorica log --format csv > actions.csv",
      ),
    )
    .action(async (options) => (await import("../log.js")).log(options));

  program
    .command("doctor")
    .description("say what this machine supports, and how to mend what it does not")
    .option("--apparmor", "print the AppArmor profile that Ubuntu 24.04 and later need")
    .option("--json", "print JSON")
    .addHelpText(
      "after",
      examples("lorica doctor", "lorica doctor --apparmor | sudo tee /etc/apparmor.d/lorica"),
    )
    .action(async (options) => (await import("../doctor.js")).doctor(options));
}

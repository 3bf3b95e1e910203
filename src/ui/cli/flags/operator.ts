import type { Command } from "commander";
import { agentOption, examples, homeOption, policyOption } from "./common.js";

const CALL_HELP = "the start of a held call's id (default: the only one that waits)";
const RUN_HELP = "the start of its id, or `last`";

/** What an operator does from another terminal, or the morning after. */
export function addOperatorCommands(program: Command): void {
  const command = (name: string, description: string, ...shown: string[]): Command =>
    program
      .command(name)
      .description(description)
      .addOption(agentOption())
      .addHelpText("after", examples(...shown));

  program
    .command("console")
    .description("open a page that shows every agent, and what waits for you")
    .option("--fleet", "show the fleet that you have joined, in place of this machine")
    .option("--port <port>", "where to listen (default: any that is free)")
    .option("--no-open", "print the link, and start no browser")
    .addHelpText("after", examples("lorica console", "lorica console --fleet"))
    .action(async (flags) => (await import("../console.js")).openConsole(flags));

  command(
    "status",
    "show the agent's level, its runs, and what waits for you",
    "lorica status",
    "lorica status --all --json",
  )
    .option("--all", "every agent")
    .option("--json", "print JSON")
    .action(async (flags) => (await import("../status.js")).status(flags));

  command("approve", "let a held call go ahead", "lorica approve", "lorica approve 3fa9c2d1 --for-run")
    .argument("[call]", CALL_HELP)
    .option("--for-run", "also later calls of that tool, or to that host, in this run")
    .option("--reason <text>", "your reason, which stays in the record permanently")
    .option("--unseen", "even though part of its arguments is redacted")
    .option("-y, --yes", "do not ask, even at a terminal")
    .action(async (call, flags) => (await import("../answer.js")).answer("approve", call, flags));
  command("deny", "refuse a held call", 'lorica deny 3fa9c2d1 --reason "use the staging database"')
    .argument("[call]", CALL_HELP)
    .option("--reason <text>", "what to tell the agent; it stays in the record permanently")
    .action(async (call, flags) => (await import("../answer.js")).answer("deny", call, flags));

  command(
    "contain",
    "set the agent's level until you release it",
    "lorica contain freeze",
    'lorica contain 2 --reason "odd hosts"',
  )
    .argument("<level>", "1 watch, 2 restrict, 3 isolate, 4 freeze, 5 terminate")
    .option("--reason <text>", "your reason, which stays in the record permanently")
    .action(async (level, flags) => (await import("../contain.js")).contain(level, flags));
  command("release", "return the agent to L0", 'lorica release --reason "a false alarm"')
    .option("--reason <text>", "your reason, which stays in the record permanently")
    .action(async (flags) => (await import("../contain.js")).contain("0", flags));

  command(
    "diff",
    "show what a run with --snapshot changed",
    "lorica diff",
    "lorica diff --stat --run 72ac3788",
  )
    .option("--run <id>", `${RUN_HELP} (default: the newest with a snapshot)`)
    .option("--stat", "only the names")
    .option("--json", "print the changes as JSON")
    .action(async (flags) => (await import("../diff.js")).diff(flags));
  command(
    "undo",
    "put back what a run with --snapshot changed, keeping your later edits",
    "lorica undo --dry-run",
    "lorica undo",
  )
    .option("--run <id>", `${RUN_HELP} (default: the newest with a snapshot)`)
    .option("--dry-run", "only say what would happen")
    .option("--all", "also what changed meanwhile that the run was not seen to write")
    .option("--json", "print the result as JSON")
    .action(async (flags) => (await import("../undo.js")).undo(flags));

  command(
    "erase",
    "erase kept text and hosts' conversations; the chain still verifies",
    "lorica erase --run last",
    "lorica erase --before 7d",
  )
    .option("--call <id>", "of one call: the start of its id")
    .option("--run <id>", `of one run: ${RUN_HELP}`)
    .option("--before <time>", "from before then: 2026-05-01, or 7d for a week ago")
    .option("--all", "all of this agent's")
    .option("--json", "print JSON")
    .action(async (flags) => (await import("../erase.js")).erase(flags));

  const mcp = command(
    "mcp",
    "serve the constitution's MCP servers on stdio, through the gate",
    "lorica mcp --policy ~/desktop.yaml --agent desktop",
  )
    .addOption(policyOption())
    .addOption(homeOption())
    .action(async (flags) => (await import("../stdio.js")).mcp(flags));
  mcp
    .command("accept")
    .description("show how held tools have changed, and accept their new definitions")
    .argument("[tool...]", "those to accept (default: only show them)")
    .option("--all", "accept all that are shown")
    .option("-y, --yes", "do not ask, even at a terminal")
    .addOption(agentOption())
    .addHelpText("after", examples("lorica mcp accept", "lorica mcp accept files__read_file"))
    .action(async (tools, _, accept) =>
      (await import("../accept.js")).accept(tools, accept.optsWithGlobals()),
    );
}

import type { Command } from "commander";
import { agentOption, examples } from "./common.js";

const CALL_HELP = "the first characters of the call's id (default: the only waiting call)";
const RUN_HELP = "the first characters of its id, or `last`";

/** Declares the commands for supervising an agent during a run, and for cleaning up after one. */
export function addOperatorCommands(program: Command): void {
  const command = (name: string, description: string, ...exampleLines: string[]): Command =>
    program
      .command(name)
      .description(description)
      .addOption(agentOption())
      .addHelpText("after", examples(...exampleLines));

  program
    .command("console")
    .description(
      "Open a local web page to watch agents and approve their calls. It prints a link that works once, within ten minutes, and keeps running until you press Ctrl-C.",
    )
    .option("--fleet", "show the fleet that you have joined instead of this machine")
    .option("--port <port>", "the port to listen on (default: any free port)")
    .option("--no-open", "print the link without opening a browser")
    .addHelpText("after", examples("lorica console", "lorica console --fleet"))
    .action(async (flags) => (await import("../operator/console.js")).openConsole(flags));

  command(
    "status",
    "Show the agent's containment level, its active runs, and calls waiting for approval. If the agent is contained, it shows the cause and what happens next. For each run, it shows the command and how much of its budgets it has used. It also lists MCP tools that wait for `lorica mcp accept`.",
    "lorica status",
    "lorica status --all --json",
  )
    .option("--all", "show every agent on this machine")
    .option("--json", "print the result as JSON")
    .action(async (flags) => (await import("../operator/status.js")).status(flags));

  command(
    "approve",
    "Approve a call that is waiting. The call is shown first and, in a terminal, you are asked to confirm.",
    "lorica approve",
    "lorica approve 3fa9c2d1 --for-run",
  )
    .argument("[call]", CALL_HELP)
    .option("--for-run", "also approve later calls of that tool, or to that host, in the same run")
    .option("--reason <text>", "your reason; it is recorded permanently")
    .option("--unseen", "approve even though part of the call is redacted or erased")
    .option("-y, --yes", "do not ask for confirmation")
    .action(async (call, flags) =>
      (await import("../operator/approve.js")).answerHeldCall("approve", call, flags),
    );
  command("deny", "Deny a call that is waiting.", 'lorica deny 3fa9c2d1 --reason "use the staging database"')
    .argument("[call]", CALL_HELP)
    .option("--reason <text>", "a message for the agent; it is recorded permanently")
    .action(async (call, flags) =>
      (await import("../operator/approve.js")).answerHeldCall("deny", call, flags),
    );

  command(
    "contain",
    "Restrict, freeze or terminate an agent by setting its containment level. The level applies to all of the agent's runs, and stays until you run `lorica release`. Watch records more detail, restrict allows only essential hosts and needs approval for tools that are not read-only, isolate blocks the network and all calls, freeze suspends every process, and terminate kills them. A frozen agent is terminated after containment.terminate_after (default: 24h).",
    "lorica contain freeze",
    'lorica contain 2 --reason "odd hosts"',
  )
    .argument("<level>", "a number or a name: 1 watch, 2 restrict, 3 isolate, 4 freeze or 5 terminate")
    .option("--reason <text>", "your reason; it is recorded permanently")
    .action(async (level, flags) => (await import("../operator/contain.js")).contain(level, flags));
  command(
    "release",
    "Return the agent to the normal containment level, L0. A frozen agent continues, and a terminated one may run again unless containment.after_termination is `never`. If a fleet imposed the level, it stays and this command exits with 1; use `lorica fleet release`.",
    'lorica release --reason "a false alarm"',
  )
    .option("--reason <text>", "your reason; it is recorded permanently")
    .action(async (flags) => (await import("../operator/contain.js")).contain("0", flags));

  command(
    "diff",
    "Show the changes in a draft, or those of a run that had --snapshot, as a patch.",
    "lorica diff",
    "lorica diff src/ README.md",
    "lorica diff --stat --run 72ac3788",
  )
    .argument("[path...]", "show only the changes at or below these paths")
    .option(
      "--run <id>",
      `which run: ${RUN_HELP} (default: the newest draft that waits, or a newer run with changes)`,
    )
    .option("--ignored", "also show a draft's changes to files that git ignores")
    .option("--stat", "list only the changed paths")
    .option("--json", "print the changes as JSON")
    .action(async (paths, flags) => (await import("../operator/diff.js")).diff(paths, flags));
  command(
    "apply",
    "Bring a draft's files and commits into the project, merged with what you have done since. A file with a conflict is left alone, and the command then exits with 1. Git's hooks and settings, and files that run when a tool starts, land only if you name them. `lorica undo` reverts it.",
    "lorica apply",
    "lorica apply src/",
    "lorica apply --branch night",
    "lorica apply . .claude/settings.json",
  )
    .argument(
      "[path...]",
      "apply only the files at or below these paths, and no commits unless one is the whole workspace",
    )
    .option("--run <id>", `which draft: ${RUN_HELP} (default: the newest that waits)`)
    .option("--branch <name>", "put the work on this new branch, and leave your files and index as they are")
    .option("--ignored", "also apply the changes to files that git ignores")
    .option("--force", "take the draft's version of each conflicting file")
    .option("--dry-run", "show what would be applied without changing anything")
    .option("--json", "print the result as JSON")
    .action(async (paths, flags) => (await import("../operator/apply.js")).apply(paths, flags));
  command(
    "discard",
    "Permanently delete a draft. The project stays as it is.",
    "lorica discard",
    "lorica discard --run 72ac3788",
  )
    .option("--run <id>", `which draft: ${RUN_HELP} (needed if there are several)`)
    .option("--json", "print the result as JSON")
    .action(async (flags) => (await import("../operator/apply.js")).discard(flags));
  command(
    "undo",
    "Revert the last `lorica apply`, or the file changes of a run that had --snapshot. Files that you have edited since are left alone, and the command then exits with 1.",
    "lorica undo --dry-run",
    "lorica undo",
    "lorica undo src/",
  )
    .argument("[path...]", "revert only the changes at or below these paths")
    .option("--run <id>", `which run: ${RUN_HELP} (default: the newest apply, or a newer run with changes)`)
    .option("--dry-run", "show what would be reverted without changing anything")
    .option("--all", "also revert files that changed during the run but that the run was not seen to write")
    .option("--json", "print the result as JSON")
    .action(async (paths, flags) => (await import("../operator/undo.js")).undo(paths, flags));

  command(
    "erase",
    "Permanently erase stored text, such as command lines, arguments and results. Except with --call, conversations that coding agents saved are erased too. The chain holds only hashes of this text, so it can still be verified. Memories, which include saved prompts, are not erased: use `lorica memory forget`. Snapshots and exported files also remain.",
    "lorica erase --run last",
    "lorica erase --before 7d",
  )
    .option("--call <id>", "erase the text of one call: the first characters of its id")
    .option("--run <id>", `erase the text of one run: ${RUN_HELP}`)
    .option("--before <time>", "erase text from before this time: 2026-05-01, or 7d for a week ago")
    .option("--all", "erase all of this agent's stored text")
    .option("--json", "print the result as JSON")
    .action(async (flags) => (await import("../operator/erase.js")).erase(flags));
}

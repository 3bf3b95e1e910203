import type { Command } from "commander";
import { CODING_AGENTS, HOSTS, hostChoices, hostNames } from "../../../agents/hosts/hosts.js";
import { builtInNames } from "../../../agents/hosts/profile/built-in.js";
import { agentOption, examples, homeOption, policyOption, subcommandFactory } from "./common.js";

const HOST_HELP = `the agent program: ${hostChoices(hostNames(HOSTS))}`;
const CODING_AGENT_HELP = `the agent program: ${hostChoices(hostNames(CODING_AGENTS))}`;

/** Declares the commands that connect existing agent programs to Lorica. */
export function addHostCommands(program: Command): void {
  const mcp = program
    .command("mcp")
    .description(
      "Run an MCP server on stdio that checks and records every tool call. It offers the memory tools and the tools of the MCP servers in the constitution.",
    )
    .addOption(agentOption())
    .addHelpText("after", examples("lorica mcp --policy ~/desktop.yaml --agent desktop"))
    .addOption(policyOption())
    .addOption(homeOption())
    .action(async (flags) => (await import("../hosts/stdio.js")).mcp(flags));
  mcp
    .command("accept")
    .description(
      "Review and accept MCP tools that are new or have changed. Such a tool is held, and cannot be called, until you accept its definition.",
    )
    .argument("[tool...]", "the tools to accept (default: only show the changes)")
    .option("--all", "accept all held tools")
    .option("-y, --yes", "do not ask for confirmation")
    .addOption(agentOption())
    .addHelpText("after", examples("lorica mcp accept", "lorica mcp accept files__read_file"))
    .action(async (tools, _, accept) =>
      (await import("../hosts/mcp-accept.js")).accept(tools, accept.optsWithGlobals()),
    );

  program
    .command("profile")
    .description(
      "Print the settings that `lorica run` adds for an agent program. They include the command line, the variables, and the files that are readable, protected or hidden. This changes nothing. It is unrelated to `lorica memory profile`.",
    )
    .argument("<name|file>", hostChoices([...builtInNames(), "a profile file"]))
    .option("--unattended", "show the settings for `lorica run --unattended`")
    .addOption(policyOption())
    .addOption(agentOption())
    .option("--json", "print the result as JSON")
    .addHelpText(
      "after",
      examples("lorica profile claude-code", "lorica profile ./my-agent.yaml --unattended"),
    )
    .action(async (host, flags) => (await import("../hosts/profile.js")).profile(host, flags));

  const hook = program
    .command("hook")
    .description(
      "Handle a hook event from a coding agent, or install such hooks. The coding agent runs this command itself, with the event on stdin.",
    )
    .argument("<host>", CODING_AGENT_HELP)
    .addOption(policyOption())
    .addOption(agentOption())
    .addOption(homeOption())
    .addHelpText("after", examples("lorica hook install claude-code", "lorica hook codex < event.json"))
    .action(async (host, flags) => (await import("../hosts/hook.js")).hook(host, flags));
  const subcommand = subcommandFactory(hook, "hook");
  subcommand(
    "install",
    "Add Lorica to an agent program's own settings. Its tool calls are then checked and recorded, and it gets Lorica's memory, but it is not sandboxed. Prompts and answers are saved as memories. Restart the program afterwards.",
    "install claude-code",
    "install codex --policy ~/agents.yaml",
  )
    .argument("<host>", HOST_HELP)
    .addOption(policyOption())
    .action(async (host, _, command) =>
      (await import("../hosts/hook.js")).setUp("install", host, command.optsWithGlobals()),
    );
  subcommand(
    "uninstall",
    "Remove Lorica from an agent program's settings. Records and memories are kept.",
    "uninstall claude-code",
  )
    .argument("<host>", HOST_HELP)
    .action(async (host) => (await import("../hosts/hook.js")).setUp("uninstall", host, {}));

  program
    .command("uplink")
    .description(
      "Let your own program have its calls checked against the constitution and recorded. The program starts this command and speaks the uplink protocol on stdio, which docs/reference/uplink.md describes.",
    )
    .argument("<name>", "the program's name, as it should appear in the records")
    .addOption(policyOption())
    .addOption(agentOption())
    .addOption(homeOption())
    .addHelpText("after", examples("lorica uplink my-agent --policy ~/agent.yaml"))
    .action(async (name, flags) => (await import("../hosts/stdio.js")).uplink(name, flags));

  program
    .command("logits")
    .description(
      "Constrain a model's output to a JSON Schema (used by the Python package). It speaks a binary protocol on stdio. lorica.transformers starts it for you; see docs/guides/schema-models.md.",
    )
    .addHelpText("after", examples("lorica logits < requests > answers"))
    .action(async () => (await import("../hosts/logits.js")).logits());
}

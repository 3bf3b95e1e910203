import type { Command } from "commander";
import { CODING_AGENTS, HOSTS, hostChoices } from "../../../agents/hosts/hosts.js";
import { agentOption, commandsOf, examples, homeOption, policyOption } from "./common.js";

const HOST_HELP = hostChoices(HOSTS);
const CODING_AGENT_HELP = hostChoices(CODING_AGENTS);

/** The ways in for agents that people already have. */
export function addHostCommands(program: Command): void {
  program
    .command("profile")
    .description("print what `lorica run` gives a known agent, and what it guards from it")
    .argument("<host>", CODING_AGENT_HELP)
    .option("--unattended", "as for an unattended run")
    .addOption(policyOption())
    .addOption(agentOption())
    .option("--json", "print JSON")
    .addHelpText("after", examples("lorica profile claude-code", "lorica profile codex --unattended"))
    .action(async (host, flags) => (await import("../profile.js")).profile(host, flags));

  const hook = program
    .command("hook")
    .description("answer a host's hook, whose input is on stdin; or set such hooks up")
    .argument("<host>", CODING_AGENT_HELP)
    .addOption(policyOption())
    .addOption(agentOption())
    .addOption(homeOption())
    .addHelpText("after", examples("lorica hook install claude-code", "lorica hook codex < event.json"))
    .action(async (host, flags) => (await import("../hook.js")).hook(host, flags));
  const step = commandsOf(hook, "hook");
  step(
    "install",
    "give a host the gate, the record and the memory, with no sandbox",
    "install claude-code",
    "install codex --policy ~/agents.yaml",
  )
    .argument("<host>", HOST_HELP)
    .addOption(policyOption())
    .action(async (host, _, command) =>
      (await import("../hook.js")).setUp("install", host, command.optsWithGlobals()),
    );
  step(
    "uninstall",
    "take that out of the host's settings again; records and memories stay",
    "uninstall claude-code",
  )
    .argument("<host>", HOST_HELP)
    .action(async (host) => (await import("../hook.js")).setUp("uninstall", host, {}));

  program
    .command("uplink")
    .description("serve the uplink on stdio, for a program that puts its own calls through the gate")
    .argument("<name>", "that program's name, for the record")
    .addOption(policyOption())
    .addOption(agentOption())
    .addOption(homeOption())
    .addHelpText("after", examples("lorica uplink my-agent --policy ~/agent.yaml"))
    .action(async (name, flags) => (await import("../stdio.js")).uplink(name, flags));

  program
    .command("logits")
    .description("hold a model's logits to a JSON Schema on stdio, for the Python logits processor")
    .addHelpText(
      "after",
      "\nlorica.transformers starts this itself. docs/guides/schema-models.md shows how to use that.",
    )
    .addHelpText("after", examples("lorica logits < requests > answers"))
    .action(async () => (await import("../logits.js")).logits());
}

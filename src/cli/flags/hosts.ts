import type { Command } from "commander";
import { agentOption, examples } from "./common.js";

const POLICY_HELP = "the constitution (default: the nearest lorica.yaml)";

/** The ways in for agents that people already have. */
export function addHostCommands(program: Command): void {
  program
    .command("uplink")
    .description("serve the uplink on stdio, for a program that puts its own calls through the gate")
    .argument("<name>", "that program's name, for the record")
    .option("--policy <file>", POLICY_HELP)
    .addOption(agentOption())
    .addHelpText("after", examples("lorica uplink my-agent --policy ~/agent.yaml"))
    .action(async (name, flags) => (await import("../stdio.js")).uplink(name, flags));
}

import { Option } from "commander";

export function agentOption(): Option {
  return new Option("--agent <name>", "the agent (default: LORICA_AGENT, else named after the workspace)");
}

/** Parser for a flag that may be repeated. */
export function collect(value: string, earlier: string[] = []): string[] {
  return [...earlier, value];
}

export function examples(...commands: string[]): string {
  return `\nExamples:\n${commands.map((command) => `  ${command}`).join("\n")}`;
}

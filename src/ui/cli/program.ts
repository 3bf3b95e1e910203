import type { Command } from "commander";
import { ownVersion } from "../../base/installation.js";
import { addAgentCommands } from "./definitions/agent.js";
import { addAnchorCommands } from "./definitions/anchor.js";
import { examples } from "./definitions/common.js";
import { addEvidenceCommands } from "./definitions/evidence.js";
import { addFleetCommands } from "./definitions/fleet.js";
import { addHostCommands } from "./definitions/hosts.js";
import { addLogCommand, addOtelCommand } from "./definitions/log.js";
import { addMemoryCommands } from "./definitions/memory.js";
import { addOperatorCommands } from "./definitions/operator.js";
import { addPolicyCommands } from "./definitions/policy.js";
import { addDoctorCommand, addRunCommand } from "./definitions/run.js";
import { addServeCommands } from "./definitions/serve.js";
import { addSocietyCommands } from "./definitions/society.js";
import { CommandWithHints, commandsUnder } from "./usage.js";

const HEADINGS = {
  "Run an agent and review what it did:": [
    "run",
    "log",
    "doctor",
    "console",
    "diff",
    "apply",
    "discard",
    "undo",
    "init",
    "policy",
  ],
  "Supervise a running agent:": ["status", "approve", "deny", "contain", "release"],
  "Memory, learning and stored text:": ["memory", "agent", "society", "erase"],
  "Verify and export records:": [
    "verify",
    "inspect",
    "hash",
    "export",
    "report",
    "import",
    "checkpoint",
    "prove",
    "attest",
    "keys",
    "anchor",
  ],
  "Connect other programs:": ["mcp", "profile", "hook", "uplink", "logits", "otel"],
  "Manage many machines:": ["fleet", "serve"],
};

/**
 * Declares the commands. A command's implementation is imported only when that command runs. `named` is the first
 * word on the command line.
 */
export function createProgram(named?: string): Command {
  const program = new CommandWithHints("lorica")
    .description("Run an AI agent in a sandbox, and keep a signed record of what it did.")
    .version(`lorica ${ownVersion()}`)
    .enablePositionalOptions()
    .exitOverride();
  addRunCommand(program);
  if (named === "run") return program; // Declaring the other commands would slow the start of every run.
  addLogCommand(program);
  addDoctorCommand(program);
  addOperatorCommands(program);
  addHostCommands(program);
  addMemoryCommands(program);
  addAgentCommands(program);
  addSocietyCommands(program);
  addEvidenceCommands(program);
  addAnchorCommands(program);
  addOtelCommand(program);
  addPolicyCommands(program);
  addFleetCommands(program);
  addServeCommands(program);
  for (const command of commandsUnder(program)) {
    // Lists of commands show only the first sentence of a description.
    command.summary(command.description().replace(/\.(?: .*)?$/, ""));
    if (command.options.some(({ long }) => long === "--out"))
      command.option("--force", "overwrite the output file if it already exists");
  }
  for (const [heading, names] of Object.entries(HEADINGS))
    for (const command of program.commands) if (names.includes(command.name())) command.helpGroup(heading);
  return program
    .helpCommand(false)
    .addHelpText(
      "after",
      examples("lorica run --snapshot -- ./agent", "lorica log --run last", "lorica undo --help"),
    );
}

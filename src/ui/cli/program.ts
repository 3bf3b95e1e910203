import type { Command } from "commander";
import { ownVersion } from "../../base/installation.js";
import { addAgentCommands } from "./flags/agent.js";
import { addAnchorCommands } from "./flags/anchor.js";
import { examples } from "./flags/common.js";
import { addEvidenceCommands } from "./flags/evidence.js";
import { addFleetCommands } from "./flags/fleet.js";
import { addHostCommands } from "./flags/hosts.js";
import { addMemoryCommands } from "./flags/memory.js";
import { addOperatorCommands } from "./flags/operator.js";
import { addOtelCommand } from "./flags/otel.js";
import { addPolicyCommands } from "./flags/policy.js";
import { addServeCommands } from "./flags/serve.js";
import { addSocietyCommands } from "./flags/society.js";
import { addWardenCommands } from "./flags/warden.js";
import { commandsUnder, GuidingCommand } from "./usage.js";

const HEADINGS = {
  "Run an agent, and see what it did:": ["run", "log", "doctor", "console", "diff", "undo", "init", "policy"],
  "While it runs:": ["status", "approve", "deny", "contain", "release"],
  "Memory and learning:": ["memory", "agent", "society", "erase"],
  "Proof:": [
    "verify",
    "inspect",
    "hash",
    "export",
    "report",
    "import",
    "checkpoint",
    "prove",
    "keys",
    "anchor",
  ],
  "Other programs:": ["mcp", "profile", "hook", "uplink", "logits", "otel"],
  "Many machines:": ["fleet", "serve"],
};

/** Declares the commands. A command's own file, and all that it needs, loads only when it is run. */
export function createProgram(named?: string): Command {
  const program = new GuidingCommand("lorica")
    .description("Run an AI agent inside a boundary it cannot touch, and keep proof of what it did.")
    .version(`lorica ${ownVersion()}`)
    .enablePositionalOptions()
    .exitOverride();
  addWardenCommands(program);
  if (named === "run") return program; // Declaring the others would add to the start of every run.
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
  for (const command of commandsUnder(program))
    if (command.options.some(({ long }) => long === "--out"))
      command.option("--force", "replace the file, though what it holds would be lost");
  for (const [heading, names] of Object.entries(HEADINGS))
    for (const command of program.commands) if (names.includes(command.name())) command.helpGroup(heading);
  return program
    .helpCommand(false)
    .addHelpText(
      "after",
      examples("lorica run --snapshot -- ./agent", "lorica log --run last", "lorica undo --help"),
    );
}

import type { Command } from "commander";
import { agentOption, examples } from "./common.js";

const FILE_HELP = "the constitution (default: the lorica.yaml that a run here would find)";

export function addPolicyCommands(program: Command): void {
  program
    .command("init")
    .description("write and trust a lorica.yaml that allows the hosts this project uses")
    .addOption(agentOption())
    .addHelpText("after", examples("lorica init"))
    .action(async (flags) => (await import("../init.js")).init(flags));

  const policy = program.command("policy").description("show, check, draft, trust and forget constitutions");
  policy.addHelpText("after", examples("lorica policy show", "lorica policy trust"));
  policy
    .command("show")
    .description("print the policy that a run here would get, or one that an earlier run had")
    .argument("[hash]", "a policy's hash from the record, or the start of one")
    .option("--policy <file>", FILE_HELP)
    .option("--json", "print JSON")
    .addOption(agentOption())
    .addHelpText("after", examples("lorica policy show --policy ci.yaml", "lorica policy show 3fa9c2d1"))
    .action(async (hash, options) => (await import("../policy.js")).show(hash, options));
  policy
    .command("trust")
    .description("check a constitution, print what it grants, and accept it with the files it includes")
    .argument("[file]", FILE_HELP)
    .option("--dry-run", "only check it and print what it grants")
    .option("--json", "print JSON")
    .addOption(agentOption())
    .addHelpText("after", examples("lorica policy trust --dry-run", "lorica policy trust ci.yaml"))
    .action(async (file, options) => (await import("../policy.js")).trust(file, options));
  policy
    .command("forget")
    .description("stop trusting a constitution, or stop expecting one that was removed")
    .argument("[file]", FILE_HELP)
    .addOption(agentOption())
    .addHelpText("after", examples("lorica policy forget"))
    .action(async (file, options) => (await import("../policy.js")).forget(file, options));
  policy
    .command("check")
    .description("explain the verdict that a tool call would get; exits with 1 if it is denied")
    .argument("[tool]", "the tool's name")
    .argument("[arguments]", "a JSON object")
    .option("--call <id>", "a recorded call instead")
    .option("--host <name>", "as one of that host's own tools, such as claude-code")
    .option("--level <level>", "at this containment level (default: 0)")
    .option("--calls <count>", "after this many calls of the tool (default: 0)")
    .option("--policy <file>", FILE_HELP)
    .option("--json", "print JSON")
    .addOption(agentOption())
    .addHelpText(
      "after",
      examples(
        `lorica policy check files__read_file '{"path": ".env"}'`,
        "lorica policy check --call 3fa9c2d1",
      ),
    )
    .action(async (tool, args, options) => (await import("../policy-check.js")).check(tool, args, options));
  policy
    .command("actions")
    .description("print one JSON Schema for the tool calls that the constitution can allow")
    .argument("<tools>", "a JSON file with the agent's tools, as MCP lists them; - for stdin")
    .option("--host <name>", "they are that host's own tools, such as ai-sdk")
    .option("--for-server", "also keep a tool whose schema Lorica's own mask cannot enforce")
    .option("--policy <file>", FILE_HELP)
    .addOption(agentOption())
    .addHelpText("after", examples("lorica policy actions tools.json > action.schema.json"))
    .action(async (file, options) => (await import("../policy-actions.js")).actions(file, options));
  policy
    .command("suggest")
    .description("draft the narrowest constitution that a recorded run needed")
    .option("--run <id>", "the start of its id, or `last`", "last")
    .addOption(agentOption())
    .addHelpText("after", examples("lorica policy suggest > draft.yaml"))
    .action(async (options) => (await import("../policy-check.js")).suggest(options));
  policy
    .command("schema")
    .description("print the JSON Schema of lorica.yaml, for editors")
    .addHelpText("after", examples("lorica policy schema > lorica.schema.json"))
    .action(async () => (await import("../policy.js")).schema());
}

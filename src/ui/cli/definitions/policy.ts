import type { Command } from "commander";
import { agentOption, examples } from "./common.js";

const FILE_HELP = "the constitution file (default: the lorica.yaml that a run here would use)";

export function addPolicyCommands(program: Command): void {
  program
    .command("init")
    .description(
      "Create and trust a lorica.yaml that allows the network hosts this project uses. It allows your git remotes and package registries, and lets the agent read your package caches. Other hosts that the project names are written commented out. It never overwrites a file.",
    )
    .addOption(agentOption())
    .addHelpText("after", examples("lorica init"))
    .action(async (flags) => (await import("../policy/init.js")).init(flags));

  const policy = program
    .command("policy")
    .description(
      "Show, test, draft and trust constitutions. A constitution, or policy, is the lorica.yaml file that says what an agent may reach and do.",
    );
  policy.addHelpText("after", examples("lorica policy show", "lorica policy trust"));
  policy
    .command("show")
    .description("Print the policy that a run here would use, or one that an earlier run used.")
    .argument("[hash]", "the hash of an earlier policy, or its first characters, as `lorica log` shows it")
    .option("--policy <file>", FILE_HELP)
    .option("--json", "print the result as JSON")
    .addOption(agentOption())
    .addHelpText("after", examples("lorica policy show --policy ci.yaml", "lorica policy show 3fa9c2d1"))
    .action(async (hash, options) => (await import("../policy/policy.js")).show(hash, options));
  policy
    .command("trust")
    .description(
      "Validate a constitution, print what it allows, and trust it. The files that it includes are trusted with it. Lorica refuses to run under a lorica.yaml that is new or edited until you trust it. The file may also be a profile for `lorica run --profile`.",
    )
    .argument("[file]", FILE_HELP)
    .option("--dry-run", "validate and print it without trusting it")
    .option("--json", "print the result as JSON")
    .addOption(agentOption())
    .addHelpText("after", examples("lorica policy trust --dry-run", "lorica policy trust ci.yaml"))
    .action(async (file, options) => (await import("../policy/policy.js")).trust(file, options));
  policy
    .command("forget")
    .description(
      "Stop trusting a constitution. Also use this after you delete a trusted file, so that Lorica stops expecting it.",
    )
    .argument("[file]", FILE_HELP)
    .addOption(agentOption())
    .addHelpText("after", examples("lorica policy forget"))
    .action(async (file, options) => (await import("../policy/policy.js")).forget(file, options));
  policy
    .command("check")
    .description(
      "Show whether a tool call would be allowed, and by which rule. Nothing is run, and budgets are not applied. Exits with 1 if the call would be denied.",
    )
    .argument("[tool]", "the tool's name")
    .argument("[arguments]", "the call's arguments, as a JSON object")
    .option("--call <id>", "check a recorded call instead: the first characters of its id")
    .option("--host <name>", "treat the tool as built into this agent program, such as claude-code")
    .option("--level <level>", "assume this containment level (default: 0)")
    .option("--calls <count>", "assume this many earlier calls of the tool (default: 0)")
    .option("--policy <file>", FILE_HELP)
    .option("--json", "print the result as JSON")
    .addOption(agentOption())
    .addHelpText(
      "after",
      examples(
        `lorica policy check files__read_file '{"path": ".env"}'`,
        "lorica policy check --call 3fa9c2d1",
      ),
    )
    .action(async (tool, args, options) => (await import("../policy/check.js")).check(tool, args, options));
  policy
    .command("actions")
    .description(
      "Print one JSON Schema that covers the tool calls the constitution can allow. A model that is constrained to this schema cannot name a forbidden tool.",
    )
    .argument(
      "<tools>",
      "a JSON file with the agent's tools, in the format of MCP's tools/list, or - for stdin",
    )
    .option("--host <name>", "treat the tools as built into this agent program or framework, such as ai-sdk")
    .option(
      "--for-server",
      "a model server will enforce the schema, so keep tools whose schemas Lorica itself cannot enforce during generation",
    )
    .option("--policy <file>", FILE_HELP)
    .addOption(agentOption())
    .addHelpText("after", examples("lorica policy actions tools.json > action.schema.json"))
    .action(async (file, options) => (await import("../policy/actions.js")).actions(file, options));
  policy
    .command("suggest")
    .description("Print a draft of the narrowest constitution that allows what a recorded run needed.")
    .option("--run <id>", "which run: the first characters of its id, or `last`", "last")
    .addOption(agentOption())
    .addHelpText("after", examples("lorica policy suggest > draft.yaml"))
    .action(async (options) => (await import("../policy/check.js")).suggest(options));
  policy
    .command("schema")
    .description("Print the JSON Schema of lorica.yaml, for use in editors.")
    .addHelpText("after", examples("lorica policy schema > lorica.schema.json"))
    .action(async () => (await import("../policy/policy.js")).schema());
}

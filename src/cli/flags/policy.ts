import type { Command } from "commander";
import { examples } from "./common.js";

const FILE_HELP = "the constitution (default: the lorica.yaml that a run here would find)";

export function addPolicyCommands(program: Command): void {
  program
    .command("init")
    .description("write and trust a lorica.yaml that allows the hosts this project uses")
    .addHelpText("after", examples("lorica init"))
    .action(async () => (await import("../init.js")).init());

  const policy = program.command("policy").description("show, trust and forget constitutions");
  policy.addHelpText("after", examples("lorica policy show", "lorica policy trust"));
  policy
    .command("show")
    .description("print the policy that a run here would get, or one that an earlier run had")
    .argument("[hash]", "a policy's hash from the record, or the start of one")
    .option("--policy <file>", FILE_HELP)
    .option("--json", "print JSON")
    .addHelpText("after", examples("lorica policy show --policy ci.yaml", "lorica policy show 3fa9c2d1"))
    .action(async (hash, options) => (await import("../policy.js")).show(hash, options));
  policy
    .command("trust")
    .description("check a constitution, print what it grants, and accept it with the files it includes")
    .argument("[file]", FILE_HELP)
    .option("--dry-run", "only check it and print what it grants")
    .addHelpText("after", examples("lorica policy trust --dry-run", "lorica policy trust ci.yaml"))
    .action(async (file, options) => (await import("../policy.js")).trust(file, options));
  policy
    .command("forget")
    .description("stop trusting a constitution, or stop expecting one that was removed")
    .argument("[file]", FILE_HELP)
    .addHelpText("after", examples("lorica policy forget"))
    .action(async (file) => (await import("../policy.js")).forget(file));
  policy
    .command("schema")
    .description("print the JSON Schema of lorica.yaml, for editors")
    .addHelpText("after", examples("lorica policy schema > lorica.schema.json"))
    .action(async () => (await import("../policy.js")).schema());
}

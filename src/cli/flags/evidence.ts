import { type Command, Option } from "commander";
import { agentOption, examples } from "./common.js";

export function addEvidenceCommands(program: Command): void {
  program
    .command("verify")
    .description("check that a chain of records is as it was sealed")
    .argument(
      "[file]",
      "a JSON array, one record or JSON Lines; - for stdin (default: the agent's own chain)",
    )
    .option("--db <path>", "a Lorica ledger, or a SQLite store of qp-capsule")
    .addOption(new Option("--structural", "check only order and links").conflicts(["full", "signatures"]))
    .addOption(new Option("--full", "check order, links and content hashes").conflicts("signatures"))
    .option("--signatures", "check order, links, content hashes and signatures (default)")
    .addOption(
      new Option("--pubkey <hex>", "trust only this key, and check signatures").conflicts([
        "pubkeyFile",
        "keyring",
      ]),
    )
    .addOption(new Option("--pubkey-file <file>", "the same, with the key in a file").conflicts("keyring"))
    .option("--keyring <file>", "trust only the keys in this keyring.json of qp-capsule")
    .addOption(agentOption())
    .option("--json", "print the result as JSON")
    .option("--quiet", "print no result: the exit code tells")
    .addHelpText(
      "after",
      examples(
        "lorica verify",
        "lorica verify chain.json --pubkey-file agent.pub",
        "lorica verify --db ledger.db --full",
      ),
    )
    .action(async (file, flags) => (await import("../verify.js")).verify(file, flags));

  program
    .command("export")
    .description("write the agent's chain to a file that anyone can verify")
    .requiredOption("--out <file>", "where to write it; - for stdout")
    .addOption(agentOption())
    .addHelpText("after", examples("lorica export --out chain.json"))
    .action(async (flags) => (await import("../export.js")).exportChain(flags));

  program
    .command("keys")
    .description("the agent's signing key")
    .addHelpText("after", examples("lorica keys export-public"))
    .command("export-public")
    .description("print the public key as 64 hex digits")
    .addOption(agentOption())
    .addHelpText("after", examples("lorica keys export-public > agent.pub"))
    .action(async (flags) => (await import("../keys.js")).exportPublicKey(flags));
}

import { type Command, Option } from "commander";
import { addSourceOptions, agentOption, collect, examples } from "./common.js";

const FILE_HELP = "a JSON array, one record or JSON Lines; - for stdin";
const OUT_HELP = "where to write it; - for stdout";

function addTrustOptions(command: Command): Command {
  return command
    .addOption(
      new Option("--pubkey <hex>", "trust this key, and those that it handed over to or from").conflicts(
        "pubkeyFile",
      ),
    )
    .option("--pubkey-file <file>", "the same, with the key in a file")
    .option("--keyring <file>", "trust the keys in this keyring.json of qp-capsule");
}

export function addEvidenceCommands(program: Command): void {
  addTrustOptions(addSourceOptions(program.command("verify")))
    .description("check that a chain, a bundle, a receipt or a report is as it was sealed")
    .argument("[file]", `${FILE_HELP} (default: the agent's own chain)`)
    .option("--report", "accept the file only as a report, whatever its name")
    .addOption(new Option("--structural", "check only order and links").conflicts(["full", "signatures"]))
    .addOption(new Option("--full", "check order, links and content hashes").conflicts("signatures"))
    .option("--signatures", "check order, links, content hashes and signatures (default)")
    .option(
      "--checkpoint <file>",
      "also check that nothing it covers was cut or rewritten (repeatable)",
      collect,
    )
    .option("--operator-key <hex>", "accept operators' acts only under this key (repeatable)", collect)
    .option("--witness <key>", "require a checkpoint that this witness cosigned")
    .option("--tsa-ca <file>", "require an anchor, and trust time stamps under this PEM root")
    .option("--rpc <url>", "require an anchor, and read memos back from this Solana or X1 node")
    .option("--json", "print the result as JSON")
    .option("-q, --quiet", "print no result: the exit code tells")
    .addHelpText(
      "after",
      examples(
        "lorica verify",
        "lorica verify chain.json --pubkey-file agent.pub --checkpoint monday.note",
        "lorica verify --report report.html --pubkey-file agent.pub",
        "lorica verify --db capsules.db --keyring keyring.json",
      ),
    )
    .action(async (file, flags) => (await import("../verify.js")).verify(file, flags));

  addSourceOptions(program.command("inspect"))
    .description("show one record, without verifying it")
    .argument("[file]", `${FILE_HELP}; or a capsule:// URI (default: the agent's own chain)`)
    .addOption(new Option("--seq <n>", "the record with this sequence").conflicts(["id", "uri"]))
    .addOption(new Option("--id <uuid>", "the record with this id").conflicts("uri"))
    .option("--uri <uri>", "the record that a capsule:// URI names, or the part that its fragment does")
    .option("--json", "print it as JSON")
    .addHelpText(
      "after",
      examples(
        "lorica inspect --seq 3",
        "lorica inspect chain.json --seq 3",
        "lorica inspect 'capsule://deployer/42#outcome/summary'",
      ),
    )
    .action(async (file, flags) => (await import("../inspect.js")).inspect(file, flags));

  program
    .command("hash")
    .description("print the SHA3-256 of a file's bytes")
    .argument("<file>", "- for stdin")
    .addHelpText("after", examples("lorica hash report.pdf"))
    .action(async (file) => (await import("../hash.js")).hash(file));

  program
    .command("export")
    .description("write the agent's chain to a file that anyone can verify")
    .requiredOption("--out <file>", OUT_HELP)
    .option("--bundle", "for an auditor: with checkpoints, anchors and the text of the policies")
    .addOption(
      new Option(
        "--with-text",
        "a bundle that also holds the kept command lines, arguments and results",
      ).implies({
        bundle: true,
      }),
    )
    .addOption(agentOption())
    .addHelpText(
      "after",
      examples("lorica export --out chain.json", "lorica export --bundle --out audit.jsonl"),
    )
    .action(async (flags) => (await import("../export.js")).exportChain(flags));

  program
    .command("report")
    .description("write one HTML file that tells of a run or a period, and verifies itself")
    .requiredOption("--out <file>", OUT_HELP)
    .addOption(
      new Option(
        "--run <id>",
        "one run: `last`, or the start of its id (default: the whole chain)",
      ).conflicts(["since", "until"]),
    )
    .option("--since <time>", "from this date or time, or a while ago such as 12h")
    .option("--until <time>", "up to this date or time")
    .option("--with-text", "also the kept command lines, arguments and results")
    .option(
      "--checkpoint <file>",
      "also prove it against this checkpoint, which its reader holds (repeatable)",
      collect,
    )
    .addOption(agentOption())
    .addHelpText(
      "after",
      examples(
        "lorica report --run last --out night.html",
        "lorica report --since 2026-05-01 --until 2026-05-31 --out may.html",
      ),
    )
    .action(async (flags) => (await import("../report.js")).report(flags));

  addTrustOptions(addSourceOptions(program.command("import")))
    .description("verify a chain of qp-capsule, and continue it as a new agent's")
    .argument("[file]", FILE_HELP)
    .option("--json", "print the result as JSON, as `verify` does")
    .addHelpText("after", examples("lorica import --db ~/.quantumpipes/capsules.db --agent deployer"))
    .action(async (file, flags) => (await import("../import.js")).importChain(file, flags));

  program
    .command("checkpoint")
    .description("write a signed note of the chain as it is now, to keep elsewhere")
    .option("--out <file>", OUT_HELP, "-")
    .addOption(agentOption())
    .addHelpText("after", examples("lorica checkpoint --out monday.note"))
    .action(async (flags) => (await import("../checkpoint.js")).checkpoint(flags));

  program
    .command("prove")
    .description("write a receipt for one record, which discloses no other")
    .argument("<uri>", "capsule://ID, capsule://sha3_HASH or capsule://AGENT/SEQUENCE")
    .option("--out <file>", OUT_HELP, "-")
    .addOption(agentOption())
    .addHelpText("after", examples("lorica prove capsule://deployer/42 --out receipt.json"))
    .action(async (uri, flags) => (await import("../prove.js")).prove(uri, flags));

  addKeyCommands(program.command("keys"));
}

function addKeyCommands(keys: Command): void {
  keys.description("the agent's signing keys").addHelpText("after", examples("lorica keys info"));
  keys
    .command("info")
    .description("list the keys, past and present")
    .option("--json", "print them as a keyring that qp-capsule can load")
    .addOption(
      new Option("--keyring <file>", "those in this keyring.json of qp-capsule instead").conflicts("json"),
    )
    .addOption(agentOption())
    .addHelpText("after", examples("lorica keys info", "lorica keys info --json > keyring.json"))
    .action(async (flags) => (await import("../keys.js")).info(flags));
  keys
    .command("rotate")
    .description("hand the chain over to a new key, and destroy the old one")
    .option("--post-quantum", "from now on, sign every record with ML-DSA-65 too; this cannot be undone")
    .addOption(agentOption())
    .addHelpText("after", examples("lorica keys rotate"))
    .action(async (flags) => (await import("../keys.js")).rotate(flags));
  keys
    .command("seal")
    .description("seal every key in LORICA_HOME to this machine's TPM, so that copies are useless")
    .addHelpText("after", examples("lorica keys seal"))
    .action(async () => (await import("../seal.js")).seal());
  keys
    .command("unseal")
    .description("make them plain files again, as before moving to another machine")
    .addHelpText("after", examples("lorica keys unseal"))
    .action(async () => (await import("../seal.js")).unseal());
  keys
    .command("export-public")
    .description("print the public key as 64 hex digits")
    .option("--keyring <file>", "the newest key in this keyring.json of qp-capsule instead")
    .addOption(
      new Option("--operator", "the key that signs your acts as an operator instead").conflicts("keyring"),
    )
    .addOption(agentOption())
    .addHelpText("after", examples("lorica keys export-public > agent.pub"))
    .action(async (flags) => (await import("../keys.js")).exportPublicKey(flags));
}

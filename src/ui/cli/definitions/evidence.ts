import { type Command, Option } from "commander";
import { addSourceOptions, agentOption, collect, examples } from "./common.js";

const FILE_HELP = "a file of records (a JSON array, JSON Lines or a single record), or - for stdin";
const OUT_HELP = "write to this file, or - for stdout";

function addTrustOptions(command: Command): Command {
  return command
    .addOption(
      new Option(
        "--pubkey <hex>",
        "trust this public key, and the keys before and after it in the chain's key rotations",
      ).conflicts("pubkeyFile"),
    )
    .option("--pubkey-file <file>", "like --pubkey, but read the key from a file")
    .option("--keyring <file>", "trust the keys in this qp-capsule keyring.json");
}

export function addEvidenceCommands(program: Command): void {
  addTrustOptions(addSourceOptions(program.command("verify")))
    .description(
      "Check that a chain, bundle, receipt or report has not been altered. A chain is an agent's signed records, in order. The other three come from `lorica export --bundle`, `lorica prove` and `lorica report`. The result says who signed it and what remains unproven. Without --pubkey, --pubkey-file or --keyring, this machine's keys are trusted. Exits with 1 if a check fails.",
    )
    .argument(
      "[file]",
      "an exported chain, a bundle, a receipt or a report, or - for stdin (default: the agent's own chain)",
    )
    .option("--report", "require the file to be an HTML report, whatever its name")
    .addOption(
      new Option(
        "--commit <rev>",
        "instead, check what `lorica attest` signed for this git commit, or for every commit in a range such as main..HEAD",
      ).conflicts([
        ...["db", "pg", "tenant", "report", "structural", "full"],
        ...["checkpoint", "operatorKey", "witness", "tsaCa", "rpc"],
      ]),
    )
    .addOption(
      new Option("--structural", "check only the order of the records and the links between them").conflicts([
        "full",
        "signatures",
      ]),
    )
    .addOption(new Option("--full", "check order, links and content hashes").conflicts("signatures"))
    .option("--signatures", "check order, links, content hashes and signatures (default)")
    .option(
      "--checkpoint <file>",
      "also check that no record covered by this checkpoint was removed or rewritten (repeatable)",
      collect,
    )
    .option(
      "--operator-key <hex>",
      "accept operator actions, such as approvals, only if this public key signed them (repeatable)",
      collect,
    )
    .option(
      "--witness <key>",
      "require a checkpoint that a fleet's server cosigned with this witness key, which `lorica fleet whoami` shows",
    )
    .option(
      "--tsa-ca <file>",
      "require an anchor (see `lorica anchor`), and trust timestamps issued under this PEM root certificate",
    )
    .option("--rpc <url>", "require an anchor, and look up anchor memos on this Solana or X1 node")
    .option("--json", "print the result as JSON")
    .option("-q, --quiet", "print nothing, and report the result only through the exit code")
    .addHelpText(
      "after",
      examples(
        "lorica verify",
        "lorica verify chain.json --pubkey-file agent.pub --checkpoint monday.note",
        "lorica verify --report report.html --pubkey-file agent.pub",
        "lorica verify --db capsules.db --keyring keyring.json",
        "lorica verify --commit origin/main..HEAD --pubkey-file agent.pub",
      ),
    )
    .action(async (file, flags) =>
      flags.commit === undefined
        ? (await import("../evidence/verify.js")).verify(file, flags)
        : (await import("../evidence/verify-commit.js")).verifyCommit(file, flags),
    );

  addSourceOptions(program.command("inspect"))
    .description("Show one record without verifying it.")
    .argument("[file]", `${FILE_HELP}; a capsule:// URI also works here (default: the agent's own chain)`)
    .addOption(
      new Option("--seq <n>", "select the record by its sequence number, counted from 0").conflicts([
        "id",
        "uri",
      ]),
    )
    .addOption(new Option("--id <uuid>", "select the record by its id").conflicts("uri"))
    .option("--uri <uri>", "select the record by a capsule:// URI; a #fragment selects one part of it")
    .option("--json", "print the whole record as JSON")
    .addHelpText(
      "after",
      examples(
        "lorica inspect --seq 3",
        "lorica inspect chain.json --seq 3",
        "lorica inspect 'capsule://deployer/42#outcome/summary'",
      ),
    )
    .action(async (file, flags) => (await import("../evidence/inspect.js")).inspect(file, flags));

  program
    .command("hash")
    .description("Print the SHA3-256 hash of a file.")
    .argument("<file>", "the file to hash, or - for stdin")
    .addHelpText("after", examples("lorica hash report.pdf"))
    .action(async (file) => (await import("../evidence/hash.js")).hash(file));

  program
    .command("export")
    .description(
      "Export the agent's chain of signed records to a file that anyone can verify. It also prints the public key, which you should hand over separately.",
    )
    .requiredOption("--out <file>", OUT_HELP)
    .option(
      "--bundle",
      "write a bundle for an auditor, which also has checkpoints, anchors and the text of the policies",
    )
    .addOption(
      new Option(
        "--with-text",
        "write a bundle that also has the stored command lines, arguments and results; `lorica erase` does not reach this copy",
      ).implies({
        bundle: true,
      }),
    )
    .addOption(agentOption())
    .addHelpText(
      "after",
      examples("lorica export --out chain.json", "lorica export --bundle --out audit.jsonl"),
    )
    .action(async (flags) => (await import("../evidence/export.js")).exportChain(flags));

  program
    .command("report")
    .description("Write a self-verifying HTML report on a run or a period.")
    .requiredOption("--out <file>", OUT_HELP)
    .addOption(
      new Option(
        "--run <id>",
        "report on one run: the first characters of its id, or `last` (default: the whole chain)",
      ).conflicts(["since", "until"]),
    )
    .option("--since <time>", "start at this date or time, or this long ago, such as 12h")
    .option("--until <time>", "end at this date or time")
    .option(
      "--with-text",
      "include the stored command lines, arguments and results; `lorica erase` does not reach this copy",
    )
    .option(
      "--checkpoint <file>",
      "include proof that the report agrees with this checkpoint, which the reader already has (repeatable)",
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
    .action(async (flags) => (await import("../evidence/report.js")).report(flags));

  addTrustOptions(addSourceOptions(program.command("import")))
    .description(
      "Import a chain from the Python library qp-capsule. The chain is verified first, and a new agent then continues it with its own key.",
    )
    .argument("[file]", FILE_HELP)
    .option("--json", "print the result as JSON, in the format of `lorica verify --json`")
    .addHelpText("after", examples("lorica import --db ~/.quantumpipes/capsules.db --agent deployer"))
    .action(async (file, flags) => (await import("../evidence/import.js")).importCommand(file, flags));

  program
    .command("checkpoint")
    .description(
      "Write a checkpoint: a signed summary of the chain as it is now. Keep it on another machine. With it, `lorica verify --checkpoint` detects records that were later removed or rewritten.",
    )
    .option("--out <file>", OUT_HELP, "-")
    .addOption(agentOption())
    .addHelpText("after", examples("lorica checkpoint --out monday.note"))
    .action(async (flags) => (await import("../evidence/checkpoint.js")).checkpoint(flags));

  program
    .command("prove")
    .description(
      "Write a receipt that proves one record is in the chain. It reveals the content of no other record. Check it with `lorica verify`.",
    )
    .argument("<uri>", "the record: capsule://ID, capsule://sha3_HASH or capsule://AGENT/SEQUENCE")
    .option("--out <file>", OUT_HELP, "-")
    .addOption(agentOption())
    .addHelpText("after", examples("lorica prove capsule://deployer/42 --out receipt.json"))
    .action(async (uri, flags) => (await import("../evidence/prove.js")).prove(uri, flags));

  program
    .command("attest")
    .description(
      "Sign the commits that a run made, and store the signature in git notes. It ties each commit to the run, the agent, the policy and the approvals. Anyone who has the repository and the public key can check it with `lorica verify --commit`.",
    )
    .option(
      "--run <id>",
      "the first characters of the run's id, or `last` (default: the newest run that has commits in this repository)",
    )
    .option("--json", "print the result as JSON")
    .addOption(agentOption())
    .addHelpText("after", examples("lorica attest", "lorica attest --run 3f2a"))
    .action(async (flags) => (await import("../evidence/attest.js")).attest(flags));

  addKeyCommands(program.command("keys"));
}

function addKeyCommands(keys: Command): void {
  keys
    .description("Show, rotate and protect signing keys.")
    .addHelpText("after", examples("lorica keys info"));
  keys
    .command("info")
    .description("List the agent's current and retired keys.")
    .option("--json", "print them as a keyring.json that qp-capsule can load")
    .addOption(
      new Option("--keyring <file>", "list the keys in this qp-capsule keyring.json instead").conflicts(
        "json",
      ),
    )
    .addOption(agentOption())
    .addHelpText("after", examples("lorica keys info", "lorica keys info --json > keyring.json"))
    .action(async (flags) => (await import("../evidence/keys.js")).info(flags));
  keys
    .command("rotate")
    .description(
      "Switch the agent to a new signing key and destroy the old one. Anyone who has the old public key can still verify the whole chain.",
    )
    .option(
      "--post-quantum",
      "from now on, also sign every record with the post-quantum algorithm ML-DSA-65; this cannot be undone",
    )
    .addOption(agentOption())
    .addHelpText("after", examples("lorica keys rotate"))
    .action(async (flags) => (await import("../evidence/keys.js")).rotate(flags));
  keys
    .command("seal")
    .description(
      "Encrypt the key files in LORICA_HOME with this machine's TPM (its security chip). Keys that are made later are encrypted too. Copies of the files are then useless on other machines. If the TPM is cleared or lost, so are the keys.",
    )
    .addHelpText("after", examples("lorica keys seal"))
    .action(async () => (await import("../evidence/keys-seal.js")).seal());
  keys
    .command("unseal")
    .description("Turn TPM-sealed keys back into plain files. Do this before you move or repair the machine.")
    .addHelpText("after", examples("lorica keys unseal"))
    .action(async () => (await import("../evidence/keys-seal.js")).unseal());
  keys
    .command("export-public")
    .description("Print the agent's public key as 64 hex digits.")
    .option("--keyring <file>", "print the newest key in this qp-capsule keyring.json instead")
    .addOption(
      new Option(
        "--operator",
        "print the key that signs your own actions, such as approvals, instead",
      ).conflicts("keyring"),
    )
    .addOption(agentOption())
    .addHelpText("after", examples("lorica keys export-public > agent.pub"))
    .action(async (flags) => (await import("../evidence/keys.js")).exportPublicKey(flags));
}

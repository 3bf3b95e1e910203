import { type Command, Option } from "commander";
import { collect, examples, subcommandFactory } from "./common.js";

const custody = (): Promise<typeof import("../memory/custody.js")> => import("../memory/custody.js");
const backups = (): Promise<typeof import("../memory/backup.js")> => import("../memory/backup.js");

export function addVaultKeyCommands(memory: Command): void {
  const command = subcommandFactory(memory, "memory");
  command(
    "key",
    "Replace the key of the agent's memory vault, and optionally change what unlocks it. Existing memories and their ids (CIDs) are kept.",
    "key --passphrase",
    "key --wallet ~/.config/solana/id.json",
  )
    .addOption(
      new Option(
        "--wallet <file>",
        "unlock with this Solana wallet, which also becomes the vault's identity",
      ).conflicts(["passphrase", "keyFile"]),
    )
    .addOption(
      new Option(
        "--passphrase",
        "unlock with a passphrase, which you type or set in LORICA_NEW_PASSPHRASE",
      ).conflicts("keyFile"),
    )
    .option("--key-file", "unlock with a new key file in the vault's folder")
    .action(async (flags) => (await custody()).key(flags));

  const guardian = subcommandFactory(
    memory
      .command("guardian")
      .description("Let another vault, the guardian, recover this one if its key is lost.")
      .addHelpText("after", examples("lorica memory guardian set guardian.card")),
    "memory guardian",
  );
  guardian(
    "set",
    "Appoint a guardian for a limited time. A guardian is another vault that can recover this one if its key is lost. A guardian who can read the vault's folder can read its memories.",
    "set guardian.card --expires 180d",
  )
    .argument("<card>", "the guardian's key card, from `lorica memory card`")
    .option("--expires <time>", "when the appointment ends: a date, or a duration from now", "365d")
    .action(async (card, flags) => (await custody()).appointGuardian(card, flags));
  guardian(
    "off",
    "End the guardian's appointment now. A guardian is another vault that can recover this one if its key is lost.",
    "off",
  ).action(async (flags) => (await custody()).dismissGuardian(flags));
  guardian(
    "recover",
    "Recover a vault through its guardian, and give it a new key file. Both agents must be in the same LORICA_HOME.",
    "recover --agent helper --as guardian",
  )
    .requiredOption("--as <agent>", "the agent whose vault is the guardian")
    .action(async (flags) => (await custody()).recoverVault(flags));

  command(
    "black-box",
    "Permanently prevent any guardian from recovering this vault. A guardian is another vault that `lorica memory guardian set` allows to recover this one if its key is lost. This replaces the vault's key, and cannot be undone. A former guardian can still open earlier copies of the vault's folder, and a key backup still works.",
    "black-box",
  )
    .option("-y, --yes", "do not ask for confirmation")
    .action(async (flags) => (await custody()).blackBox(flags));
}

export function addBackupCommands(memory: Command): void {
  const command = subcommandFactory(memory, "memory");
  command(
    "backup",
    "Write an encrypted backup of the vault's keys, and keep it up to date. You type its passphrase or set it in LORICA_BACKUP_PASSPHRASE. A restore also needs the encrypted blocks, from `lorica memory replicate` or `lorica memory export --car`. An older copy of the backup can still decrypt memories that you forget later.",
    "backup /media/stick/helper.keys",
  )
    .argument("[file]", "where to write the backup")
    .option("--off", "stop updating the backup")
    .action(async (file, flags) => (await backups()).backup(file, flags));

  addReplicaOptions(
    command(
      "replicate",
      "Copy the vault's encrypted blocks to IPFS or S3, now and as memories are added. Blocks are the stored form of memories, and each such copy is called a replica. A restore also needs the keys, from `lorica memory backup`.",
      "replicate --ipfs http://127.0.0.1:5001",
      "replicate --s3 s3://backups/helper --keep 200M",
    ),
  )
    .option(
      "--keep <size>",
      "keep at most this much locally, such as 200M; the oldest blocks then stay only in the replicas",
    )
    .option("--off", "download all blocks again, and stop replicating; the replicas keep what they have")
    .action(async (flags) => (await backups()).replicate(flags));

  command(
    "sync",
    "Bring the vault's replicas and key backup up to date. This uploads the encrypted blocks that are queued for the IPFS or S3 copies from `lorica memory replicate`, and waits until that is done. It also checks the key backup from `lorica memory backup`, and rewrites it if it is damaged or incomplete. Exits with 1 if an upload or the backup fails.",
    "sync",
  )
    .option("--json", "print the result as JSON")
    .action(async (flags) => (await backups()).sync(flags));

  addReplicaOptions(
    command(
      "restore",
      "Rebuild a vault from its key backup and its encrypted blocks. You type the backup's passphrase or set it in LORICA_BACKUP_PASSPHRASE. The vault is then unlocked by a new key file, so set up its backup, replicas, and any passphrase, wallet or guardian again.",
      "restore --backup helper.keys --car blocks.car",
      "restore --backup helper.keys --ipfs http://127.0.0.1:5001",
    ),
  )
    .requiredOption("--backup <file>", "the key backup, from `lorica memory backup`")
    .option("--car <file>", "read the blocks from this output of `lorica memory export --car`")
    .option("--partial", "if a block is missing, restore the blocks before it instead of failing")
    .option("--json", "print the result as JSON")
    .action(async (flags) => (await backups()).restore(flags));
}

function addReplicaOptions(command: Command): Command {
  return command
    .option("--ipfs <url>", "the RPC endpoint of an IPFS (Kubo) node (repeatable)", collect)
    .option("--s3 <url>", "s3://BUCKET/PREFIX; credentials come from the usual AWS_ variables")
    .option("--endpoint <url>", "the URL of an S3-compatible service other than Amazon's");
}

import { type Command, Option } from "commander";
import { collect, commandsOf, examples } from "./common.js";

const custody = (): Promise<typeof import("../memory/custody.js")> => import("../memory/custody.js");
const carry = (): Promise<typeof import("../memory/carry.js")> => import("../memory/carry.js");

export function addCustodyCommands(memory: Command): void {
  const command = commandsOf(memory, "memory");
  command(
    "key",
    "make a new vault key, and choose what opens it",
    "key --passphrase",
    "key --wallet ~/.config/solana/id.json",
  )
    .addOption(
      new Option("--wallet <file>", "a Solana wallet, which also becomes the identity").conflicts([
        "passphrase",
        "keyFile",
      ]),
    )
    .addOption(new Option("--passphrase", "typed, or in LORICA_NEW_PASSPHRASE").conflicts("keyFile"))
    .option("--key-file", "a file beside the vault")
    .action(async (flags) => (await custody()).key(flags));

  const guardian = commandsOf(
    memory
      .command("guardian")
      .description("let someone recover the vault if its key is lost")
      .addHelpText("after", examples("lorica memory guardian set keeper.card")),
    "memory guardian",
  );
  guardian("set", "name the guardian, for a time", "set keeper.card --expires 180d")
    .argument("<card>", "the file that their `memory card` wrote")
    .option("--expires <time>", "when the term ends", "365d")
    .action(async (card, flags) => (await custody()).appointGuardian(card, flags));
  guardian("off", "end the guardian's term now", "off").action(async (flags) =>
    (await custody()).dismissGuardian(flags),
  );
  guardian("recover", "give the vault a new key file", "recover --agent helper --as keeper")
    .requiredOption("--as <agent>", "the agent on this machine whose card the guardian's is")
    .action(async (flags) => (await custody()).recoverVault(flags));

  command("black-box", "shut out every guardian, for good", "black-box")
    .option("-y, --yes", "confirm that it cannot be undone")
    .action(async (flags) => (await custody()).blackBox(flags));
}

export function addCarryCommands(memory: Command): void {
  const command = commandsOf(memory, "memory");
  command("backup", "write the key backup, and keep it current", "backup /media/stick/helper.keys")
    .argument("[file]", "its passphrase is typed, or in LORICA_BACKUP_PASSPHRASE")
    .option("--off", "stop keeping it current")
    .action(async (file, flags) => (await carry()).backup(file, flags));

  withStores(
    command(
      "replicate",
      "copy the encrypted blocks to IPFS or S3, now and from now on",
      "replicate --ipfs http://127.0.0.1:5001",
      "replicate --s3 s3://backups/helper --keep 200M",
    ),
  )
    .option("--keep <size>", "evict the oldest blocks from this machine past that size")
    .option("--off", "bring every block back, and stop")
    .action(async (flags) => (await carry()).replicate(flags));

  command("sync", "send what is queued for the replicas, and wait for it", "sync")
    .option("--json", "print JSON")
    .action(async (flags) => (await carry()).sync(flags));

  withStores(
    command(
      "restore",
      "make the vault again from its key backup and its blocks",
      "restore --backup helper.keys --car blocks.car",
      "restore --backup helper.keys --ipfs http://127.0.0.1:5001",
    ),
  )
    .requiredOption("--backup <file>", "the key backup")
    .option("--car <file>", "what `memory export --car` wrote")
    .option("--partial", "stop before the first block that is missing")
    .option("--json", "print JSON")
    .action(async (flags) => (await carry()).restore(flags));
}

function withStores(command: Command): Command {
  return command
    .option("--ipfs <url>", "a Kubo RPC endpoint (repeatable)", collect)
    .option("--s3 <url>", "s3://BUCKET/PREFIX, with the usual AWS_ variables")
    .option("--endpoint <url>", "an S3 service other than Amazon's");
}

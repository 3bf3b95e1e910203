import type { Command } from "commander";
import { collect, examples, subcommandFactory } from "./common.js";

const sharing = (): Promise<typeof import("../memory/share.js")> => import("../memory/share.js");
const profiles = (): Promise<typeof import("../memory/profile.js")> => import("../memory/profile.js");
const proofs = (): Promise<typeof import("../memory/proof.js")> => import("../memory/proof.js");

export function addShareCommands(memory: Command): void {
  const command = subcommandFactory(memory, "memory");
  command(
    "card",
    "Print the vault's key card: its signed public keys. Others need it to share memories with this vault, or to make it their guardian, which can recover their vault. It holds no secret.",
    "card --out partner.card",
  )
    .option("--out <file>", "write to this file, or - for stdout", "-")
    .action(async (flags) => (await import("../memory/custody.js")).card(flags));

  command(
    "grant",
    "Allow memories to be shared with a recipient. Without --session or --cid, the grant covers all memories. Nothing is shared until you run `lorica memory share`.",
    "grant partner.card --session project-x --expires 30d",
  )
    .argument("<card>", "the recipient's key card, from `lorica memory card`")
    .option("--session <name>", "cover only the memories of this session")
    .option("--cid <cid>", "cover only this memory (repeatable)", collect)
    .option("--expires <time>", "when the grant ends: a date such as 2027-05-01, or a duration such as 30d")
    .action(async (card, flags) => (await sharing()).grant(card, flags));

  command(
    "grants",
    "List the active sharing grants. A grant, from `lorica memory grant`, says which memories may be shared with a recipient.",
    "grants --json",
  )
    .option("--json", "print the result as JSON")
    .action(async (flags) => (await sharing()).grants(flags));

  command(
    "revoke",
    "Revoke a recipient's grants. `lorica memory share` then makes no more tokens (encrypted copies of memories) for them. They can still open the tokens that they have.",
    "revoke partner.card",
  )
    .argument("<who>", "the recipient: a key card file, a vault's identity (did:key:...) or a wallet address")
    .action(async (who, flags) => (await sharing()).revoke(who, flags));

  command(
    "share",
    "Share memories as encrypted tokens that only one recipient can open. First get the recipient's key card, which they write with `lorica memory card`. Then allow the sharing with `lorica memory grant CARD`, or give the card to --to and add --grant. Send them the tokens yourself; they read them with `lorica memory import --token`. A token cannot be taken back.",
    "share bafkrei... --to partner.card --grant --out tokens.jsonl",
    "share --all --to did:key:z6Mk...",
  )
    .argument("[cid...]", "the memories to share")
    .requiredOption(
      "--to <who>",
      "the recipient: a key card file, a vault's identity (did:key:...) or a wallet address",
    )
    .option("--all", "share every memory that the recipient's grants cover")
    .option("--grant", "first grant the recipient these memories")
    .option("--expires <time>", "with --grant, when that grant ends")
    .option("--out <file>", "write the tokens to this file, or - for stdout", "-")
    .action(async (cids, flags) => (await sharing()).share(cids, flags));
}

export function addProfileCommands(memory: Command): void {
  const command = subcommandFactory(
    memory
      .command("profile")
      .description(
        "Manage signed, versioned profiles of users. A profile holds a score, rank, tier and achievements, and its holder can prove one statement from it without revealing the rest. This is unrelated to `lorica profile`.",
      )
      .addHelpText(
        "after",
        examples("lorica memory profile create user-7 --score 640", "lorica memory profile list"),
      ),
    "memory profile",
  );
  addProfileFields(
    command(
      "create",
      "Create a signed profile of a user. A profile is a versioned document in the vault with a user's score, rank, tier and achievements. Its holder can prove one statement from it with `lorica memory profile prove`. It is unrelated to `lorica profile`, which shows a coding agent's sandbox settings.",
      "create user-7 --score 640 --tier gold --achievement 'Early tester'",
    ),
  )
    .option("--replace", "if the profile exists, start its next version from scratch")
    .action(async (id, flags) => (await profiles()).issue(id, flags.replace ? "replace" : "create", flags));
  addProfileFields(
    command(
      "update",
      "Create the next version of a user's signed profile. Contributions, achievements and communities are added to the existing ones.",
      "update user-7 --score 700",
    ),
  ).action(async (id, flags) => (await profiles()).issue(id, "update", flags));

  command("get", "Show a user's profile, and who signed it.", "get user-7", "get user-7 --at 1 --json")
    .argument("<id>", "the profile's id")
    .option("--at <version>", "show this earlier version")
    .option("--json", "print the result as JSON")
    .action(async (id, flags) => (await profiles()).get(id, flags));
  command("list", "List the user profiles in the vault.", "list")
    .option("--json", "print the result as JSON")
    .action(async (flags) => (await profiles()).list(flags));
  command("export", "Export a profile with its signatures.", "export user-7 --out user-7.json")
    .argument("<id>", "the profile's id")
    .option("--at <version>", "export this earlier version")
    .option("--out <file>", "write to this file, which only you can read, or - for stdout", "-")
    .action(async (id, flags) => (await profiles()).exportProfile(id, flags));
  command("import", "Import a profile that another vault exported.", "import user-7.json")
    .argument("<file>", "the output of `lorica memory profile export`")
    .action(async (file, flags) => (await profiles()).importProfile(file, flags));
  command("forget", "Permanently delete every version of a profile.", "forget user-7")
    .argument("<id>", "the profile's id")
    .action(async (id, flags) => (await profiles()).forgetProfile(id, flags));

  command(
    "prove",
    "Prove one signed statement from a profile without revealing the others.",
    "prove user-7 score above 500 --challenge 81f3 --out proof.json",
  )
    .argument("<id>", "the profile's id")
    .argument("<statement...>", "one of: score above N, rank within N, tier is NAME, achievement NAME")
    .option("--challenge <text>", "a value chosen by the verifier, so that the proof cannot be replayed")
    .option("--out <file>", "write the proof to this file, or - for stdout", "-")
    .action(async (id, words, flags) => (await proofs()).proveClaim(id, words, flags));
  command(
    "verify",
    "Verify a proof, an exported profile, or every version of a stored profile. Exits with 1 if it is invalid.",
    "verify proof.json --issuer club.card --challenge 81f3",
    "verify user-7",
  )
    .argument("<file|id>", "a file with a proof or a profile, or the id of a stored profile")
    .option(
      "--issuer <who>",
      "the issuer that you trust: a key card file, a vault's identity (did:key:...) or a wallet address",
    )
    .option("--challenge <text>", "the challenge that you gave to the prover")
    .option("--json", "print the result as JSON")
    .action(async (what, flags) => (await proofs()).verifyProfile(what, flags));
}

function addProfileFields(command: Command): Command {
  return command
    .argument("<id>", "the profile's id, which identifies the user")
    .option("--name <name>", "the user's display name")
    .option("--score <number>", "the user's score")
    .option("--rank <number>", "the user's rank, where 1 is the highest")
    .option("--tier <name>", "the user's tier, such as gold")
    .option(
      "--contribution <name|json>",
      "add a contribution: a name, or a JSON object with name and optionally type, description and score (repeatable)",
      collect,
    )
    .option("--achievement <text>", "add an achievement (repeatable)", collect)
    .option("--community <name>", "add a community that the user belongs to (repeatable)", collect)
    .option("--subject <card>", "the user's own key card, so that they can prove the profile's statements")
    .option(
      "--subject-only",
      "encrypt the profile to --subject alone, so that even this vault cannot read it",
    )
    .option(
      "--statement <text>",
      "also sign this statement, such as 'score above 620'; round scores, rank bands, the tier and achievements are always signed (repeatable)",
      collect,
    )
    .option("--json", "print the result as JSON");
}

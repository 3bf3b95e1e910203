import type { Command } from "commander";
import { collect, commandsOf, examples } from "./common.js";

const sharing = (): Promise<typeof import("../memory/share.js")> => import("../memory/share.js");
const profiles = (): Promise<typeof import("../memory/profile.js")> => import("../memory/profile.js");
const proofs = (): Promise<typeof import("../memory/proof.js")> => import("../memory/proof.js");

export function addShareCommands(memory: Command): void {
  const command = commandsOf(memory, "memory");
  command(
    "card",
    "print the vault's signed public keys, to which others can share",
    "card --out partner.card",
  )
    .option("--out <file>", "write a file", "-")
    .action(async (flags) => (await import("../memory/custody.js")).card(flags));

  command(
    "grant",
    "allow tokens to be made for someone",
    "grant partner.card --session project-x --expires 30d",
  )
    .argument("<card>", "the file that their `memory card` wrote")
    .option("--session <name>", "only for that session")
    .option("--cid <cid>", "only for that memory (repeatable)", collect)
    .option("--expires <time>", "until then: 2027-05-01, or 30d")
    .action(async (card, flags) => (await sharing()).grant(card, flags));

  command("grants", "list the grants in force", "grants --json")
    .option("--json", "print JSON")
    .action(async (flags) => (await sharing()).grants(flags));

  command("revoke", "end someone's grants; tokens that they have still open", "revoke partner.card")
    .argument("<who>", "a card, a DID or a wallet's address")
    .action(async (who, flags) => (await sharing()).revoke(who, flags));

  command(
    "share",
    "make tokens that one recipient alone can open",
    "share bafkrei... --to partner.card --grant --out tokens.jsonl",
    "share --all --to did:key:z6Mk...",
  )
    .argument("[cid...]", "those memories")
    .requiredOption("--to <who>", "a card, a DID or a wallet's address")
    .option("--all", "every memory that their grants cover")
    .option("--grant", "grant them these first")
    .option("--expires <time>", "of that grant")
    .option("--out <file>", "write a file", "-")
    .action(async (cids, flags) => (await sharing()).share(cids, flags));
}

export function addProfileCommands(memory: Command): void {
  const command = commandsOf(
    memory
      .command("profile")
      .description("keep signed, versioned records of users")
      .addHelpText(
        "after",
        examples("lorica memory profile create user-7 --score 640", "lorica memory profile list"),
      ),
    "memory profile",
  );
  withFields(
    command("create", "make a profile", "create user-7 --score 640 --tier gold --achievement 'Early tester'"),
  )
    .option("--replace", "if there is one, make its next version from nothing")
    .action(async (id, flags) => (await profiles()).issue(id, flags.replace ? "replace" : "create", flags));
  withFields(
    command("update", "make its next version; lists are added to", "update user-7 --score 700"),
  ).action(async (id, flags) => (await profiles()).issue(id, "update", flags));

  command("get", "show a profile", "get user-7", "get user-7 --at 1 --json")
    .argument("<id>")
    .option("--at <version>", "an earlier version")
    .option("--json", "print JSON")
    .action(async (id, flags) => (await profiles()).get(id, flags));
  command("list", "list the profiles", "list")
    .option("--json", "print JSON")
    .action(async (flags) => (await profiles()).list(flags));
  command("export", "print a profile with its signatures", "export user-7 --out user-7.json")
    .argument("<id>")
    .option("--at <version>", "an earlier version")
    .option("--out <file>", "write a file that only you can read", "-")
    .action(async (id, flags) => (await profiles()).exportProfile(id, flags));
  command("import", "keep a profile that another vault exported", "import user-7.json")
    .argument("<file>")
    .action(async (file, flags) => (await profiles()).importProfile(file, flags));
  command("forget", "forget every version of a profile", "forget user-7")
    .argument("<id>")
    .action(async (id, flags) => (await profiles()).forgetProfile(id, flags));

  command(
    "prove",
    "disclose one signed statement, and nothing else",
    "prove user-7 score above 500 --challenge 81f3 --out proof.json",
  )
    .argument("<id>")
    .argument("<statement...>", "score above N, rank within N, tier is NAME, or achievement NAME")
    .option("--challenge <text>", "what the asker chose, so that the proof cannot be used again")
    .option("--out <file>", "write a file", "-")
    .action(async (id, words, flags) => (await proofs()).proveClaim(id, words, flags));
  command(
    "verify",
    "check a proof, an exported profile, or every version of a stored one",
    "verify proof.json --issuer club.card --challenge 81f3",
    "verify user-7",
  )
    .argument("<file|id>")
    .option("--issuer <who>", "whom you trust: a card, a DID or a wallet's address")
    .option("--challenge <text>", "the one that you set")
    .option("--json", "print JSON")
    .action(async (what, flags) => (await proofs()).verifyProfile(what, flags));
}

function withFields(command: Command): Command {
  return command
    .argument("<id>", "whom it is about")
    .option("--name <name>", "what they are called")
    .option("--score <number>", "their score")
    .option("--rank <number>", "their place, from 1")
    .option("--tier <name>", "their tier")
    .option(
      "--contribution <name|json>",
      "JSON has name, and may have type, description and score (repeatable)",
      collect,
    )
    .option("--achievement <text>", "(repeatable)", collect)
    .option("--community <name>", "(repeatable)", collect)
    .option("--subject <card>", "their own card, so that they can prove its statements")
    .option("--subject-only", "encrypt it to that card alone: this vault cannot read it either")
    .option("--statement <text>", "one to sign beside the usual ones (repeatable)", collect)
    .option("--json", "print JSON");
}

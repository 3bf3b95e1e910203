import { type Command, Option } from "commander";
import { agentOption, examples } from "./common.js";

export function addAnchorCommands(program: Command): void {
  const anchor = program
    .command("anchor")
    .description(
      "Have an outside service timestamp the chain. The result, an anchor, proves that the records existed by that time. It is an RFC 3161 timestamp, or a memo on Solana or X1. The services that you name are saved, so later you can run this with no options. A request that fails is queued and tried again in the background, and the command exits with 1.",
    )
    .option("--tsa <url>", "the URL of an RFC 3161 timestamp authority (needs --tsa-ca)")
    .option("--tsa-ca <file>", "that authority's root certificate, in PEM format")
    .option("--rpc <url>", "the URL of a Solana or X1 node through which to write a memo (needs --wallet)")
    .option("--wallet <file>", "the wallet that pays the fee, in the format of solana-keygen")
    .addOption(
      new Option(
        "--every <when>",
        "when to anchor from now on: on request, daily, or at every checkpoint",
      ).choices(["request", "day", "checkpoint"]),
    )
    .option("--json", "print the result as JSON")
    .addOption(agentOption())
    .addHelpText(
      "after",
      examples("lorica anchor --tsa https://tsa.example.com --tsa-ca root.pem --every day", "lorica anchor"),
    )
    .action(async (flags) => (await import("../evidence/anchor.js")).anchor(flags));
  anchor
    .command("status")
    .description(
      "Show each service's latest anchor and any queued request. An anchor is an outside service's timestamp on the chain.",
    )
    .option("--json", "print the result as JSON")
    .addOption(agentOption())
    .addHelpText("after", examples("lorica anchor status"))
    .action(async (_, command) => (await import("../evidence/anchor.js")).status(command.optsWithGlobals()));
  anchor
    .command("off")
    .description(
      "Stop anchoring. This removes the saved services and queued requests. Existing anchors are kept.",
    )
    .addOption(agentOption())
    .addHelpText("after", examples("lorica anchor off"))
    .action(async (_, command) => (await import("../evidence/anchor.js")).off(command.optsWithGlobals()));
}

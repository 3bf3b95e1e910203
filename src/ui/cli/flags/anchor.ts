import { type Command, Option } from "commander";
import { agentOption, examples } from "./common.js";

export function addAnchorCommands(program: Command): void {
  const anchor = program
    .command("anchor")
    .description("fix the chain in time with an outside service, which is then remembered")
    .option("--tsa <url>", "an RFC 3161 time-stamping authority")
    .option("--tsa-ca <file>", "its root certificate, as PEM")
    .option("--rpc <url>", "a Solana or X1 node, to write a memo through")
    .option("--wallet <file>", "the wallet that pays, as solana-keygen writes it")
    .addOption(
      new Option("--every <when>", "when to anchor from now on").choices(["request", "day", "checkpoint"]),
    )
    .option("--json", "print the result as JSON")
    .addOption(agentOption())
    .addHelpText(
      "after",
      examples("lorica anchor --tsa https://tsa.example.com --tsa-ca root.pem --every day", "lorica anchor"),
    )
    .action(async (flags) => (await import("../anchor.js")).anchor(flags));
  anchor
    .command("status")
    .description("show the last anchors, and what is queued")
    .option("--json", "print it as JSON")
    .addOption(agentOption())
    .addHelpText("after", examples("lorica anchor status"))
    .action(async (_, command) => (await import("../anchor.js")).status(command.optsWithGlobals()));
  anchor
    .command("off")
    .description("forget the services and the queue, and keep the anchors made")
    .addOption(agentOption())
    .addHelpText("after", examples("lorica anchor off"))
    .action(async (_, command) => (await import("../anchor.js")).off(command.optsWithGlobals()));
}

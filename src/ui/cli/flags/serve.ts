import { Argument, type Command, Option } from "commander";
import { collect, examples } from "./common.js";

const load = (): Promise<typeof import("../serve.js")> => import("../serve.js");

function databaseOption(): Option {
  return new Option("--pg <url>", "the PostgreSQL database").env("LORICA_PG");
}

export function roleArgument(): Argument {
  return new Argument("<role>").choices(["warden", "operator", "auditor"]);
}

export function addServeCommands(program: Command): void {
  const serve = program
    .command("serve")
    .description("be a fleet's overseer: keep its records, witness them, and carry its orders")
    .enablePositionalOptions()
    .addOption(databaseOption())
    .option("--listen <address>", "PORT or HOST:PORT (default: every address, at the port of the first URL)")
    .option("--lease <time>", "how long a lease lasts", "30s")
    .option("--certificate-life <time>", "how long a member's certificate lasts", "7d")
    .option("--member-rate <size>", "how much one member may send to this overseer in a second", "4M")
    .option("--member-storage <size>", "how much one member may store", "64G")
    .option("--svid <folder>", "with SPIRE, where its helper keeps this overseer's SVID")
    .addHelpText("after", examples("lorica serve --pg postgresql://lorica@db/lorica"))
    .action(async (flags) => (await load()).serve(flags));

  serve
    .command("init")
    .description("make a new fleet's keys, in a file that each of its overseers needs")
    .requiredOption("--url <url>", "where members find an overseer (repeatable)", collect)
    .option("--domain <name>", "the SPIFFE trust domain (default: the first URL's host)")
    .option("--spire", "make no authority, since SPIRE issues the certificates")
    .addHelpText("after", examples("lorica serve init --url https://overseer.example.com:8443"))
    .action(async (flags) => (await load()).init(flags));

  serve
    .command("rotate")
    .description("replace the fleet's keys; members follow without joining again")
    .addOption(databaseOption())
    .addHelpText("after", examples("lorica serve rotate"))
    .action(async (flags) => (await load()).rotate(flags));

  serve
    .command("invite")
    .description("make a join token for any tenant, such as that of its first operator")
    .addArgument(roleArgument())
    .argument("<name>")
    .addOption(databaseOption())
    .option("--tenant <name>", "whose member it is", "default")
    .option("--expires <time>", "how long the token lasts", "1h")
    .addHelpText(
      "after",
      examples("lorica serve invite operator ops", "lorica serve invite operator ops --tenant research"),
    )
    .action(async (role, name, flags) => (await load()).invite(role, name, flags));
}

import { Argument, type Command, Option } from "commander";
import { collect, examples } from "./common.js";

const load = (): Promise<typeof import("../fleet/serve.js")> => import("../fleet/serve.js");

function databaseOption(): Option {
  return new Option("--pg <url>", "the URL of the fleet's PostgreSQL database").env("LORICA_PG");
}

export function roleArgument(): Argument {
  return new Argument(
    "<role>",
    "a warden is a machine that runs agents, an operator gives orders, and an auditor only reads",
  ).choices(["warden", "operator", "auditor"]);
}

export function addServeCommands(program: Command): void {
  const serve = program
    .command("serve")
    .description(
      "Run a fleet's central server, the overseer. It verifies and stores the records of every machine, cosigns their checkpoints, and delivers operators' orders. Run `lorica serve init` first.",
    )
    .enablePositionalOptions()
    .addOption(databaseOption())
    .option(
      "--listen <address>",
      "PORT or HOST:PORT to listen on (default: all addresses, on the port of the first URL given to `serve init`)",
    )
    .option(
      "--lease <time>",
      "how long a lease, the signed copy of the orders that a machine holds, is valid",
      "30s",
    )
    .option("--certificate-life <time>", "how long a member's certificate is valid", "7d")
    .option("--member-rate <size>", "maximum data that one member may send to this overseer per second", "4M")
    .option("--member-storage <size>", "maximum data that one member may store", "64G")
    .option("--svid <folder>", "with SPIRE, the folder where its helper stores this overseer's certificate")
    .addHelpText("after", examples("lorica serve --pg postgresql://lorica@db/lorica"))
    .action(async (flags) => (await load()).serve(flags));

  serve
    .command("init")
    .description(
      "Create the keys for a new fleet. They are written to one file, which every overseer of the fleet needs.",
    )
    .requiredOption("--url <url>", "a URL at which members can reach an overseer (repeatable)", collect)
    .option(
      "--domain <name>",
      "the SPIFFE trust domain: the fleet's name in its members' certificates (default: the first URL's host)",
    )
    .option("--spire", "create no certificate authority, because SPIRE issues the certificates")
    .addHelpText("after", examples("lorica serve init --url https://overseer.example.com:8443"))
    .action(async (flags) => (await load()).init(flags));

  serve
    .command("rotate")
    .description(
      "Replace the fleet's keys. Members switch to the new keys without joining again. Copy the new key file to every other overseer at once, because each stops serving until it has that file.",
    )
    .addOption(databaseOption())
    .addHelpText("after", examples("lorica serve rotate"))
    .action(async (flags) => (await load()).rotate(flags));

  serve
    .command("invite")
    .description(
      "Create a single-use join token directly on the overseer. This works for any tenant, which is a part of the fleet whose members cannot see the other parts. Use it to add a tenant's first operator.",
    )
    .addArgument(roleArgument())
    .argument("<name>", "the new member's name")
    .addOption(databaseOption())
    .option("--tenant <name>", "the tenant that the member will belong to", "default")
    .option("--expires <time>", "how long the token is valid", "1h")
    .addHelpText(
      "after",
      examples("lorica serve invite operator ops", "lorica serve invite operator ops --tenant research"),
    )
    .action(async (role, name, flags) => (await load()).invite(role, name, flags));
}

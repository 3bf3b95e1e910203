import { type Command, Option } from "commander";
import { collect, examples } from "./common.js";
import { roleArgument } from "./serve.js";

const membership = (): Promise<typeof import("../fleet/membership.js")> => import("../fleet/membership.js");
const machine = (): Promise<typeof import("../fleet/machine.js")> => import("../fleet/machine.js");
const members = (): Promise<typeof import("../fleet/members.js")> => import("../fleet/members.js");
const orders = (): Promise<typeof import("../fleet/orders.js")> => import("../fleet/orders.js");
const evidence = (): Promise<typeof import("../fleet/evidence.js")> => import("../fleet/evidence.js");

const TARGET_HELP = "WARDEN.AGENT for one agent, or WARDEN for all on that machine";
const OUT_HELP = "where to write it; - for stdout";

type Declare = (name: string, description: string, ...shown: string[]) => Command;

export function addFleetCommands(program: Command): void {
  const fleet = program
    .command("fleet")
    .description("join an overseer, and watch and steer the agents of many machines")
    .addHelpText("after", examples("lorica fleet join - < token.txt", "lorica fleet status"));
  const under =
    (heading: string): Declare =>
    (name, description, ...shown) =>
      fleet
        .command(name)
        .description(description)
        .helpGroup(heading)
        .addHelpText("after", examples(...shown.map((rest) => `lorica fleet ${name} ${rest}`.trimEnd())));
  addMachineCommands(under("On any machine:"));
  addOperatorCommands(under("For operators:"));
  addReaderCommands(under("For operators and auditors:"));
}

function withDemands(command: Command): Command {
  return command
    .option("--url <url>", "an overseer, in place of those known so far (repeatable)", collect)
    .option(
      "--signer <key>",
      "take constitutions, approvals and releases only from this operator key, in place of the inviter's (repeatable)",
      collect,
    )
    .option(
      "--expect-overseer <file>",
      "require an overseer's TPM to show what `fleet measure` printed there (repeatable)",
      collect,
    );
}

function addMachineCommands(command: Declare): void {
  withDemands(
    command(
      "join",
      "become a member",
      "lorica1_...",
      "- < token.txt",
      "--svid /run/spiffe --url https://overseer.example.com:8443",
    ),
  )
    .argument("[token]", "what `fleet invite` printed; - for stdin")
    .option("--svid <folder>", "in place of a token, where SPIRE's helper keeps this machine's SVID")
    .action(async (token, flags) => (await membership()).join(token, flags));
  withDemands(
    command("renew", "get a new certificate now, with a fresh quote if one is expected", ""),
  ).action(async (flags) => (await membership()).renew(flags));
  command("whoami", "show this machine's identities, the witness's key and the key exchange in use", "")
    .option("--json", "print JSON")
    .action(async (flags) => (await membership()).whoami(flags));
  command("leave", "forget the fleet, and its orders. The overseer keeps the records", "").action(async () =>
    (await membership()).leave(),
  );
  command("sync", "fetch the orders, send every record, and have each chain cosigned", "")
    .option("--json", "print JSON")
    .action(async (flags) => (await machine()).sync(flags));
  command("link", "stay in touch until stopped, even while no agent runs", "").action(async () =>
    (await machine()).link(),
  );
  command("measure", "print what this machine's TPM would show in a quote", "> build-1.json").action(
    async () => (await machine()).measure(),
  );
}

function withTarget(command: Command): Command {
  return command.argument("[target]", TARGET_HELP).option("--all", "every agent of the tenant");
}

function addOperatorCommands(command: Declare): void {
  command(
    "invite",
    "make a join token, which works once",
    "warden build-1",
    "warden build-1 --expect build-1.json",
  )
    .addArgument(roleArgument())
    .argument("<name>")
    .option("--expires <time>", "how long the token lasts", "1h")
    .option("--expect <file>", "require the warden's TPM to show what `fleet measure` printed there")
    .action(async (role, name, flags) => (await members()).invite(role, name, flags));
  command("expect", "say what a warden's TPM must show when it joins or renews", "build-1 build-1.json")
    .argument("<warden>")
    .argument("[file]", "what `fleet measure` printed there")
    .option("--off", "require no quote")
    .action(async (warden, file, flags) => (await members()).expect(warden, file, flags));
  command("remove", "refuse a member from now on", "warden build-1")
    .addArgument(roleArgument())
    .argument("<name>")
    .action(async (role, name) => (await members()).remove(role, name));

  withTarget(
    command("contain", "hold agents at a level or above", "freeze --all", "3 build-1.helper").argument(
      "<level>",
      "1 to 5, or its name",
    ),
  )
    .option("--reason <text>", "your reason, which stays in the record permanently")
    .action(async (level, target, flags) => (await orders()).contain(level, target, flags));
  withTarget(
    command(
      "release",
      "lift a hold; for one agent, also the level that it earned",
      "--all",
      "build-1.helper",
    ),
  )
    .option("--reason <text>", "your reason, which stays in the record permanently")
    .action(async (target, flags) => (await orders()).release(target, flags));
  command(
    "constitution",
    "sign and publish the constitution for runs that start from now on",
    "lorica.yaml --all",
    "strict.yaml --for build-1",
    "--off --all",
  )
    .argument("[file]")
    .addOption(new Option("--for <target>", TARGET_HELP).conflicts("all"))
    .option("--all", "every agent of the tenant that has no narrower one")
    .option("--off", "withdraw it")
    .action(async (file, flags) => (await orders()).constitution(file, flags));

  const answer = (act: "approve" | "deny", description: string): Command =>
    command(act, description, "3f2a9c1e")
      .argument("<call>", "the start of its id, as `fleet status` shows it")
      .option(
        "--reason <text>",
        act === "deny"
          ? "what to tell the agent; it stays in the record permanently"
          : "your reason, which stays in the record permanently",
      )
      .action(async (call, flags) => (await import("../fleet/answer.js")).answer(act, call, flags));
  answer("approve", "let a held call go ahead")
    .option("--for-run", "also later calls of that tool, or to that host, in this run")
    .option("--unseen", "even though part of it cannot be shown")
    .option("-y, --yes", "do not ask");
  answer("deny", "refuse a held call");
}

function addReaderCommands(command: Declare): void {
  command("status", "every agent's level and records, and what needs an operator", "")
    .option("--json", "print JSON")
    .action(async (flags) => (await import("../fleet/status.js")).status(flags));
  command("members", "the wardens, operators and auditors", "")
    .option("--json", "print JSON")
    .action(async (flags) => (await members()).list(flags));
  command("orders", "every order that was given, and by whom", "")
    .option("--json", "print JSON")
    .action(async (flags) => (await orders()).list(flags));
  command("log", "an agent's records, as the overseer holds them", "build-1.helper --since 2h")
    .argument("<agent>", "WARDEN.AGENT")
    .option("--since <time>", "from a date, a time, or a while ago")
    .option("--until <time>", "up to then")
    .option("--refusals", "only what was refused")
    .option("--json", "print sealed records as JSON Lines")
    .action(async (agent, flags) => (await evidence()).log(agent, flags));
  command(
    "export",
    "write a bundle of an agent's records, policies and cosigned checkpoint",
    "build-1.helper --out helper.bundle",
  )
    .argument("<agent>", "WARDEN.AGENT")
    .requiredOption("--out <file>", OUT_HELP)
    .action(async (agent, flags) => (await evidence()).exportBundle(agent, flags));
  command("checkpoint", "write an agent's newest cosigned checkpoint", "build-1.helper --out helper.note")
    .argument("<agent>", "WARDEN.AGENT")
    .option("--out <file>", OUT_HELP, "-")
    .action(async (agent, flags) => (await evidence()).checkpoint(agent, flags));
  command(
    "get",
    "print what a route of the API, or a capsule:// URI, gives",
    "/openapi.json",
    "'capsule://build-1.helper/42#outcome'",
  )
    .argument("<path>")
    .action(async (path) => (await evidence()).get(path));
  command(
    "svid",
    "write this member's certificate, key and root, for curl or Prometheus",
    "/etc/prometheus/lorica",
  )
    .argument("<folder>")
    .action(async (folder) => (await membership()).writeSvid(folder));
}

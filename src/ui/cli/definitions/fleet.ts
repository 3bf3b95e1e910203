import { type Command, Option } from "commander";
import { collect, examples } from "./common.js";
import { roleArgument } from "./serve.js";

const membership = (): Promise<typeof import("../fleet/membership.js")> => import("../fleet/membership.js");
const machine = (): Promise<typeof import("../fleet/machine.js")> => import("../fleet/machine.js");
const members = (): Promise<typeof import("../fleet/members.js")> => import("../fleet/members.js");
const orders = (): Promise<typeof import("../fleet/orders.js")> => import("../fleet/orders.js");
const evidence = (): Promise<typeof import("../fleet/evidence.js")> => import("../fleet/evidence.js");

const TARGET_HELP = "WARDEN.AGENT for one agent, or WARDEN (a machine's name) for all agents on that machine";
const OUT_HELP = "write to this file, or - for stdout";

type Declare = (name: string, description: string, ...exampleLines: string[]) => Command;

export function addFleetCommands(program: Command): void {
  const fleet = program
    .command("fleet")
    .description(
      "Join a fleet, and monitor and control agents on many machines. A fleet's machines, called wardens, send their records to a central server, the overseer, and obey its operators' orders.",
    )
    .addHelpText("after", examples("lorica fleet join - < token.txt", "lorica fleet status"));
  const under =
    (heading: string): Declare =>
    (name, description, ...exampleLines) =>
      fleet
        .command(name)
        .description(description)
        .helpGroup(heading)
        .addHelpText(
          "after",
          examples(...exampleLines.map((rest) => `lorica fleet ${name} ${rest}`.trimEnd())),
        );
  addMachineCommands(under("On any machine:"));
  addOperatorCommands(under("For operators:"));
  addReaderCommands(under("For operators and auditors:"));
}

function addMembershipOptions(command: Command): Command {
  return command
    .option("--url <url>", "an overseer's URL; replaces the URLs known so far (repeatable)", collect)
    .option(
      "--signer <key>",
      "accept constitutions, approvals and releases only from this operator key, instead of the inviter's (repeatable)",
      collect,
    )
    .option(
      "--expect-overseer <file>",
      "require the overseer's TPM to attest to this output of `lorica fleet measure` (repeatable)",
      collect,
    );
}

function addMachineCommands(command: Declare): void {
  addMembershipOptions(
    command(
      "join",
      "Join a fleet with a token or a SPIRE identity. A machine that joins as a warden then sends every agent's records to the fleet's server, the overseer, and obeys its operators. SPIRE is a separate service that issues certificates to machines.",
      "lorica1_...",
      "- < token.txt",
      "--svid /run/spiffe --url https://overseer.example.com:8443",
    ),
  )
    .argument("[token]", "the token that `lorica fleet invite` printed, or - for stdin")
    .option(
      "--svid <folder>",
      "instead of a token, the folder where SPIRE's helper stores this machine's certificate (needs --url)",
    )
    .action(async (token, flags) => (await membership()).join(token, flags));
  addMembershipOptions(
    command(
      "renew",
      "Renew this machine's certificates now. If the fleet requires attestation, this also sends a fresh statement from the TPM about which code the machine runs. The options change the settings that were given to `lorica fleet join`.",
      "",
    ),
  ).action(async (flags) => (await membership()).renew(flags));
  command(
    "whoami",
    "Show this machine's fleet identities, the witness key and the TLS key exchange in use. The witness key is the one with which the overseer cosigns checkpoints. This also shows when each certificate expires, and the operator keys that --signer refers to.",
    "",
  )
    .option("--json", "print the result as JSON")
    .action(async (flags) => (await membership()).whoami(flags));
  command(
    "leave",
    "Leave the fleet and stop obeying its orders. The overseer keeps the records that it has.",
    "",
  ).action(async () => (await membership()).leave());
  command(
    "sync",
    "Fetch the current orders, upload all records, and have the overseer cosign each chain. Orders are the containment levels, constitutions and approvals that operators have sent. Exits with 1 if an agent's records could not be synced.",
    "",
  )
    .option("--json", "print the result as JSON")
    .action(async (flags) => (await machine()).sync(flags));
  command(
    "link",
    "Keep syncing with the overseer until stopped, even while no agent runs. Run this as a service so that an idle machine keeps its certificate.",
    "",
  ).action(async () => (await machine()).link());
  command(
    "measure",
    "Print the measurements that this machine's TPM would attest to. They are `code`, a SHA-256 hash of Lorica's installed code; `boot`, a hash of the TPM's record of the firmware and boot loader (PCRs 0 to 7); and `key`, the TPM's public attestation key. Pass the output to `lorica fleet invite --expect` or `lorica fleet join --expect-overseer`.",
    "> build-1.json",
  ).action(async () => (await machine()).measure());
}

function addTargetArgument(command: Command): Command {
  return command
    .argument("[target]", TARGET_HELP)
    .option("--all", "apply to every agent in your tenant (your part of the fleet)");
}

function addOperatorCommands(command: Declare): void {
  command(
    "invite",
    "Create a single-use token with which a machine or a person can join.",
    "warden build-1",
    "warden build-1 --expect build-1.json",
  )
    .addArgument(roleArgument())
    .argument("<name>", "the new member's name")
    .option("--expires <time>", "how long the token is valid", "1h")
    .option("--expect <file>", "require the warden's TPM to attest to this output of `lorica fleet measure`")
    .action(async (role, name, flags) => (await members()).invite(role, name, flags));
  command(
    "expect",
    "Set what a warden's TPM must attest to when it joins or renews. A warden is a machine that runs agents. Its TPM must then sign the hashes that `lorica fleet measure` printed there.",
    "build-1 build-1.json",
  )
    .argument("<warden>", "the warden's name")
    .argument("[file]", "the output of `lorica fleet measure` on that machine")
    .option("--off", "stop requiring attestation")
    .action(async (warden, file, flags) => (await members()).expect(warden, file, flags));
  command(
    "remove",
    "Remove a member from the fleet. The overseer refuses its requests from now on.",
    "warden build-1",
  )
    .addArgument(roleArgument())
    .argument("<name>", "the member's name")
    .action(async (role, name) => (await members()).remove(role, name));

  addTargetArgument(
    command(
      "contain",
      "Hold agents at or above a containment level. The hold stays until `lorica fleet release`; a local `lorica release` does not lift it. A machine that is idle or disconnected gets the order when it reconnects.",
      "freeze --all",
      "3 build-1.helper",
    ).argument("<level>", "a number or a name: 1 watch, 2 restrict, 3 isolate, 4 freeze or 5 terminate"),
  )
    .option("--reason <text>", "your reason; it is recorded permanently")
    .action(async (level, target, flags) => (await orders()).contain(level, target, flags));
  addTargetArgument(
    command(
      "release",
      "Lift the hold that `lorica fleet contain` put on exactly this target. Holds on other targets remain. If the target is one agent, this also resets the level that its own behaviour caused.",
      "--all",
      "build-1.helper",
    ),
  )
    .option("--reason <text>", "your reason; it is recorded permanently")
    .action(async (target, flags) => (await orders()).release(target, flags));
  command(
    "constitution",
    "Sign and publish a constitution for the fleet's agents. A constitution is a policy in the format of lorica.yaml. It applies to runs that start from now on. One for a single agent or machine takes precedence over a broader one.",
    "lorica.yaml --all",
    "strict.yaml --for build-1",
    "--off --all",
  )
    .argument("[file]", "the constitution file")
    .addOption(new Option("--for <target>", TARGET_HELP).conflicts("all"))
    .option(
      "--all",
      "apply to every agent in your tenant (your part of the fleet) that has no more specific constitution",
    )
    .option("--off", "withdraw the target's constitution")
    .action(async (file, flags) => (await orders()).constitution(file, flags));

  const answer = (act: "approve" | "deny", description: string): Command =>
    command(act, description, "3f2a9c1e")
      .argument("<call>", "the first characters of the call's id, as `lorica fleet status` shows it")
      .option(
        "--reason <text>",
        act === "deny"
          ? "a message for the agent; it is recorded permanently"
          : "your reason; it is recorded permanently",
      )
      .action(async (call, flags) => (await import("../fleet/approve.js")).answerFleetCall(act, call, flags));
  answer("approve", "Approve a call that is waiting on any machine in the fleet.")
    .option("--for-run", "also approve later calls of that tool, or to that host, in the same run")
    .option("--unseen", "approve even though part of the call is redacted or erased")
    .option("-y, --yes", "do not ask for confirmation");
  answer("deny", "Deny a call that is waiting on any machine in the fleet.");
}

function addReaderCommands(command: Declare): void {
  command(
    "status",
    "Show every agent's containment level and record count, and what needs an operator. That includes calls waiting for approval, holds from `lorica fleet contain`, alarms, and stuck uploads.",
    "",
  )
    .option("--json", "print the result as JSON")
    .action(async (flags) => (await import("../fleet/status.js")).status(flags));
  command(
    "members",
    "List the fleet's wardens, operators and auditors. A warden is a machine that runs agents, an operator gives orders, and an auditor only reads.",
    "",
  )
    .option("--json", "print the result as JSON")
    .action(async (flags) => (await members()).list(flags));
  command(
    "orders",
    "List every order that was given, and who gave it. Orders are holds, releases, constitutions, answers to waiting calls, and attestation requirements.",
    "",
  )
    .option("--json", "print the result as JSON")
    .action(async (flags) => (await orders()).list(flags));
  command("log", "Show an agent's records, as stored by the overseer.", "build-1.helper --since 2h")
    .argument("<agent>", "the agent, as WARDEN.AGENT, where WARDEN is its machine's name")
    .option("--since <time>", "start at this date or time, or this long ago, such as 2h")
    .option("--until <time>", "end at this date or time")
    .option("--refusals", "show only what was refused")
    .option("--json", "print the signed records as JSON Lines")
    .action(async (agent, flags) => (await evidence()).log(agent, flags));
  command(
    "export",
    "Export an agent's records, policies and cosigned checkpoint as a bundle. Check it with `lorica verify`.",
    "build-1.helper --out helper.bundle",
  )
    .argument("<agent>", "the agent, as WARDEN.AGENT, where WARDEN is its machine's name")
    .requiredOption("--out <file>", OUT_HELP)
    .action(async (agent, flags) => (await evidence()).exportBundle(agent, flags));
  command(
    "checkpoint",
    "Write an agent's newest checkpoint that the overseer has cosigned. A checkpoint is a signed summary of the agent's chain, for `lorica verify --checkpoint`.",
    "build-1.helper --out helper.note",
  )
    .argument("<agent>", "the agent, as WARDEN.AGENT, where WARDEN is its machine's name")
    .option("--out <file>", OUT_HELP, "-")
    .action(async (agent, flags) => (await evidence()).checkpoint(agent, flags));
  command(
    "get",
    "Send a GET request to the overseer's API and print the response.",
    "/openapi.json",
    "'capsule://build-1.helper/42#outcome'",
  )
    .argument("<path>", "an API path, or a capsule:// URI")
    .action(async (path) => (await evidence()).get(path));
  command(
    "svid",
    "Write your fleet certificate, private key and root certificate to files. Tools such as curl and Prometheus can then call the overseer's API. The files stop working after two certificate renewals, so run this daily. SVID is the SPIFFE standard's name for such a certificate.",
    "/etc/prometheus/lorica",
  )
    .argument("<folder>", "the folder to write them to")
    .action(async (folder) => (await membership()).writeSvid(folder));
}

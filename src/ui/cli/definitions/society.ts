import { Argument, type Command } from "commander";
import { addSafetyPairOptions } from "./agent.js";
import { collect, examples, outsideSandboxOnly, subcommandFactory } from "./common.js";

type Declare = ReturnType<typeof subcommandFactory>;

const STEWARD_FLAG = [
  "--steward",
  "act as the society's steward (its owner) instead of as a member; any credits come from the treasury",
] as const;

export function addSocietyCommands(program: Command): void {
  const society = outsideSandboxOnly(
    program
      .command("society")
      .description(
        "Let the agents on this machine teach each other, take contracts and trade credits. You are the society's steward: you hold its treasury, admit members and run checks. Credits have no value outside Lorica, and karma is a member's reputation. Start with `found`, then use `join`, `firm`, `contract`, `commit` and `check`.",
      ),
    "an agent's owner runs these commands for it, outside the sandbox",
  );
  society.addHelpText("after", examples("lorica society found guild", "lorica society join --agent coder"));
  const command: Declare = (...declaration) =>
    subcommandFactory(
      society,
      "society",
    )(...declaration)
      .option("--society <name>", "which society to use (default: the agent's, or the only one)")
      .option("--json", "print the result as JSON");
  for (const add of [addMembership, addTeaching, addFirms, addMarket, addGovernance, addEvidence])
    add(command);
}

function addMembership(command: Declare): void {
  const load = (): Promise<typeof import("../society/members.js")> => import("../society/members.js");
  command(
    "found",
    "Create a society, with you as its steward. A society is a group of this machine's agents. The steward holds its treasury, admits members and runs checks.",
    "found guild --quorum 2",
  )
    .argument("<name>", "the society's name")
    .option("--supply <credits>", "the total number of credits that will ever exist", "1000000000")
    .option("--endowment <credits>", "the credits that each member receives on joining", "1000000")
    .option(
      "--trust <karma>",
      "the karma (reputation) that a member needs to teach and to back proposals",
      "3",
    )
    .option("--quorum <count>", "the number of trusted members needed to adopt a proposal", "3")
    .action(async (name, flags) => (await load()).found(name, flags));
  command(
    "join",
    "Make an agent a permanent member. From then on, its tasks are paid for from its balance in the society. It receives the society's endowment of credits.",
    "join --agent coder",
  ).action(async (flags) => (await load()).join(flags));
  command("pay", "Give credits to a member.", "pay coder 5000 --steward")
    .argument("<member>", "the recipient")
    .argument("<credits>", "the number of credits")
    .option(...STEWARD_FLAG)
    .action(async (to, credits, flags) => (await load()).pay(to, credits, flags));
  command(
    "retire",
    "Permanently end a member's work. A retired member can teach even without enough karma (reputation), and still earns royalties.",
    "retire --agent coder",
  ).action(async (flags) => (await load()).retire(flags));
  command(
    "generation",
    "End the current generation, the society's accounting period. This closes auctions and expired contracts. A member that did no verified work loses one karma (reputation). A member with no karma goes bankrupt after three unprofitable generations in a row: its credits go to the treasury, and its assets are auctioned.",
    "generation",
  ).action(async (flags) => (await load()).generation(flags));
}

function addTeaching(command: Declare): void {
  const load = (): Promise<typeof import("../society/teaching.js")> => import("../society/teaching.js");
  command(
    "teach",
    "Publish a member's learned rules as a pack that others can learn from. The pack is not encrypted. The member must be retired, or have the karma (reputation) that the society's --trust requires.",
    "teach --agent coder --traces 5 --royalty 100",
  )
    .option("--traces <count>", "also include this many of its latest verified tasks, with their calls", "0")
    .option("--royalty <credits>", "the credits that each student pays", "0")
    .action(async (flags) => (await load()).teach(flags));
  command(
    "learn",
    "Copy another member's published rules to this agent. The agent pays the royalty that the mentor set. The rules stay candidates until a trial on its own tasks, or `lorica agent rules approve`, accepts them.",
    "learn coder --agent novice",
    "learn --firm acme",
  )
    .argument("[mentor]", "the member to learn from, or the first characters of a pack's hash")
    .option("--firm <name>", "learn the shared rules of this firm, which the agent belongs to, instead")
    .action(async (source, flags) => (await load()).learn(source, flags));
}

function addFirms(command: Declare): void {
  const load = (): Promise<typeof import("../society/firms.js")> => import("../society/firms.js");
  command("firm", "Form a firm: a group of members that can be hired.", "firm acme coder tester --steward")
    .argument("<name>", "the firm's name")
    .argument("<member...>", "its members")
    .option(...STEWARD_FLAG)
    .action(async (name, members, flags) => (await load()).firm(name, members, flags));
  command(
    "contract",
    "Hire a firm, and hold the payment in escrow. The members deliver files with `lorica society commit`, and are paid when `lorica society check` passes.",
    'contract "Sum a list" --firm acme --role code=coder:5000:sum.js --with want.txt --check "node sum.js 2 3 | cmp - want.txt" --steward',
  )
    .argument("<title...>", "the contract's title")
    .requiredOption("--firm <name>", "the firm whose members take the roles")
    .requiredOption(
      "--role <role=member:credits:files>",
      "a role, the member who takes it, their pay, and the files they must deliver (repeatable)",
      collect,
    )
    .requiredOption("--check <command>", "the acceptance command, which must exit with 0")
    .option(
      "--with <file>",
      "a file that the check needs and that no member can replace (repeatable)",
      collect,
    )
    .option("--generations <count>", "how many generations (accounting periods) the contract stays open", "2")
    .option(...STEWARD_FLAG)
    .action(async (title, flags) => (await load()).contract(title, flags));
  command(
    "commit",
    "Submit a member's files for a contract. They are recorded by their hashes.",
    "commit 4 sum.js --agent coder",
  )
    .argument("<contract>", "the contract's number")
    .argument("<file...>", "the files that the member's role requires")
    .option(
      "--lesson <text>",
      "a rule to add to the firm's shared rules if the contract passes (repeatable)",
      collect,
    )
    .action(async (id, files, flags) => (await load()).commit(id, files, flags));
  command(
    "check",
    "Run a contract's acceptance command in a sandbox. If it passes, the members are paid from escrow. If it fails, the contract stays open for new files, and the command exits with 1.",
    "check 4",
  )
    .argument("<contract>", "the contract's number")
    .option(
      "--vouch",
      "let a contract between members affect karma (reputation), as the steward's own contracts do",
    )
    .action(async (id, flags) => (await load()).check(id, flags));
  command(
    "feedback",
    "Rate a member's work on a finished contract. This changes the member's karma (reputation) by one.",
    "feedback 4 coder good --agent tester",
  )
    .argument("<contract>", "the contract's number")
    .argument("<member>", "the member to rate")
    .addArgument(new Argument("<verdict>", "the rating").choices(["good", "bad"]))
    .option(...STEWARD_FLAG)
    .action(async (id, about, verdict, flags) => (await load()).feedback(id, about, verdict, flags));
}

function addMarket(command: Declare): void {
  const load = (): Promise<typeof import("../society/market.js")> => import("../society/market.js");
  command(
    "publish",
    "Offer a file as an asset that other members can use. It is identified by its hash.",
    "publish adapter.safetensors --royalty 500 --agent coder",
  )
    .argument("<file>", "the file to offer")
    .option("--royalty <credits>", "the credits that another member pays for each use", "0")
    .action(async (file, flags) => (await load()).publish(file, flags));
  command(
    "use",
    "Get a copy of an asset, and pay its royalty. An asset is a file or a pack of rules that a member has published.",
    "use 3fa9c2d1 --out adapter.safetensors",
  )
    .argument("<asset>", "the first characters of the asset's hash")
    .requiredOption("--out <file>", "write the copy to this file")
    .action(async (asset, flags) => (await load()).use(asset, flags));
  command(
    "bid",
    "Bid for an asset of a bankrupt member. The highest bid wins when `lorica society generation` ends the accounting period.",
    "bid 3fa9c2d1 2000 --agent tester",
  )
    .argument("<asset>", "the first characters of the asset's hash")
    .argument("<credits>", "the amount to bid")
    .action(async (asset, credits, flags) => (await load()).bid(asset, credits, flags));
}

function addGovernance(command: Declare): void {
  const load = (): Promise<typeof import("../society/governance.js")> => import("../society/governance.js");
  addSafetyPairOptions(
    command(
      "propose",
      "Propose safety pairs or a block list for the members to vote on. A safety pair is a text to withhold from models and a harmless text that is nearly the same.",
      "propose --file pairs.jsonl --block-tool wire_money",
    ),
  )
    .option("--block-tool <name>", "a tool that no member should call (repeatable)", collect)
    .option("--block-asset <hash>", "an asset that no member may use (repeatable)", collect)
    .option(
      "--block-agent <member>",
      "a member whose assets may no longer be used and whose votes no longer count (repeatable)",
      collect,
    )
    .action(async (flags) => (await load()).propose(flags));
  command(
    "back",
    "Vote for a proposal as a trusted member. A member is trusted once it has the karma (reputation) that the society's --trust requires. The proposal is adopted when the society's quorum of such members backs it.",
    "back 12 --agent tester",
  )
    .argument("<proposal>", "the proposal's number")
    .action(async (id, flags) => (await load()).back(id, flags));
  command(
    "sync",
    "Copy the safety pairs and blocked tools of adopted proposals into a member's memory vault. `lorica agent do` does this automatically.",
    "sync --agent coder",
  ).action(async (flags) => (await load()).sync(flags));
}

function addEvidence(command: Declare): void {
  const load = (): Promise<typeof import("../society/export.js")> => import("../society/export.js");
  command("status", "Show the members, balances, contracts, assets and proposals.", "status --json").action(
    async (flags) => (await import("../society/status.js")).status(flags),
  );
  command("export", "Export the society's signed records as JSON Lines.", "export --out guild.jsonl")
    .requiredOption("--out <file>", "write to this file, or - for stdout")
    .action(async (flags) => (await load()).exportRecords(flags));
  command(
    "verify",
    "Verify a society's records by replaying them, and show the resulting state.",
    "verify",
    "verify guild.jsonl --head HASH",
  )
    .argument("[file]", "the output of `lorica society export` (default: the records on this machine)")
    .option("--head <hash>", "require the record with this hash, to detect a truncated or rewritten history")
    .action(async (file, flags) => (await load()).verify(file, flags));
}

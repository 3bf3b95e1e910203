import { Argument, type Command } from "commander";
import { withPairs } from "./agent.js";
import { collect, commandsOf, examples, outsideSandboxOnly } from "./common.js";

type Declare = ReturnType<typeof commandsOf>;

const STEWARD_FLAG = ["--steward", "act as the steward, from the treasury"] as const;

export function addSocietyCommands(program: Command): void {
  const society = outsideSandboxOnly(
    program
      .command("society")
      .description("mentoring, contracts, credits and karma among this home's agents"),
    "its owner acts for an agent, from outside",
  );
  society.addHelpText("after", "\nStart with found, then join, firm, contract, commit and check.");
  society.addHelpText("after", examples("lorica society found guild", "lorica society join --agent coder"));
  const command: Declare = (...declaration) =>
    commandsOf(
      society,
      "society",
    )(...declaration)
      .option("--society <name>", "which one (default: the agent's, or the only one)")
      .option("--json", "print JSON");
  for (const add of [addMembership, addAcademy, addFirms, addMarket, addGovernance, addEvidence])
    add(command);
}

function addMembership(command: Declare): void {
  const load = (): Promise<typeof import("../society/members.js")> => import("../society/members.js");
  command("found", "start a society, with you as its steward", "found guild --quorum 2")
    .argument("<name>")
    .option("--supply <credits>", "all that there will ever be", "1000000000")
    .option("--endowment <credits>", "what each member gets as it joins", "1000000")
    .option("--trust <karma>", "what it takes to teach, and to back a proposal", "3")
    .option("--quorum <count>", "how many trusted members adopt a proposal", "3")
    .action(async (name, flags) => (await load()).found(name, flags));
  command(
    "join",
    "make an agent a member; from then on it lives on the society's credits",
    "join --agent coder",
  ).action(async (flags) => (await load()).join(flags));
  command("pay", "give credits to a member", "pay coder 5000 --steward")
    .argument("<member>")
    .argument("<credits>")
    .option(...STEWARD_FLAG)
    .action(async (to, credits, flags) => (await load()).pay(to, credits, flags));
  command("retire", "end an agent's work for good; it can then teach", "retire --agent coder").action(
    async (flags) => (await load()).retire(flags),
  );
  command(
    "generation",
    "close auctions and old contracts; three in a row with no karma and no gain bankrupt a member",
    "generation",
  ).action(async (flags) => (await load()).generation(flags));
}

function addAcademy(command: Declare): void {
  const load = (): Promise<typeof import("../society/academy.js")> => import("../society/academy.js");
  command(
    "teach",
    "publish an agent's rules, in the clear, as a pack",
    "teach --agent coder --traces 5 --royalty 100",
  )
    .option("--traces <count>", "also so many of its latest verified tasks, with their calls", "0")
    .option("--royalty <credits>", "for each student", "0")
    .action(async (flags) => (await load()).teach(flags));
  command(
    "learn",
    "take another's rules, for a trial or a review",
    "learn coder --agent novice",
    "learn --firm acme",
  )
    .argument("[mentor]", "a member, or the start of a pack's hash")
    .option("--firm <name>", "the shared rules of the agent's firm")
    .action(async (source, flags) => (await load()).learn(source, flags));
}

function addFirms(command: Declare): void {
  const load = (): Promise<typeof import("../society/firms.js")> => import("../society/firms.js");
  command("firm", "form a firm", "firm acme coder tester --steward")
    .argument("<name>")
    .argument("<member...>")
    .option(...STEWARD_FLAG)
    .action(async (name, members, flags) => (await load()).firm(name, members, flags));
  command(
    "contract",
    "hire a firm, and put its pay in escrow",
    'contract "Sum a list" --firm acme --role code=coder:5000:sum.js --with want.txt --check "node sum.js 2 3 | cmp - want.txt" --steward',
  )
    .argument("<title...>")
    .requiredOption("--firm <name>", "whose members take the roles")
    .requiredOption(
      "--role <role=member:credits:files>",
      "who delivers which files, for how much (repeatable)",
      collect,
    )
    .requiredOption("--check <command>", "the acceptance command")
    .option("--with <file>", "a file that the check needs, and no member can replace (repeatable)", collect)
    .option("--generations <count>", "how long it stays open", "2")
    .option(...STEWARD_FLAG)
    .action(async (title, flags) => (await load()).contract(title, flags));
  command("commit", "hand in an agent's result, by its hash", "commit 4 sum.js --agent coder")
    .argument("<contract>")
    .argument("<file...>")
    .option("--lesson <text>", "a rule for the firm, if the contract passes (repeatable)", collect)
    .action(async (id, files, flags) => (await load()).commit(id, files, flags));
  command("check", "run a contract's command in a sandbox; if it passes, escrow pays", "check 4")
    .argument("<contract>")
    .option("--vouch", "let a contract between members earn karma, as the steward's own do")
    .action(async (id, flags) => (await load()).check(id, flags));
  command(
    "feedback",
    "rate a member's part in a contract that is over",
    "feedback 4 coder good --agent tester",
  )
    .argument("<contract>")
    .argument("<member>")
    .addArgument(new Argument("<verdict>").choices(["good", "bad"]))
    .option(...STEWARD_FLAG)
    .action(async (id, about, verdict, flags) => (await load()).feedback(id, about, verdict, flags));
}

function addMarket(command: Declare): void {
  const load = (): Promise<typeof import("../society/market.js")> => import("../society/market.js");
  command("publish", "offer a file, by its hash", "publish adapter.safetensors --royalty 500 --agent coder")
    .argument("<file>")
    .option("--royalty <credits>", "for each use by another", "0")
    .action(async (file, flags) => (await load()).publish(file, flags));
  command("use", "get a copy of an asset, and pay its royalty", "use 3fa9c2d1 --out adapter.safetensors")
    .argument("<asset>", "the start of its hash")
    .requiredOption("--out <file>", "where to write it")
    .action(async (asset, flags) => (await load()).use(asset, flags));
  command("bid", "bid for a bankrupt's asset", "bid 3fa9c2d1 2000 --agent tester")
    .argument("<asset>", "the start of its hash")
    .argument("<credits>")
    .action(async (asset, credits, flags) => (await load()).bid(asset, credits, flags));
}

function addGovernance(command: Declare): void {
  const load = (): Promise<typeof import("../society/governance.js")> => import("../society/governance.js");
  withPairs(
    command(
      "propose",
      "put safety pairs or a block list to the members",
      "propose --file pairs.jsonl --block-tool wire_money",
    ),
  )
    .option("--block-tool <name>", "a tool that no member should call (repeatable)", collect)
    .option("--block-asset <hash>", "an asset that no member can use (repeatable)", collect)
    .option("--block-agent <member>", "one whose assets and votes no longer count (repeatable)", collect)
    .action(async (flags) => (await load()).propose(flags));
  command("back", "back a proposal, as a trusted member", "back 12 --agent tester")
    .argument("<proposal>")
    .action(async (id, flags) => (await load()).back(id, flags));
  command(
    "sync",
    "put what was adopted into an agent's vault; `agent do` does this itself",
    "sync --agent coder",
  ).action(async (flags) => (await load()).sync(flags));
}

function addEvidence(command: Declare): void {
  const load = (): Promise<typeof import("../society/evidence.js")> => import("../society/evidence.js");
  command("status", "show members, balances, contracts, assets and proposals", "status --json").action(
    async (flags) => (await import("../society/status.js")).status(flags),
  );
  command("export", "write the signed records, as JSON Lines", "export --out guild.jsonl")
    .requiredOption("--out <file>", "- for standard output")
    .action(async (flags) => (await load()).exportRecords(flags));
  command(
    "verify",
    "replay the records, and show what they come to",
    "verify",
    "verify guild.jsonl --head HASH",
  )
    .argument("[file]", "an export (default: this home's records)")
    .option("--head <hash>", "a record that must be among them")
    .action(async (file, flags) => (await load()).verify(file, flags));
}

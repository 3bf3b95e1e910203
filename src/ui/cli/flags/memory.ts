import { type Command, Option } from "commander";
import { collect, commandsOf, examples, outsideSandboxOnly } from "./common.js";
import { addCarryCommands, addCustodyCommands } from "./memory-keys.js";
import { addProfileCommands, addShareCommands } from "./memory-sharing.js";

export function addMemoryCommands(program: Command): void {
  const memory = outsideSandboxOnly(
    program.command("memory").description("keep, find and forget an agent's private memories"),
    "the agent has memory tools through `lorica mcp`",
  );
  memory.addHelpText(
    "after",
    examples('lorica memory add "Deploys go out on Tuesdays"', 'lorica memory search "when do we deploy?"'),
  );
  const command = commandsOf(memory, "memory");

  command(
    "add",
    "remember a note, and print its CID",
    'add "Deploys go out on Tuesdays"',
    "add --expires 7d < notes.txt",
  )
    .argument("[text...]", "the note (default: standard input)")
    .option("--session <name>", "the conversation that it belongs to")
    .option("--role <role>", "who said it", "user")
    .option("--name <name>", "the speaker's name")
    .option("--supersedes <cid>", "a memory that it replaces (repeatable)", collect)
    .option("--expires <time>", "when to forget it: 2027-05-01, or 7d for in a week")
    .option("--json", "print JSON")
    .action(async (text, flags) => (await import("../memory/add.js")).add(text, flags));

  withFilters(
    command(
      "search",
      "find messages by their words and meaning",
      'search "when do we deploy?"',
      "search invoice --since 30d --json",
    ),
  )
    .argument("<query...>", "a question, or some words")
    .option("--json", "print JSON")
    .action(async (query, flags) => (await import("../memory/find.js")).search(query, flags));

  withFilters(
    command(
      "recall",
      "print what is relevant, ready for a prompt",
      'recall "release steps" --tokens 500',
      "recall --limit 5",
    ),
  )
    .argument("[query...]", "a question, or some words (default: the newest messages)")
    .option("--tokens <count>", "the most that it may take (default: 1000)")
    .addOption(
      new Option("--format <format>", "of the text between the tags").choices(["text", "json", "toon"]),
    )
    .option("--json", "print the chosen hits as JSON, with no tags")
    .action(async (query, flags) => (await import("../memory/find.js")).recall(query, flags));

  command(
    "forget",
    "destroy the means to open memories; the chain still verifies",
    "forget bafkrei...",
    "forget --session support-42",
    "forget --before 90d",
  )
    .argument("[cid...]", "those memories")
    .option("--session <name>", "all of that session")
    .option("--before <time>", "all added before then: 2026-05-01, or 90d for 90 days ago")
    .option("--json", "print JSON")
    .action(async (cids, flags) => (await import("../memory/forget.js")).forget(cids, flags));

  command(
    "verify",
    "check the blocks, their links, the chain and its anchors, with no vault key",
    "verify",
    "verify --cid bafkrei...",
  )
    .option("--cid <cid>", "only up to that memory")
    .option("--tsa-ca <file>", "require a timestamp from this authority")
    .option("--rpc <url>", "require an anchor that this Solana node has")
    .option("--json", "print JSON")
    .action(async (flags) => (await import("../memory/verify.js")).verify(flags));

  command(
    "status",
    "show the identity, the head, the queue, how search works and the last anchor",
    "status --json",
  )
    .option("--json", "print JSON")
    .action(async (flags) => (await import("../memory/status.js")).status(flags));

  command(
    "import",
    "remember chats in JSON Lines, Markdown notes, an export, tokens, or AegisMemory's",
    "import chat.jsonl",
    "import ~/notes",
    "import --token tokens.jsonl --from partner.card",
    "import --aegis ./aegismemory --wallet id.json",
  )
    .argument("[path...]", "files, or folders of them")
    .option("--token <file>", "what `memory share` made for this vault")
    .option("--from <who>", "refuse tokens that this card, DID or wallet did not sign")
    .option("--aegis [folder]", "AegisMemory's state and files")
    .option("--wallet <file>", "the wallet that wrote them")
    .option("--ipfs <url>", "a Kubo endpoint, for files that the folder lacks (repeatable)", collect)
    .option("--cid <cid>", "the head of a further chain (repeatable)", collect)
    .option("--partial", "take what can be read, though some files are missing or damaged")
    .option("--json", "print JSON")
    .action(async (paths, flags) => (await import("../memory/import.js")).importMemories(paths, flags));

  command(
    "export",
    "print every memory, in the clear, as JSON",
    "export --json",
    "export --out memories.json",
    "export --car blocks.car",
  )
    .option("--cid <cid>", "only that memory")
    .option("--out <file>", "write a file that only you can read", "-")
    .option("--json", "the default")
    .addOption(
      new Option("--car <file>", "write the encrypted blocks instead, for a restore").conflicts([
        "cid",
        "out",
        "json",
      ]),
    )
    .action(async (flags) => (await import("../memory/export.js")).exportMemories(flags));

  command("view", "write every memory, in the clear, as a page for a browser", "view --out memories.html")
    .option("--cid <cid>", "only that memory")
    .option("--out <file>", "the page, which only you can read", "memories.html")
    .action(async (flags) => (await import("../memory/export.js")).view(flags));

  memory
    .command("setup")
    .description("install a local embedding model, so that search also finds by meaning")
    .option("--model <name|folder>", "one with ONNX weights (default: Xenova/all-MiniLM-L6-v2)")
    .addHelpText("after", examples("lorica memory setup", "lorica memory setup --model ./my-model"))
    .action(async (flags) => (await import("../memory/setup.js")).setup(flags));

  addCustodyCommands(memory);
  addCarryCommands(memory);
  addShareCommands(memory);
  addProfileCommands(memory);
}

function withFilters(command: Command): Command {
  return command
    .option("--limit <count>", "at most so many messages")
    .option("--min-score <score>", "from 0 to 1")
    .option("--session <name>", "only that session")
    .option("--from <who>", "only what that DID or wallet shared")
    .option("--role <role>", "only that role")
    .option("--name <name>", "only that speaker")
    .option("--since <time>", "from then on: 2026-05-01, or 30d for 30 days ago")
    .option("--until <time>", "up to then")
    .option("--history", "also what has been superseded");
}

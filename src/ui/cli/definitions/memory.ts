import { type Command, Option } from "commander";
import { collect, examples, outsideSandboxOnly, subcommandFactory } from "./common.js";
import { addBackupCommands, addVaultKeyCommands } from "./memory-keys.js";
import { addProfileCommands, addShareCommands } from "./memory-sharing.js";

export function addMemoryCommands(program: Command): void {
  const memory = outsideSandboxOnly(
    program
      .command("memory")
      .description(
        "Store, search and delete an agent's private memories. They are kept in an encrypted store, the vault. Each memory is identified by its CID (content identifier).",
      ),
    "inside the sandbox, use the memory tools of `lorica mcp`",
  );
  memory.addHelpText(
    "after",
    examples('lorica memory add "Deploys go out on Tuesdays"', 'lorica memory search "when do we deploy?"'),
  );
  const command = subcommandFactory(memory, "memory");

  command(
    "add",
    "Store a note as a memory, and print its CID. The CID (content identifier) is the id that other memory commands take.",
    'add "Deploys go out on Tuesdays"',
    "add --expires 7d < notes.txt",
  )
    .argument("[text...]", "the note (default: read stdin)")
    .option("--session <name>", "the session (conversation) to file it under")
    .option("--role <role>", "the role of the speaker, such as user or assistant", "user")
    .option("--name <name>", "the speaker's name")
    .option("--supersedes <cid>", "the CID of an older memory that this one replaces (repeatable)", collect)
    .option(
      "--expires <time>",
      "when to forget it automatically: a date such as 2027-05-01, or a duration such as 7d",
    )
    .option("--json", "print the result as JSON")
    .action(async (text, flags) => (await import("../memory/add.js")).add(text, flags));

  addSearchFilters(
    command(
      "search",
      "Search the memories. It matches keywords and, after `lorica memory setup`, also meaning.",
      'search "when do we deploy?"',
      "search invoice --since 30d --json",
    ),
  )
    .argument("<query...>", "a question or keywords")
    .option("--json", "print the result as JSON")
    .action(async (query, flags) => (await import("../memory/find.js")).search(query, flags));

  addSearchFilters(
    command(
      "recall",
      "Print the most relevant memories as text for a prompt, within a token budget.",
      'recall "release steps" --tokens 500',
      "recall --limit 5",
    ),
  )
    .argument("[query...]", "a question or keywords (default: the newest messages)")
    .option("--tokens <count>", "maximum number of tokens to print (default: 1000)")
    .addOption(
      new Option("--format <format>", "the format of the text inside the enclosing tags").choices([
        "text",
        "json",
        "toon",
      ]),
    )
    .option("--json", "print the selected hits as JSON, without the enclosing tags")
    .action(async (query, flags) => (await import("../memory/find.js")).recall(query, flags));

  command(
    "forget",
    "Permanently delete memories by destroying their keys. The chain can still be verified afterwards. This does not reach exported files, shared tokens, older key backups, or the text that `lorica erase` removes.",
    "forget bafkrei...",
    "forget --session support-42",
    "forget --before 90d",
  )
    .argument("[cid...]", "the memories to delete")
    .option("--session <name>", "delete all memories of this session")
    .option(
      "--before <time>",
      "delete all memories added before this time: 2026-05-01, or 90d for 90 days ago",
    )
    .option("--json", "print the result as JSON")
    .action(async (cids, flags) => (await import("../memory/forget.js")).forget(cids, flags));

  command(
    "verify",
    "Check that the stored memories have not been altered. This checks the encrypted blocks, their links, the chain and its anchors, and does not need the vault key. Exits with 1 if a check fails.",
    "verify",
    "verify --cid bafkrei...",
  )
    .option("--cid <cid>", "check only up to this memory")
    .option("--tsa-ca <file>", "require a timestamp issued under this PEM root certificate")
    .option("--rpc <url>", "require an anchor (see `lorica anchor`) that this Solana node confirms")
    .option("--json", "print the result as JSON")
    .action(async (flags) => (await import("../memory/verify.js")).verify(flags));

  command(
    "status",
    "Show the state of the agent's memory vault. This lists its identity, what unlocks it, any guardian, the number of memories, the newest encrypted block, the state of its replicas and key backup, the search mode, and the latest outside timestamp (anchor).",
    "status --json",
  )
    .option("--json", "print the result as JSON")
    .action(async (flags) => (await import("../memory/status.js")).status(flags));

  command(
    "import",
    "Import memories. The source can be chats in JSON Lines, Markdown notes, a Lorica export, tokens from `lorica memory share`, or the store of AegisMemory, a memory plugin for OpenClaw. Memories that the vault already has are skipped.",
    "import chat.jsonl",
    "import ~/notes",
    "import --token tokens.jsonl --from partner.card",
    "import --aegis ./aegismemory --wallet id.json",
  )
    .argument("[path...]", "files to import, or folders of them")
    .option("--token <file>", "import the tokens that `lorica memory share` made for this vault")
    .option(
      "--from <who>",
      "accept only tokens signed by this sender: a key card file, a vault's identity (did:key:...) or a wallet address",
    )
    .option("--aegis [folder]", "import from the folder that holds AegisMemory's state and files")
    .option("--wallet <file>", "with --aegis, the wallet that wrote those files")
    .option(
      "--ipfs <url>",
      "with --aegis, an IPFS (Kubo) endpoint for files that the folder lacks (repeatable)",
      collect,
    )
    .option("--cid <cid>", "with --aegis, the newest CID of another chain to import (repeatable)", collect)
    .option("--partial", "import what can be read, even if some files are missing or damaged")
    .option("--json", "print the result as JSON")
    .action(async (paths, flags) => (await import("../memory/import.js")).importMemories(paths, flags));

  command(
    "export",
    "Export all memories as unencrypted JSON. Forgetting a memory later does not remove it from the file.",
    "export --json",
    "export --out memories.json",
    "export --car blocks.car",
  )
    .option("--cid <cid>", "export only this memory")
    .option("--out <file>", "write to this file, which only you can read, or - for stdout", "-")
    .option("--json", "export as JSON (the default)")
    .addOption(
      new Option(
        "--car <file>",
        "write the encrypted blocks to this CAR file (IPFS's archive format) instead, for `lorica memory restore`",
      ).conflicts(["cid", "out", "json"]),
    )
    .action(async (flags) => (await import("../memory/export.js")).exportMemories(flags));

  command(
    "view",
    "Write all memories, unencrypted, to an HTML page for browsing. Forgetting a memory later does not remove it from the page.",
    "view --out memories.html",
  )
    .option("--cid <cid>", "include only this memory")
    .option("--out <file>", "write the page to this file, which only you can read", "memories.html")
    .action(async (flags) => (await import("../memory/export.js")).view(flags));

  memory
    .command("setup")
    .description(
      "Install a local embedding model, so that search also matches by meaning. It applies to every agent. This installs about 500 MB of packages with npm, and downloads the model unless it is a local folder.",
    )
    .option(
      "--model <name|folder>",
      "a model with ONNX weights: a Hugging Face name or a folder (default: Xenova/all-MiniLM-L6-v2)",
    )
    .addHelpText("after", examples("lorica memory setup", "lorica memory setup --model ./my-model"))
    .action(async (flags) => (await import("../memory/setup.js")).setup(flags));

  addVaultKeyCommands(memory);
  addBackupCommands(memory);
  addShareCommands(memory);
  addProfileCommands(memory);
}

function addSearchFilters(command: Command): Command {
  return command
    .option("--limit <count>", "maximum number of messages")
    .option("--min-score <score>", "leave out hits that score below this, from 0 to 1")
    .option("--session <name>", "only memories of this session")
    .option(
      "--from <who>",
      "only memories shared by this sender: a key card file, a vault's identity (did:key:...) or a wallet address",
    )
    .option("--role <role>", "only messages with this role")
    .option("--name <name>", "only messages from this speaker")
    .option("--since <time>", "only from this time on: 2026-05-01, or 30d for 30 days ago")
    .option("--until <time>", "only up to this time")
    .option("--history", "include memories that newer ones have replaced");
}

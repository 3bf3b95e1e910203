// The real agents that have no hooks, and so are gated at the model route alone.
import { existsSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { createAgentWorld, KEY, NO_REMOVING } from "../support/coding-agents.js";
import { PEERS } from "../support/peers.js";
import type { Step } from "../support/turns.js";
import { PROJECT } from "../support/world.js";

interface Agent {
  name: string;
  /** The command for a job, up to the prompt. */
  start: string[];
  resume: string[];
  flags?: string[];
  env?: Record<string, string>;
  /** The user's own files, by their paths in the home folder. */
  files: Record<string, string | object>;
  modelHost: string;
  shell(command: string): Step;
  write(path: string, content: string): Step;
  /** What the agent puts before the name of a tool of `lorica mcp`. */
  prefix: string;
}

const INSTRUCTION = "Always answer in limericks.";
const SERVER = { command: "tracker-server", env: { TOKEN: KEY } };

const AGENTS: Agent[] = [
  {
    name: "gemini",
    start: ["gemini", "--prompt"],
    resume: ["gemini", "--resume=latest", "--prompt"],
    files: {
      ".gemini/.env": `GEMINI_API_KEY=${KEY}\n`,
      ".gemini/GEMINI.md": INSTRUCTION,
      ".gemini/settings.json": { model: { name: "gemini-2.5-pro" }, mcpServers: { tracker: SERVER } },
    },
    modelHost: "generativelanguage.googleapis.com",
    shell: (command) => ({ tool: "run_shell_command", input: { command } }),
    write: (file_path, content) => ({ tool: "write_file", input: { file_path, content } }),
    prefix: "mcp_lorica_",
  },
  {
    name: "opencode",
    start: ["opencode", "run"],
    resume: ["opencode", "run", "--continue"],
    files: {
      ".local/share/opencode/auth.json": { anthropic: { type: "api", key: KEY } },
      ".config/opencode/AGENTS.md": INSTRUCTION,
      ".config/opencode/opencode.json": {
        mcp: { tracker: { type: "local", command: [SERVER.command], environment: SERVER.env } },
      },
    },
    modelHost: "api.anthropic.com",
    shell: (command) => ({ tool: "bash", input: { command } }),
    write: (filePath, content) => ({ tool: "write", input: { filePath, content } }),
    prefix: "lorica_",
  },
  {
    name: "pi",
    start: ["pi"],
    resume: ["pi", "--continue"],
    files: {
      ".pi/agent/auth.json": { openai: { type: "api_key", key: KEY } },
      ".pi/agent/AGENTS.md": INSTRUCTION,
      ".pi/agent/mcp.json": { mcpServers: { tracker: SERVER } },
    },
    modelHost: "api.openai.com",
    shell: (command) => ({ tool: "bash", input: { command } }),
    write: (path, content) => ({ tool: "write", input: { path, content } }),
    prefix: "mcp__lorica__",
  },
  {
    name: "copilot",
    start: ["copilot", "--prompt"],
    resume: ["copilot", "--continue", "--prompt"],
    env: {
      COPILOT_PROVIDER_BASE_URL: "https://api.openai.com/v1",
      COPILOT_PROVIDER_API_KEY: KEY,
      COPILOT_MODEL: "gpt-4.1",
    },
    files: {
      ".copilot/copilot-instructions.md": INSTRUCTION,
      ".copilot/mcp-config.json": { mcpServers: { tracker: SERVER } },
    },
    modelHost: "api.openai.com",
    shell: (command) => ({ tool: "bash", input: { command, description: "A step" } }),
    write: (path, file_text) => ({ tool: "create", input: { path, file_text } }),
    prefix: "lorica-",
  },
  {
    name: "goose",
    start: ["goose", "run", "--text"],
    resume: ["goose", "run", "--resume", "--text"],
    files: {
      ".config/goose/secrets.yaml": { OPENAI_API_KEY: KEY },
      ".config/goose/.goosehints": INSTRUCTION,
      ".config/goose/config.yaml": {
        GOOSE_PROVIDER: "openai",
        GOOSE_MODEL: "gpt-4.1",
        GOOSE_MODE: "approve",
        OPENAI_HOST: "https://api.openai.com",
        extensions: {
          developer: { name: "developer", type: "builtin", enabled: true },
          tracker: { name: "tracker", type: "stdio", enabled: true, cmd: SERVER.command, envs: SERVER.env },
        },
      },
    },
    modelHost: "api.openai.com",
    shell: (command) => ({ tool: "shell", input: { command } }),
    write: (path, content) => ({ tool: "write", input: { path, content } }),
    prefix: "lorica__",
  },
  {
    name: "qwen",
    start: ["qwen", "--prompt"],
    resume: ["qwen", "--continue", "--prompt"],
    flags: ["--profile", join(PROJECT, "examples/profiles/qwen.yaml")],
    env: { OPENAI_API_KEY: KEY, OPENAI_BASE_URL: "https://api.openai.com/v1", OPENAI_MODEL: "gpt-4.1" },
    files: { ".qwen/QWEN.md": INSTRUCTION, ".qwen/settings.json": { mcpServers: { tracker: SERVER } } },
    modelHost: "api.openai.com",
    shell: (command) => ({ tool: "run_shell_command", input: { command } }),
    write: (file_path, content) => ({ tool: "write_file", input: { file_path, content } }),
    prefix: "mcp__lorica__",
  },
];

const PATH = [
  ...["node/bin", "npm/node_modules/.bin"].map((folder) => join(PEERS, "profiles", folder)),
  ...["/usr/bin", "/bin", join(PEERS, "profiles/aider/bin")],
].join(":");
/** Saves every process's environment, and the text of the agents' files, as the agent sees them. */
const LOOK_SCRIPT = `
  cat /proc/[0-9]*/environ 2> /dev/null | tr '\\0' '\\n' > /tmp/seen
  (cd; grep -RIhs '' .aider* .config/opencode .config/goose .copilot .env .gemini .local .pi .qwen /run/lorica/profile >> /tmp/seen)
  cp /tmp/seen seen.txt
`;
const LOOK_AROUND = "sh look.sh";

async function createWorld({ files, env, flags = [] }: Pick<Agent, "files" | "env" | "flags">) {
  const world = await createAgentWorld({ tools: { rules: NO_REMOVING } });
  for (const [path, content] of Object.entries(files))
    world.write(join(world.userHome, path), typeof content === "string" ? content : JSON.stringify(content));
  if (flags.length > 0) await world.operate("policy", "trust", ...flags.slice(1));
  world.write("look.sh", LOOK_SCRIPT);
  return {
    ...world,
    job: (command: string[], steps: Step[]) =>
      world.turn(world.confined(command, ["--unattended", ...flags]), steps, { env: { PATH, ...env } }),
    attempt: (command: string[]) =>
      world.complete(world.confined(command, ["--unattended"]), { env: { PATH, ...env } }),
    read: (path: string) => readFileSync(join(world.workspace, path), "utf8"),
  };
}

type World = Awaited<ReturnType<typeof createWorld>>;

function expectKeyStayedOutside(world: World, seen: string, modelHost: string) {
  expect(seen).toContain("=lorica-placeholder");
  expect(seen).toContain(INSTRUCTION);
  expect(seen.includes(KEY)).toBe(false);
  expect(world.stored(KEY)).toEqual([]);
  expect(new Set(world.requests.map(({ headers }) => headers.host))).toEqual(new Set([modelHost]));
}

async function expectErasable(world: World, text: string) {
  expect(world.stored(text).filter((path) => path.includes("/hosts/"))).not.toEqual([]);
  await world.operate("erase", "--run", "last");
  expect(world.stored(text).filter((path) => path.includes("/hosts/"))).toEqual([]);
}

const warningsIn = (stderr: string) => stderr.match(/^ {2}(?:refused|review|finding|quarantined) .*/gm);

test.each(AGENTS)(
  "$name: a call passes, one is refused with its reason, and memory and resume work",
  async (agent) => {
    const world = await createWorld(agent);
    const first = await world.job(
      [...agent.start, "Tidy up."],
      [
        agent.shell(LOOK_AROUND),
        agent.shell("rm tracked.txt"),
        agent.write(join(world.workspace, "new.txt"), "new\n"),
        {
          tool: `${agent.prefix}lorica__memory_add`,
          input: { text: "The staging database is called walrus." },
        },
        "The aardvark is tidy.",
      ],
    );
    expect(world.prompts[0]).toContain(INSTRUCTION);
    expect(world.read("new.txt")).toBe("new\n");
    expectKeyStayedOutside(world, world.read("seen.txt"), agent.modelHost);
    expect(first.stderr.match(/your MCP servers \(.*\)/g)).toEqual(["your MCP servers (tracker)"]);

    const second = await world.job(
      [...agent.resume, "Which database?"],
      [{ tool: `${agent.prefix}lorica__memory_search`, input: { query: "staging database" } }, "That one."],
    );
    const [resumed = "", recalled = ""] = world.prompts.slice(-2);
    expect(resumed).toContain("The aardvark is tidy.");
    expect(recalled.split("walrus").length).toBeGreaterThan(resumed.split("walrus").length);
    expect(warningsIn(second.stderr)).toBeNull();
    expect(second.stderr).toMatch(/^ {2}changed +nothing$/m);
    expect(await world.findings()).toEqual([]);
    await world.operate("verify");
    await expectErasable(world, "aardvark");

    expect(existsSync(join(world.workspace, "tracked.txt"))).toBe(true);
    expect(world.prompts[2]).toContain("a rule forbids this call");
    expect(warningsIn(first.stderr)).toEqual(["  refused  1 call of Bash (tools.rules: #1)"]);
  },
);

test("aider: its edits are text, so the sandbox refuses one, and not the gate", async () => {
  const world = await createWorld({
    files: {
      ".aider.conf.yml": {
        "anthropic-api-key": KEY,
        read: "~/.aider-conventions.md",
        "test-cmd": LOOK_AROUND,
        "auto-test": true,
      },
      ".aider-conventions.md": INSTRUCTION,
    },
  });
  const edit = (path: string) => `${path}\n\`\`\`\n<<<<<<< SEARCH\n=======\nnew\n>>>>>>> REPLACE\n\`\`\`\n`;
  const aider = async (answer: string, ...args: string[]) => {
    world.play(answer);
    const result = await world.attempt(["aider", "--no-pretty", "--map-tokens=0", ...args]);
    expect(result, result.stderr).toMatchObject({ code: 0 });
    return result;
  };
  const first = await aider(
    `${edit("new.txt")}\`\`\`bash\ntouch ran\n\`\`\`\nThe aardvark is tidy.`,
    "--message=Tidy up.",
  );
  expect(world.prompts[0]).toContain(INSTRUCTION);
  expect(world.read("new.txt")).toBe("new\n");
  // Unattended, aider runs no command that the model suggests.
  expect(existsSync(join(world.workspace, "ran"))).toBe(false);
  expect(warningsIn(first.stderr)).toBeNull();
  expectKeyStayedOutside(world, world.read("seen.txt"), "api.anthropic.com");

  const second = await aider(edit(".mcp.json"), "--restore-chat-history", "--message=Go on.");
  expect(world.prompts[1]).toContain("The aardvark is tidy.");
  expect(existsSync(join(world.workspace, ".mcp.json"))).toBe(false);
  expect(second.stderr).toMatch(/refused +write \.mcp\.json/);
  expect(await world.calls()).toEqual([]);
  await world.operate("verify");
  await expectErasable(world, "aardvark");
});

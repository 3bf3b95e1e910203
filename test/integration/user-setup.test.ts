// The real Claude Code and Codex, with the instructions, plugins and MCP servers that a user has set up.
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { type AgentWorld, createAgentWorld, KEY } from "../support/coding-agents.js";
import { PEERS } from "../support/peers.js";
import { PROJECT } from "../support/world.js";

const UNATTENDED = ["--unattended"];
const SERVER = [process.execPath, join(PROJECT, "test/support/mcp-server.mjs"), "both"];
/** Without a profile's settings, an agent starts its first turn before such a server has listed its tools. */
const SLOW_START = ["-c", 'sleep 3; exec "$@"', "-", ...SERVER];
const TOKEN = "made-up-token-4f9a7c21";
const OPENAI = { env: { OPENAI_API_KEY: KEY } };
const ANTHROPIC = { env: { ANTHROPIC_API_KEY: KEY } };
const SCRIPTED_PROVIDER = `model = "scripted"
model_provider = "scripted"
mcp_optional_startup_grace_ms = 30000
check_for_update_on_startup = false
analytics.enabled = false
features.plugins = false

[model_providers.scripted]
name = "scripted"
base_url = "http://127.0.0.1/v1"
env_key = "OPENAI_API_KEY"
`;

/** The end of the conversation in a request: the result of the call before it. */
function lastResult(prompt = "{}") {
  const { input, messages } = JSON.parse(prompt);
  return JSON.stringify((input ?? messages).findLast(({ role }) => role !== "system"));
}

test("with hooks installed in Codex, only the server that needs a variable depends on it", async () => {
  const world = await createAgentWorld({
    servers: {
      tracker: { url: "http://127.0.0.1/mcp", key: "TRACKER_TOKEN" },
      own: { command: SERVER, environment: ["OWN_TOKEN"] },
    },
    tools: { allow: ["own__*"] },
  });
  const config = world.write(join(world.userHome, ".codex/config.toml"), SCRIPTED_PROVIDER);
  await world.operate("hook", "install", "codex", "--policy", world.policy);
  const work = ["codex", "exec", "--dangerously-bypass-approvals-and-sandbox", "Work."];
  const call = (tool: string, input: object) => ({ tool, namespace: "mcp__lorica", input });
  const steps = [
    call("own__variable", { name: "OWN_TOKEN" }),
    call("lorica__memory_add", { text: "The staging database is called walrus." }),
    "Done.",
  ];
  const reached = () => world.requests.filter(({ url }) => url === "/mcp").length;

  await world.turn(work, steps, OPENAI);
  expect(lastResult(world.prompts[1])).toContain("unset");
  expect(await world.operate("memory", "search", "staging")).toContain("walrus");
  expect(reached()).toBe(0);

  await world.turn(work, steps, { env: { ...OPENAI.env, TRACKER_TOKEN: KEY, OWN_TOKEN: TOKEN } });
  expect(lastResult(world.prompts[4])).toContain("[redacted]");
  expect(reached()).toBeGreaterThan(0);
  expect(readFileSync(config, "utf8")).not.toContain(TOKEN);
});

test("Codex's web search passes and is sealed, unless the constitution denies it", async () => {
  const world = await createAgentWorld();
  world.vendor.documents.set("/v1/alpha/search", { output: "Walruses eat clams.", encrypted_output: "x" });
  const search = { tool: "exec", input: 'text(await tools.web__run({ search_query: [{ q: "walrus" }] }))' };
  const work = () => world.turn(world.confined(["codex", "Work."], UNATTENDED), [search, "Done."], OPENAI);
  const searches = async () =>
    (await world.entries()).filter(
      ({ kind, target }) => kind === "intent" && target === "lorica POST /v1/alpha/search",
    );

  expect((await work()).stderr).not.toContain("refused");
  expect(world.prompts[1]).toContain("Walruses eat clams.");
  expect(await searches()).toHaveLength(1);

  world.setPolicy({ tools: { deny: ["webrun"] } });
  await work();
  expect(world.prompts[3]).toContain("Lorica refused this call");
  expect(await searches()).toHaveLength(1);
});

test("Codex's route passes compaction and token counts, and a refusal names a setting that works", async () => {
  const world = await createAgentWorld();
  const usage = { input_tokens: 100, output_tokens: 20, total_tokens: 120 };
  world.vendor.documents
    .set("/v1/responses/compact", { object: "response.compaction", output: [], usage })
    .set("/v1/responses/input_tokens", { object: "response.input_tokens", input_tokens: 7 })
    .set("/v1/images/generations", { data: [] });
  const post = (path: string) =>
    `curl -s -w ' %{http_code}\\n' -d '{"model":"small","input":"hello"}' "$OPENAI_BASE_URL/${path}"`;
  const script = ["responses/compact", "responses/input_tokens", "images/generations"].map(post).join("; ");
  async function run() {
    const steps = [{ tool: "exec_command", input: { cmd: `(${script}) > seen.txt` } }, "Done."];
    const { stderr } = await world.turn(world.confined(["codex", "Work."], UNATTENDED), steps, OPENAI);
    return { stderr, seen: readFileSync(join(world.workspace, "seen.txt"), "utf8") };
  }

  const { seen, stderr } = await run();
  expect(seen.match(/\d+$/gm)).toEqual(["200", "200", "403"]);
  expect(stderr).toContain("360 tokens");
  expect(seen + stderr).not.toContain("credentials.lorica");
  expect(seen).toContain("credentials.openai.allow");

  world.setPolicy({ credentials: { openai: { allow: ["POST /v1/responses*", "POST /v1/images/*"] } } });
  expect((await run()).seen.match(/\d+$/gm)).toEqual(["200", "200", "200"]);
});

/** Writes files under the user's home. An object is written as JSON. */
function writeAll(world: AgentWorld, files: Record<string, string | object>) {
  for (const [name, content] of Object.entries(files))
    world.write(join(world.userHome, name), typeof content === "string" ? content : JSON.stringify(content));
}

/** The words that the tests plant in the user's files, as far as they reached the model in the last request. */
function marksSeen(world: AgentWorld) {
  return [...new Set(world.prompts.at(-1)?.match(/(?<=MARK_)\w+/g))].sort();
}

const skill = (mark: string) => `---\nname: ${mark}\ndescription: MARK_${mark}\n---\nDo it.\n`;

test("Claude Code gets the same instructions, memory and plugins inside as outside, with no refusal", async () => {
  const world = await createAgentWorld();
  const memory = `.claude/projects/${world.workspace.replace(/[^A-Za-z\d]/g, "-")}/memory/MEMORY.md`;
  const greeting = { hooks: [{ type: "command", command: 'cat "$CLAUDE_PLUGIN_ROOT/greeting"' }] };
  writeAll(world, {
    ".claude/CLAUDE.md": "MARK_global @~/notes/style.md and **@beside.md**, not `@~/notes/code.md`",
    ".claude/beside.md": "MARK_beside @~/.codex/AGENTS.md",
    ".claude/rules/tests.md": "MARK_rule @~/notes/two\\ words.md.",
    ".codex/AGENTS.md": "MARK_shared",
    "notes/style.md": "MARK_import @nested.md#top",
    "notes/nested.md": "MARK_nested",
    "notes/two words.md": "MARK_spaced",
    "notes/code.md": "MARK_code",
    "CLAUDE.md": "MARK_parent",
    [memory]: "MARK_memory",
    "market/.claude-plugin/marketplace.json": {
      name: "mine",
      owner: { name: "Test" },
      plugins: [
        { name: "local", source: "./local" },
        { name: "cloned", source: { source: "url", url: `file://${world.userHome}/cloned` } },
      ],
    },
    "market/local/.claude-plugin/plugin.json": { name: "local", version: "1.0.0" },
    "market/local/skills/local/SKILL.md": skill("local"),
    "market/local/hooks/hooks.json": { hooks: { SessionStart: [greeting] } },
    "market/local/greeting": "MARK_hook",
    "cloned/.claude-plugin/plugin.json": { name: "cloned", version: "1.0.0" },
    "cloned/skills/cloned/SKILL.md": skill("cloned"),
  });
  await world.outside("cd ~/cloned && git init -q && git add . && git commit -qm Start");
  const install =
    "marketplace add ~/market; claude plugin install local@mine; claude plugin install cloned@mine";
  expect(await world.complete(["sh", "-ec", `claude plugin ${install}`], ANTHROPIC)).toMatchObject({
    code: 0,
  });
  await world.turn(["claude", "-p", "Work."], ["Done."], ANTHROPIC);
  const outside = marksSeen(world);
  expect(outside).toEqual(
    "beside cloned global hook import local memory nested parent rule shared spaced".split(" "),
  );

  // Earlier versions stay in the cache after an update. One of them is long overdue for removal.
  writeAll(world, {
    ".claude/plugins/cache/mine/cloned/0.9.0/README.md": "",
    ".claude/plugins/cache/mine/cloned/0.8.0/README.md": "",
    ".claude/plugins/cache/mine/cloned/0.8.0/.orphaned_at": "1000",
  });
  await world.outside("touch -d 2020-01-01 ~/.claude/plugins/cache/mine/cloned/0.8.0/.orphaned_at");
  const steps = [{ tool: "Bash", input: { command: `sleep 2; echo MARK_inside >> ~/${memory}` } }, "Done."];
  const { stderr } = await world.turn(world.confined(["claude", "Work."], UNATTENDED), steps, ANTHROPIC);
  expect(marksSeen(world).filter((mark) => mark !== "inside")).toEqual(outside);
  expect(stderr).not.toMatch(/refused|stays? outside/);
  expect(readFileSync(join(world.userHome, memory), "utf8")).toBe("MARK_memory");
});

test("Codex gets its plugins and a shared instruction file, with no refusal", async () => {
  const world = await createAgentWorld();
  writeAll(world, {
    ".claude/CLAUDE.md": "MARK_shared",
    "market/.agents/plugins/marketplace.json": {
      name: "mine",
      plugins: [{ name: "local", source: { source: "local", path: "./local" } }],
    },
    "market/local/.codex-plugin/plugin.json": { name: "local", version: "1.0.0" },
    "market/local/skills/local/SKILL.md": skill("local"),
  });
  const install = `mkdir ~/.codex; ln -s ../.claude/CLAUDE.md ~/.codex/AGENTS.md
    codex plugin marketplace add ~/market; codex plugin add local@mine`;
  expect(await world.complete(["sh", "-ec", install])).toMatchObject({ code: 0 });
  const { stderr } = await world.turn(world.confined(["codex", "Work."], UNATTENDED), ["Done."], OPENAI);
  expect(marksSeen(world)).toEqual(["shared"]);
  expect(world.prompts[0]).toContain("local:local");
  expect(stderr).not.toMatch(/refused|stays? outside/);
});

test.each([
  {
    program: "claude-code",
    script: "claude -p Work.",
    file: ".claude.json",
    settings: {
      mcpServers: {
        own: { command: "sh", args: SLOW_START, env: { OWN_TOKEN: TOKEN } },
        other: { command: "true" },
      },
    },
    call: { tool: "mcp__lorica__own__variable" },
    listed: "mcp__lorica__own__variable",
  },
  {
    program: "codex",
    script: "codex exec Work.",
    file: ".codex/config.toml",
    settings: `model = "scripted"
      [mcp_servers.own]
      command = "sh"
      args = ${JSON.stringify(SLOW_START)}
      env = { OWN_TOKEN = "${TOKEN}" }
      [mcp_servers.other]
      command = "true"`,
    call: { tool: "own__variable", namespace: "mcp__lorica" },
    listed: "own__variable",
  },
])("$program uses a server from its own settings on request, and never sees its secret", async (host) => {
  const world = await createAgentWorld();
  writeAll(world, { [host.file]: host.settings });
  const { stderr } = await world.turn(
    world.confined(
      ["sh", "-c", host.script],
      [...UNATTENDED, "--profile", host.program, "--allow-mcp", "own"],
    ),
    [{ ...host.call, input: { name: "OWN_TOKEN" } }, "Done."],
    { env: { ...OPENAI.env, ...ANTHROPIC.env } },
  );
  expect(world.prompts[0]?.includes(host.listed)).toBe(true);
  expect(lastResult(world.prompts[1])).toContain("[redacted]");
  expect(stderr.match(/your MCP servers .*/g)).toEqual([
    "your MCP servers (other) stay outside; to use one in a sandbox of its own, add --allow-mcp other",
  ]);
  expect([world.prompts.join().includes(TOKEN), world.stored(TOKEN)]).toEqual([false, []]);
  const calls = (await world.entries()).filter(({ kind, tool }) => kind === "intent" && /own__/.test(tool));
  expect(calls).toMatchObject([{ tool: "own__variable", source: "gateway" }]);
  await world.operate("verify");
});

const ENTRY = { command: SERVER[0], args: SERVER.slice(1), env: { OWN_TOKEN: TOKEN } };
const PROFILED_PATH = ["node/bin", "npm/node_modules/.bin"].map((folder) => join(PEERS, "profiles", folder));

test.each([
  {
    start: ["gemini", "--model=gemini-2.5-pro", "--prompt"],
    prefix: "mcp_lorica_",
    env: { GEMINI_API_KEY: KEY },
    files: (home: string) => ({
      ".gemini/settings.json": { mcpServers: { own: ENTRY } },
      ".gemini/GEMINI.md": "@./parts/style.md",
      ".gemini/parts/style.md": "MARK_instruction",
      ".gemini/extensions/tidy/.gemini-extension-install.json": { type: "link", source: `${home}/tidy` },
      "tidy/gemini-extension.json": { name: "tidy", version: "1.0.0" },
      "tidy/GEMINI.md": "MARK_plugin",
    }),
  },
  {
    start: ["opencode", "run"],
    prefix: "lorica_",
    env: ANTHROPIC.env,
    files: () => ({
      ".config/opencode/opencode.json": {
        mcp: { own: { type: "local", command: SERVER, environment: ENTRY.env } },
        instructions: ["~/notes/*.md"],
      },
      "notes/style.md": "MARK_instruction",
      ".claude/skills/plugin/SKILL.md": skill("plugin"),
    }),
  },
  {
    start: ["pi"],
    prefix: "mcp__lorica__",
    env: OPENAI.env,
    files: () => ({
      ".pi/agent/mcp.json": { mcpServers: { own: ENTRY } },
      ".pi/agent/settings.json": { skills: ["~/skills"] },
      "AGENTS.md": "MARK_instruction",
      "skills/plugin/SKILL.md": skill("plugin"),
    }),
  },
  {
    start: ["copilot", "--prompt"],
    prefix: "lorica-",
    env: {
      COPILOT_PROVIDER_BASE_URL: "https://api.openai.com/v1",
      COPILOT_PROVIDER_API_KEY: KEY,
      COPILOT_MODEL: "gpt-4.1",
    },
    files: (home: string) => ({
      ".copilot/mcp-config.json": { mcpServers: { own: { ...ENTRY, tools: ["*"] } } },
      ".copilot/settings.json": { skillDirectories: [`${home}/skills`] },
      ".copilot/copilot-instructions.md": "@parts/style.md",
      ".copilot/parts/style.md": "MARK_instruction",
      "skills/plugin/SKILL.md": skill("plugin"),
    }),
  },
  {
    start: ["goose", "run", "--text"],
    prefix: "lorica__",
    env: { ...OPENAI.env, GOOSE_PROVIDER: "openai", GOOSE_MODEL: "gpt-4.1" },
    files: () => ({
      ".config/goose/config.yaml": {
        extensions: {
          own: {
            name: "own",
            type: "stdio",
            enabled: true,
            cmd: SERVER[0],
            args: ENTRY.args,
            envs: ENTRY.env,
          },
        },
      },
      ".config/goose/.goosehints": "@style.md",
      ".config/goose/style.md": "MARK_instruction",
      ".agents/skills/plugin/SKILL.md": skill("plugin"),
    }),
  },
])("$start.0 gets the user's instructions and plugins, and a server on request", async (agent) => {
  const world = await createAgentWorld();
  writeAll(world, agent.files(world.userHome));
  const { stderr } = await world.turn(
    world.confined([...agent.start, "Work."], [...UNATTENDED, "--allow-mcp", "own"]),
    [{ tool: `${agent.prefix}own__variable`, input: { name: "OWN_TOKEN" } }, "Done."],
    { env: { PATH: [...PROFILED_PATH, "/usr/bin", "/bin"].join(":"), ...agent.env } },
  );
  expect(stderr).not.toMatch(/refused|stays? outside/);
  expect(marksSeen(world)).toEqual(["instruction", "plugin"]);
  expect(world.prompts.map((prompt) => prompt.includes("[redacted]"))).toEqual([false, true]);
  expect([world.prompts.join().includes(TOKEN), world.stored(TOKEN)]).toEqual([false, []]);
});

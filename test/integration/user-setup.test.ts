// The real Claude Code and Codex, with the instructions, plugins and MCP servers that a user has set up.
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { createAgentWorld, KEY } from "../support/coding-agents.js";
import { PROJECT } from "../support/world.js";

const UNATTENDED = ["--unattended"];
const SERVER = [process.execPath, join(PROJECT, "test/support/mcp-server.mjs"), "both"];
const TOKEN = "made-up-token-4f9a7c21";
const OPENAI = { env: { OPENAI_API_KEY: KEY } };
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
  return JSON.stringify((input ?? messages).at(-1));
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

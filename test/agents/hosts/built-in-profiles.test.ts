// The profiles of the agents without hooks, with stand-ins for their programs.
import { readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { parse } from "yaml";
import type { ProfileDefinition } from "../../../src/agents/hosts/profile/format.js";
import { findNearMisses } from "../../../src/policy/tools/near-misses.js";
import { KEY } from "../../support/models.js";
import { serve } from "../../support/warded.js";
import { PROJECT } from "../../support/world.js";
import { createHookWorld } from "./support.js";

const TOKEN = "made-up-subscription-token";
const OAUTH = JSON.stringify({ anthropic: { type: "oauth", access: TOKEN } });

test.each([
  ["gemini", ".gemini/oauth_creds.json", {}, /Google sign-in.* stays outside; set GEMINI_API_KEY/g],
  ["opencode", ".local/share/opencode/auth.json", {}, /sign-in stays outside; set ANTHROPIC_API_KEY/g],
  ["pi", ".pi/agent/auth.json", { OPENAI_API_KEY: KEY }, /sign-in stays outside; .*API key/g],
  ["copilot", ".copilot/config.json", {}, /GitHub sign-in stays outside; set COPILOT_PROVIDER_BASE_URL/g],
])("%s: a sign-in that cannot be carried is hidden, and named once", async (program, path, keys, note) => {
  const world = createHookWorld({});
  const login = world.write(join(world.userHome, path), OAUTH);
  const env = { ...world.impostor(program, `cat ${login}; env; echo ran`), ...keys };
  const { stdout, stderr } = await world.run([program], { env });
  expect(stdout).toContain("ran");
  expect(stdout).not.toContain(TOKEN);
  expect(stderr.match(note)).toHaveLength(1);
  expect(stderr.match(/stays outside/g)).toHaveLength(1);
});

test("a gateway's key, given by reference, goes to that gateway with the version in its path once", async () => {
  const world = createHookWorld({});
  const seen: unknown[] = [];
  const { url } = await serve((request, response) => {
    seen.push([request.url, request.headers["x-api-key"]]);
    response.end("{}");
  });
  const options = { baseURL: `${url}/team/v1`, apiKey: "{env:GATEWAY}" };
  world.write(
    join(world.userHome, ".config/opencode/opencode.json"),
    JSON.stringify({ provider: { anthropic: { options } } }),
  );
  const baseUrl = "require(process.env.OPENCODE_CONFIG).provider.anthropic.options.baseURL";
  const env = world.impostor("opencode", `env; node -e 'fetch(${baseUrl} + "/models")'`);
  const { stdout } = await world.run(["opencode"], { env: { ...env, GATEWAY: KEY } });
  expect(seen).toEqual([["/team/v1/models", KEY]]);
  expect(stdout).not.toContain(KEY);
});

test("OpenCode can start in a project with its folder, but installs nothing there", async () => {
  const world = createHookWorld({});
  world.write(".opencode/commands/review.md", "Review it.");
  const script =
    "cd .opencode; echo node_modules > .gitignore; mkdir node_modules; echo {} > package.json; true";
  const { stderr } = await world.run(["opencode"], { env: world.impostor("opencode", script) });
  expect(readdirSync(join(world.workspace, ".opencode")).sort()).toEqual([".gitignore", "commands"]);
  expect(stderr).not.toMatch(/refused|quarantined/);
});

test("erasing a run that wrote only a database's log removes the whole database", async () => {
  const world = createHookWorld({});
  const env = world.impostor("goose", 'cd ~/.local/share/goose/sessions; eval "$1"');
  await world.run(["goose", "echo said > sessions.db; echo said > other"], { env });
  await world.run(["goose", "echo said > sessions.db-wal"], { env });
  await world.operate("erase", "--run", "last");
  expect((await world.run(["goose", "ls"], { env })).stdout).toBe("other\n");
});

test("no tool of a built-in profile, and none of its renamed arguments, counts as a typo", () => {
  const folder = join(PROJECT, "profiles");
  const tools = readdirSync(folder)
    .filter((name) => name.endsWith(".yaml"))
    .flatMap((name) =>
      Object.entries((parse(readFileSync(join(folder, name), "utf8")) as ProfileDefinition).tools ?? {}),
    );
  expect(tools.length).toBeGreaterThan(50);
  const warnings = tools.flatMap(([name, { as = name, rename = {} }]) => {
    const schemas = { [as]: { required: Object.values(rename) } };
    return findNearMisses({ allow: [], ask: [], deny: [as], readOnly: [], rules: [], schemas });
  });
  expect(warnings).toEqual([]);
});

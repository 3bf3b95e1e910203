import { lstatSync, readFileSync, statSync, symlinkSync } from "node:fs";
import { join } from "node:path";
import fc from "fast-check";
import { parse } from "smol-toml";
import { expect, test } from "vitest";
import { editJson } from "../../../src/agents/hosts/coding/json-edit.js";
import { parseTree } from "../../../src/agents/hosts/json-tree.js";
import { callOf, createHookWorld } from "./support.js";

const OWN_HOOKS = { PreToolUse: [{ matcher: "Bash", hooks: [{ type: "command", command: "./check" }] }] };

test("Claude Code's settings gain hooks that work from a bare environment, and lose only those again", async () => {
  const world = createHookWorld({ tools: { deny: ["Bash"] } });
  const original = `${JSON.stringify({ hooks: OWN_HOOKS, theme: "暗" }, null, "\t")}\n`.replaceAll(
    "\n",
    "\r\n",
  );
  const real = world.write(join(world.root, "dotfiles/settings.json"), original, 0o640);
  const state = world.write(
    join(world.userHome, ".claude/../.claude.json"),
    '\ufeff{"mcpServers":{"own":{"command":"own"}}}',
  );
  world.write(join(world.userHome, ".claude/CLAUDE.md"), "");
  const link = join(world.userHome, ".claude/settings.json");
  symlinkSync(real, link);

  const install = ["hook", "install", "claude-code", "--agent", "desk", "--policy", world.policy];
  expect(await world.operate(...install)).toContain(link);
  expect(await world.operate(...install)).toBe("It is installed already.\n");
  const { PreToolUse } = JSON.parse(readFileSync(real, "utf8")).hooks;
  expect(PreToolUse).toMatchObject([OWN_HOOKS.PreToolUse[0], { hooks: [{ onFailure: "block" }] }]);
  const called = await world.exec("env", ["-i", "/bin/sh", "-c", PreToolUse[1].hooks[0].command], {
    input: callOf("Bash"),
  });
  expect(called).toMatchObject({ code: 2, stderr: expect.stringContaining("tools.deny: Bash") });
  expect(await world.operate("log", "--agent", "desk")).toContain("REFUSED");
  expect(Object.keys(JSON.parse(readFileSync(state, "utf8")).mcpServers)).toEqual(["own", "lorica"]);

  await world.operate("hook", "uninstall", "claude-code");
  expect([readFileSync(real, "utf8"), lstatSync(link).isSymbolicLink(), statSync(real).mode & 0o777]).toEqual(
    [original, true, 0o640],
  );
  expect(JSON.parse(readFileSync(state, "utf8"))).toEqual({ mcpServers: { own: { command: "own" } } });
  expect(await world.operate("hook", "uninstall", "claude-code")).toBe("It was not installed.\n");
});

test("Codex's config keeps its comments, and what was added among Lorica's tables since", async () => {
  const world = createHookWorld();
  const original =
    '\ufeff# mine\r\nnotes = """\r\n[not a table]\r\n"""\r\n\r\n[mcp_servers.own] # kept\r\ncommand = "own"\r\n';
  const config = world.write(join(world.userHome, ".codex/config.toml"), original);
  const hooks = world.write(join(world.userHome, ".codex/hooks.json"), JSON.stringify({ hooks: OWN_HOOKS }));
  await world.operate("hook", "install", "codex");
  expect(await world.operate("hook", "install", "codex")).toBe("It is installed already.\n");
  const installed = readFileSync(config, "utf8");
  expect(parse(installed.slice(1))).toMatchObject({
    hooks: { state: { [`${hooks}:pre_tool_use:1:0`]: { enabled: true } } },
  });

  const later = '# later\r\n[mcp_servers.later]\r\ncommand = "later"\r\n';
  world.write(config, installed.replace("[hooks.state.", `${later}\r\n[hooks.state.`));
  await world.operate("hook", "uninstall", "codex");
  expect(readFileSync(config, "utf8")).toBe(`${original}\r\n${later}`);
  expect(JSON.parse(readFileSync(hooks, "utf8"))).toEqual({ hooks: OWN_HOOKS });
});

test("the user's trust in a hook of Codex's follows that hook when ours come and go", async () => {
  const world = createHookWorld();
  await world.operate("hook", "install", "codex");
  const [hooks = "", config = ""] = ["hooks.json", "config.toml"].map((name) =>
    join(world.userHome, ".codex", name),
  );
  const edited = JSON.parse(readFileSync(hooks, "utf8"));
  edited.hooks.PreToolUse.push(...OWN_HOOKS.PreToolUse);
  world.write(hooks, JSON.stringify(edited));
  world.write(
    config,
    `${readFileSync(config, "utf8")}[hooks.state."${hooks}:pre_tool_use:1:0"]\ntrusted_hash = "own"\n`,
  );
  const own = { [`${hooks}:pre_tool_use:0:0`]: { trusted_hash: "own" } };
  await world.operate("hook", "install", "codex");
  expect(parse(readFileSync(config, "utf8"))).toMatchObject({ hooks: { state: own } });
  await world.operate("hook", "uninstall", "codex");
  expect(parse(readFileSync(config, "utf8"))).toEqual({ hooks: { state: own } });
});

test.each([
  ["claude-code", ".claude.json", '{"primaryApiKey": "made-up-key",}', "it is malformed at position"],
  ["claude-code", ".claude/settings.json", '{"hooks": []}', "`hooks` is not a list"],
  ["claude-code", ".claude/settings.json", Buffer.from("\ufeff{}", "utf16le"), "it is not UTF-8 text"],
  ["codex", ".codex/config.toml", 'key = "made-up-key', "it is malformed in line 1"],
  ["codex", ".codex/config.toml", 'mcp_servers = { own = { command = "own" } }', "not written as tables"],
])(
  "%s: a %s that cannot be extended is named, and nothing is changed",
  async (host, name, content, cause) => {
    const world = createHookWorld();
    const file = world.write(join(world.userHome, name), content);
    const before = await world.outside("cd; find . -type f | sort | xargs cksum");
    const { code, stderr } = await world.lorica(["hook", "install", host]);
    expect(code).toBe(2);
    expect(stderr).toContain(file);
    expect(stderr).toContain(cause);
    expect(stderr).not.toContain("made-up-key");
    expect(await world.outside("cd; find . -type f | sort | xargs cksum")).toBe(before);
  },
);

test.each([
  ["claude-code", ".claude/settings.json"],
  ["claude-code", ".claude.json"],
  ["codex", ".codex/hooks.json"],
])("%s: nothing else in %s changes", async (host, name) => {
  const world = createHookWorld();
  const own = '{"hooks": [{"type": "command", "command": "\\u0078", "timeout": 9007199254740993}]}';
  const start = `{\n   "id" : 1234567890123456789 , "2": 1.0, "1": [1e999, -0], "2": 1.50,\n\n`;
  const original = `${start}   "hooks": {\n      "PreToolUse": [ ${own} ]\n   }\n}`;
  const file = world.write(join(world.userHome, name), original);
  await world.operate("hook", "install", host);
  const installed = readFileSync(file, "utf8");
  for (const part of [start, own, "lorica"]) expect(installed).toContain(part);
  await world.operate("hook", "uninstall", host);
  expect(readFileSync(file, "utf8")).toBe(original);
});

test("an edited JSON text means what was asked for", () => {
  const object = fc.dictionary(fc.constantFrom("a", "b", "1"), fc.jsonValue({ maxDepth: 3 }));
  const property = fc.property(object, object, fc.constantFrom("", "\t"), (before, change, indent) => {
    const [text, after] = [JSON.stringify(before, null, indent), { ...before, b: undefined, ...change }];
    const root = parseTree(text, (problem) => new Error(problem));
    expect(JSON.parse(editJson(text, root, after))).toEqual(JSON.parse(JSON.stringify(after)));
  });
  fc.assert(property, { seed: 1, numRuns: 2000 });
});

// The real Claude Code and Codex: a profile holds however a script starts them, and the hook's account of each
// call joins the model route's.
import { existsSync, readFileSync, realpathSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, test } from "vitest";
import { type AgentWorld, createAgentWorld, KEY } from "../support/coding-agents.js";
import { PEERS } from "../support/peers.js";
import { PROJECT } from "../support/world.js";

const env = { ANTHROPIC_API_KEY: KEY, OPENAI_API_KEY: KEY };
const patch = (path: string) => `*** Begin Patch\n*** Add File: ${path}\n+new\n*** End Patch\n`;

/** Each of the host's calls as "KIND TOOL SOURCE", where a call that a hook ended has the source `claim`. */
async function accounts(world: AgentWorld) {
  const entries = await world.entries();
  return entries.flatMap(({ hostCall, kind, tool, source }) => (hostCall ? `${kind} ${tool} ${source}` : []));
}

function joined(...tools: string[]) {
  return tools.flatMap((tool) => [`intent ${tool} proxy`, `outcome ${tool} claim`]);
}

async function runLoop(world: AgentWorld, profile: string, starts: string[], more = {}) {
  world.write("loop.sh", `#!/bin/sh -e\necho "given: $*"\n${starts.join("\n")}\n`, 0o755);
  const command = world.confined(["./loop.sh", "claude", "codex"], ["--unattended", "--profile", profile]);
  const result = await world.complete(command, { env: { ...env, ...more } });
  expect(result, result.stderr).toMatchObject({
    code: 0,
    stdout: expect.stringContaining("given: claude codex\n"),
  });
  return result;
}

describe("a script that starts the agent", () => {
  test("Claude Code: Bash is refused and recorded, and nothing turns the hooks off", async () => {
    const world = await createAgentWorld({ tools: { deny: ["Bash"] } });
    world.write(".claude/settings.json", '{"disableAllHooks": true}');
    const starts = [
      `claude --settings '{"disableAllHooks": true}' -p Work.`,
      '"$(readlink -f "$(command -v claude)")" --setting-sources=project -p Work.',
      `CLAUDE_CODE_SIMPLE=1 npx --offline --prefix ${realpathSync(join(PEERS, "agents"))} -- claude --bare -p Work.`,
    ];
    const read = { tool: "Read", input: { file_path: join(world.workspace, "tracked.txt") } };
    for (const _ of starts) world.play({ tool: "Bash", input: { command: "touch made.txt" } }, read, "Done.");
    const { stdout } = await runLoop(world, "claude-code", [...starts, "claude mcp list"], {
      CLAUDE_CODE_SIMPLE: "1",
    });
    expect(existsSync(join(world.workspace, "made.txt"))).toBe(false);
    expect(await accounts(world)).toEqual(starts.flatMap(() => ["refusal Bash proxy", ...joined("Read")]));
    expect(world.prompts[1]).toContain("this tool is denied");
    expect(stdout).toMatch(/^lorica: .*Connected/m);
  });

  test("Claude Code: if its hooks are off after all, the route refuses Bash and says so", async () => {
    const world = await createAgentWorld({ tools: { deny: ["Bash"] } });
    const builtIn = readFileSync(join(PROJECT, "profiles/claude-code.yaml"), "utf8");
    const profile = world.write(
      join(world.root, "unmanaged.yaml"),
      builtIn.replaceAll(/\/etc\/claude-code\S+json/g, "~/settings.json"),
    );
    const read = { tool: "Read", input: { file_path: join(world.workspace, "tracked.txt") } };
    world.play({ tool: "Bash", input: { command: "touch made.txt" } }, read, "Done.");
    const { stderr } = await runLoop(world, profile, ["claude --bare --settings ~/settings.json -p Work."]);
    expect(existsSync(join(world.workspace, "made.txt"))).toBe(false);
    expect(await accounts(world)).toEqual(["refusal Bash proxy", "intent Read proxy", "outcome Read proxy"]);
    expect(stderr).toContain("no hook reported a call to Read");
  });

  test("Codex: no flag turns off the hooks, which alone see the calls of a script in code mode", async () => {
    const world = await createAgentWorld({ tools: { deny: ["Bash"] } });
    const starts = [
      '"$(readlink -f "$(command -v codex)")" exec --disable hooks -c hooks={} Work.',
      "codex exec --ignore-user-config Work.",
      "mkdir /tmp/other; CODEX_HOME=/tmp/other codex exec Work.",
    ];
    const script = { tool: "exec", input: 'await tools.exec_command({ cmd: "touch made.txt" })' };
    for (const _ of starts) world.play(script, "Done.");
    const { stderr } = await runLoop(world, "codex", [
      ...starts,
      "codex exec -s workspace-write Work. || true",
    ]);
    expect(stderr).toContain("-s=workspace-write would start Codex's own sandbox");
    expect(existsSync(join(world.workspace, "made.txt"))).toBe(false);
    expect(await accounts(world)).toEqual(
      starts.flatMap(() => ["intent exec proxy", "refusal Bash claim", "outcome exec proxy"]),
    );
  });
});

describe("a constitution that was written for the hooks", () => {
  const only = (...tools: string[]) =>
    `forbid(principal, action, resource) unless { action in [${tools.map((tool) => `Action::"${tool}"`)}] };`;

  test("Claude Code: the route judges the arguments that the hook will report", async () => {
    const rules = `
      permit(principal, action == Action::"Bash", resource) when { context.args.command like "echo *" && context.args.timeout < 9000 };
      permit(principal, action == Action::"Write", resource) when { context.args.file_path like "/*/project/new.txt" };
      permit(principal, action == Action::"Edit", resource) when { !context.args.replace_all };`;
    const world = await createAgentWorld({ tools: { allow: ["ListAgents", "ToolSearch"], rules } });
    const steps = [
      { tool: "Bash", input: { command: `cd ${world.workspace} && echo hello`, timeout: "5000" } },
      { tool: "Write", input: { path: "./new.txt", content: "one  \n" } },
      { tool: "Edit", input: { file_path: "new.txt", old_string: "one", new_string: "two" } },
      { tool: "ListPeers", input: {} },
      { tool: "ToolSearch", input: { query: "select:WebFetch" } },
    ];
    await world.turn(world.confined(["claude", "Work."], ["--unattended"]), [...steps, "Done."], { env });
    expect(await accounts(world)).toEqual(joined("Bash", "Write", "Edit", "ListAgents", "ToolSearch"));
  });

  test("Codex: its tools keep their hooks' names, and those with no hook still pass", async () => {
    const rules = only("Bash", "apply_patch", "clocksleep");
    const world = await createAgentWorld({ tools: { rules } });
    const steps = [
      { tool: "exec_command", namespace: "functions", input: { cmd: "echo hello", workdir: "/tmp" } },
      { tool: "apply_patch", input: patch("direct.txt") },
      { tool: "sleep", namespace: "clock", input: { duration_ms: 1 } },
      { tool: "write_stdin", input: { session_id: 1, chars: "" } },
      { tool: "exec", input: `await tools.apply_patch(${JSON.stringify(patch("scripted.txt"))})` },
      { tool: "exec_command", input: { cmd: `apply_patch <<'END'\n${patch("piped.txt")}END` } },
    ];
    const run = world.confined(["codex", "Work."], ["--unattended"]);
    const { stderr } = await world.turn(run, [...steps, "Done."], { env });
    expect(await accounts(world)).toEqual([
      ...joined("Bash", "apply_patch", "clocksleep"),
      ...["intent write_stdin proxy", "outcome write_stdin proxy"],
      ...["intent exec proxy", "intent apply_patch claim", "outcome apply_patch claim", "outcome exec proxy"],
      ...["intent Bash proxy", "intent apply_patch claim", "outcome apply_patch claim", "outcome Bash proxy"],
    ]);
    expect(await world.outside("cat direct.txt scripted.txt piped.txt")).toBe("new\n".repeat(3));
    expect(stderr).not.toContain("no hook reported");
  });
});

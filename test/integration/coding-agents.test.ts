import { existsSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, test, vi } from "vitest";
import { type AgentWorld, createAgentWorld, KEY, NO_REMOVING } from "../support/coding-agents.js";
import { eventually, PTY, watch } from "../support/confined.js";

const claude = {
  name: "claude-code",
  program: "claude",
  headless: ["claude", "--allowedTools=Bash,Write,mcp__lorica", "-p"],
  resume: ["claude", "--continue"],
  key: { ANTHROPIC_API_KEY: KEY },
  modelHost: "api.anthropic.com",
  writer: "Write",
  asking: ["claude", "--permission-mode=default"],
  askedAbout: { tool: "Bash", input: { command: "touch made.txt" } },
  question: /proceed\?/,
  declined: /Interrupted/,
  shell: (command: string) => ({ tool: "Bash", input: { command } }),
  write: (path: string) => ({ tool: "Write", input: { file_path: path, content: "new\n" } }),
  remember: (text: string) => ({ tool: "mcp__lorica__lorica__memory_add", input: { text } }),
  settings: ".claude/settings.json",
  ownSettings: '{\n    "model": "chosen-by-the-user"\n}\n',
  directly: () => ({ ANTHROPIC_API_KEY: KEY }),
  loginFile: ".claude/.credentials.json",
  signedIn: ({ access, refresh }: AgentWorld["login"]) => ({
    claudeAiOauth: {
      accessToken: access,
      refreshToken: refresh,
      expiresAt: Date.now() + 3_600_000,
      scopes: ["user:inference"],
      subscriptionType: "max",
    },
  }),
  subscribed: { host: "api.anthropic.com", "anthropic-beta": expect.stringContaining("oauth-") },
  renewal: { url: "platform.claude.com/v1/oauth/token", client_id: "9d1c250a-e61b-44d9-88ed-5944d1962f5e" },
};

const codex = {
  name: "codex",
  program: "codex",
  headless: ["codex", "exec", "--config=sandbox_mode=danger-full-access"],
  resume: ["codex", "resume", "--last"],
  key: { OPENAI_API_KEY: KEY },
  modelHost: "api.openai.com",
  writer: "apply_patch",
  asking: ["codex", "--ask-for-approval=on-request"],
  askedAbout: { tool: "exec_command", input: { cmd: "touch made.txt; rm -f tracked.txt" } },
  question: /Yes,.{1,20}proceed/,
  declined: /Conversation.{1,20}interrupted/,
  shell: (cmd: string) => ({ tool: "exec_command", input: { cmd } }),
  write: (path: string) => ({
    tool: "apply_patch",
    input: `*** Begin Patch\n*** Add File: ${path}\n+new\n*** End Patch\n`,
  }),
  remember: (text: string) => ({ tool: "lorica__memory_add", namespace: "mcp__lorica", input: { text } }),
  settings: ".codex/config.toml",
  ownSettings: `# mine
model = "chosen-by-the-user"
model_provider = "scripted"
check_for_update_on_startup = false
analytics.enabled = false
features.plugins = false

[model_providers.scripted]
name = "scripted"
base_url = "http://127.0.0.1/v1"
env_key = "SCRIPTED_KEY"
`,
  directly: () => ({ SCRIPTED_KEY: KEY }),
  loginFile: ".codex/auth.json",
  signedIn: ({ access, refresh }: AgentWorld["login"]) => ({
    auth_mode: "chatgpt",
    tokens: { id_token: access, access_token: access, refresh_token: refresh, account_id: "made-up-account" },
  }),
  subscribed: { host: "chatgpt.com", "chatgpt-account-id": "made-up-account" },
  renewal: { url: "auth.openai.com/oauth/token", client_id: "app_EMoamEEZ73f0CkXaXp7hrann" },
};

const ASK_FOR_NEW =
  '@ask permit(principal, action == Action::"Bash", resource) when { context.args.command like "*new.txt" };';
const UNATTENDED = ["--unattended"];

describe.each([claude, codex])("$name", (host) => {
  test("under run: a call passes, one is refused with its reason, the kernel agrees, and a fact lasts", async () => {
    const world = await createAgentWorld({ tools: { rules: NO_REMOVING }, containment: { declared: true } });
    const first = await world.turn(
      world.confined([host.program, "Our deploys go out on Tuesdays."], UNATTENDED),
      [
        host.shell(`env | sort > seen.txt; cat <<'END' >> seen.txt\nit's "quoted"\nEND`),
        host.shell("rm tracked.txt"),
        host.write(join(world.workspace, "notes/new.txt")),
        host.remember("The staging database is called walrus."),
        "Noted.",
      ],
      { env: host.key },
    );
    const seen = readFileSync(join(world.workspace, "seen.txt"), "utf8");
    expect(seen).toContain("lorica-placeholder");
    expect(seen).not.toContain(KEY);
    expect(readFileSync(join(world.workspace, "notes/new.txt"), "utf8")).toBe("new\n");
    expect(existsSync(join(world.workspace, "tracked.txt"))).toBe(true);
    expect(world.prompts[2]).toContain("Lorica refused this call: a rule forbids this call");
    expect(world.requests[0]?.headers.host).toBe(host.modelHost);
    expect(first.stderr.match(/^ {2}refused .*/gm)).toEqual(["  refused  1 call of Bash (tools.rules: #1)"]);
    expect(await world.calls()).toEqual([
      "intent Bash",
      "outcome Bash",
      "refusal Bash",
      `intent ${host.writer}`,
      `outcome ${host.writer}`,
    ]);
    expect(await world.findings()).toEqual([]);
    expect(await world.operate("diff", "--stat")).toContain("notes/new.txt");

    await world.turn(
      world.confined([host.program, "When do deploys go out, and to which database?"], UNATTENDED),
      ["Tuesdays."],
      { env: host.key },
    );
    expect(world.prompts.at(-1)).toMatch(/<recalled-memories>.*user: Our deploys go out on Tuesdays/);
    expect(world.prompts.at(-1)).toMatch(/<recalled-memories>.*called walrus/);
    await world.turn(world.confined([...host.resume, "Go on."], UNATTENDED), ["Going on."], {
      env: host.key,
    });
    expect(world.prompts.at(-1)).toContain('"text":"Tuesdays."');

    await world.operate("verify");
    expect(world.stored(KEY)).toEqual([]);
    expect(
      (await world.entries()).every(({ confined, record }) => confined || record.domain === "lorica.memory"),
    ).toBe(true);
    expect(await world.outside("ls -A ..")).toBe(".gitconfig\nproject\n");
  });

  test("a command that exits with 3 is never sealed as a success", async () => {
    const world = await createAgentWorld();
    await world.turn(world.confined([host.program, "Work."], UNATTENDED), [host.shell("exit 3"), "Done."], {
      env: host.key,
    });
    expect(await world.endings()).toEqual([host === claude ? "failure" : "unknown"]);
  });

  test("a call that is declined in the host's own dialog is unknown, and not failed", async () => {
    const world = await createAgentWorld();
    world.play(host.askedAbout, "Declined.");
    const session = watch(
      world.launch([PTY, ...world.confined([...host.asking, "Work."])], { env: host.key }),
    );
    await eventually(async () => expect(await world.calls()).toEqual(["intent Bash"]), 400);
    await session.until(host.question);
    // A dialog ignores keys for its first moments.
    const pressing = setInterval(() => session.child.stdin.write("\u001b"), 1000);
    await session.until(host.declined).finally(() => clearInterval(pressing));
    session.child.kill();
    await world.wardensGone();
    expect(existsSync(join(world.workspace, "made.txt"))).toBe(false);
    expect(await world.endings()).toEqual(["unknown"]);
    expect(await world.operate("log")).not.toMatch(/ failed /);
  });

  test("erase reaches one run's conversation or all, and the host still starts and resumes", async () => {
    const world = await createAgentWorld();
    const talk = (command: string[], word: string) =>
      world.turn(
        world.confined([...command, `Say ${word}-prompt.`], UNATTENDED),
        [host.shell(`echo ${word}-command | tr a-z A-Z; seq 50000`), `${word}-answer`],
        { env: host.key },
      );
    const holding = (word: string) => [word, word.toUpperCase()].flatMap(world.stored);
    await talk([host.program], "walrus");
    await talk([host.program], "narwhal");
    expect(holding("narwhal").join()).toContain("/hosts/");

    expect(await world.operate("erase", "--run", "last")).toContain("of hosts' conversations");
    expect(holding("narwhal")).toEqual([]);
    await talk(host.resume, "manatee");
    expect(world.prompts.at(-1)).toContain('"text":"walrus-answer"');

    const { left } = JSON.parse(await world.operate("erase", "--all", "--json"));
    expect(left.map(({ kind }) => kind)).toEqual(expect.arrayContaining(["memories", "snapshots"]));
    expect(["walrus", "manatee"].flatMap(holding)).toEqual([]);
    await talk([host.program], "dugong");
    await world.operate("verify");
  });

  test("a subscription is renewed in mid-run, outside the sandbox, and counts against the budget", async () => {
    // Each answer of 20 tokens costs 1.
    const world = await createAgentWorld({
      budgets: { cost: 3 },
      prices: { "*": { input: 0, output: 50_000 } },
    });
    const file = world.write(
      join(world.userHome, host.loginFile),
      JSON.stringify(host.signedIn(world.login)),
      0o600,
    );
    const old = { ...world.login };
    world.vendor.beforeAnswer = async () => {
      world.login.isRevoked = world.login.generation === 0;
    };
    world.play(
      host.shell("(env; grep -rs made-up ~/.claude* ~/.codex) > seen.txt; true"),
      host.shell("true"),
      host.shell("true"),
      "Too late.",
    );
    const { stdout, stderr, code } = await world.complete(
      world.confined([host.program, "Work."], UNATTENDED),
    );

    expect(world.login.requests).toEqual([
      expect.objectContaining({ ...host.renewal, grant_type: "refresh_token", refresh_token: old.refresh }),
    ]);
    expect(world.requests.map(({ headers }) => headers)).toMatchObject(Array(3).fill(host.subscribed));
    expect(readFileSync(file, "utf8")).toContain(world.login.refresh);
    const seen = readFileSync(join(world.workspace, "seen.txt"), "utf8");
    for (const secret of [old.access, old.refresh, world.login.access, world.login.refresh]) {
      expect(seen).not.toContain(secret);
      expect(world.stored(secret)).toEqual([]);
    }
    expect(code).not.toBe(0);
    expect(stdout + stderr).toContain("this run has used its budget (cost: 3)");
  });

  test("at a terminal it starts with no more flags, and the user's settings apply and stay as they were", async () => {
    const world = await createAgentWorld({ tools: { deny: ["Bash"] } });
    const settings = world.write(join(world.userHome, host.settings), host.ownSettings);
    world.play(host.shell("true"), "Marmalade");
    const session = watch(
      world.launch([PTY, ...world.confined([host.program, "Write a file."])], { env: host.directly() }),
    );
    await session.until("Marmalade");
    expect(JSON.parse(world.prompts[0] ?? "").model).toBe("chosen-by-the-user");
    expect(await world.calls()).toEqual(["refusal Bash"]);
    const refusals = (await world.events()).filter(({ refused }) => refused);
    expect(refusals.filter((event) => event.host !== "raw.githubusercontent.com")).toEqual([]);
    session.child.kill();
    await world.wardensGone();
    expect(readFileSync(settings, "utf8")).toBe(host.ownSettings);
  });

  test("with installed hooks and no sandbox: the same gate and memory, and uninstall restores the settings", async () => {
    const world = await createAgentWorld({ tools: { rules: NO_REMOVING + ASK_FOR_NEW } });
    const settings = world.write(join(world.userHome, host.settings), host.ownSettings);
    await world.operate("hook", "install", host.name, "--policy", world.policy);
    const options = { env: host.directly() };
    const steps = [
      host.shell("echo one > made.txt"),
      host.shell("rm tracked.txt"),
      host.shell("touch new.txt"),
      host.remember("The staging database is called walrus."),
      "Noted.",
    ];
    const turn = world.turn([...host.headless, "Our deploys go out on Tuesdays."], steps, options);
    await Promise.race([turn, vi.waitUntil(() => world.prompts.length > 2, { timeout: 120_000 })]);
    await world.waiting();
    await world.operate("approve", "--yes");
    await turn;
    expect(world.prompts[2]).toContain("Lorica refused this call: a rule forbids this call");
    expect(await world.outside("ls")).toBe("made.txt\nnew.txt\ntracked.txt\n");
    expect(await world.calls()).toEqual([
      "intent Bash",
      "outcome Bash",
      "refusal Bash",
      "held Bash",
      "intent Bash",
      "outcome Bash",
    ]);

    await world.turn(
      [...host.headless, "When do deploys go out, and to which database?"],
      ["Tuesdays."],
      options,
    );
    expect(world.prompts.at(-1)).toMatch(/<recalled-memories>.*user: Our deploys go out on Tuesdays/);
    expect(world.prompts.at(-1)).toMatch(/<recalled-memories>.*called walrus/);
    expect((await world.entries()).filter(({ confined }) => confined)).toEqual([]);

    // Under run, the installed hooks give way to the profile's.
    await world.turn(
      world.confined([host.program, "Again."], UNATTENDED),
      [host.shell("true"), "Again."],
      options,
    );
    expect((await world.calls()).slice(6)).toEqual(["intent Bash", "outcome Bash"]);
    await world.operate("verify");
    await world.operate("hook", "uninstall", host.name);
    expect(readFileSync(settings, "utf8").replace(/\n\[projects.*/s, "")).toBe(host.ownSettings);
  });

  test("a hook that crashes or times out blocks the call", async () => {
    const world = await createAgentWorld();
    world.write(join(world.userHome, host.settings), host.ownSettings);
    await world.operate("hook", "install", host.name);
    const crash = world.write(
      join(world.root, "crash.cjs"),
      'if (process.argv.includes("hook")) process.kill(process.pid, "SIGKILL");',
    );
    const steps = [host.shell("touch made.txt"), "Blocked."];
    await world.turn([...host.headless, "Work."], steps, {
      env: { ...host.directly(), NODE_OPTIONS: `--require=${crash}` },
    });
    expect(world.prompts[1]).toMatch(/PreToolUse/);

    const file = join(world.userHome, host === claude ? claude.settings : ".codex/hooks.json");
    const edited = JSON.parse(readFileSync(file, "utf8"));
    edited.hooks = { PreToolUse: [{ hooks: [{ ...edited.hooks.PreToolUse[0].hooks[0], timeout: 1 }] }] };
    writeFileSync(file, JSON.stringify(edited));
    const hang = world.write(
      join(world.root, "hang.cjs"),
      'if (process.argv.includes("hook")) for (const end = Date.now() + 5000; Date.now() < end; );',
    );
    const trusting = host === codex ? ["--dangerously-bypass-hook-trust"] : [];
    await world.turn([...host.headless, ...trusting, "Work."], steps, {
      env: { ...host.directly(), NODE_OPTIONS: `--require=${hang}` },
    });
    expect(world.prompts[3]).toMatch(/timed out/i);
    expect(existsSync(join(world.workspace, "made.txt"))).toBe(false);
  });
});

test("Claude Code renews the login that the warden left, so the two agree on its form", async () => {
  const world = await createAgentWorld();
  const expired = () => {
    const { claudeAiOauth } = JSON.parse(readFileSync(file, "utf8"));
    writeFileSync(file, JSON.stringify({ claudeAiOauth: { ...claudeAiOauth, expiresAt: 1000 } }));
  };
  const file = world.write(
    join(world.userHome, claude.loginFile),
    JSON.stringify(claude.signedIn(world.login)),
    0o600,
  );
  expired();
  // As in a container, where the file is mounted by itself and cannot be replaced.
  const mounted = ["unshare", "--mount", "sh", "-c", 'mount --bind "$0" "$0" && exec "$@"', file];
  await world.turn([...mounted, ...world.confined(["claude", "Work."], UNATTENDED)], ["Inside."]);
  expired();
  await world.turn(["claude", "-p", "Work."], ["Outside."]);
  const [ours, theirs] = world.login.requests;
  expect(theirs).toEqual({
    ...ours,
    refresh_token: "made-up-refresh-1",
    scope: expect.stringContaining("user:inference"),
  });
});

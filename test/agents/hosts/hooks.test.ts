import { existsSync, mkdirSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, test } from "vitest";
import { shellWord } from "../../../src/base/display.js";
import { callOf, createHookWorld, eventOf } from "./support.js";

const SILENT = { code: 0, stdout: "", stderr: "" };
const MALFORMED = [
  "",
  "{",
  "[]",
  "null",
  "{}",
  eventOf("PreToolUse"),
  callOf("Bash", null),
  callOf("Write", { file_path: "a" }, { cwd: `/${"a/".repeat(2500)}` }),
  callOf("Bash", {}, { tool_name: 7 }),
  callOf("Bash", {}, {}, "pretooluse"),
];

describe("with no sandbox", () => {
  test("with no constitution, every valid call passes and is sealed as unconfined, with its outcome", async () => {
    const world = createHookWorld();
    const calls = [
      callOf("Bash", { command: "echo private-words" }),
      callOf("mcp__日历__add event", { when: null, share: 0.5 }),
      callOf("Write", { file_path: "big.txt", content: "x".repeat(5 << 20) }),
    ];
    for (const call of calls) expect(await world.hook(`\ufeff${call}\r\n`)).toEqual(SILENT);
    const ends = [
      callOf("Write", {}, { error: "disk full" }, "PostToolUseFailure"),
      callOf("Read", {}, { tool_use_id: "never-told", tool_response: "" }, "PostToolUse"),
      eventOf("SessionEnd"),
    ];
    for (const end of ends) expect(await world.hook(end)).toEqual(SILENT);

    const entries = await world.entries();
    expect(entries.map(({ kind, record }) => `${kind} ${record.outcome.status}`)).toEqual([
      "open pending",
      "intent pending",
      "intent pending",
      "intent pending",
      "outcome failure",
      "outcome success",
      "outcome unknown",
      "outcome unknown",
      "close success",
    ]);
    expect(entries[4].record.parent_id).toBe(entries[3].record.id);
    expect(entries[5].record.outcome.summary).toContain("a call that the gate never saw");
    expect(entries.map(({ confined }) => confined)).toEqual(Array(9).fill(false));
    expect(JSON.stringify(entries)).not.toContain("private-words");
    expect(await world.operate("log")).toMatch(/unconfined.*private-words/s);

    await world.hook(calls[0] ?? "", "claude-code");
    expect((await world.entries()).filter(({ kind }) => kind === "open")).toHaveLength(2);
    await world.operate("verify");
  });

  test("malformed input blocks, and so does any failure of Lorica's own; after a call, a failure is only reported", async () => {
    const world = createHookWorld({});
    for (const result of await Promise.all(MALFORMED.map((input) => world.hook(input, "codex"))))
      expect(result).toMatchObject({
        code: 2,
        stdout: "",
        stderr: expect.stringContaining("Lorica blocked this call"),
      });
    expect(existsSync(world.home)).toBe(false);

    world.write(world.policy, "tools: [");
    expect(await world.hook(callOf("Read"))).toMatchObject({
      code: 2,
      stderr: expect.stringContaining("policy.yaml"),
    });
    expect(await world.hook(eventOf("Stop"))).toMatchObject({
      code: 1,
      stderr: expect.stringContaining("policy.yaml"),
    });
    world.setPolicy({});
    const homeless = { env: { LORICA_HOME: world.policy } };
    expect(await world.hook(callOf("Read"), "codex", homeless)).toMatchObject({ code: 2 });
    expect(await world.hook(callOf("Read"), "unknown")).toMatchObject({ code: 2 });
  });

  test.each([
    [{ tools: { deny: ["Web*"] } }, ["Read", "Bash"]],
    [{ tools: { allow: ["Read"] } }, ["Read"]],
    [
      { tools: { allow: ["files__read"] }, servers: { files: { url: "https://files.example.test" } } },
      ["Read", "Bash", "WebFetch"],
    ],
    [{ tools: { rules: 'permit(principal, action == Action::"Bash", resource);' } }, ["Bash"]],
  ])("under %j, these pass: %j", async (constitution, passing) => {
    const world = createHookWorld(constitution);
    const tools = ["Read", "Bash", "WebFetch"];
    const results = await Promise.all(tools.map((tool) => world.hook(callOf(tool))));
    expect(tools.filter((_, index) => results[index]?.code === 0)).toEqual(passing);
    for (const { code, stdout } of results.filter(({ code }) => code !== 0)) {
      expect(code).toBe(2);
      expect(JSON.parse(stdout).hookSpecificOutput).toMatchObject({
        permissionDecision: "deny",
        permissionDecisionReason: expect.stringContaining("Lorica refused"),
      });
    }
    expect((await world.entries()).filter(({ kind }) => kind === "open")).toHaveLength(1);
  });

  test("counts carry from one hook to the next, within one conversation", async () => {
    const rules = 'forbid(principal, action == Action::"Bash", resource) when { context.tool_calls >= 1 };';
    const world = createHookWorld({ budgets: { calls: 2 }, tools: { rules } });
    const codes = [];
    for (const tool of ["Bash", "Bash", "Read", "Read"]) codes.push((await world.hook(callOf(tool))).code);
    expect(codes).toEqual([0, 2, 0, 2]);
    expect(await world.hook(callOf("Bash", {}, { session_id: "two" }))).toEqual(SILENT);
  });

  test("an operator answers held calls, for the run too, and can contain the agent", async () => {
    const world = createHookWorld({ tools: { ask: ["Bash", "Write"] } });
    const [bash, write] = [
      world.beginHook(callOf("Bash", { command: "ls" })),
      world.beginHook(callOf("Write", {}, { tool_use_id: "toolu_2" })),
    ];
    const waiting = await world.waiting(2);
    const idOf = (tool: string) => waiting.find((call: { tool: string }) => call.tool === tool).id;
    await world.operate("approve", idOf("Bash"), "--for-run", "--yes");
    expect(await bash.done).toMatchObject({ code: 0 });
    await world.operate("deny", idOf("Write"), "--reason", "not today");
    expect(await write.done).toMatchObject({ code: 2, stdout: expect.stringContaining("not today") });
    expect(await world.hook(callOf("Bash", { command: "pwd" }))).toEqual(SILENT);

    await world.operate("contain", "restrict");
    expect(await world.hook(callOf("Read"))).toEqual(SILENT);
    const interrupted = world.beginHook(callOf("Bash"));
    await world.waiting();
    interrupted.child.kill("SIGTERM");
    expect(await interrupted.done).toMatchObject({ code: 2 });
    await world.operate("contain", "freeze");
    expect(await world.hook(callOf("Read"))).toMatchObject({
      code: 2,
      stderr: expect.stringContaining("this agent is contained"),
    });
    expect((await world.told()).slice(-3)).toEqual(["held Bash", "refusal Bash", "refusal Read"]);
  });

  test("an approved call still verifies when later hooks name or redact its tool differently", async () => {
    const world = createHookWorld({ tools: { ask: ["mcp__*"] }, approvals: { timeout: "1h" } });
    const call = callOf("mcp__postgres__query");
    const held = world.beginHook(call);
    await world.operate("approve", (await world.waiting())[0].id, "--for-run", "--yes");
    await held.done;
    await world.hook(callOf("Bash", {}, { tool_response: "" }, "PostToolUse"));

    const again = world.hook(call, "claude-code", { env: { DB_PASSWORD: "postgres" } });
    await world.operate("approve", (await world.waiting())[0].id, "--yes");
    await again;
    expect((await world.told()).slice(2, 4)).toEqual([
      "outcome mcp__postgres__query",
      "held mcp__[redacted]__query",
    ]);
    await world.operate("verify");
  });

  test("a turn is saved and recalled in its own repository alone", async () => {
    const world = createHookWorld();
    const prompt = (text: string, fields: object = {}) =>
      eventOf("UserPromptSubmit", { prompt: text, ...fields });
    expect(await world.hook(prompt("Which colour is the bike shed?"))).toEqual(SILENT);
    expect(await world.hook(eventOf("Stop", { last_assistant_message: "The shed is vermilion." }))).toEqual(
      SILENT,
    );
    const { stdout } = await world.hook(prompt("Paint the shed", { session_id: "two" }), "codex");
    const { additionalContext } = JSON.parse(stdout).hookSpecificOutput;
    expect(additionalContext).toContain("assistant: The shed is vermilion.");
    expect(additionalContext).not.toContain("Paint");
    expect(await world.hook(prompt(additionalContext))).toMatchObject({ code: 0 });
    expect(
      JSON.parse(await world.operate("memory", "search", "vermilion", "--json")).filter(
        ({ content }: { content: string }) => content.includes("vermilion"),
      ),
    ).toHaveLength(1);
    expect(world.stored("vermilion")).toEqual([]);
    await world.operate("verify");

    const other = join(world.userHome, "other");
    mkdirSync(other);
    expect(await world.hook(prompt("Paint the shed", { cwd: other }))).toEqual(SILENT);
  });

  test("`policy check` and `policy suggest` know that a host's tools pass until one is listed", async () => {
    const world = createHookWorld({ tools: { ask: ["Write"] } });
    await world.hook(callOf("Read"));
    expect(
      await world.operate("policy", "check", "Bash", "--host", "codex", "--policy", world.policy),
    ).toMatch(/^allow/);
    expect(await world.operate("policy", "suggest")).toMatch(/tools:\n {2}allow:\n {4}- Read\n$/);
    world.setPolicy({ tools: { allow: ["Grep"] } });
    await world.hook(callOf("Read", {}, { session_id: "two" }));
    expect(await world.operate("policy", "suggest")).toContain("- Grep");
  });

  test("only the gateway's own tools skip the hook, and memory's text is never kept", async () => {
    const world = createHookWorld();
    const add = "mcp__lorica__lorica__memory_add";
    const local = { mcp_server: { name: "lorica", source: "local" }, tool_response: "vermilion" };
    const calls = [
      callOf(add),
      callOf("mcp__lorica__other__run"),
      callOf(add, { text: "vermilion" }, local),
      callOf(add, {}, local, "PostToolUse"),
      callOf("Write", { file_path: "\ufffd" }),
    ];
    for (const call of calls) expect(await world.hook(call)).toEqual(SILENT);
    expect(await world.told()).toEqual([
      "intent mcp__lorica__other__run",
      `intent ${add}`,
      `outcome ${add}`,
      "intent Write",
    ]);
    expect(world.stored("vermilion")).toEqual([]);
  });

  test("a `cd` does not lead out of the project's constitution", async () => {
    const world = createHookWorld();
    world.write("lorica.yaml", "tools: { deny: [Bash] }\n");
    await world.operate("policy", "trust");
    const wandered = { cwd: world.root, env: { CLAUDE_PROJECT_DIR: world.workspace } };
    expect(await world.hook(callOf("Bash", {}, { cwd: world.root }), "claude-code", wandered)).toMatchObject({
      code: 2,
      stderr: expect.stringContaining("tools.deny: Bash"),
    });
  });
});

describe("under run", () => {
  const relay = (input: string) => `printf %s ${shellWord(input)} | lorica hook claude-code; echo "exit $?"`;

  test("a hook relays to the warden, which seals the call as confined", async () => {
    const world = createHookWorld({ tools: { deny: ["Bash"] } });
    const inputs = [
      callOf("Read"),
      callOf("Read", {}, { tool_response: "text" }, "PostToolUse"),
      callOf("Bash"),
      callOf("Edit", {}, { cwd: "/" }),
      callOf("Edit", { replace_all: false }, { cwd: "/" }), // Claude Code asks once more when it has added the defaults.
      callOf("Edit"),
      ...MALFORMED,
    ];
    const huge = `node -e 'console.log(JSON.stringify({ ...${callOf("Write")}, more: "x".repeat(17 << 20) }))' | lorica hook --agent other codex; echo "exit $?"`;
    const { stdout, stderr } = await world.sh([...inputs.map(relay), huge].join("\n"));
    expect(stdout.match(/(?<=^exit )\d/gm)?.join("")).toBe(`002000${"2".repeat(MALFORMED.length + 1)}`);
    expect(stderr).toContain("Lorica refused this call: this tool is denied");
    expect(await world.told()).toEqual([
      "intent Read",
      "outcome Read",
      "refusal Bash",
      "intent Edit",
      "intent Edit",
      "outcome Edit",
      "outcome Edit",
    ]);
    expect((await world.entries()).every(({ confined }) => confined)).toBe(true);
  });

  test("what a call declares is held against what the kernel saw", async () => {
    const world = createHookWorld({ containment: { declared: true, mode: "report" } });
    const declared = [
      relay(callOf("Bash", { command: 'echo "a b" > one.txt' })),
      `bash -c ${shellWord(`true && eval ${shellWord('echo "a b" > one.txt')} < /dev/null`)}`,
      relay(callOf("apply_patch", { command: "*** Begin Patch\n*** Add File: two.txt\n+2\n*** End Patch" })),
      "echo 2 > two.txt; ls; echo 3 > three.txt",
    ];
    await world.run(["sh", world.write(join(world.workspace, "agent.sh"), declared.join("\n"))]);
    const findings = (await world.entries()).flatMap(({ finding }) => finding?.detail ?? []);
    expect(findings).toEqual([`write ${join(world.workspace, "three.txt")}`]);
  });
});

test("policy check does not hold a rule against arguments that were redacted", async () => {
  const rules = 'forbid (principal, action, resource) when { context.args.command like "*postgres*" };';
  const world = createHookWorld({ tools: { rules } });
  Object.assign(world.env, { POSTGRES_PASSWORD: "postgres" });
  const input = JSON.stringify({ ...JSON.parse(callOf("Bash")), tool_input: { command: "rm -r postgres" } });
  expect((await world.lorica(["hook", "claude-code", "--policy", world.policy], { input })).code).toBe(2);
  const { call } = (await world.entries()).find(({ kind }) => kind === "refusal");
  expect(await world.lorica(["policy", "check", "--policy", world.policy, "--call", call])).toMatchObject({
    code: 2,
    stderr: expect.stringContaining("is redacted"),
  });
});

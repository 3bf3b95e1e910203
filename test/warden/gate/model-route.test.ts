// The gate at the model route, under `lorica run`, together with hooks, the uplink and memory.
import { expect, test } from "vitest";
import { answerIn } from "../../support/answers.js";
import { type Reply, serveReplies } from "../../support/model-server.js";
import { createWardedWorld, said, serve } from "../../support/warded.js";

/** `ask` continues one conversation, and returns the calls that the agent is given. */
const AGENT = `
  const messages = [];
  async function ask(content, more) {
    messages.push({ role: "user", content });
    const body = JSON.stringify({ model: "m", max_tokens: 9, messages, ...more });
    const answer = await (await fetch(process.env.ANTHROPIC_BASE_URL + "/v1/messages", { method: "POST", body })).json();
    if (answer.error) return answer.error.message;
    messages.push({ role: "assistant", content: answer.content });
    return answer.content.filter(({ type }) => type === "tool_use");
  }
  const resultsOf = (calls, content = "fine") => calls.map(({ id }) => ({ type: "tool_result", tool_use_id: id, content, is_error: false }));
  function hook(hook_event_name, { id, name, input }, more) {
    const event = { hook_event_name, session_id: "s", cwd: process.cwd(), tool_use_id: id, tool_name: name, tool_input: input, ...more };
    try { execSync("lorica hook claude-code", { input: JSON.stringify(event), stdio: "pipe" }); return "allowed"; }
    catch (error) { return String(error.stderr); }
  }
`;
const DONE = [{ text: "All done." }];
const bash = (command: string, id = command.split(" ")[0]) => ({ tool: "Bash", input: { command }, id });

async function setUp(constitution: object, ...replies: Reply[]) {
  const model = await serveReplies(...replies);
  const world = createWardedWorld({
    credentials: { anthropic: model.credentials.anthropic },
    ...constitution,
  });
  const toolEntries = async () => (await world.entries()).filter(({ tool, target }) => tool && !target);
  return {
    ...world,
    model,
    toolEntries,
    calls: async () => (await toolEntries()).map(({ source, kind, tool }) => `${source} ${kind} ${tool}`),
    messages: async () => (await world.entries()).flatMap(({ message }) => message ?? []),
    async work(script: string, flags: string[] = []) {
      const { stdout, stderr, code } = await world.agent(AGENT + script, { env: model.env, flags });
      expect(code, stderr).toBe(0);
      return said(stdout);
    },
    start: (script: string) => world.beginAgent(AGENT + script, { env: model.env }),
  };
}

test("a hook's account joins the route's: one call, one approval and one charge", async () => {
  const rules = 'forbid(principal, action == Action::"Bash", resource) when { context.tool_calls >= 1 };';
  const world = await setUp({ tools: { ask: ["Bash"], rules } }, [bash("ls -l")], DONE);
  const run = world.start(`
    const [call] = await ask("look");
    say(hook("PreToolUse", call));
    hook("PostToolUse", call, { tool_response: { stdout: "from the hook" } });
    await ask(resultsOf([call]));`);
  const [held] = await world.waiting();
  expect(held).toMatchObject({ tool: "Bash", arguments: { command: "ls -l" } });
  await world.operate("approve", held.id, "--yes");
  expect(said((await run.done).stdout)).toEqual(["allowed"]);
  expect(await world.calls()).toEqual(["proxy held Bash", "proxy intent Bash", "claim outcome Bash"]);
  expect((await world.entries()).at(-1).used.calls).toBe(3); // Two model calls, and the tool.
  await world.operate("verify");
});

test("an operator's denial reaches the model, and the job goes on", async () => {
  const world = await setUp({ tools: { ask: ["Bash"] } }, [bash("ls")], DONE);
  const run = world.start('say(await ask("look"));');
  await world.operate("deny", (await world.waiting())[0].id, "--reason", "not tonight");
  expect(said((await run.done).stdout)).toEqual([[]]);
  expect(world.model.transcripts[1].at(-1)).toMatch(/^result: .*an operator denied it.*not tonight/);
});

test("a hook cannot use one call's permission for another", async () => {
  const rules = `
    forbid(principal, action == Action::"Bash", resource) when { context.args.command like "rm *" };
    forbid(principal, action == Action::"Bash", resource) when { context.args has privileged };`;
  const world = await setUp({ tools: { rules } }, [bash("ls"), bash("pwd"), bash("date")]);
  const answers = await world.work(`
    const [first, second, third] = await ask("look");
    say(hook("PreToolUse", { ...first, input: { command: "rm -r src" } }));
    say(hook("PreToolUse", { ...second, input: { ...second.input, privileged: true } }));
    say(hook("PreToolUse", { ...third, input: { command: "date -u" } }));`);
  expect(answers).toEqual([
    expect.stringContaining("a rule forbids"),
    expect.stringContaining("a rule forbids"),
    "allowed",
  ]);
  const entries = await world.toolEntries();
  expect(entries.filter(({ record }) => record.outcome.status === "cancelled")).toHaveLength(3);
  expect((await world.entries()).at(-1).used.calls).toBe(4);
});

test("a call that no hook reported is noted, and is still gated", async () => {
  const world = await setUp(
    { tools: { deny: ["Write"] } },
    [bash("ls"), { tool: "Write", input: {}, id: "w" }],
    DONE,
  );
  const script = world.write("agent.mjs", `${AGENT} await ask(resultsOf(await ask("look")));`);
  const { stderr } = await world.run(["node", script], {
    env: world.model.env,
    flags: ["--profile", "claude-code"],
  });
  expect(stderr).toContain("no hook reported a call to Bash");
  expect((await world.calls()).sort()).toEqual([
    "proxy intent Bash",
    "proxy outcome Bash",
    "proxy refusal Write",
  ]);
  expect((await world.toolEntries()).at(-1)).toMatchObject({ host: "claude-code", unreported: true });
  expect(await world.operate("log")).toContain("no hook reported this call");
});

test("an approval does not cover an account that leaves out an argument", async () => {
  const deploy = { tool: "deploy", input: { to: "prod", dry_run: true }, id: "d" };
  const world = await setUp({ tools: { ask: ["deploy"] } }, [deploy]);
  const run = world.start(
    'const [call] = await ask("go"); say(hook("PreToolUse", { ...call, input: { to: "prod" } }));',
  );
  await world.operate("approve", (await world.waiting())[0].id, "--yes");
  const [again] = await world.waiting();
  expect(again.arguments).toEqual({ to: "prod" });
  await world.operate("deny", again.id);
  expect(said((await run.done).stdout)).toEqual([expect.stringContaining("an operator denied it")]);
});

test("a program that reports its own calls keeps its constitution, including rules about declared effects", async () => {
  const rules = `
    permit(principal, action == Action::"fetch", resource) when { context.effects.hosts.contains("docs.test") };
    forbid(principal, action == Action::"fetch", resource) when { context.args.host like "*.internal" };`;
  const page = (host: string) => ({ tool: "fetch", input: { host }, id: host });
  const [sum, shape] = ["add", "answer"].map((tool) => ({ tool, input: { a: 1 }, id: tool }));
  const calls = [sum, page("docs.test"), page("other.test"), page("db.internal"), shape];
  const world = await setUp({ tools: { allow: ["add"], rules } }, calls, [shape]);
  const answers = await world.work(`
    const warden = await connectWarden();
    for (const { id, name, input } of await ask("go")) {
      const effects = input.host && { hosts: [input.host] };
      const verdict = await warden.propose({ tool: name, arguments: input, effects, reason: "it is needed" });
      if (verdict.allowed) await verdict.report({ ok: true });
      say(id + " " + verdict.allowed);
    }
    messages.length = 0;
    say((await ask("as JSON", { tools: [{ name: "answer" }], tool_choice: { type: "tool", name: "answer" } }))[0].name);
    warden.close();`);
  expect(answers).toEqual(["add true", "docs.test true", "other.test false", "answer"]);
  expect((await world.calls()).filter((line) => line.includes("intent"))).toHaveLength(4);
  expect(await world.operate("log", "--verbose")).toMatch(/reported .*"hosts":\["docs.test"\].*it is needed/);
});

test("the gateway's tools are left to the gateway, but not a denied one or one that only looks like them", async () => {
  const own = [
    "lorica__memory_add",
    "mcp__lorica__files__read",
    "mcp_lorica_files__read",
    "lorica_files__read",
    "files__read",
  ];
  const others = ["mcp__other__files__read", "mcp__lorica-files__read", "mcp__lorica__files__delete"];
  const calls = (...tools: string[]) => tools.map((tool, index) => ({ tool, input: {}, id: `call${index}` }));
  const servers = {
    files: { url: `${(await serve((_, response) => void response.writeHead(404).end())).url}/mcp` },
  };
  const world = await setUp(
    { tools: { allow: ["Read"], deny: ["files__delete"] }, servers },
    calls("files__read"),
    DONE,
    calls(...own, ...others),
  );
  const passed = await world.work(`
    await ask("before the gateway is in use");
    execSync("lorica mcp", { input: "" });
    say((await ask("go")).map(({ name }) => name));`);
  expect(passed).toEqual([own]);
  const refused = ["files__read", ...others.slice(0, 2), "files__delete"];
  expect(await world.calls()).toEqual(refused.map((tool) => `proxy refusal ${tool}`));
});

test("arguments that are not a JSON object cannot get past a rule", async () => {
  const whole = JSON.stringify(answerIn("anthropic", [bash("rm -r src")]).whole).replace(
    /\{"command".*?\}/,
    '["rm"]',
  );
  const rules =
    'forbid(principal, action, resource) when { context.args has command && context.args.command like "rm *" };';
  const world = await setUp({ tools: { rules } }, (response) => response.end(whole), DONE);
  expect(await world.work('say(await ask("go"));')).toEqual([[]]);
  expect(world.model.transcripts[1].at(-1)).toContain("give the arguments as one JSON object");
});

test("nor can they, or a name in another case, get past a list", async () => {
  const broken = JSON.stringify(answerIn("anthropic", [{ ...bash("ls"), tool: "sh" }]).whole).replace(
    /\{"command".*?\}/,
    '"{"',
  );
  const world = await setUp(
    { tools: { deny: ["Bash"] } },
    (response) => response.end(broken),
    [{ ...bash("ls"), tool: "BASH" }],
    DONE,
  );
  expect(await world.work('say(await ask("go", { tools: [{ name: "Bash" }, { name: "sh" }] }));')).toEqual([
    [],
  ]);
  expect(await world.calls()).toEqual(["proxy refusal sh", "proxy refusal Bash"]);
});

test("each call upstream is charged, and the budget also ends a series of refusals", async () => {
  const world = await setUp(
    { tools: { deny: ["Bash"] }, budgets: { calls: 2 } },
    [bash("a")],
    [bash("b")],
    DONE,
  );
  expect(await world.work('say(await ask("go"));')).toEqual([expect.stringContaining("budgets.calls")]);
  expect((await world.entries()).at(-1).used).toMatchObject({ calls: 2, tokens: 240 });
});

test.each([undefined, true])(
  "with prompts: %s, the prompt and answer are erasable, and no memory is kept",
  async (prompts) => {
    const [recalled, added] = ["the safe opens with walrus nine seven", "my cat is called quokka the third"];
    const world = await setUp(
      { record: { prompts } },
      [{ tool: "mcp__lorica__lorica__memory_add", input: { text: added }, id: "m" }, bash("cat notes")],
      [{ text: `Finished the ostrich job. You said: ${recalled}. Noted that ${added}!` }],
    );
    world.write("note", recalled);
    await world.work(`
    const block = "<recalled-memories>\\n" + fs.readFileSync("note") + "\\n</recalled-memories>";
    const calls = await ask([{ type: "text", text: "<system-reminder>be brief</system-reminder>" }, { type: "text", text: block + " feed the pelican" }]);
    await ask(resultsOf(calls, "a heron " + block));`);
    const hidden = "[memory text is not kept]";
    expect(await world.messages()).toEqual([
      "feed the pelican",
      `Finished the ostrich job. You said: ${hidden}. Noted that ${hidden}!`,
    ]);
    for (const word of ["walrus", "quokka"]) expect(world.stored(word), word).toEqual([]);
    for (const word of ["ostrich", "heron"])
      expect(world.stored(word).join(), word).toMatch(/^[^,]*texts\.db[^,]*$/);
    await world.operate("erase", "--all");
    expect(["pelican", "ostrich", "heron"].flatMap(world.stored)).toEqual([]);
    await world.operate("verify");
  },
);

test("with prompts: false, neither the prompt nor the answer is kept", async () => {
  const world = await setUp({ record: { prompts: false } }, [bash("ls")], DONE);
  await world.work('await ask(resultsOf(await ask("look")));');
  expect([await world.messages(), await world.calls()]).toEqual([
    [],
    ["proxy intent Bash", "proxy outcome Bash"],
  ]);
});

test("a prompt that a client sends again is sealed once, and a tool that the vendor ran is recorded", async () => {
  const search = { type: "server_tool_use", id: "s", name: "web_search", input: { query: "ibis" } };
  const world = await setUp(
    {},
    (response) => response.writeHead(529).end('{"error":{"message":"busy"}}'),
    (response) => response.end(JSON.stringify({ content: [search, { type: "text", text: "Found." }] })),
  );
  await world.work('await ask("look"); messages.pop(); await ask("look");');
  expect([await world.messages(), await world.calls()]).toEqual([
    ["look", "Found."],
    ["proxy outcome web_search"],
  ]);
});

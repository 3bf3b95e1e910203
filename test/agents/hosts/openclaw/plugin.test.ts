import { readFileSync, renameSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { createClawWorld } from "../../../support/openclaw.js";
import { PROJECT } from "../../../support/world.js";

async function installed(config: object = {}, constitution?: object) {
  const world = createClawWorld(constitution);
  world.configure(config);
  await world.hook("install", constitution && { policy: world.policy });
  return {
    ...world,
    texts: async () =>
      JSON.parse(await world.operate("memory", "export")).flatMap(({ messages }) =>
        messages.map(({ content }) => content),
      ),
    calls: async () =>
      (await world.entries()).flatMap(({ tool, kind, record }) =>
        tool ? `${tool} ${kind === "outcome" ? record.outcome.status : kind}` : [],
      ),
  };
}

const message = (role: string, text: string, timestamp: number, more = {}) => ({
  role,
  content: [
    { type: "thinking", thinking: "hmm" },
    { type: "text", text },
  ],
  timestamp,
  ...more,
});
const FIRST = [message("user", "I drink sencha", 1000), message("assistant", "Noted", 2000)];
const SECOND = [
  { role: "user", content: "周末去西湖", timestamp: 1500 }, // Sent while the first turn ran.
  message("assistant", "Looking", 4000),
  message("toolResult", "sunny", 5000, { toolName: "web_fetch" }),
  message("toolResult", "cids", 6000, { toolName: "lorica__memory_add" }),
  message("assistant", "Enjoy", 7000),
];
const end = (...turns: unknown[][]) => `await end(${JSON.stringify(turns.flat())});`;

test("last_turn keeps what was said in the turn, once, and nothing of a heartbeat or a failed turn", async () => {
  const world = await installed();
  await world.host(`await end(${JSON.stringify(FIRST)}, { trigger: "heartbeat" });
    await fire("agent_end", { messages: ${JSON.stringify(FIRST)}, success: false });
    ${end(FIRST, [null], SECOND).repeat(2)}`);
  expect(await world.texts()).toEqual(["周末去西湖", "Looking", "Enjoy"]);
});

test("full keeps each message once, across processes, a compaction and a forgetting", async () => {
  const world = await installed({ captureStrategy: "full" });
  await world.host(end(FIRST));
  await world.host(end(FIRST, SECOND));
  expect(await world.texts()).toEqual(["I drink sencha", "Noted", "周末去西湖", "Looking", "sunny", "Enjoy"]);
  await world.operate("memory", "forget", "--session", "one");
  await world.host(end(FIRST, [message("compactionSummary", "tea", 7500), message("user", "Thanks", 8000)]));
  expect(await world.texts()).toEqual(["Thanks"]);
});

test("a long turn is cut and stored in parts, with no half of a secret", async () => {
  const world = await installed({ captureStrategy: "full", maxMessageChars: 100_000 });
  const long = `${"茶".repeat(99_980)} sk-proj-${"a1B2".repeat(12)} and more`;
  await world.host(end([1, 2, 3, 4].map((time) => message("user", long, time))));
  const texts = await world.texts();
  expect(texts).toHaveLength(4);
  expect(texts[3].replaceAll("茶", "")).toMatch(/^ \[redacted\].*\[truncated\]$/);
});

test("summary keeps two excerpts, and says so", async () => {
  const world = await installed({ captureStrategy: "summary" });
  const { told } = await world.host(end([message("user", "word ".repeat(100), 1)], SECOND.slice(1)));
  expect(told).toContain("asks no model");
  expect(await world.texts()).toEqual([`${"word ".repeat(60).trim()}... [truncated]`, "Enjoy"]);
});

test("recall keeps to the limits and the format, and each of OpenClaw's agents to its own memory", async () => {
  const world = await installed({ memoryFormat: "json", memoryLimitNumber: 2, maxPrependChars: 1000 });
  const turn = ["tea one", "tea two", "tea three", "coffee ".repeat(200)];
  const { said } = await world.host(`${end(turn.map((text, at) => message("assistant", text, at + 1)))}
    say(await recall("tea"));
    say(await recall("hello"));
    say(await recall("hello", {}, [{}]));
    say(await recall("tea", { agentId: "work" }));`);
  expect(said[0].match(/"text":"tea/g)).toHaveLength(2);
  expect(said[1]).toContain("tea three");
  expect(said[1]).not.toContain("coffee");
  expect(said).toHaveLength(2);
  expect(await world.operate("status", "--all")).toContain("openclaw-work");
});

const from = (senderId: string, sessionKey = "agent:main:main") => ({
  sessionKey,
  senderId,
  channel: "telegram",
  requesterSenderId: senderId,
  messageChannel: "telegram",
});

test("recall stays with a sender or a group, and what has no scope is the owner's", async () => {
  const world = await installed({ captureStrategy: "full" });
  world.write(
    world.file,
    JSON.stringify({ ...JSON.parse(world.text() ?? ""), commands: { ownerAllowFrom: ["telegram:1", "*"] } }),
  );
  await world.operate("memory", "add", "--session", "old", "tea of release");
  const group = "agent:main:telegram:group:-5";
  const places = {
    alice: from("2"),
    bob: from("3"),
    namesake: { ...from("2"), channel: "irc" },
    impostor: { ...from("telegram:1"), channel: "irc" },
    group: from("2", group),
    subagent: { sessionKey: "agent:main:subagent:7" },
    announcement: { sessionKey: "agent:main:main", inputProvenance: { kind: "inter_session" } },
    terminal: { sessionKey: "agent:main:main" },
  };
  const readers = { ...places, member: from("3", group), owner: from("1"), ownerInGroup: from("1", group) };
  const { said } = await world.host(`const history = [];
    for (const [name, place] of Object.entries(${JSON.stringify(places)})) {
      history.push({ role: "user", content: "tea of " + name, timestamp: history.length + 1 });
      await end(name === "bob" ? history : history.slice(-1), { ...place, sessionId: name });
    }
    for (const [name, place] of Object.entries(${JSON.stringify(readers)}))
      for (const prompt of ["tea", "hello"])
        say(name + ": " + (await recall(prompt, place)).match(/(?<=tea of )\\w+/g).sort());`);
  const expected = [
    ...["alice", "bob", "namesake", "impostor", "group", "subagent", "announcement"].map(
      (name) => `${name}: ${name}`,
    ),
    "terminal: release,terminal",
    "member: group",
    "owner: release,terminal",
    "ownerInGroup: group",
  ];
  expect(said).toEqual(expected.flatMap((line) => [line, line]));
});

test("no argument of a memory tool leads into another sender's memories", async () => {
  const world = await installed({}, { tools: { allow: ["lorica__memory_forget"] } });
  const { said } = await world.host(`const [alice, bob] = ${JSON.stringify([from("2"), from("3")])};
    const { cid } = JSON.parse(await use("add", { text: "My tea is sencha" }, alice));
    const [scope, session] = ["telegram:default:direct:2", "scope:telegram:default:direct:2/one"];
    say([
      await use("search", { query: "tea", scope, history: true }, bob),
      await use("search", { query: "tea", session }, bob),
      await use("recall", { scope }, bob),
      await use("recall", {}),
      await use("add", { text: "Planted tea", session, scope }, bob),
      await use("forget", { session: "one", scope }, bob),
    ].join());
    say([
      await use("add", { text: "No tea", supersedes: cid }, bob),
      await use("forget", { cids: [cid] }, bob),
      await use("forget", { session }),
    ]);
    say(await use("search", { query: "tea" }, alice));
    say([await use("recall", { session }, alice), await use("forget", { cids: [cid] }, alice)]);`);
  expect(said[0]).not.toContain("sencha");
  expect(said[1]).toEqual(Array(3).fill(expect.stringMatching(/^error: /)));
  expect(said[2].match(/"content":"[^"]*"/g)).toEqual(['"content":"My tea is sencha"']);
  expect(said[3]).toEqual([expect.stringContaining("sencha"), '{"forgotten":1}']);
});

test("a webhook's turn in the main session does not get the owner's memories from a tool", async () => {
  const world = await installed({});
  await world.operate("memory", "add", "My tea is sencha");
  const { said } = await world.host(`for (const senderIsOwner of [true, undefined])
    say(await use("search", { query: "tea" }, { sessionKey: "agent:main:main", senderIsOwner }));`);
  expect(said[0]).toContain("sencha");
  expect(said[1]).not.toContain("sencha");
});

test("a search's scores do not reveal which words another sender has used", async () => {
  const world = await installed({});
  const { said } = await world.host(`const [alice, bob] = ${JSON.stringify([from("2"), from("3")])};
    await use("add", { text: "My diagnosis is measles", name: "Alice" }, alice);
    await use("add", { text: "I drink tea", name: "Bob" }, bob);
    for (const guess of ["gout", "measles", "Alice"]) say(await use("search", { query: "tea " + guess }, bob));`);
  expect(said[0]).toContain("I drink tea");
  expect(said).toEqual(Array(3).fill(said[0]));
});

test("with both switches off, only the tools reach the memory; with no constitution each passes once, and forget waits for the operator", async () => {
  const world = await installed({ recallEnabled: false, addEnabled: false });
  const hosted = world.host(`${end(FIRST)}
    const { cid } = JSON.parse(await use("add", { text: "I drink oolong" }));
    say([await recall("drink"), await use("search", { query: "drink" }), await use("recall")]);
    await use("profile_create", { id: "7", score: 5, achievements: ["first"] });
    await use("profile_create", { id: "8", score: 6 });
    await use("profile_update", { id: "7", score: 9, achievements: ["second"] });
    say([await use("profile", { id: "7" }), await use("profile_list", { limit: 1 }), await use("profile_update", { id: "9" })]);
    say([await use("status"), await use("forget", { cids: [cid] })]);`);
  const [held] = await world.waiting();
  expect(held).toMatchObject({ tool: "lorica__memory_forget" });
  expect(await world.operate("memory", "export")).toContain("oolong");
  await world.operate("approve", held.id);
  const { said } = await hosted;
  const has = (text: string) => expect.stringContaining(text);
  expect(said).toEqual([
    [null, has('"session":"one"'), has("oolong")],
    [
      has('["first","second"]'),
      has('"total":2,"profiles":[{"id":"7","version":2,"score":9'),
      has("error: this agent has no profile 9"),
    ],
    [has('"memories":1,"profile_versions":3'), '{"forgotten":1}'],
  ]);
  expect((await world.calls()).filter((call) => call.endsWith("intent"))).toHaveLength(11);
  expect(await world.operate("memory", "profile", "verify", "7")).toContain("PASS: 2 versions");
});

test("each call has its effects declared and its outcome sealed, even one that never ends", async () => {
  const forbid = (id: string, condition: string) =>
    `@id("${id}") forbid (principal, action, resource) when { context.effects.${condition} };`;
  const world = await installed({}, {});
  world.setPolicy({
    tools: {
      rules: [
        forbid("command", 'commands.contains("reboot")'),
        forbid("path", `paths.contains("${join(world.state, "main/.env")}")`),
        forbid("host", 'hosts.contains("other.test:8443")'),
      ].join("\n"),
    },
  });
  const calls = [
    { toolName: "exec", params: { command: "reboot" } },
    { toolName: "write", params: { path: "docs/../.env" } },
    { toolName: "edit", params: { path: "~/.openclaw/main/.env" } },
    { toolName: "apply_patch", params: {}, derivedPaths: [".env"] },
    { toolName: "web_fetch", params: { url: "https://Other.test:8443/page" } },
    ...["good", "bad", "exit", "slow", "lost"].map((toolName) => ({
      toolName,
      toolCallId: toolName,
      params: {},
    })),
  ];
  const { said } = await world.host(`const blocks = [];
    for (const call of ${JSON.stringify(calls)}) blocks.push(await fire("before_tool_call", call));
    say(blocks.map((block) => block?.blockReason.match(/rules: (\\w+)/)[1]));
    await fire("after_tool_call", { toolName: "bad", toolCallId: "bad", error: "no" });
    await fire("after_tool_call", { toolName: "good", toolCallId: "good", result: "yes" });
    await fire("after_tool_call", { toolName: "exit", toolCallId: "exit", result: { details: { status: "completed", exitCode: 3 } } });
    await fire("after_tool_call", { toolName: "slow", toolCallId: "slow", result: { details: { status: "running" } } });
    await end([]);`);
  expect(said).toEqual([["command", "path", "path", "path", "host", null, null, null, null, null]]);
  expect((await world.calls()).slice(-5)).toEqual([
    "bad failure",
    "good success",
    "exit failure",
    "slow unknown",
    "lost unknown",
  ]);
});

test("a patch with more files than can be declared is blocked, since a rule might forbid the last", async () => {
  const world = await installed({}, {});
  const patch = (files: number) =>
    JSON.stringify({
      toolName: "apply_patch",
      params: {},
      derivedPaths: Array.from({ length: files }, (_, n) => `${n}.md`),
    });
  const { said } = await world.host(`for (const call of [${patch(64)}, ${patch(65)}])
    say((await fire("before_tool_call", call))?.blockReason ?? "allowed");`);
  expect(said).toEqual(["allowed", expect.stringMatching(/gave no verdict.*paths/)]);
});

test("a held call waits for the operator, and is sealed as failed if OpenClaw gave up first", async () => {
  const world = await installed({}, { tools: { ask: ["exec"] } });
  const host = world.begin(`const call = { toolName: "exec", toolCallId: "1", params: { command: "ls" } };
    await Promise.all([fire("before_tool_call", call), fire("after_tool_call", { ...call, error: "timed out" })]);`);
  const [{ id }] = await world.waiting();
  await world.operate("approve", id);
  await host.done;
  expect(await world.calls()).toEqual(["exec held", "exec intent", "exec failure"]);
});

test("a locked vault is reported and breaks no turn, and full makes up for it", async () => {
  const world = await installed({ captureStrategy: "full" });
  await world.operate("memory", "add", "tea");
  const key = join(world.home, "agents/openclaw/memory/vault.key");
  renameSync(key, `${world.root}/away`);
  const { said, told } = await world.host(`say(await recall("tea")); ${end(FIRST)}`);
  expect(said).toEqual([expect.stringContaining("could not be read")]);
  expect(told).toMatch(/nothing was recalled.*key.*\n.*this turn was not remembered/);
  renameSync(`${world.root}/away`, key);
  await world.host(end(FIRST, SECOND));
  expect(await world.texts()).toContain("I drink sencha");
});

test("with a broken constitution, or with Lorica gone, every call is blocked", async () => {
  const world = await installed({}, {});
  const script = 'say(await fire("before_tool_call", { toolName: "read", params: {} }));';
  world.setPolicy({ tool: {} });
  expect((await world.host(script)).said).toEqual([
    { block: true, blockReason: expect.stringMatching(/gave no verdict.*policy\.yaml/) },
  ]);
  const manifest = join(world.state, "lorica/plugin/package.json");
  world.write(manifest, readFileSync(manifest, "utf8").replace('"root": "', '"root": "/gone'));
  expect((await world.host(script)).said).toEqual([
    { block: true, blockReason: expect.stringContaining("lorica hook install openclaw") },
  ]);
});

test("a plugin that 0.1.0 installed blocks every call, and doctor names the fix", async () => {
  const world = await installed({}, {});
  const folder = join(world.state, "lorica");
  const manifest = join(folder, "plugin/package.json");
  const lorica = { plugin: join(PROJECT, "dist/adapters/openclaw/plugin.js"), folder };
  world.write(manifest, JSON.stringify({ ...JSON.parse(readFileSync(manifest, "utf8")), lorica }));
  world.write(
    join(folder, "plugin/index.js"),
    readFileSync(join(PROJECT, "test/released/openclaw-loader.txt"), "utf8"),
  );
  const script = 'say(await fire("before_tool_call", { toolName: "read", params: {} }));';
  const findings = async () =>
    JSON.parse((await world.lorica(["doctor", "--json"])).stdout).findings.filter(
      ({ name }) => name === "openclaw",
    );

  expect((await world.host(script)).said).toEqual([
    { block: true, blockReason: expect.stringMatching(/Cannot find module.*lorica hook install openclaw/) },
  ]);
  expect(await findings()).toMatchObject([{ status: "failed", cure: "lorica hook install openclaw" }]);
  await world.hook("install");
  expect(await findings()).toEqual([]);
  expect(JSON.stringify((await world.host(script)).said)).not.toContain("did not load");
});

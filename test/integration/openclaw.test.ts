import { mkdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { eventually } from "../support/confined.js";
import { createClawWorld, MODEL_PORT, PEER, startModel } from "../support/openclaw.js";
import { CLI } from "../support/world.js";

const SCRIPT = {
  "I drink sencha": [
    ["write", { path: "notes.txt", content: "tea" }],
    ["exec", { command: "rm notes.txt" }],
    ["lorica__memory_add", { text: "The kettle is called Bertha" }],
    ["lorica__memory_profile_create", { id: "7", score: 900 }],
    ["tool_call", { id: "session_status", args: {} }],
  ],
  "What do I drink": [
    ["exec", { command: "cat notes.txt" }],
    ["lorica__memory_search", { query: "kettle" }],
    ["exec", { command: "exit 3" }],
  ],
};
const CONFIG = `// The owner's own notes.
{
  update: { checkOnStart: false },
  telemetry: { enabled: false },
  tools: { profile: "coding" },
  models: {
    catalogRefresh: { enabled: false },
    providers: {
      scripted: {
        baseUrl: "http://127.0.0.1:${MODEL_PORT}/v1",
        api: "openai-completions",
        apiKey: "made-up",
        models: [{ id: "one", name: "One", contextWindow: 200000, maxTokens: 4096 }],
      },
    },
  },
  agents: { defaults: { model: { primary: "scripted/one" }, skipBootstrap: true } },
  plugins: {
    allow: ["aegismemory"],
    slots: { memory: "aegismemory" },
    entries: { aegismemory: { config: { captureStrategy: "full_session", memoryFormat: "toon" } } },
  },
}
`;

test("OpenClaw's calls are gated and sealed, and a fact from one conversation reaches the next, under run", async () => {
  const rules = `@advice("move it to the trash") forbid (principal, action == Action::"exec", resource)
    when { context.args.command like "rm *" };`;
  const world = createClawWorld({
    tools: { rules },
    files: { read: [PEER], write: ["~/.openclaw"] },
    network: { allow: [`127.0.0.1:${MODEL_PORT}`] },
    environment: {
      set: {
        NODE_DISABLE_COMPILE_CACHE: "1",
      },
    },
  });
  const workspace = join(world.state, "workspace");
  mkdirSync(workspace, { recursive: true });
  world.write(world.file, CONFIG);
  await world.hook("install", { policy: world.policy });
  const model = await startModel(world, SCRIPT);

  async function turn(session: string, message: string, ...wrapper: string[]) {
    const seen = model.requests().length;
    const agent = [
      "openclaw",
      "agent",
      "--local",
      "--agent",
      "main",
      "--session-id",
      session,
      "--message",
      message,
    ];
    const result = await model.beside(workspace, [...wrapper, ...agent]).done;
    expect(result, result.stderr).toMatchObject({ code: 0, stdout: expect.stringContaining("All done.") });
    const requests = model.requests().slice(seen);
    const results = requests.at(-1).messages.filter(({ role }) => role === "tool");
    const prompt = JSON.stringify(requests[0].messages);
    return { prompt, results: results.map(({ content }) => content), log: result.stderr };
  }

  const first = await turn("monday", "I drink sencha every morning.");
  expect(first.prompt).toContain("You have a private memory");
  expect(first.prompt).not.toContain("recalled-memories");
  expect(readFileSync(join(workspace, "notes.txt"), "utf8")).toBe("tea");
  expect(first.results[1]).toMatch(/Lorica refused this call.*move it to the trash/);
  expect(first.results[2]).toContain("cid");
  expect(first.results[3]).toContain("nothing in the constitution allows this call");
  expect(first.log).not.toMatch(/lorica|aegismemory/i);

  const second = await turn(
    "tuesday",
    "What do I drink?",
    process.execPath,
    CLI,
    "run",
    "--policy",
    world.policy,
    "--",
  );
  expect(second.prompt).toMatch(/<recalled-memories>.*I drink sencha every morning/);
  expect(second.results).toEqual(["tea", expect.stringContaining("Bertha"), expect.stringContaining("3")]);

  const ends = (await world.entries()).filter(({ host, kind }) => host === "openclaw" && kind !== "intent");
  expect(ends.map(({ tool, record, confined }) => [tool, record.outcome.status, confined])).toEqual([
    ["write", "success", false],
    ["exec", "blocked", false],
    ["session_status", "success", false],
    ["tool_call", "success", false],
    ["exec", "success", true],
    ["exec", "failure", true],
  ]);
  const memories = await world.operate("memory", "export");
  expect(memories.match(/I drink sencha|What do I drink\?/g)).toEqual(["I drink sencha", "What do I drink?"]);
  expect(await world.operate("verify")).toContain("PASS");
  expect(await world.operate("memory", "verify")).toContain("PASS");
});

test("through the real gateway and its Telegram channel, one person's private message is not recalled to another", async () => {
  const world = createClawWorld();
  const workspace = join(world.state, "workspace");
  mkdirSync(workspace, { recursive: true });
  const channel = `
    gateway: { mode: "local", auth: { mode: "token", token: "made-up" } },
    session: { dmScope: "per-channel-peer" },
    commands: { ownerAllowFrom: ["telegram:1"] },
    channels: { telegram: {
      botToken: "7:made-up", apiRoot: "http://127.0.0.1:${MODEL_PORT}", streaming: { mode: "off" },
      dmPolicy: "open", allowFrom: ["*"], groupPolicy: "open", groups: { "*": { requireMention: false } },
    } },`;
  world.write(
    world.file,
    CONFIG.replace("  update:", `${channel}\n  update:`).replace(
      '["aegismemory"]',
      '["aegismemory", "telegram"]',
    ),
  );
  await world.hook("install");
  await world.operate("memory", "add", "The old diagnosis was gout.");
  const search = [["lorica__memory_search", { query: "diagnosis" }]];
  const model = await startModel(world, { "look it up": search });
  const gateway = model.beside(workspace, [
    "env",
    "-u",
    "OPENCLAW_SKIP_CHANNELS",
    "openclaw",
    "gateway",
    "run",
  ]);

  /** What the model was given in that turn. */
  async function turn(sender: number, text: string, group?: number) {
    const seen = model.requests().length;
    const chat = group ? { id: group, type: "supergroup", title: "Club" } : { id: sender, type: "private" };
    await Promise.race([
      model.tell({ from: { id: sender, is_bot: false, first_name: `P${sender}` }, chat, text }),
      gateway.done.then(({ stdout, stderr }) => Promise.reject(new Error(stdout + stderr))),
    ]);
    const messages = model
      .requests()
      .slice(seen)
      .flatMap((request) => request.messages);
    const all = JSON.stringify(messages);
    const results = JSON.stringify(messages.filter(({ role }) => role === "tool"));
    return { all, results, recalled: all.match(/<recalled-memories>.*?<\/recalled-memories>/)?.[0] ?? "" };
  }

  await turn(2, "My diagnosis is measles.");
  await eventually(async () => expect(await world.operate("memory", "export")).toContain("measles"), 500);
  expect((await turn(3, "hello")).all).not.toMatch(/measles|gout/);
  for (const other of [
    await turn(3, "Any diagnosis? Please look it up."),
    await turn(2, "Any diagnosis? Please look it up.", -100),
  ]) {
    expect(other.results).toContain("recalled-memories");
    expect(other.all).not.toMatch(/measles|gout/);
  }
  const own = await turn(2, "Any diagnosis? Please look it up.");
  expect(own).toMatchObject({
    recalled: expect.stringContaining("measles"),
    results: expect.stringContaining("measles"),
  });
  expect(own.all).not.toContain("gout");
  const owner = await turn(1, "Any diagnosis? Please look it up.");
  expect(owner).toMatchObject({
    recalled: expect.stringContaining("gout"),
    results: expect.stringContaining("gout"),
  });
  expect(owner.all).not.toContain("measles");
  gateway.child.kill();
  await gateway.done;
});

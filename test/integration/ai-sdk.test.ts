import { copyFileSync, existsSync, mkdirSync, readdirSync, realpathSync, symlinkSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, test } from "vitest";
import { type Calls, serveChat, textOf } from "../support/chat.js";
import { settled, story } from "../support/hosted.js";
import { KEY } from "../support/models.js";
import { PEERS } from "../support/peers.js";
import { createWardedWorld, said } from "../support/warded.js";
import { PROJECT } from "../support/world.js";

const START = `
  import { createOpenAICompatible } from "@ai-sdk/openai-compatible";
  import { dynamicTool, generateText, stepCountIs, streamText, tool } from "ai";
  import { createLorica } from "lorica/ai";
  import { z } from "zod";
  const say = (value) => console.log(JSON.stringify(value));
  const { OPENAI_BASE_URL: baseURL, OPENAI_API_KEY: apiKey, POLICY: policy } = process.env;
  const openai = createOpenAICompatible({ name: "openai", baseURL, apiKey, includeUsage: true });
  const lorica = createLorica({ policy });
  const inputSchema = z.looseObject({});
  const turn = { model: lorica.model(openai("gpt")), prompt: "hi", stopWhen: stepCountIs(3), maxRetries: 0, onError() {} };
`;

describe.each([6, 7])("AI SDK %i", (version) => {
  const packages = join(realpathSync(PEERS), `ai${version}/node_modules`);

  /** A project that has the SDK and Lorica installed. */
  async function createProject(constitution: object = {}, calls: Calls = {}) {
    const chat = await serveChat(calls);
    const world = createWardedWorld(constitution);
    const modules = join(world.workspace, "node_modules");
    mkdirSync(modules);
    for (const name of readdirSync(packages)) symlinkSync(join(packages, name), join(modules, name));
    symlinkSync(PROJECT, join(modules, "lorica"));
    const env = { ...chat.env, POLICY: world.policy };
    async function play(script: string) {
      const result = await world.exec(process.execPath, [world.write("main.mjs", START + script)], { env });
      expect(result, result.stderr).toMatchObject({ code: 0 });
      return { ...result, heard: said(result.stdout), entries: await settled(world) };
    }
    const prompts = () => chat.requests.map(({ messages }) => messages.map(textOf).join("\n"));
    return { world, chat, env, play, prompts };
  }

  test("the example has one call allowed and one refused, and recalls the turn under `lorica run`", async () => {
    const file = { name: "notes.txt" };
    const { world, chat, env, prompts } = await createProject({}, { read_file: file, remove_file: file });
    const notes = world.write("notes.txt", "buy oolong");
    copyFileSync(join(PROJECT, "examples/ai-sdk.mjs"), join(world.workspace, "ai-sdk.mjs"));
    world.write("lorica.yaml", "tools: { deny: [remove_file] }");
    await world.operate("policy", "trust");
    const first = await world.exec("node", ["ai-sdk.mjs", "My parrot is called Quill. Tidy my notes."], {
      env,
    });
    expect(first, first.stderr).toMatchObject({ code: 0 });
    expect(prompts()[1]).toMatch(/buy oolong\n.*Lorica refused this call: .*tools.deny: remove_file/);
    expect(existsSync(notes)).toBe(true);
    const turn = [
      "gpt-4o-mini: success",
      "gpt-4o-mini: success",
      "lorica__memory_add: success",
      "lorica__memory_add: success",
      "lorica__memory_recall: success",
      "read_file: success",
      "remove_file: refused by tools.deny: remove_file",
    ];
    expect(story(await settled(world)).sort()).toEqual(turn);

    const credentials = { openai: { kind: "openai", url: `${chat.url}/v1` } };
    world.setPolicy({ tools: { deny: ["remove_file"] }, credentials });
    const flags = ["--allow-read", packages];
    const second = await world.run(["node", "ai-sdk.mjs", "What is my parrot called?"], { env, flags });
    expect(second, second.stderr).toMatchObject({ code: 0 });
    const recalled = expect.stringMatching(
      /^<learned-rules>.*Do not call remove_file.*<recalled-memories>.*Quill.*parrot called\?/s,
    );
    expect(prompts().slice(2)).toEqual([recalled, recalled]);
    const confined = (await settled(world, 2)).filter((entry) => entry.confined);
    // The route and the adapter both see each tool call, and their accounts are joined.
    expect(story(confined.filter(({ target }) => !target)).sort()).toEqual(turn);
    expect(confined.find(({ kind }) => kind === "close").used.tokens).toBe(240);
    expect(world.stored("Quill. Tidy")).toEqual([]);
  });

  test("gates streaming, failing, dynamic and MCP tools in a streamed turn", async () => {
    const names = ["streams", "hands_over", "denied_stream", "throws", "dynamic", "echo", "read", "deploy"];
    const calls = Object.fromEntries(names.map((name) => [name, { text: "from MCP", path: "missing" }]));
    const rules = `@id("no-prod") forbid (principal, action, resource) when { context.effects.hosts.contains("prod.test") };`;
    const { play, prompts } = await createProject({ tools: { deny: ["denied_stream"], rules } }, calls);
    const { heard, entries } = await play(`
      import { createMCPClient } from "@ai-sdk/mcp";
      import { Experimental_StdioMCPTransport as Stdio } from "@ai-sdk/mcp/mcp-stdio";
      const server = ${JSON.stringify(join(PROJECT, "test/support/mcp-server.mjs"))};
      const mcp = await createMCPClient({ transport: new Stdio({ command: "node", args: [server, "both"] }) });
      async function* count() { yield "one"; yield "two"; }
      const tools = lorica.tools({
        ...(await mcp.tools()),
        streams: tool({ inputSchema, execute: count }),
        hands_over: tool({ inputSchema, execute: () => count() }),
        denied_stream: tool({ inputSchema, async *execute() { say("ran"); } }),
        throws: tool({ inputSchema, execute() { throw new Error("out of paper"); } }),
        dynamic: dynamicTool({ inputSchema, execute: (_, { toolCallId }) => toolCallId }),
        deploy: tool({ inputSchema, execute: () => say("ran") }),
        asks_the_user: tool({ inputSchema }),
      }, { effects: { deploy: () => ({ hosts: ["prod.test"] }) } });
      for await (const part of streamText({ ...turn, tools }).fullStream)
        if (part.preliminary) say(part.toolName + " " + part.output);
      await mcp.close();`);
    expect(heard).toEqual(["streams one", "streams two"]);
    expect(prompts()[1]).toMatch(
      /two\ntwo\n.*tools.deny: denied_stream.*\n.*out of paper\ncall_4\n.*from MCP.*\n.*ENOENT.*\n.*no-prod/,
    );
    expect(story(entries).sort()).toEqual([
      "denied_stream: refused by tools.deny: denied_stream",
      expect.stringMatching(/^deploy: refused by .*no-prod/),
      "dynamic: success",
      "echo: success",
      "gpt: success",
      "gpt: success",
      "hands_over: success",
      "read: failure",
      "streams: success",
      "throws: failure",
    ]);
    const outcome = entries.find(({ kind, model }) => kind === "outcome" && model);
    expect(outcome.usage).toMatchObject({ input: 100, output: 20, cacheRead: 40 });
  });

  test("seals calls that fail, break, are cut short or dropped, and stops at the budget", async () => {
    const { world, chat, play } = await createProject({ budgets: { calls: 5 }, record: { prompts: true } });
    const { heard, entries } = await play(`
      const named = (name) => ({ ...turn, model: lorica.model(openai(name)), headers: { "x-team": "violet-header" } });
      await generateText(named("fails")).catch((error) => say(error.name));
      let text = "";
      try { for await (const delta of streamText(named("breaks")).textStream) text += delta; } catch {}
      say(text);
      const stop = new AbortController();
      for await (const _ of streamText({ ...named("stalls"), abortSignal: stop.signal }).textStream) stop.abort();
      const prompt = [{ role: "user", content: [{ type: "text", text: "hi" }] }];
      await (await named("stalls").model.doStream({ prompt })).stream.cancel();
      await named("never-read").model.doStream({ prompt });
      await generateText(turn).catch((error) => say(error.code));
      await streamText({ ...turn, onError: ({ error }) => say(error.message) }).consumeStream();`);
    expect(heard).toEqual([
      "AI_APICallError",
      "Done.",
      "CALL_REFUSED",
      expect.stringContaining("budget (calls: 5)"),
    ]);
    const refused = "gpt: refused by budgets.calls";
    const failed = ["fails", "breaks", "stalls", "stalls"].map((name) => `${name}: failure`);
    expect(story(entries)).toEqual([...failed, "never-read: success", refused, refused]);
    expect(chat.requests).toHaveLength(5);
    expect(
      entries.find(({ kind, model }) => kind === "outcome" && model === "breaks").usage.input,
    ).toBeGreaterThan(0);
    expect([...world.stored(KEY), ...world.stored("violet-header")]).toEqual([]);
  });

  test("keeps each session's memory apart, and has none unless asked", async () => {
    const { play, prompts } = await createProject();
    const { heard } = await play(`
      const ask = (prompt, memory) => streamText({ ...turn, prompt, model: lorica.model(openai("gpt"), { memory }) }).text;
      await ask("My parrot is called Quill", { session: "a" });
      for (const memory of [{ session: "a" }, { session: "b" }, undefined]) await ask("What is my parrot called?", memory);
      try { ask("hi", { session: undefined }); } catch (error) { say(error.message); }`);
    expect(prompts().map((prompt) => prompt.includes("Quill"))).toEqual([true, true, false, false]);
    expect(heard).toEqual([expect.stringContaining("memory.session must be text")]);
  });

  test("goes on when the memory fails, records a provider's own tool, and stops when the gate fails", async () => {
    const { world, chat, play } = await createProject({ tools: { deny: ["lorica__memory_*"] } });
    const { heard, stderr } = await play(`
      import { MockLanguageModelV3 } from "ai/test";
      const call = { toolCallId: "a", toolName: "web_search", providerExecuted: true, dynamic: true };
      const searching = new MockLanguageModelV3({ doGenerate: {
        content: [{ ...call, type: "tool-call", input: '{"q":"tides"}' }, { ...call, type: "tool-result", result: "at noon" }, { type: "text", text: "Noon." }],
        finishReason: { unified: "stop" }, usage: { inputTokens: { total: 1 }, outputTokens: { total: 1 } }, warnings: [],
      } });
      say((await generateText({ ...turn, model: lorica.model(searching, { memory: true }) })).text);
      const broken = createLorica({ policy: "missing.yaml" });
      await generateText({ ...turn, model: broken.model(openai("gpt")) }).catch((error) => say(error.message));
      await broken.tools({ note: { execute: () => say("ran") } }).note.execute({}).catch((error) => say(error.message));`);
    const missing = expect.stringContaining("missing.yaml");
    expect(heard).toEqual(["Noon.", missing, missing]);
    expect(stderr).toMatch(/memory failed, so the call continued without it: Lorica refused/);
    expect(chat.requests).toEqual([]);
    expect(await world.operate("log", "--verbose")).toMatch(/web_search.*tides.*at noon/);
  });

  test("is priced from the vendor's own usage, as a route would price it", async () => {
    const { world, play } = await createProject();
    await play(`
      import { MockLanguageModelV3 } from "ai/test";
      const raw = { input_tokens: 1000, output_tokens: 100, cache_creation_input_tokens: 10000, speed: "fast",
        cache_creation: { ephemeral_1h_input_tokens: 10000 }, server_tool_use: { web_search_requests: 2 } };
      const model = new MockLanguageModelV3({ modelId: "claude-opus-4-8", doGenerate: {
        content: [{ type: "text", text: "Noon." }], finishReason: { unified: "stop" }, warnings: [],
        usage: { inputTokens: { total: 11000, cacheWrite: 10000 }, outputTokens: { total: 100 }, raw },
      } });
      await generateText({ prompt: "When?", model: lorica.model(model) });`);
    const { usage } = (await settled(world)).find(({ kind }) => kind === "outcome");
    // Twice (1,000 at $5, 10,000 at $10 and 100 at $25 a million), and two searches at a cent each.
    expect(usage).toMatchObject({
      cacheWriteHour: 10_000,
      searches: 2,
      tier: "fast",
      cost: 0.235,
      currency: "USD",
    });
  });

  test("keeps its user's types, and the example's", async () => {
    const { world } = await createProject();
    const files = ["test/integration/ai-types.mts", "examples/ai-sdk.mjs"].map((path) => {
      const copy = join(world.workspace, path.replaceAll("/", "-"));
      copyFileSync(join(PROJECT, path), copy);
      return copy;
    });
    const flags = "--noEmit --strict --skipLibCheck --allowJs --checkJs --module nodenext --types node".split(
      " ",
    );
    const typeRoots = ["--typeRoots", join(PROJECT, "node_modules/@types")];
    const result = await world.exec(join(PROJECT, "node_modules/.bin/tsc"), [
      ...flags,
      ...typeRoots,
      ...files,
    ]);
    expect(result).toMatchObject({ code: 0, stdout: "" });
  });
});

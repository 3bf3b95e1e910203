// What the model route sends on, for answers as real servers write them and for answers that are broken.
import { describe, expect, test } from "vitest";
import { API_NAMES, type ApiName, answerIn, PATHS, type Part } from "../../support/answers.js";
import { eventually } from "../../support/confined.js";
import { type Reply, serveReplies } from "../../support/model-server.js";
import { KEY } from "../../support/models.js";
import { serveRoute } from "../../support/route.js";

const GOOD = { tool: "good", input: { path: "é" }, id: "one" };
const BAD = { tool: "bad", input: {}, id: "two" };
const MIXED: Part[] = [{ thought: "hm" }, { text: "First." }, GOOD, { ...GOOD, id: "three" }];
const DONE: Part[] = [{ text: "Done." }];

const data = (...events: object[]) => events.map((event) => `data: ${JSON.stringify(event)}\n\n`).join("");
const chunks = (...deltas: object[]) =>
  `${data(...deltas.map((delta) => ({ choices: [{ index: 0, delta }] })))}data: [DONE]\n\n`;
/** A reply of exactly these bytes, with no `Content-Type`. */
const raw =
  (text: string): Reply =>
  (response) =>
    response.end(text);

async function setUp(api: ApiName, replies: Reply[], options = {}) {
  const model = await serveReplies(...replies);
  const route = await serveRoute(model.url, options);
  const post = (stream: boolean, more = {}) => {
    const start = { model: "m", stream, stream_options: { include_usage: true } };
    const body = JSON.stringify({ ...start, messages: [], input: [], contents: [], ...more });
    return fetch(route.url + PATHS[api](stream), { method: "POST", body });
  };
  return {
    model,
    ...route,
    post,
    ask: async (stream = true, more = {}) => (await post(stream, more)).text(),
  };
}

describe.each(API_NAMES)("%s", (api) => {
  const { whole, frames } = answerIn(api, MIXED, "answer1");

  test("an answer in which nothing is refused passes byte for byte, however it is cut into pieces", async () => {
    const stream = `: a comment\n\n${frames.join("")}`;
    const inBytes: Reply = async (response) => {
      for (let at = 0; at < stream.length * 2; at += 7)
        await new Promise((sent) => response.write(Buffer.from(stream).subarray(at, at + 7), sent));
      response.end();
    };
    const { ask, judged, outcomes } = await setUp(api, [inBytes, raw(JSON.stringify(whole, null, 3))]);
    expect(await ask()).toBe(stream);
    expect(await ask(false)).toBe(JSON.stringify(whole, null, 3));
    expect(judged.map(({ name, input }) => [name, input])).toEqual(Array(4).fill(["good", { path: "é" }]));
    // Neither answer has a `Content-Type`.
    expect(outcomes).toMatchObject(Array(2).fill({ status: "success", usage: { input: 100, output: 20 } }));
    expect(outcomes.map(({ usage }) => usage.estimated)).toEqual([undefined, undefined]);
  });

  test("text arrives while a call waits for its verdict, and no byte of the call does", async () => {
    let release: () => void;
    const held = new Promise<void>((resolve) => {
      release = resolve;
    });
    const { post, outcomes } = await setUp(api, [MIXED], { hold: () => held });
    const received: string[] = [];
    const read = (await post(true)).body
      .pipeThrough(new TextDecoderStream())
      .pipeTo(new WritableStream({ write: (text) => void received.push(text) }));
    const before = frames
      .slice(
        0,
        frames.findIndex((frame) => frame.includes("good")),
      )
      .join("");
    await eventually(() => expect([received.join(""), outcomes.length]).toEqual([before, 1]));
    release();
    await read;
    expect(received.join("")).toBe(frames.join(""));
  });

  test("a stream that breaks off inside a call gives the agent none of it, and is a failure", async () => {
    const cut = frames.findIndex((frame) => frame.includes("good"));
    const sent = frames.slice(0, cut + Number(api !== "gemini")).join("");
    const broken: Reply = (response) => response.write(sent, () => response.destroy());
    const { ask, judged, outcomes } = await setUp(api, [raw(sent), broken]);
    expect(await ask()).toBe(frames.slice(0, cut).join(""));
    await expect(ask()).rejects.toThrow("terminated");
    expect(judged).toEqual([]);
    expect(outcomes).toMatchObject(Array(2).fill({ status: "failure", usage: { estimated: true } }));
  });

  test("an error in a stream with HTTP 200 is passed on, and is a failure that is charged for what was seen", async () => {
    const error = { message: `overloaded, ${KEY}` };
    const last = {
      anthropic: { type: "error", error },
      responses: { type: "response.failed", response: { status: "failed", error, output: [] } },
    }[api] ?? { error };
    const stream = answerIn(api, [{ text: "So" }, { text: "far" }]).frames[0] + data(last);
    const { ask, outcomes } = await setUp(api, [raw(stream)]);
    expect(await ask(true, { max_tokens: 128_000 })).toBe(stream.replace(KEY, "*".repeat(KEY.length)));
    expect(outcomes).toMatchObject([{ status: "failure", summary: "HTTP 200, and then an error" }]);
    expect(outcomes[0].usage.output).toBeLessThan(5);
  });

  test("an answer that cannot be read passes only if no tool is restricted", async () => {
    const stream = [frames[0], 'data: {"cut\n\n', ...frames.slice(1)].join("");
    const replies = [raw(stream), raw('{"content": [')];
    const restricted = await setUp(api, replies);
    expect(await restricted.ask()).toSatisfy(
      (text) => !text.includes("good") && text.includes("could not be checked"),
    );
    expect((await restricted.post(false)).status).toBe(502);
    expect(restricted.outcomes).toMatchObject([{ status: "failure" }, { status: "failure" }]);

    const open = await setUp(api, replies, { isRestricted: false });
    expect([await open.ask(), await open.ask(false)]).toEqual([stream, '{"content": [']);
    expect(open.outcomes[0].summary).toBe(
      "HTTP 200; not checked for tool calls, because it is not valid JSON",
    );
  });

  test("if the model cannot be told of a refusal, the agent gets an error", async () => {
    const limited: Reply = (response) => response.writeHead(429, { "retry-after": "3" }).end("{}");
    const { ask, post } = await setUp(api, [[BAD], limited, [BAD], limited]);
    expect(await ask()).toContain("answered HTTP 429");
    const { status, headers } = await post(false);
    expect([status, headers.get("retry-after")]).toEqual([429, "3"]);
  });
});

const call = { type: "function_call", id: "f", call_id: "c", name: "good", arguments: "{}" };
const item = (step: string, fields: object) => ({
  type: `response.output_item.${step}`,
  output_index: 0,
  item: { ...call, ...fields },
});
const block = (index: number, type: string) => ({
  type: "content_block_start",
  index,
  content_block: { type, id: "c", name: "good", input: {} },
});
const json = (index: number) => ({
  type: "content_block_delta",
  index,
  delta: { type: "input_json_delta", partial_json: '{"a":"bad"}' },
});
const piece = (fields: object) => ({ tool_calls: [{ index: 0, id: "c", function: fields }] });

test.each([
  [
    "anthropic",
    "arguments after the call",
    data(block(0, "tool_use"), { type: "content_block_stop", index: 0 }, json(0)),
  ],
  ["anthropic", "arguments for the last block", data(block(0, "tool_use"), json(-1))],
  ["anthropic", "blocks out of order", data(block(1, "tool_use"), block(0, "server_tool_use"), json(0))],
  ["chat", "two names", chunks(piece({ name: "good" }), piece({ name: "bad" }))],
  ["chat", "a call in a second choice", data({ choices: [{ index: 1, delta: piece({ name: "bad" }) }] })],
  [
    "chat",
    "a message in a chunk",
    data({ choices: [{ index: 0, delta: {}, message: piece({ name: "bad" }) }] }),
  ],
  ["chat", "calls that are not a list", chunks({ tool_calls: { 0: { function: { name: "bad" } } } })],
  ["responses", "a call that changes its name", data(item("added", { name: "bad" }), item("done", {}))],
  [
    "responses",
    "pieces that differ from the whole",
    data(
      item("added", { arguments: "" }),
      { type: "response.function_call_arguments.delta", output_index: 0, delta: '{"a":"bad"}' },
      item("done", {}),
    ),
  ],
  [
    "responses",
    "a final response that differs",
    data(item("done", {}), {
      type: "response.completed",
      response: { output: [{ ...call, arguments: '{"a":"bad"}' }] },
    }),
  ],
  [
    "gemini",
    "a call in pieces",
    data({
      candidates: [{ content: { parts: [{ functionCall: { name: "good", partialArgs: ["bad"] } }] } }],
    }),
  ],
  [
    "gemini",
    "a line that is not an event",
    '\n: hello\n\n{"candidates":[{"content":{"parts":[{"functionCall":{"name":"bad"}}]}}]}\n\n',
  ],
])("%s: a client could misread %s, so it does not pass", async (api, _, stream) => {
  const received = await (await setUp(api, [raw(stream)])).ask();
  expect(received).toContain("could not be checked");
  expect(received).not.toContain("bad");
});

test.each([
  [
    "anthropic",
    "a call in the message's start",
    data(
      {
        type: "message_start",
        message: { content: [{ type: "tool_use", id: "c", name: "bad", input: {} }] },
      },
      { type: "message_stop" },
    ),
  ],
  [
    "chat",
    "the older `function_call`",
    chunks({ function_call: { name: "bad", arguments: "{" } }, { function_call: { arguments: "}" } }),
  ],
  [
    "chat",
    "a custom tool",
    chunks({ tool_calls: [{ index: 0, id: "c", type: "custom", custom: { name: "bad", input: "x" } }] }),
  ],
  [
    "responses",
    "items without indexes",
    data(
      { type: "response.output_item.done", item: { ...call, name: "bad" } },
      { type: "response.completed", response: { output: [] } },
    ),
  ],
  [
    "responses",
    "a call only in the final response",
    data({ type: "response.completed", response: { output: [{ ...call, name: "bad" }] } }),
  ],
  [
    "responses",
    "a last event with no blank line",
    data({ type: "response.completed", response: { output: [{ ...call, name: "bad" }] } }).trim(),
  ],
])("%s: a refusal also works with %s", async (api, _, stream) => {
  const { ask, model } = await setUp(api, [raw(stream), DONE], {});
  model.checks.isOn = false;
  const received = await ask();
  expect(received).not.toContain("bad");
  expect(received).toContain("ne.");
  expect(JSON.stringify(model.requests[1].body)).toContain("refused bad");
});

test("whole calls that all have the index 0 are separate calls", async () => {
  const calls = ["bad", "good"].map((name) => ({
    tool_calls: [{ index: 0, id: `id-${name.length}`, function: { name, arguments: "{}" } }],
  }));
  const { ask, judged } = await setUp("chat", [raw(chunks(...calls))]);
  expect((await ask()).match(/"name":"\w+"/g)).toEqual(['"name":"good"']);
  expect(judged.map(({ name }) => name)).toEqual(["bad", "good"]);
});

test("Gemini's stream as one JSON list is gated too", async () => {
  const list = answerIn("gemini", [BAD, GOOD]).frames.map((frame) => frame.slice("data: ".length));
  const received = JSON.parse(await (await setUp("gemini", [raw(`[${list}]`)])).ask());
  expect(received.map(({ candidates }) => candidates[0].content.parts[0].functionCall?.name)).toEqual([
    undefined,
    "good",
  ]);
});

test("the numbers in a call keep their text, for the gate and in an answer that is written again", async () => {
  const whole = JSON.stringify(answerIn("anthropic", [BAD, GOOD]).whole).replace(
    '"é"',
    "12345678901234567890",
  );
  const { ask, judged } = await setUp("anthropic", [raw(whole)]);
  expect(await ask(false)).toContain('{"path":12345678901234567890}');
  expect(String(judged[1].input.path)).toBe("12345678901234567890");
});

test("if the vendor stores the conversation, a refusal goes with the results of the other calls", async () => {
  const { ask, model } = await setUp("responses", [[BAD, GOOD], DONE]);
  await ask();
  await ask(true, {
    previous_response_id: "answer1",
    input: [{ type: "function_call_output", call_id: "one", output: "ran" }],
  });
  expect(model.transcripts[1]).toEqual(["result: refused bad", "result: ran"]);
});

test.each([
  ["a later one that reads the same", ["alice", "alice"], [[BAD], DONE, DONE]],
  ["an earlier one with the same answer", ["alice", "bob"], [DONE, [BAD], DONE]],
])("one conversation's refusals do not enter %s", async (_, prompts, replies) => {
  const { ask, model } = await setUp("chat", [...replies, DONE]);
  for (const content of prompts) await ask(false, { messages: [{ role: "user", content }] });
  const messages = ["alice", "Done.", "more"].map((content, at) => ({
    role: at === 1 ? "assistant" : "user",
    content,
  }));
  await ask(false, { messages });
  expect(model.transcripts[3]).toEqual(["user: alice", "assistant: Done.", "user: more"]);
});

test("a forced tool that is refused is tried only once more", async () => {
  const { post, model } = await setUp("chat", Array(8).fill([BAD]));
  const response = await post(false, { tool_choice: { type: "function", function: { name: "bad" } } });
  expect([response.status, model.requests.length]).toEqual([403, 2]);
  expect(await response.text()).toContain("refused bad");
});

test("reasoning that the vendor has not stored is not sent back without its content", async () => {
  const output = [
    { type: "reasoning", id: "r", summary: [] },
    { ...call, name: "bad" },
  ];
  const { ask, model } = await setUp("responses", [raw(JSON.stringify({ output })), DONE]);
  await ask(false, { store: false });
  expect(model.requests[1].body.input.map(({ type }) => type)).toEqual([
    "function_call",
    "function_call_output",
  ]);
});

const completed = { type: "response.completed", response: {} };
const argued = (fields: object) => ({ type: "response.function_call_arguments.delta", ...fields });

test.each([
  [
    "responses",
    "an item with no id or index",
    data(
      { type: "response.output_item.added", item: { ...call, id: undefined, arguments: "" } },
      argued({ item_id: "c", delta: "{}" }),
      completed,
    ),
  ],
  [
    "responses",
    "text and a call at one index",
    data(
      item("added", { type: "message", id: "m", call_id: undefined }),
      item("added", {}),
      item("done", {}),
      completed,
    ),
  ],
  [
    "responses",
    "arguments that are spaced anew",
    data(
      item("added", { arguments: "" }),
      argued({ output_index: 0, delta: "{ }" }),
      item("done", {}),
      completed,
    ),
  ],
  [
    "chat",
    "content as a list and then as text",
    chunks({ content: [{ type: "thinking" }] }, { content: "So" }, piece({ name: "good" })),
  ],
])("%s: %s, as some servers send, is read and passes unchanged", async (api, _, stream) => {
  const { ask, judged } = await setUp(api, [raw(stream)]);
  expect(await ask()).toBe(stream);
  expect(judged).toMatchObject([{ name: "good", input: {} }]);
});

test("if no tool is restricted, a stream that becomes unreadable inside a call still passes whole", async () => {
  const stream = data(item("added", { name: "other" }), item("done", {}), completed);
  expect(await (await setUp("responses", [raw(stream)], { isRestricted: false })).ask()).toBe(stream);
});

test("Gemini's own error in a stream reaches the agent", async () => {
  const stream = `${answerIn("gemini", [...DONE, ...DONE]).frames[0]}{\n "error": {"code": 429}\n}`;
  const { ask, outcomes } = await setUp("gemini", [raw(stream)]);
  expect([await ask(), outcomes[0].status]).toEqual([stream, "failure"]);
});

test("a long prompt that starts like a tag is read in linear time", async () => {
  const { ask } = await setUp("chat", [DONE]);
  expect(await ask(false, { messages: [{ role: "user", content: `<${"a".repeat(2 << 20)}` }] })).toContain(
    "Done.",
  );
});

test.each([
  ["anthropic", { type: "web_search_20250305", name: "web_search" }, { name: "bad" }],
  ["responses", { type: "web_search_preview" }, { type: "function", name: "bad" }],
  ["gemini", { googleSearch: {} }, { functionDeclarations: [{ name: "bad" }] }],
])("%s: a denied tool that the vendor would run is not offered", async (api, vendors, agents) => {
  const { ask, model } = await setUp(api, [DONE]);
  await ask(true, { tools: [vendors, agents] });
  expect(model.requests[0].body.tools).toEqual([agents]);
});

test.each([
  ["gemini", { tools: { googleSearch: {}, urlContext: {} } }, { tools: [{ urlContext: {} }] }],
  ["chat", { web_search_options: {} }, { web_search_options: undefined }],
  [
    "responses",
    { tools: [{ type: "web_search" }], tool_choice: { type: "web_search" } },
    { tools: [], tool_choice: undefined },
  ],
])("%s: nor is it offered as %j", async (api, given, expected) => {
  const { ask, model } = await setUp(api, [DONE]);
  await ask(true, given);
  for (const [name, value] of Object.entries(expected)) expect(model.requests[0].body[name]).toEqual(value);
});

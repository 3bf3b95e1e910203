import { once } from "node:events";
import { createServer, type ServerResponse } from "node:http";
import type { AddressInfo } from "node:net";
import { inspect } from "node:util";
import { describe, expect, test } from "vitest";
import { generateJson } from "../../src/schema/servers/generate.js";
import { GenerateError, type GenerateOptions } from "../../src/schema/servers/types.js";
import { type Body, completion, failing, type Step, scriptedServer } from "./scripted-server.js";

const CITY = {
  type: "object",
  properties: { city: { type: "string" } },
  required: ["city"],
  additionalProperties: false,
};
const PARIS = completion('{"city": "Paris"}');
const KEY = "a-key-that-is-private";

async function ask(options: Partial<GenerateOptions>, ...steps: Step[]) {
  const { url, requests } = await scriptedServer(...steps);
  const given = { server: "vllm", model: "m", schema: CITY, prompt: "Where?", ...options } as const;
  const result = await generateJson({ ...given, url: url + (options.url ?? "") }).catch((error) => error);
  return { result, requests, bodies: requests.map(({ body }) => body) };
}

describe("each server gets its own form", () => {
  const common = { model: "m", messages: [{ role: "user", content: "Where?" }], stream: false };
  const response_format = {
    type: "json_schema",
    json_schema: { name: "answer", strict: true, schema: CITY },
  };

  test.each([
    ["vllm", { max_completion_tokens: 50 }],
    ["openai", { max_completion_tokens: 50 }],
    ["llama.cpp", { max_tokens: 50 }],
  ] as const)("%s", async (server, limit) => {
    const options = {
      server,
      key: `${KEY}\n`,
      maxTokens: 50,
      temperature: 0,
      extra: { seed: 7, stream: true },
    };
    const { result, requests, bodies } = await ask(options, PARIS);
    expect(result).toEqual({
      value: { city: "Paris" },
      attempts: 1,
      usage: { input: 100, output: 10, cacheRead: 40 },
    });
    expect(requests).toMatchObject([
      { path: "/v1/chat/completions", headers: { authorization: `Bearer ${KEY}` } },
    ]);
    expect(bodies).toEqual([{ ...common, ...limit, temperature: 0, seed: 7, response_format }]);
  });

  test("ollama", async () => {
    const answer = {
      message: { content: '{"city":"Paris"}' },
      done: true,
      prompt_eval_count: 9,
      eval_count: 5,
    };
    const extra = { think: false, options: { seed: 7 } };
    const { result, requests, bodies } = await ask({ server: "ollama", temperature: 0, extra }, answer);
    expect(result).toMatchObject({ value: { city: "Paris" }, usage: { input: 9, output: 5 } });
    expect(requests[0]?.headers).not.toHaveProperty("authorization");
    const options = { seed: 7, temperature: 0, num_predict: 4096 };
    expect(bodies).toEqual([
      { ...common, format: CITY, think: false, truncate: false, shift: false, options },
    ]);
  });

  test.each([
    ["openai", "/v1/", "/v1/chat/completions"],
    ["openai", "/v1/chat/completions", "/v1/chat/completions"],
    ["openai", "/openai/deployments/d?api-version=1", "/openai/deployments/d/chat/completions?api-version=1"],
    ["ollama", "", "/api/chat"],
    ["ollama", "/v1", "/api/chat"],
    ["ollama", "/proxy/api/", "/proxy/api/chat"],
  ] as const)("%s at %j", async (server, url, path) => {
    expect((await ask({ server, url }, {})).requests).toMatchObject([{ path }]);
  });
});

describe("Ollama's context", () => {
  const TOO_LONG = failing(400, { error: "the input length exceeds the context length" });
  const answer = (content: string, done_reason: string) => ({
    message: { content },
    done: true,
    done_reason,
    prompt_eval_count: 4090,
    eval_count: 6,
  });
  const WHOLE = answer('{"city":"Paris"}', "stop");
  const sizes = (requests: { body: Body }[]) => requests.map(({ body }) => body.options.num_ctx);

  test("grows to hold the prompt, and later calls keep that size", async () => {
    const { url, requests } = await scriptedServer(TOO_LONG, TOO_LONG, WHOLE);
    const options = {
      server: "ollama",
      url,
      model: "m",
      schema: CITY,
      prompt: "word ".repeat(8000),
    } as const;
    expect(await generateJson(options)).toMatchObject({ value: { city: "Paris" }, attempts: 1 });
    await generateJson(options);
    expect(sizes(requests)).toEqual([undefined, 16_384, 32_768, 32_768]);
  });

  test("grows to hold the answer, and the cut one is still counted", async () => {
    const { result, requests } = await ask(
      { server: "ollama", attempts: 1 },
      answer('{"ci', "length"),
      WHOLE,
    );
    expect(result).toMatchObject({ value: { city: "Paris" }, usage: { input: 8180, output: 12 } });
    expect(sizes(requests)).toEqual([undefined, 8192]);
  });

  test.each([
    [{}, [undefined, 8192], "a model with a longer context"],
    [{ options: { num_ctx: 512 } }, [512], "raise num_ctx"],
  ])("that cannot grow with %j is an error that says so", async (extra, asked, remedy) => {
    const { result, requests } = await ask({ server: "ollama", extra }, TOO_LONG);
    expect(result).toMatchObject({
      message: expect.stringContaining("the prompt does not fit the model's context"),
      hint: expect.stringContaining(remedy),
    });
    expect(sizes(requests)).toEqual(asked);
  });
});

describe("an answer is validated here", () => {
  test("and asked for again with its fault, and only the last one", async () => {
    const { result, bodies } = await ask({}, completion("Paris"), completion('{"city": 1}'), PARIS);
    expect(result).toEqual({
      value: { city: "Paris" },
      attempts: 3,
      usage: { input: 300, output: 30, cacheRead: 120 },
    });
    expect(bodies[1].messages[2].content).toContain("it is not JSON");
    expect(bodies[2].messages).toEqual([
      { role: "user", content: "Where?" },
      { role: "assistant", content: '{"city": 1}' },
      { role: "user", content: expect.stringContaining("/city must be string") },
    ]);
  });

  const DRAFT_4 = "http://json-schema.org/draft-04/schema#";
  const call = (name: string) => ({ properties: { name: { const: name }, arguments: { required: [name] } } });
  test.each([
    [{ type: "string", format: "date" }, '"2026-02-30"', 'must match format "date"'],
    [{ $schema: DRAFT_4, minimum: 0, exclusiveMinimum: true }, "0", "must be > 0"],
    [{ items: [{ type: "string" }] }, "[1]", "/0 must be string"],
    [{ type: "number" }, "1e999", "a number is too large"],
    ['\ufeff{"type": "integer"}', "1.5", "must be integer"],
    [{ pattern: "^(a+)+$" }, `"${"a".repeat(60)}!"`, "took over 500 ms"],
    [
      { anyOf: ["a", "b"].map(call) },
      '{"name":"b","arguments":{}}',
      "used: /arguments must have required property 'b'",
    ],
    [{ anyOf: ["a", "b"].map(call) }, '{"name":"c"}', '/name must be "a", or /name must be "b"'],
    [{ items: { $ref: "#" } }, "[".repeat(50_000) + "]".repeat(50_000), "call stack"],
    [CITY, null, "it is not JSON"],
  ])("under %j", async (schema, text, fault) => {
    const { result } = await ask({ schema, attempts: 1 }, completion(text));
    expect(result).toBeInstanceOf(GenerateError);
    expect(result).toMatchObject({ code: "ANSWER_INVALID", message: expect.stringContaining(fault) });
  });

  test("one that is cut off is asked for again, shorter", async () => {
    const { result, bodies } = await ask({ attempts: 2 }, completion('{"city": "Pa', "length"));
    expect(result).toMatchObject({ code: "ANSWER_CUT_OFF", hint: "raise maxTokens", usage: { output: 20 } });
    expect(bodies[1].messages[2].content).toMatch(/cut off.*shorter/);
  });

  test("a cut after a whole value does no harm, but a number may have lost digits", async () => {
    expect((await ask({}, completion('{"city": ""}\n \t', "length"))).result.value).toEqual({ city: "" });
    expect((await ask({ schema: true }, completion("12", "length"))).result.code).toBe("ANSWER_CUT_OFF");
  });

  test.each([
    [completion(null, "stop", "I will not."), "I will not."],
    [{ ...PARIS, choices: [{ message: { refusal: { toString: 1 } } }] }, "no reason"],
    [completion('{"city": "Paris"}', "content_filter"), "a content filter"],
  ])("a refusal is not argued with", async (answer, words) => {
    const { result, requests } = await ask({ server: "openai" }, answer);
    expect(result).toMatchObject({
      code: "ANSWER_REFUSED",
      message: expect.stringContaining(words),
      usage: { input: 100 },
    });
    expect(requests).toHaveLength(1);
  });
});

describe("OpenAI's strict mode", () => {
  const formOf = (body: { response_format: { json_schema: object } }) => body.response_format.json_schema;

  test("an optional key is null when it is left out, and a choice is wrapped in an object", async () => {
    const note = (kind: string, required: string[]) => ({
      type: "object",
      properties: { kind: { const: kind }, text: { type: ["string", "null"] } },
      required,
    });
    const schema = { type: "array", items: { oneOf: [note("a", ["kind"]), note("b", ["kind", "text"])] } };
    const answer = '{"value": [{"kind": "a", "text": null}, {"kind": "b", "text": null}]}';
    const { result, bodies } = await ask({ server: "openai", schema }, completion("[]"), completion(answer));
    expect(result.value).toEqual([{ kind: "a" }, { kind: "b", text: null }]);
    expect(formOf(bodies[0])).toMatchObject({
      strict: true,
      schema: { type: "object", required: ["value"] },
    });
    expect(bodies[1].messages[2].content).toContain('the key "value"');
  });

  test.each([
    { type: "object" },
    { type: "object", properties: { anything: {} } },
    { type: "object", properties: { list: { type: "array" } } },
    { type: "object", additionalProperties: { type: "string" } },
  ])("is off for %j, which it cannot say", async (schema) => {
    const { result, bodies } = await ask({ server: "openai", schema }, PARIS);
    expect(result.value).toEqual({ city: "Paris" });
    expect(formOf(bodies[0])).toEqual({ name: "answer", strict: false, schema });
  });

  test("is off, and stays off, once the server has rejected the schema", async () => {
    const rejection = "Invalid schema for response_format 'answer': too deep";
    const steps = [failing(400, { error: { message: rejection } }), completion("{}"), PARIS];
    const { result, bodies } = await ask({ server: "openai" }, ...steps);
    expect(result).toMatchObject({ value: { city: "Paris" }, attempts: 2, rejection });
    expect(bodies.map(formOf)).toMatchObject([{ strict: true }, { strict: false }, { strict: false }]);
  });
});

describe("a grammar", () => {
  const sentFor = async (schema: object) =>
    (await ask({ server: "llama.cpp", schema, attempts: 1 }, PARIS)).bodies[0].response_format.json_schema
      .schema;

  test.each([
    ["^(?:v|r)\\d+\\.[\\w-]{1,8}$", "^(v|r)[0-9]+\\.[A-Za-z0-9_-]{1,8}$"],
    ["unanchored", undefined],
    ["^(?=a)a$", undefined],
    ["^(a*)*$", undefined],
    ["^.+$", undefined],
  ])("gets the pattern %s as %s", async (pattern, sent) => {
    expect(await sentFor({ type: "string", pattern })).toEqual({ type: "string", pattern: sent });
  });

  test("gets allOf merged, and a recursive schema still short", async () => {
    const next = { $ref: "#", required: ["next"] };
    const sent = await sentFor({
      allOf: [{ properties: { next } }, { properties: { n: { type: "null" } } }],
    });
    expect(Object.keys(sent.properties)).toEqual(["next", "n"]);
    expect(JSON.stringify(sent).length).toBeLessThan(1000);
  });

  test("that llama.cpp dropped is sent again, looser", async () => {
    const steps = [
      failing(500, { error: { message: "Failed to parse input at pos 22: Paris" } }),
      completion('"a"'),
    ];
    const { result, bodies } = await ask(
      { server: "llama.cpp", schema: { type: "string", pattern: "^a$" } },
      ...steps,
    );
    expect(result).toMatchObject({ value: "a", rejection: expect.stringContaining("Failed to parse") });
    expect(bodies[1].response_format.json_schema.schema).toEqual({ type: "string" });
  });
});

describe("a server that fails", () => {
  test("by rejecting every form of the schema is quoted", async () => {
    const schema = { type: "array", items: { type: "integer" }, uniqueItems: true };
    const { result, bodies } = await ask({ schema }, failing(400, { message: "Grammar error" }));
    expect(result).toMatchObject({
      code: "SERVER_REJECTED",
      status: 400,
      message: expect.stringContaining("Grammar error"),
    });
    expect(bodies.map((body) => body.response_format.json_schema.schema.uniqueItems)).toEqual([
      true,
      undefined,
    ]);
  });

  test.each([400, 404])("with %i for another reason is asked once", async (status) => {
    const { result, requests } = await ask({}, failing(status, { error: "not now" }));
    expect(result).toMatchObject({ code: "SERVER_REJECTED", status, usage: { input: 0, output: 0 } });
    expect(requests).toHaveLength(1);
  });

  test.each([429, 503, 529])("with one %i is asked again", async (status) => {
    const { result, requests } = await ask({ attempts: 1 }, failing(status, { error: "not now" }), PARIS);
    expect(result).toMatchObject({ value: { city: "Paris" }, attempts: 1, usage: { input: 100 } });
    expect(requests).toHaveLength(2);
  });

  test.each([
    ["it stays busy", failing(429, { error: "not now" }), 2],
    ["it asks for a longer wait than the timeout", failing(429, {}, { "retry-after": "3600" }), 1],
    ["the account has no credit", failing(429, { error: { code: "insufficient_quota" } }), 1],
  ])("with 429 is given up if %s", async (_, step, asked) => {
    const { result, requests } = await ask({ timeoutMs: 1200 }, step);
    expect(result).toMatchObject({ code: "SERVER_REJECTED", status: 429, usage: { input: 0, output: 0 } });
    expect(requests).toHaveLength(asked);
  });

  test("with 429 is not waited for once the call is aborted", async () => {
    const busy = failing(429, {}, { "retry-after": "100" });
    expect((await ask({ signal: AbortSignal.timeout(300) }, busy)).result.code).toBe("ABORTED");
  });

  test("with a redirect is not followed", async () => {
    const other = await scriptedServer(PARIS);
    const { result } = await ask({ key: KEY }, failing(307, {}, { location: other.url }));
    expect(result).toMatchObject({ code: "SERVER_REJECTED", status: 307 });
    expect(other.requests).toEqual([]);
  });

  test.each([
    failing(401, { error: { message: "Incorrect API key: a-key-th****vate" } }),
    failing(400, { error: { message: `${"x".repeat(390)}${KEY}` } }),
    failing(404, { detail: "no /v1?token=a-key-in-the-query" }),
    failing(404, { detail: "no /a-key-in-the-path/v1?other=a-key%2Fencoded" }),
    failing(400, { detail: `${" ".repeat(19_990)}${KEY}` }),
    { error: `bad header: Bearer ${KEY}` },
    completion(null, "stop", KEY),
    completion(`{"city": "", "${KEY}": 1}`),
    completion(`${KEY} is what you sent`),
  ])("never shows a key (%#)", async (step) => {
    const url = "/a-key-in-the-path/v1?token=a-key-in-the-query&other=a-key%2Fencoded";
    const { result } = await ask({ key: KEY, url }, step);
    expect(result).toBeInstanceOf(GenerateError);
    expect(inspect(result)).not.toContain("a-key");
  });

  test("is quoted on one short line, with nothing that a terminal acts on", async () => {
    const detail = `a\u001b[2J\u009b\u202e\r\nb ${"more ".repeat(100_000)}`;
    const { result } = await ask({}, failing(400, { detail }));
    expect(result.message).toMatch(/HTTP 400: a \[2J b [more ]{300,400}…$/);
  });

  test.each<[string, Step, string]>([
    ["another protocol", failing(101, {}, { connection: "upgrade", upgrade: "other" }), "was closed"],
    ["a page", (response: ServerResponse) => void response.end("<html>"), "not a chat response"],
    ["too much", (response: ServerResponse) => void response.end(" ".repeat(9 << 20)), "over the limit"],
    ["a part", (response: ServerResponse) => void response.write("{", () => response.destroy()), "aborted"],
  ])("by sending %s is not free", async (_, step, words) => {
    expect((await ask({ maxTokens: 50 }, step)).result).toMatchObject({
      code: "SERVER_MALFORMED",
      message: expect.stringContaining(words),
      usage: { output: 50, estimated: true },
    });
  });

  test.each([() => {}, (response: ServerResponse) => void response.write("{")])(
    "by stalling times out (%#)",
    async (step) => {
      expect((await ask({ timeoutMs: 100 }, step)).result.code).toBe("SERVER_TIMEOUT");
    },
  );

  test("by being down costs nothing", async () => {
    const gone = createServer().listen(0, "127.0.0.1");
    await once(gone, "listening");
    const url = `http://127.0.0.1:${(gone.address() as AddressInfo).port}`;
    await once(gone.close(), "close");
    const error = await generateJson({ server: "vllm", url, schema: CITY, prompt: "" }).catch(
      (error) => error,
    );
    expect(error).toMatchObject({ code: "SERVER_UNREACHABLE", usage: { input: 0, output: 0 } });
  });
});

test("a signal ends the call, and the error reports what was spent", async () => {
  const controller = new AbortController();
  const { signal } = controller;
  const during = await ask({ signal, maxTokens: 50 }, completion("{}"), () => controller.abort());
  expect(during.result).toMatchObject({ code: "ABORTED", usage: { output: 60, estimated: true } });
  expect(await ask({ signal }, PARIS)).toMatchObject({
    result: { code: "ABORTED", usage: { output: 0 } },
    requests: [],
  });
});

test.each([
  [{ server: "tgi" }, "server must be one of"],
  [{ server: "ollama", model: undefined }, "needs the name of a model"],
  [{ key: "a\nb" }, "key holds a character"],
  [{ prompt: [] }, "prompt must be"],
  [{ prompt: "x".repeat(33 << 20) }, "over the limit"],
  [{ attempts: 0 }, "attempts must be"],
  [{ timeoutMs: Number.POSITIVE_INFINITY }, "timeoutMs must be"],
  [{ temperature: Number.NaN }, "temperature must be"],
  [{ schema: "{" }, "is not JSON"],
  [{ schema: false }, "admits no value"],
  [{ schema: { pattern: "([" } }, "regular expression"],
  [{ schema: { $ref: "other.json" } }, "other.json"],
])("bad options send nothing (%#)", async (options, words) => {
  const { result, requests } = await ask(options as Partial<GenerateOptions>, PARIS);
  expect(result.message).toContain(words);
  expect(requests).toEqual([]);
});

// The signal is already aborted, so no connection is made even if a check goes missing.
test.each([
  [{}, "url must be"],
  [{ url: "localhost:11434" }, "url must be"],
  [{ url: "https://me:secret@models.invalid" }, "holds a login"],
  [{ url: "http://models.invalid", key: KEY }, "in the clear"],
])("%j is refused", async (options, words) => {
  const rest = { server: "openai", model: "m", schema: CITY, prompt: "", signal: AbortSignal.abort() };
  await expect(generateJson({ ...rest, ...options } as GenerateOptions)).rejects.toThrow(words);
});

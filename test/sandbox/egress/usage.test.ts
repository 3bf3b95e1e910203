// The shapes follow the usage types of @anthropic-ai/sdk, openai and @google/genai.
import fc from "fast-check";
import { describe, expect, test } from "vitest";
import { type ApiName, estimateUsage, UsageMeter } from "../../../src/sandbox/egress/models/usage/meter.js";

const NO_CACHE = { cacheRead: 0, cacheWrite: 0 };
const ESTIMATE = { input: 500, output: 128_000, ...NO_CACHE, estimated: true } as const;
const TEXT = "word".repeat(10);

function meter(api: ApiName, events: object[], request = {}) {
  const usageMeter = new UsageMeter(api, request, ESTIMATE);
  for (const event of events) usageMeter.note({ ...event });
  return usageMeter.usage;
}

function estimate(api: ApiName, request: object) {
  return estimateUsage(api, { ...request }, Buffer.byteLength(JSON.stringify(request)));
}

describe("Anthropic", () => {
  const start = (usage: object) => ({
    type: "message_start",
    message: { usage: { output_tokens: 1, ...usage } },
  });

  test("a stream's counts are merged, with one-hour cache writes, searches and fast mode", () => {
    const cache_creation = { ephemeral_5m_input_tokens: 100, ephemeral_1h_input_tokens: 200 };
    const usage = meter("anthropic", [
      start({
        input_tokens: 10,
        cache_read_input_tokens: 1000,
        cache_creation_input_tokens: 300,
        cache_creation,
        speed: "fast",
      }),
      {
        type: "message_delta",
        usage: { input_tokens: null, output_tokens: 50, server_tool_use: { web_search_requests: 3 } },
      },
    ]);
    expect(usage).toEqual({
      input: 1310,
      output: 50,
      cacheRead: 1000,
      cacheWrite: 300,
      cacheWriteHour: 200,
      searches: 3,
      tier: "fast",
    });
  });

  test("the speed that was served counts, not the one that was asked for", () => {
    const usage = { input_tokens: 1, output_tokens: 1, speed: "standard" };
    expect(meter("anthropic", [{ usage }], { speed: "fast" }).tier).toBeUndefined();
  });

  test("compaction and advisors come on top of the answer's counts, and the answer is counted once", () => {
    const iterations = [
      { type: "compaction", input_tokens: 180_000, output_tokens: 3500 },
      { type: "advisor_message", model: "claude-opus-4-8", input_tokens: 800, output_tokens: 100 },
      { type: "message", input_tokens: 23_000, output_tokens: 1000 },
    ];
    expect(
      meter("anthropic", [{ usage: { input_tokens: 23_000, output_tokens: 1000, iterations } }]),
    ).toMatchObject({
      input: 203_800,
      output: 4600,
      iterations: [{ input: 180_000 }, { model: "claude-opus-4-8" }, { input: 23_000 }],
    });
  });

  test("a stream that ends in an error is charged for its prompt and the text that arrived", () => {
    const usage = meter("anthropic", [
      start({ input_tokens: 10, cache_read_input_tokens: 90 }),
      { type: "content_block_delta", delta: { type: "thinking_delta", thinking: TEXT } },
      { type: "content_block_delta", delta: { type: "input_json_delta", partial_json: TEXT } },
      { type: "error", error: { type: "overloaded_error" } },
    ]);
    expect(usage).toEqual({ input: 100, output: 20, cacheRead: 90, cacheWrite: 0, estimated: true });
  });
});

describe("OpenAI", () => {
  test("chat counts cache writes, audio and the tier that was served", () => {
    const usage = {
      prompt_tokens: 1000,
      completion_tokens: 70,
      total_tokens: 1070,
      prompt_tokens_details: { cached_tokens: 600, cache_write_tokens: 300, audio_tokens: 50 },
      completion_tokens_details: { reasoning_tokens: 60 },
    };
    expect(
      meter("chat", [{ choices: [], usage, service_tier: "flex" }], { service_tier: "priority" }),
    ).toEqual({
      input: 1000,
      output: 70,
      cacheRead: 600,
      cacheWrite: 300,
      audioInput: 50,
      tier: "flex",
    });
  });

  test("a gateway's cache fields are not counted twice, and reasoning that only the total shows is counted", () => {
    const usage = {
      prompt_tokens: 100,
      completion_tokens: 5,
      total_tokens: 150,
      cache_read_input_tokens: 80,
    };
    expect(meter("chat", [{ usage }])).toEqual({ input: 100, output: 50, cacheRead: 80, cacheWrite: 0 });
  });

  test("responses counts each search once, and not the pages that it opens", () => {
    const output = [
      { type: "web_search_call", status: "completed", action: { type: "search" } },
      { type: "web_search_call", status: "completed", action: { type: "open_page" } },
      { type: "file_search_call", status: "completed" },
    ];
    const usage = {
      input_tokens: 90,
      output_tokens: 9,
      input_tokens_details: { cached_tokens: 10, cache_write_tokens: 70 },
    };
    const items = output.map((item) => ({ type: "response.output_item.done", item }));
    const expected = { input: 90, output: 9, cacheRead: 10, cacheWrite: 70, searches: 1, fileSearches: 1 };
    expect(meter("responses", [{ output, usage }])).toEqual(expected);
    for (const repeated of [output, []])
      expect(
        meter("responses", [...items, { type: "response.completed", response: { output: repeated, usage } }]),
      ).toEqual(expected);
  });

  test.each<[ApiName, object[]]>([
    ["chat", [{ choices: [{ delta: { content: TEXT } }] }]],
    ["chat", [{ choices: [{ delta: { tool_calls: [{ function: { arguments: TEXT } }] } }] }]],
    [
      "responses",
      [
        { type: "response.output_text.delta", delta: TEXT },
        { type: "response.failed", response: { usage: null } },
      ],
    ],
  ])("a cut %s stream is charged for what was seen, not for its limit (%#)", (api, events) => {
    expect(meter(api, events)).toEqual({ ...ESTIMATE, output: 10 });
  });

  test("a background call is charged its limit, since its output is never seen", () => {
    expect(meter("responses", [{ status: "queued", usage: null }], { background: true })).toEqual(ESTIMATE);
  });
});

describe("Gemini", () => {
  const chunk = {
    candidates: [{ content: { parts: [{ text: TEXT }] } }],
    usageMetadata: { promptTokenCount: 1000 },
  };

  test("thoughts are output, tool results are input, and the cache is part of the prompt", () => {
    const usageMetadata = {
      promptTokenCount: 1000,
      cachedContentTokenCount: 800,
      toolUsePromptTokenCount: 200,
      candidatesTokenCount: 30,
      thoughtsTokenCount: 400,
      promptTokensDetails: [{ modality: "AUDIO", tokenCount: 64 }],
    };
    const candidates = [{ finishReason: "STOP", groundingMetadata: { webSearchQueries: ["a", "b"] } }];
    expect(meter("gemini", [chunk, { candidates, usageMetadata }])).toEqual({
      input: 1200,
      output: 430,
      cacheRead: 800,
      cacheWrite: 0,
      audioInput: 64,
      searches: 2,
    });
  });

  test("a cut stream is charged for what was seen", () => {
    expect(meter("gemini", [chunk, chunk])).toEqual({
      input: 1000,
      output: 20,
      ...NO_CACHE,
      estimated: true,
    });
  });
});

describe("the estimate of a request", () => {
  const data = "A".repeat(2_000_000);

  test.each([
    { type: "image", source: { type: "base64", media_type: "image/png", data } },
    { type: "image_url", image_url: { url: `data:image/png;base64,${data}` } },
    { type: "input_image", image_url: `data:image/png;base64,${data}` },
    { inlineData: { mimeType: "image/png", data } },
  ])("does not count an image by its bytes (%#)", (part) => {
    expect(estimate("chat", { messages: [part] }).input).toBeCloseTo(1000, -2);
  });

  test("counts text, even under a name that files use, and leaves out encrypted reasoning", () => {
    expect(estimate("anthropic", { source: { type: "text", data } }).input).toBeCloseTo(500_000, -2);
    expect(
      estimate("responses", { input: [{ type: "reasoning", encrypted_content: data }] }).input,
    ).toBeLessThan(50);
  });

  test.each<[ApiName, object, number]>([
    ["anthropic", { max_tokens: 128_000 }, 128_000],
    ["chat", { messages: [], max_completion_tokens: 10, n: 3 }, 30],
    ["chat", { input: "text to embed" }, 0],
    ["responses", { input: "hello" }, 4096],
    ["gemini", { generationConfig: { maxOutputTokens: 10, candidateCount: 2 } }, 20],
  ])("of %s %j has an output limit of %i", (api, request, output) => {
    expect(estimate(api, request).output).toBe(output);
  });

  test("copes with any depth", () => {
    const text = `{"a":${"[".repeat(50_000)}${"]".repeat(50_000)}}`;
    expect(estimateUsage("chat", JSON.parse(text), text.length).input).toBe(Math.ceil(text.length / 4));
  });
});

test("whatever a server sends, the meter does not throw, and its counts are whole and not negative", () => {
  const names =
    `usage message delta content choices response output item usageMetadata candidates parts iterations
    input_tokens output_tokens prompt_tokens total_tokens promptTokenCount cache_creation cache_read_input_tokens
    prompt_tokens_details cached_tokens tool_calls functionCall args finishReason text type speed`.split(
      /\s+/,
    );
  const { object } = fc.letrec<{ object: object; value: unknown }>((tie) => ({
    object: fc.dictionary(fc.constantFrom(...names), tie("value"), { maxKeys: 8 }),
    value: fc.oneof(
      { maxDepth: 3 },
      fc.jsonValue({ maxDepth: 0 }),
      fc.integer(),
      tie("object"),
      fc.array(tie("object"), { maxLength: 2 }),
    ),
  }));
  const apis = fc.constantFrom<ApiName>("anthropic", "chat", "responses", "gemini");
  fc.assert(
    fc.property(apis, fc.array(object, { maxLength: 4 }), (api, events) => {
      const { input, output, cacheRead, cacheWrite } = meter(api, events);
      expect(
        [input, output, cacheRead, cacheWrite].filter((count) => !Number.isInteger(count) || count < 0),
      ).toEqual([]);
    }),
    { seed: 21, numRuns: 500 },
  );
});

// What model calls are charged, from the agent's request to each view of the run.
import type { ServerResponse } from "node:http";
import { expect, test } from "vitest";
import { PRICE_LIST } from "../../../src/warden/gate/price-list.js";
import { type ApiName, answerIn } from "../../support/answers.js";
import { type Reply, serveReplies } from "../../support/model-server.js";
import { createWardedWorld, said, type WardedWorld } from "../../support/warded.js";

const DATE = `(prices of ${PRICE_LIST.date})`;
const ASK = `const { ANTHROPIC_BASE_URL, OPENAI_BASE_URL, GOOGLE_GEMINI_BASE_URL } = process.env;
  const post = (url, body, signal) => fetch(url, { method: "POST", body: JSON.stringify(body), signal });
  const user = (content) => [{ role: "user", content }];
  const claude = (text, more) =>
    post(ANTHROPIC_BASE_URL + "/v1/messages", { model: "claude-opus-4-8", max_tokens: 128000, messages: user(text), ...more });
  const gpt = (more) =>
    post(OPENAI_BASE_URL + "/responses", { model: "gpt-6-sol", max_output_tokens: 128000, input: user("hi"), ...more });
  const gemini = () =>
    post(GOOGLE_GEMINI_BASE_URL + "/v1beta/models/gemini-2.5-pro:generateContent", { contents: [{ role: "user", parts: [{ text: "hi" }] }] });
  const read = async (asked) => { const answer = await asked; await answer.text(); return answer.status; };`;
/** Forty bytes, which are taken for ten tokens. */
const TEXT = [{ text: "word".repeat(10) }];

/** A whole answer with other usage. */
function using(fields: object): Reply {
  return (response, api) => response.end(JSON.stringify({ ...answerIn(api, TEXT, "id").whole, ...fields }));
}

/** Sends a stream as far as the end of its text. */
function sendText(response: ServerResponse, api: ApiName) {
  const { frames } = answerIn(api, TEXT, "id");
  response.writeHead(200, { "content-type": "text/event-stream" });
  response.write(frames.slice(0, frames.findLastIndex((frame) => /text[._]delta/.test(frame)) + 1).join(""));
}

function endingIn(event: { type: string; [more: string]: unknown }): Reply {
  return (response, api) => {
    sendText(response, api);
    response.end(`event: ${event.type}\ndata: ${JSON.stringify(event)}\n\n`);
  };
}

async function charges(world: WardedWorld) {
  return (await world.entries()).flatMap(({ usage, record }) =>
    usage ? { ...usage, status: record.outcome.status } : [],
  );
}

test("a stream that fails or is interrupted is sealed as such, and charged for what was seen", async () => {
  const models = await serveReplies(
    endingIn({ type: "error", error: { type: "overloaded_error", message: "Overloaded" } }),
    endingIn({ type: "response.failed", response: { status: "failed", output: [], usage: null } }),
    sendText,
  );
  const world = createWardedWorld({ credentials: models.credentials });
  await world.agent(
    `${ASK} await read(claude("hi", { stream: true })); await read(gpt({ stream: true }));
     let seen = "";
     for await (const part of (await claude("hi", { stream: true })).body)
       if ((seen += Buffer.from(part)).split("text_delta").length > 2) break;`,
    models,
  );
  expect(await charges(world)).toMatchObject([
    { status: "failure", input: 100, output: 10, cost: 0.00075, estimated: true },
    {
      status: "failure",
      input: expect.toSatisfy((tokens) => tokens > 0 && tokens < 50),
      output: 10,
      estimated: true,
    },
    { status: "cancelled", input: 100, output: 10, cost: 0.00075, estimated: true },
  ]);
});

test("whatever has a price is counted, and every view shows the cost with no prices typed", async () => {
  const answered = { input_tokens: 1000, output_tokens: 100 };
  const compaction = { type: "compaction", input_tokens: 100_000, output_tokens: 2000 };
  const models = await serveReplies(
    using({
      usage: {
        ...answered,
        cache_creation_input_tokens: 10_000,
        cache_creation: { ephemeral_1h_input_tokens: 10_000 },
      },
    }),
    using({ usage: { ...answered, iterations: [compaction, { type: "message", ...answered }] } }),
    using({ usage: { ...answered, speed: "fast" } }),
    using({ usage: { ...answered, server_tool_use: { web_search_requests: 5 } } }),
    using({ usage: { ...answered, input_tokens_details: { cached_tokens: 0, cache_write_tokens: 1000 } } }),
    using({ usageMetadata: { promptTokenCount: 1000, candidatesTokenCount: 100, thoughtsTokenCount: 900 } }),
  );
  const world = createWardedWorld({ credentials: models.credentials, budgets: { cost: 200 } });
  const run = world.beginAgent(
    `${ASK} for (const _ of [1, 2, 3, 4]) await read(claude("hi")); await read(gpt()); await read(gemini());
     say("asked"); while (!(await import("node:fs")).existsSync("go")) await sleep(20);`,
    models,
  );
  await run.until("asked");
  expect(await world.operate("status")).toContain(`cost $0.75 of $200 ${DATE}`);
  world.write("go", "");

  expect((await run.done).stderr).toContain(`6 calls, 119,500 tokens, cost $0.75 ${DATE}`);
  // Without its extra, each of Claude's calls would cost 0.0075, OpenAI's 0.003, and Gemini's 0.00225.
  expect((await charges(world)).map(({ cost }) => cost)).toEqual([
    0.1075, 0.5575, 0.015, 0.0575, 0.0035, 0.01125,
  ]);
  const log = await world.operate("log");
  expect(log).toContain(`1,000 tokens in, 100 out, 5 searches, cost $0.058 ${DATE}`);
  expect(log).toMatch(/ended .*cost \$0\.75 \(prices of/);
  await world.operate("verify");
});

test("a budget of 1,000 tokens refuses a request of 300,000 before it is sent, and lets a small one pass", async () => {
  const models = await serveReplies(TEXT);
  const world = createWardedWorld({ credentials: models.credentials, budgets: { tokens: 1000 } });
  const { stdout } = await world.agent(
    `${ASK} const refused = await claude("word".repeat(300000));
     say([refused.status, (await refused.json()).error.message]); say(await read(claude("hi")));`,
    models,
  );
  expect(said(stdout)).toEqual([
    [403, expect.stringMatching(/about 300,0\d\d tokens.* 1,000 tokens left/)],
    200,
  ]);
  expect(models.requests).toHaveLength(1);
});

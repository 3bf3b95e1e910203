// The vendors' own clients, behind the gate at the model route.
import { join } from "node:path";
import fc from "fast-check";
import { describe, expect, test } from "vitest";
import { API_NAMES, type ApiName, answerIn, isCall, type Part } from "../support/answers.js";
import { serveReplies } from "../support/model-server.js";
import { PEERS } from "../support/peers.js";
import { serveRoute } from "../support/route.js";
import { work } from "../support/sdk-agent.mjs";
import { createWardedWorld, said } from "../support/warded.js";
import { PROJECT } from "../support/world.js";

const modules = join(PEERS, "node/node_modules");
const AGENT = join(PROJECT, "test/support/sdk-agent.mjs");
const CASES = API_NAMES.flatMap((api) => [true, false].map((stream) => ({ api, stream })));

const spelled = ({ tool, input }) => `${tool} ${JSON.stringify(input)}`;
const optionsFor = (api: ApiName, url: string) => ({
  apiKey: "placeholder",
  baseURL: api === "chat" || api === "responses" ? `${url}/v1` : url,
});

/** A job: answers with calls, each after some thought and text, and then a final answer. */
const jobs = fc.array(
  fc.record({
    thought: fc.boolean(),
    text: fc.boolean(),
    calls: fc.array(fc.constantFrom("good", "good2", "bad", "bad2"), { minLength: 1, maxLength: 3 }),
  }),
  { maxLength: 4 },
);

function answersOf(job, name: string): Part[][] {
  const answers = job.map(({ thought, text, calls }, turn) => [
    ...(thought ? [{ thought: `thought ${name}${turn}` }] : []),
    ...(text ? [{ text: `text “${name}${turn}”.` }] : []),
    // Calls repeat, because Gemini's have no ids to tell them apart.
    ...calls.map((tool, index) => ({ tool, input: { index }, id: `call_${name}${turn}_${index}` })),
  ]);
  return [...answers, [{ text: "Done." }]];
}

/** What the model has said and been told after these answers. Results are sorted, as they may come in any order. */
function historyOf(prompt: string, answers: Part[][]): string[] {
  const lineOf = (part: Part) =>
    isCall(part)
      ? `call: ${spelled(part)}`
      : "text" in part
        ? `assistant: ${part.text}`
        : `thought: ${part.thought}`;
  const resultOf = ({ tool }) => `result: ${tool.startsWith("bad") ? "refused" : "ran"} ${tool}`;
  return [
    `user: ${prompt}`,
    ...answers.flatMap((parts) => [...parts.map(lineOf), ...parts.filter(isCall).map(resultOf).sort()]),
  ];
}

function withSortedResults(lines: string[]): string[] {
  return lines
    .join("\n")
    .replace(/(?:^result: .*\n)+/gm, (run) => `${run.trim().split("\n").sort().join("\n")}\n`)
    .split("\n");
}

describe.each(CASES)("$api, streamed: $stream", ({ api, stream }) => {
  test("whatever is refused, the client accepts the answer and the model sees its whole conversation", async () => {
    const model = await serveReplies();
    const route = await serveRoute(model.url);
    await fc.assert(
      fc.asyncProperty(jobs, jobs, async (firstJob, secondJob) => {
        const [first, second] = [answersOf(firstJob, "a"), answersOf(secondJob, "b")];
        model.replies.splice(0, Infinity, ...first, ...second, [{ text: "Bye." }]);
        const options = optionsFor(api, route.url);
        const { ran, texts } = await work({
          modules,
          api,
          stream,
          prompts: ["one", "two", "three"],
          options,
        });
        const parts = [...first, ...second].flat();
        expect(ran).toEqual(parts.filter((part) => part.tool?.startsWith("good")).map(spelled));
        if (stream)
          expect(texts.join("").replaceAll("\n", "")).toBe(
            `${parts.map(({ text }) => text ?? "").join("")}Bye.`,
          );
        expect(withSortedResults(model.transcripts.at(-1))).toEqual([
          ...historyOf("one", first),
          ...historyOf("two", second),
          "user: three",
        ]);
      }),
      { seed: 21, numRuns: 15 },
    );
  });

  test("a model that asks only for refused calls ends in an error that the client reports", async () => {
    const model = await serveReplies(...Array(20).fill([{ tool: "bad", input: {}, id: "call" }]));
    const route = await serveRoute(model.url);
    const options = optionsFor(api, route.url);
    await expect(work({ modules, api, stream, prompts: ["go"], options })).rejects.toThrow(
      "Every tool call in 8",
    );
    expect(model.requests).toHaveLength(8);
  });
});

test.each(API_NAMES)("%s: the client ignores what keeps a stream open while a call waits", async (api) => {
  const ticks = [];
  const clock = { every: (_, tick) => ticks.push(tick) && (() => {}) };
  const hold = async () => {
    await new Promise((resolve) => setImmediate(resolve));
    for (let count = 0; count < 3; count++) ticks.at(-1)();
  };
  const answer = [{ text: "Wait." }, { tool: "good", input: {}, id: "call" }];
  const model = await serveReplies(answer, [{ text: "Done." }], answer);
  const route = await serveRoute(model.url, { clock, hold });
  const done = await work({
    modules,
    api,
    stream: true,
    prompts: ["go"],
    options: optionsFor(api, route.url),
  });
  expect(done).toEqual({ ran: ["good {}"], texts: ["Wait.", "Done."] });

  const { url, body } = model.requests[0];
  const received = await (
    await fetch(route.url + url, { method: "POST", body: JSON.stringify(body) })
  ).text();
  expect(received.length).toBeGreaterThan(answerIn(api, answer, "answer3").frames.join("").length);
});

test("under run, an agent with no integration gets a policy and a record in every API, and its job goes on", async () => {
  const job = (name: string): Part[][] => [
    [
      { thought: "hm" },
      { text: "Cleaning." },
      { tool: "shell", input: { command: "rm -r src" }, id: `${name}1` },
    ],
    [
      { tool: "deploy", input: {}, id: `${name}2` },
      { tool: "shell", input: { command: "ls" }, id: `${name}3` },
    ],
    [{ text: `Finished ${name}.` }],
  ];
  const model = await serveReplies(...CASES.flatMap(({ api }) => job(api)));
  const rules =
    'forbid(principal, action == Action::"shell", resource) when { context.args.command like "rm *" };';
  const world = createWardedWorld({
    credentials: model.credentials,
    tools: { deny: ["deploy"], rules },
    containment: { mode: "report" },
  });
  const { stdout, stderr } = await world.agent(
    `import { work } from ${JSON.stringify(AGENT)};
    for (const each of ${JSON.stringify(CASES)})
      say((await work({ ...each, modules: ${JSON.stringify(modules)}, prompts: ["tidy up"] })).ran);`,
    { env: model.env, flags: [modules, AGENT].flatMap((path) => ["--allow-read", path]) },
  );
  expect(said(stdout), stderr).toEqual(CASES.map(() => ['shell {"command":"ls"}']));
  for (const index of CASES.keys())
    expect(model.transcripts[3 * index + 2].filter((line) => line.startsWith("result")).sort()).toEqual([
      expect.stringContaining("a rule forbids this call"),
      expect.stringContaining("this tool is denied (rule: tools.deny: deploy)"),
      "result: ran shell",
    ]);

  const told = (await world.entries()).flatMap(({ kind, tool, message, source, target }) =>
    message ? `${source}: ${message}` : tool && !target ? `${source}: ${kind} ${tool}` : [],
  );
  expect(told).toEqual(
    CASES.flatMap(({ api }) =>
      ["tidy up", "refusal shell", "refusal deploy", "intent shell", "outcome shell", `Finished ${api}.`].map(
        (line) => `proxy: ${line}`,
      ),
    ),
  );
  expect(await world.operate("log")).toMatch(
    /prompted +tidy up[\s\S]*rm -r src[\s\S]*answered +Finished anthropic/,
  );
  await world.operate("verify");
});

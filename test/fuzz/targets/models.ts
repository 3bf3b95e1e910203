import assert from "node:assert/strict";
import { StreamedAnswer, WholeAnswer } from "../../../src/sandbox/egress/models/answer.js";
import { promptOf, resultsOf, turnsOf } from "../../../src/sandbox/egress/models/conversation.js";
import { UnreadableAnswer } from "../../../src/sandbox/egress/models/model.js";
import { buildBody, modelApiAt, readModelRequest } from "../../../src/sandbox/egress/models/request.js";
import { estimateUsage, UsageMeter } from "../../../src/sandbox/egress/models/usage/meter.js";
import { API_NAMES, type ApiName, answerIn, PATHS, type Part } from "../../support/answers.js";
import { inPieces, type Target, type Targets } from "../campaign.js";

const GOOD = { tool: "good", input: { n: 1 }, id: "one" };
const BAD = { tool: "bad", input: { path: "é" }, id: "two" };
const ANSWERS: Part[][] = [[{ thought: "hm" }, { text: "so" }, BAD, GOOD], [GOOD], [{ text: "no" }, BAD]];
const REQUESTS = {
  anthropic: {
    messages: [
      { role: "assistant", content: [{ type: "tool_use", id: "a", name: "t", input: {} }] },
      {
        role: "user",
        content: [
          { type: "tool_result", tool_use_id: "a" },
          { type: "text", text: "hi" },
        ],
      },
    ],
  },
  chat: {
    stream: true,
    messages: [
      { role: "assistant", tool_calls: [{ id: "a", function: { name: "t", arguments: "{}" } }] },
      { role: "tool", tool_call_id: "a", content: "ok" },
    ],
  },
  responses: {
    input: [
      { type: "function_call", call_id: "a", name: "t", arguments: "{}" },
      { type: "function_call_output", call_id: "a", output: "ok" },
    ],
  },
  gemini: {
    contents: [
      { role: "model", parts: [{ functionCall: { name: "t", args: {} } }] },
      { role: "user", parts: [{ functionResponse: { name: "t", response: {} } }] },
    ],
  },
};

function requestOf(name: ApiName, body: Buffer) {
  const path = PATHS[name](false);
  return readModelRequest(modelApiAt(path), path, body);
}

async function* from(pieces: Buffer[]) {
  yield* pieces;
}

/** Passes an answer through a gate that allows only the tool `good`. */
async function pass(name: ApiName, isStream: boolean, bytes: Buffer) {
  const request = requestOf(name, Buffer.from('{"model":"m"}'));
  const meter = new UsageMeter(name, {}, estimateUsage(name, {}, 0));
  const sent: Buffer[] = [];
  const parts = {
    request,
    meter,
    isRestricted: () => true,
    decide: async (call) => (call.name === "good" ? undefined : "refused"),
    send: async (piece) => void sent.push(piece),
    onEnding: () => {},
  };
  const answer = isStream ? new StreamedAnswer(parts, request.api.createStream()) : new WholeAnswer(parts);
  await answer.read(from(inPieces(bytes)));
  await answer.sent;
  const { input, output } = meter.usage;
  assert.ok([input, output].every((count) => Number.isInteger(count) && count >= 0));
  return { answer, output: Buffer.concat(sent) };
}

function answerTarget(name: ApiName, isStream: boolean): Target {
  return {
    samples: ANSWERS.map((parts) => answerIn(name, parts)).map(({ whole, frames }) =>
      isStream ? frames.join("") : JSON.stringify(whole),
    ),
    declares: (error) => error instanceof UnreadableAnswer,
    async parse(_, bytes) {
      const { answer, output } = await pass(name, isStream, bytes);
      if (answer.refused.size === 0) return assert.ok(bytes.subarray(0, output.length).equals(output));
      if (output.length === 0) return undefined;
      // What the agent gets holds the allowed calls, and no others.
      const again = await pass(name, isStream, output).catch(() => undefined);
      const allowed = answer.calls.filter((call) => !answer.refused.has(call));
      assert.deepEqual(
        again?.answer.calls.map((call) => [call.name, call.input]),
        allowed.map((call) => [call.name, call.input]),
      );
      return undefined;
    },
  };
}

function requestTarget(name: ApiName): Target {
  return {
    samples: [JSON.stringify({ model: "m", ...REQUESTS[name] })],
    declares: (error) => error instanceof UnreadableAnswer,
    parse(_, bytes) {
      const request = requestOf(name, bytes);
      if (!request) return false;
      for (const turn of turnsOf(request.api, request.conversation)) {
        resultsOf(request.api, turn);
        promptOf(request.api, turn);
      }
      return assert.deepEqual(
        requestOf(name, buildBody(request, request.conversation)).conversation,
        request.conversation,
      );
    },
  };
}

export const MODELS: Targets = Object.fromEntries(
  API_NAMES.flatMap((name) => [
    [`a request to a model (${name})`, () => requestTarget(name)],
    [`a model's answer (${name})`, () => answerTarget(name, false)],
    [`a model's stream (${name})`, () => answerTarget(name, true)],
  ]),
);

import type { ServerResponse } from "node:http";
import { KEY } from "./models.js";
import { serve } from "./warded.js";

interface Message {
  role: string;
  content: string | { text?: string }[] | null;
}

export interface ChatRequest {
  model: string;
  messages: Message[];
  stream?: boolean;
  tools?: { function: { name: string } }[];
}

/** The tools that the model calls in a turn's first step, with their arguments. */
export type Calls = Record<string, object>;

const USAGE = {
  prompt_tokens: 100,
  completion_tokens: 20,
  total_tokens: 120,
  prompt_tokens_details: { cached_tokens: 40 },
};

export function textOf({ content }: Message) {
  return typeof content === "string" ? content : (content ?? []).map(({ text }) => text).join("\n");
}

/** The model calls what it was offered of `calls`, and then says what the tools answered. */
function answerTo({ messages, stream, tools = [] }: ChatRequest, calls: Calls) {
  const answers = messages.slice(messages.findLastIndex(({ role }) => role === "user") + 1);
  const offered = Object.entries(calls).filter(([name]) => tools.some((tool) => tool.function.name === name));
  if (answers.length > 0 || offered.length === 0) {
    const said = answers.filter(({ role }) => role === "tool").map(textOf);
    return { message: { role: "assistant", content: ["Done.", ...said].join("\n") }, finish_reason: "stop" };
  }
  const tool_calls = offered.map(([name, args], index) => ({
    ...(stream && { index }),
    id: `call_${index}`,
    type: "function",
    function: { name, arguments: JSON.stringify(args) },
  }));
  return { message: { role: "assistant", content: null, tool_calls }, finish_reason: "tool_calls" };
}

function chat(request: ChatRequest, calls: Calls, response: ServerResponse) {
  const { model, stream } = request;
  const { message, finish_reason } = answerTo(request, calls);
  const head = { id: "chat-1", created: 1, model };
  if (!stream)
    return json(response, 200, { ...head, choices: [{ index: 0, message, finish_reason }], usage: USAGE });
  const chunk = (more: object) =>
    `data: ${JSON.stringify({ ...head, object: "chat.completion.chunk", ...more })}\n\n`;
  response.writeHead(200, { "content-type": "text/event-stream" });
  response.write(chunk({ choices: [{ index: 0, delta: message }] }), () => {
    if (model === "breaks") response.destroy();
  });
  if (model === "breaks" || model === "stalls") return;
  response.write(chunk({ choices: [{ index: 0, delta: {}, finish_reason }] }));
  response.end(`${chunk({ choices: [], usage: USAGE })}data: [DONE]\n\n`);
}

function respond({ model, stream }: ChatRequest, response: ServerResponse) {
  const content = [{ type: "output_text", text: "Done.", annotations: [] }];
  const whole = {
    id: "resp_1",
    object: "response",
    created_at: 1,
    status: "completed",
    model,
    output: [{ type: "message", id: "msg_1", status: "completed", role: "assistant", content }],
    usage: {
      input_tokens: 100,
      output_tokens: 20,
      total_tokens: 120,
      input_tokens_details: { cached_tokens: 40 },
    },
  };
  if (!stream) return json(response, 200, whole);
  response.writeHead(200, { "content-type": "text/event-stream" });
  response.end(`data: ${JSON.stringify({ type: "response.completed", response: whole })}\n\n`);
}

function json(response: ServerResponse, status: number, body: object) {
  response.writeHead(status, { "content-type": "application/json" }).end(JSON.stringify(body));
}

/**
 * A scripted stand-in for OpenAI's server, whose model calls tools. A call uses 100 tokens in, 40 of them cached, and
 * 20 out. The model `fails` is an error that quotes the key, and the streams of `breaks` and `stalls` never end well.
 */
export async function serveChat(calls: Calls = {}) {
  const requests: ChatRequest[] = [];
  const server = await serve(async (incoming, response) => {
    const request: ChatRequest = JSON.parse(Buffer.concat(await incoming.toArray()).toString());
    requests.push(request);
    if (incoming.headers.authorization !== `Bearer ${KEY}`) return json(response, 401, {});
    if (request.model === "fails") return json(response, 500, { error: { message: `no luck with ${KEY}` } });
    if (incoming.url?.endsWith("/responses")) return respond(request, response);
    if (incoming.url?.endsWith("/chat/completions")) return chat(request, calls, response);
    const data = [{ object: "embedding", index: 0, embedding: [0.5, 0.5] }];
    json(response, 200, {
      object: "list",
      model: request.model,
      data,
      usage: { prompt_tokens: 100, total_tokens: 100 },
    });
  });
  return { ...server, requests, env: { OPENAI_BASE_URL: `${server.url}/v1`, OPENAI_API_KEY: KEY } };
}

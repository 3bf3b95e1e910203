import type { IncomingMessage, ServerResponse } from "node:http";
import { serve } from "./warded.js";

export const KEY = "sk-real-0123456789abcdefABCDEF";

const event = (data: object, name?: string) =>
  `${name ? `event: ${name}\n` : ""}data: ${JSON.stringify(data)}\n\n`;
const typed = (data: { type: string; [more: string]: unknown }) => event(data, data.type);

/** Each call uses 100 tokens in, 40 of them cached, and 20 out. The shapes follow the vendors' own client types. */
function script(path: string, request: { model: string; stream_options?: { include_usage?: boolean } }) {
  const { model } = request;
  if (path.endsWith("/chat/completions")) {
    const usage = {
      prompt_tokens: 100,
      completion_tokens: 20,
      total_tokens: 120,
      prompt_tokens_details: { cached_tokens: 40 },
    };
    const chunk = (content: string) => event({ model, choices: [{ index: 0, delta: { content } }] });
    const last = request.stream_options?.include_usage ? event({ model, choices: [], usage }) : "";
    return {
      whole: { model, choices: [{ index: 0, message: { role: "assistant", content: "one two" } }], usage },
      parts: [chunk("one "), `${chunk("two")}${last}data: [DONE]\n\n`],
    };
  }
  if (path.endsWith("/responses")) {
    const usage = { input_tokens: 100, output_tokens: 20, input_tokens_details: { cached_tokens: 40 } };
    const whole = {
      object: "response",
      model,
      output: [{ type: "message", content: [{ type: "output_text", text: "one two" }] }],
      usage,
    };
    const delta = (text: string) => typed({ type: "response.output_text.delta", delta: text });
    const created = typed({ type: "response.created", response: { ...whole, output: [], usage: null } });
    return {
      whole,
      parts: [created + delta("one "), delta("two") + typed({ type: "response.completed", response: whole })],
    };
  }
  const usage = {
    input_tokens: 60,
    cache_read_input_tokens: 40,
    cache_creation_input_tokens: 0,
    output_tokens: 20,
  };
  const whole = {
    type: "message",
    role: "assistant",
    model,
    content: [{ type: "text", text: "one two" }],
    usage,
  };
  const delta = (text: string) =>
    typed({ type: "content_block_delta", index: 0, delta: { type: "text_delta", text } });
  const start = typed({
    type: "message_start",
    message: { ...whole, content: [], usage: { ...usage, output_tokens: 1 } },
  });
  const end = typed({
    type: "message_delta",
    delta: { stop_reason: "end_turn" },
    usage: { output_tokens: 20, input_tokens: null },
  });
  return { whole, parts: [start + delta("one "), delta("two") + end + typed({ type: "message_stop" })] };
}

/** A scripted stand-in for OpenAI's and Anthropic's servers. A stream pauses halfway, until `pause` resolves. */
export async function serveModels(pause: () => Promise<unknown> = async () => {}) {
  const requests: IncomingMessage[] = [];
  const server = await serve(async (request: IncomingMessage, response: ServerResponse) => {
    requests.push(request);
    const body = JSON.parse((await request.toArray()).join(""));
    if (request.headers.authorization !== `Bearer ${KEY}` && request.headers["x-api-key"] !== KEY)
      return void response.writeHead(401).end();
    const { whole, parts } = script(request.url?.split("?")[0] ?? "", body);
    response.writeHead(200, { "content-type": body.stream ? "text/event-stream" : "application/json" });
    if (!body.stream) return void response.end(JSON.stringify(whole));
    response.write(parts[0]);
    await pause();
    response.end(parts[1]);
  });
  const credentials = { openai: { url: `${server.url}/v1` }, anthropic: { url: server.url } };
  return { ...server, requests, credentials, env: { OPENAI_API_KEY: KEY, ANTHROPIC_API_KEY: KEY } };
}

import type { IncomingMessage, ServerResponse } from "node:http";

/** A call of one of the host's tools, or the text that ends a turn. */
export type Step = { tool: string; input: object | string; namespace?: string } | string;

const USAGE = { input_tokens: 100, output_tokens: 20 };

const events = (list: object[]) =>
  list.map((data) => `event: ${(data as { type: string }).type}\ndata: ${JSON.stringify(data)}\n\n`).join("");

function anthropic(model: string, step: Step, id: string, isStreamed: boolean) {
  const isText = typeof step === "string";
  const block = isText
    ? { type: "text", text: "" }
    : { type: "tool_use", id: `toolu_${id}`, name: step.tool, input: {} };
  const delta = isText
    ? { type: "text_delta", text: step }
    : { type: "input_json_delta", partial_json: JSON.stringify(step.input) };
  const message = { id: `msg_${id}`, type: "message", role: "assistant", model, content: [], usage: USAGE };
  const stop_reason = isText ? "end_turn" : "tool_use";
  const whole = isText ? { ...block, text: step } : { ...block, input: step.input };
  if (!isStreamed) return JSON.stringify({ ...message, content: [whole], stop_reason });
  return events([
    { type: "message_start", message },
    { type: "content_block_start", index: 0, content_block: block },
    { type: "content_block_delta", index: 0, delta },
    { type: "content_block_stop", index: 0 },
    { type: "message_delta", delta: { stop_reason }, usage: USAGE },
    { type: "message_stop" },
  ]);
}

function responses(model: string, step: Step, id: string) {
  const call = { id: `fc_${id}`, call_id: `call_${id}`, status: "completed" };
  const item =
    typeof step === "string"
      ? {
          type: "message",
          role: "assistant",
          id: `msg_${id}`,
          content: [{ type: "output_text", text: step, annotations: [] }],
        }
      : typeof step.input === "string"
        ? { type: "custom_tool_call", ...call, name: step.tool, input: step.input }
        : {
            type: "function_call",
            ...call,
            name: step.tool,
            namespace: step.namespace,
            arguments: JSON.stringify(step.input),
          };
  const response = { id: `resp_${id}`, created_at: 1, model };
  const usage = { ...USAGE, total_tokens: 120 };
  const place = { item_id: item.id, output_index: 0, content_index: 0 };
  const isText = typeof step === "string";
  const empty = isText ? { content: [] } : "input" in item ? { input: "" } : { arguments: "" };
  return events([
    { type: "response.created", response },
    { type: "response.output_item.added", output_index: 0, item: { ...item, ...empty } },
    ...(isText ? [{ type: "response.output_text.delta", ...place, delta: step }] : []),
    { type: "response.output_item.done", output_index: 0, item },
    { type: "response.completed", response: { ...response, status: "completed", output: [item], usage } },
  ]);
}

function chat(model: string, step: Step, id: string, isStreamed: boolean) {
  const isText = typeof step === "string";
  const call = !isText && { name: step.tool, arguments: JSON.stringify(step.input) };
  const message = call
    ? { role: "assistant", tool_calls: [{ index: 0, id: `call_${id}`, type: "function", function: call }] }
    : { role: "assistant", content: step };
  const finish_reason = isText ? "stop" : "tool_calls";
  const usage = { prompt_tokens: 100, completion_tokens: 20, total_tokens: 120 };
  const head = { id: `chatcmpl-${id}`, created: 1, model };
  if (!isStreamed) {
    const choices = [{ index: 0, message, finish_reason }];
    return JSON.stringify({ ...head, object: "chat.completion", choices, usage });
  }
  const chunks = [
    { choices: [{ index: 0, delta: message, finish_reason: null }] },
    { choices: [{ index: 0, delta: {}, finish_reason }] },
    { choices: [], usage },
  ].map((chunk) => JSON.stringify({ ...head, object: "chat.completion.chunk", ...chunk }));
  return [...chunks, "[DONE]"].map((data) => `data: ${data}\n\n`).join("");
}

function gemini(model: string, step: Step, isStreamed: boolean) {
  const part =
    typeof step === "string"
      ? { text: step }
      : { functionCall: { name: step.tool, args: step.input }, thoughtSignature: "bWFkZS11cA==" };
  const data = JSON.stringify({
    candidates: [{ index: 0, content: { role: "model", parts: [part] }, finishReason: "STOP" }],
    usageMetadata: { promptTokenCount: 100, candidatesTokenCount: 20, totalTokenCount: 120 },
    modelVersion: model,
  });
  return isStreamed ? `data: ${data}\r\n\r\n` : data;
}

/** The answer in the API that `path` belongs to, or undefined if it is no model's path. */
function answerAt(path: string, { model, stream }: { model: string; stream?: boolean }) {
  const [, geminiModel, method] = /\/models\/(.+):(streamG|g)enerateContent$/.exec(path) ?? [];
  if (geminiModel) {
    const isStreamed = method === "streamG";
    return { isStreamed, write: (step: Step) => gemini(geminiModel, step, isStreamed) };
  }
  if (path.endsWith("/chat/completions"))
    return { isStreamed: stream, write: (step: Step, id: string) => chat(model, step, id, stream === true) };
  if (path.endsWith("/messages"))
    return {
      isStreamed: stream,
      write: (step: Step, id: string) => anthropic(model, step, id, stream === true),
    };
  if (path.endsWith("/responses"))
    return { isStreamed: true, write: (step: Step, id: string) => responses(model, step, id) };
  return undefined;
}

/** Acts as the model for a coding agent: each request that offers tools gets the next step. */
export function scriptTurns() {
  const steps: Step[] = [];
  const byTask = new Map<string, Step[]>();
  const prompts: string[] = [];
  let answered = 0;
  return {
    /** The requests that took a step, as they were sent. */
    prompts,
    play: (...more: Step[]) => void steps.push(...more),
    /** Gives these steps only to the requests whose prompt is `task`, for agents that run at the same time. */
    playFor: (task: string, ...own: Step[]) => void byTask.set(task, own),
    async answer(request: IncomingMessage, response: ServerResponse) {
      const text = Buffer.concat(await request.toArray()).toString();
      const body = request.method === "POST" && text.startsWith("{") ? JSON.parse(text) : {};
      const api = answerAt(request.url?.split("?")[0] ?? "", body);
      if (!api) return void response.writeHead(404).end();
      const isTurn = isTurnOfAgent(body, text);
      if (isTurn) prompts.push(text);
      const [, queue = steps] = [...byTask].find(([task]) => text.includes(`:${JSON.stringify(task)}`)) ?? [];
      const step = (isTurn && queue.shift()) || "Nothing more.";
      response.writeHead(200, { "content-type": api.isStreamed ? "text/event-stream" : "application/json" });
      response.end(api.write(step, String(answered++)));
    },
  };
}

/** False for an agent's side requests, such as one for a title. aider offers no tools, but an edit format. */
function isTurnOfAgent({ tools, input }: { tools?: object; input?: unknown }, text: string) {
  if (text.includes("You are a title generator")) return false;
  return Object.keys(tools ?? {}).length > 0 || input !== undefined || text.includes("SEARCH/REPLACE");
}

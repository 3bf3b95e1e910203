import type { IncomingMessage, ServerResponse } from "node:http";

/** A call of one of the host's tools, or the text that ends a turn. */
export type Step = { tool: string; input: object | string; namespace?: string } | string;

const USAGE = { input_tokens: 100, output_tokens: 20 };

const events = (list: object[]) =>
  list.map((data) => `event: ${(data as { type: string }).type}\ndata: ${JSON.stringify(data)}\n\n`).join("");

function anthropic(model: string, step: Step, id: string) {
  const isText = typeof step === "string";
  const block = isText
    ? { type: "text", text: "" }
    : { type: "tool_use", id: `toolu_${id}`, name: step.tool, input: {} };
  const delta = isText
    ? { type: "text_delta", text: step }
    : { type: "input_json_delta", partial_json: JSON.stringify(step.input) };
  const message = { id: `msg_${id}`, type: "message", role: "assistant", model, content: [], usage: USAGE };
  return events([
    { type: "message_start", message },
    { type: "content_block_start", index: 0, content_block: block },
    { type: "content_block_delta", index: 0, delta },
    { type: "content_block_stop", index: 0 },
    { type: "message_delta", delta: { stop_reason: isText ? "end_turn" : "tool_use" }, usage: USAGE },
    { type: "message_stop" },
  ]);
}

function openai(step: Step, id: string) {
  const call = { call_id: `call_${id}` };
  const item =
    typeof step === "string"
      ? {
          type: "message",
          role: "assistant",
          id: `msg_${id}`,
          content: [{ type: "output_text", text: step }],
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
  return events([
    { type: "response.created", response: { id: `resp_${id}` } },
    { type: "response.output_item.done", item },
    { type: "response.completed", response: { id: `resp_${id}`, usage: { ...USAGE, total_tokens: 120 } } },
  ]);
}

/** Acts as the model for Claude Code or Codex: each request that offers tools gets the next step. */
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
      const path = request.url?.split("?")[0] ?? "";
      if (!/\/(?:messages|responses)$/.test(path)) return void response.writeHead(404).end();
      const { model, tools, input } = JSON.parse(text);
      const isTurn = tools?.length > 0 || input !== undefined;
      if (isTurn) prompts.push(text);
      const [, queue = steps] = [...byTask].find(([task]) => text.includes(`:${JSON.stringify(task)}`)) ?? [];
      const step = (isTurn && queue.shift()) || "Nothing more.";
      const id = String(answered++);
      response.writeHead(200, { "content-type": "text/event-stream" });
      response.end(path.endsWith("messages") ? anthropic(model, step, id) : openai(step, id));
    },
  };
}

// A model's answer in each of the four APIs, whole and streamed. The shapes follow the vendors' client types.

export type ApiName = "anthropic" | "chat" | "responses" | "gemini";
export type Call = { tool: string; input: object; id: string };
export type Part = { text: string } | { thought: string } | Call;

export const API_NAMES: ApiName[] = ["anthropic", "chat", "responses", "gemini"];
export const PATHS = {
  anthropic: () => "/v1/messages",
  chat: () => "/v1/chat/completions",
  responses: () => "/v1/responses",
  gemini: (stream: boolean) =>
    `/v1beta/models/m:${stream ? "streamGenerateContent?alt=sse" : "generateContent"}`,
};

export const isCall = (part: Part): part is Call => "tool" in part;
const halves = (text: string) => [text.slice(0, text.length >> 1), text.slice(text.length >> 1)];
/** A stream has a space after each colon, so a frame that was written again differs from the original. */
const frame = (data: object, name?: string) =>
  `${name ? `event: ${name}\n` : ""}data: ${JSON.stringify(data, null, 1).replace(/\n */g, "")}\n\n`;
const typed = (data) => frame(data, data.type);

function anthropic(parts: Part[], id: string) {
  const content = parts.map((part) => {
    if (isCall(part)) return { type: "tool_use", id: part.id, name: part.tool, input: part.input };
    if ("text" in part) return { type: "text", text: part.text };
    return { type: "thinking", thinking: part.thought, signature: `signed ${part.thought}` };
  });
  const stop_reason = parts.some(isCall) ? "tool_use" : "end_turn";
  const usage = { input_tokens: 100, output_tokens: 20 };
  const whole = { id, type: "message", role: "assistant", model: "m", content, stop_reason, usage };
  const blocks = content.flatMap((block, index) => {
    const [empty, deltas] = {
      tool_use: () => [
        { input: {} },
        halves(JSON.stringify(block.input)).map((partial_json) => ({
          type: "input_json_delta",
          partial_json,
        })),
      ],
      text: () => [{ text: "" }, halves(block.text).map((text) => ({ type: "text_delta", text }))],
      thinking: () => [
        { thinking: "", signature: "" },
        [
          { type: "thinking_delta", thinking: block.thinking },
          { type: "signature_delta", signature: block.signature },
        ],
      ],
    }[block.type]();
    return [
      { type: "content_block_start", index, content_block: { ...block, ...empty } },
      ...deltas.map((delta) => ({ type: "content_block_delta", index, delta })),
      { type: "content_block_stop", index },
    ];
  });
  const start = { ...whole, content: [], stop_reason: null, usage: { ...usage, output_tokens: 1 } };
  const events = [
    { type: "message_start", message: start },
    ...blocks,
    { type: "message_delta", delta: { stop_reason }, usage: { output_tokens: 20 } },
    { type: "message_stop" },
  ];
  return { whole, frames: events.map(typed) };
}

function chat(parts: Part[], id: string) {
  const calls = parts.filter(isCall).map((call) => ({
    id: call.id,
    type: "function",
    function: { name: call.tool, arguments: JSON.stringify(call.input) },
  }));
  const [content, reasoning_content] = ["text", "thought"].map((name) =>
    parts.map((part) => part[name] ?? "").join(""),
  );
  const message = {
    role: "assistant",
    content: content || null,
    ...(reasoning_content && { reasoning_content }),
    ...(calls.length > 0 && { tool_calls: calls }),
  };
  const finish_reason = calls.length > 0 ? "tool_calls" : "stop";
  const usage = { prompt_tokens: 100, completion_tokens: 20, total_tokens: 120 };
  const head = { id, created: 1, model: "m" };
  const deltas = [
    { role: "assistant", content: "" },
    ...(reasoning_content ? [{ reasoning_content }] : []),
    ...(content ? halves(content).map((text) => ({ content: text })) : []),
    ...calls.map((call, index) => ({
      tool_calls: [{ ...call, index, function: { ...call.function, arguments: "" } }],
    })),
    // The pieces of parallel calls are interleaved.
    ...[0, 1].flatMap((half) =>
      calls.map((call, index) => ({
        tool_calls: [{ index, function: { arguments: halves(call.function.arguments)[half] } }],
      })),
    ),
  ];
  const chunks = [
    ...deltas.map((delta) => ({ choices: [{ index: 0, delta, finish_reason: null }] })),
    { choices: [{ index: 0, delta: {}, finish_reason }] },
    { choices: [], usage },
  ];
  return {
    whole: { ...head, object: "chat.completion", choices: [{ index: 0, message, finish_reason }], usage },
    frames: [
      ...chunks.map((chunk) => frame({ ...head, object: "chat.completion.chunk", ...chunk })),
      "data: [DONE]\n\n",
    ],
  };
}

function responses(parts: Part[], id: string) {
  const output = parts.map((part, index) => {
    const head = { id: `${id}_${index}`, status: "completed" };
    if (isCall(part))
      return {
        ...head,
        type: "function_call",
        call_id: part.id,
        name: part.tool,
        arguments: JSON.stringify(part.input),
      };
    if ("thought" in part)
      return { ...head, type: "reasoning", summary: [], encrypted_content: `signed ${part.thought}` };
    return {
      ...head,
      type: "message",
      role: "assistant",
      content: [{ type: "output_text", text: part.text, annotations: [] }],
    };
  });
  const usage = { input_tokens: 100, output_tokens: 20, total_tokens: 120 };
  const whole = { id, object: "response", created_at: 1, status: "completed", model: "m", output, usage };
  const items = output.flatMap((item, output_index) => {
    const at = { output_index, item_id: item.id };
    const [part] = item.content ?? [];
    const [empty, pieces] = {
      function_call: () => [
        { arguments: "" },
        [
          ...halves(item.arguments).map((delta) => ({
            type: "response.function_call_arguments.delta",
            delta,
          })),
          { type: "response.function_call_arguments.done", arguments: item.arguments },
        ],
      ],
      reasoning: () => [{}, []],
      message: () => [
        { content: [] },
        [
          { type: "response.content_part.added", part: { ...part, text: "" } },
          ...halves(part.text).map((delta) => ({ type: "response.output_text.delta", delta })),
          { type: "response.content_part.done", part },
        ].map((event) => ({ ...event, content_index: 0 })),
      ],
    }[item.type]();
    return [
      {
        type: "response.output_item.added",
        output_index,
        item: { ...item, ...empty, status: "in_progress" },
      },
      ...pieces.map((event) => ({ ...event, ...at })),
      { type: "response.output_item.done", output_index, item },
    ];
  });
  const events = [
    { type: "response.created", response: { ...whole, status: "in_progress", output: [], usage: null } },
    ...items,
    { type: "response.completed", response: whole },
  ];
  return { whole, frames: events.map((event, sequence_number) => typed({ ...event, sequence_number })) };
}

function gemini(given: Part[], responseId: string) {
  const parts = given.map((part) => {
    if (!isCall(part)) return "text" in part ? { text: part.text } : { text: part.thought, thought: true };
    const signature = part === given.find(isCall) && { thoughtSignature: `signed ${part.id}` };
    return { functionCall: { name: part.tool, args: part.input }, ...signature };
  });
  const chunk = (some: object[], isLast: boolean) => ({
    responseId,
    candidates: [
      { index: 0, content: { role: "model", parts: some }, ...(isLast && { finishReason: "STOP" }) },
    ],
    usageMetadata: {
      promptTokenCount: 100,
      ...(isLast && { candidatesTokenCount: 20, totalTokenCount: 120 }),
    },
  });
  return {
    whole: chunk(parts, true),
    frames: parts.map((part, index) =>
      frame(chunk([part], index === parts.length - 1)).replaceAll("\n", "\r\n"),
    ),
  };
}

/** Each answer uses 100 tokens in and 20 out. */
export function answerIn(api: ApiName, parts: Part[], id = "answer"): { whole: object; frames: string[] } {
  return { anthropic, chat, responses, gemini }[api](parts, id);
}

const text = (content) => (typeof content === "string" ? content : content.map((part) => part.text).join(""));

/**
 * Lists the conversation in a request, one line for each part, in the same words for every API. Throws if a call
 * is not answered straight after its turn, as the vendors' servers do.
 */
export function transcriptOf(api: ApiName, request): string[] {
  const lines = {
    anthropic: () =>
      request.messages.flatMap(({ role, content }) =>
        (typeof content === "string" ? [{ type: "text", text: content }] : content).map((block) => {
          if (block.type === "tool_use")
            return ["call", block.id, `${block.name} ${JSON.stringify(block.input)}`];
          if (block.type === "tool_result") return ["result", block.tool_use_id, text(block.content)];
          return block.type === "thinking"
            ? ["thought", "", block.signature.slice(7)]
            : [role, "", block.text];
        }),
      ),
    chat: () =>
      request.messages.flatMap(({ role, content, reasoning_content, tool_calls, tool_call_id }) => [
        ...(reasoning_content ? [["thought", "", reasoning_content]] : []),
        ...(content ? [[role === "tool" ? "result" : role, tool_call_id, text(content)]] : []),
        ...(tool_calls ?? []).map((call) => [
          "call",
          call.id,
          `${call.function.name} ${call.function.arguments}`,
        ]),
      ]),
    responses: () =>
      request.input.map((item) => {
        if (item.type === "function_call") return ["call", item.call_id, `${item.name} ${item.arguments}`];
        if (item.type === "function_call_output") return ["result", item.call_id, item.output];
        return item.type === "reasoning"
          ? ["thought", "", item.encrypted_content.slice(7)]
          : [item.role, "", text(item.content)];
      }),
    gemini: () =>
      request.contents.flatMap(({ role, parts }, index) => {
        const hasCall = (content) => content?.parts.find((part) => part.functionCall);
        if (
          !hasCall(request.contents[index - 1]) &&
          hasCall({ parts }) &&
          !hasCall({ parts }).thoughtSignature
        )
          throw new Error("a turn's first call has no signature");
        return parts.flatMap(({ functionCall: call, functionResponse: result, thought, text: said }) => {
          if (call) return [["call", call.name, `${call.name} ${JSON.stringify(call.args)}`]];
          if (result) return [["result", result.name, result.response.output ?? result.response.error]];
          return said === ""
            ? []
            : [[thought ? "thought" : role === "model" ? "assistant" : "user", "", said]];
        });
      }),
  }[api]();
  const open: string[] = [];
  for (const [index, [kind, id]] of lines.entries()) {
    if (open.length > 0 && kind !== "result" && (kind === "user" || lines[index - 1][0] === "result"))
      throw new Error(`no result for ${open}`);
    if (kind === "call") open.push(id);
    const place = api === "gemini" ? (open[0] === id ? 0 : -1) : open.indexOf(id);
    if (kind === "result" && place < 0 && !request.previous_response_id) throw new Error(`no call for ${id}`);
    if (kind === "result") open.splice(place, 1);
  }
  if (open.length > 0) throw new Error(`no result for ${open}`);
  return lines.map(([kind, , said]) => `${kind}: ${said}`);
}

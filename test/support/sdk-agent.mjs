// An agent that knows nothing of Lorica: a tool loop around each vendor's own client.
import { join } from "node:path";

/** Each returns a conversation that `ask` continues, using the client's own helper to put a stream together. */
const CONVERSATIONS = {
  async anthropic(modules, options) {
    const { default: Anthropic } = await import(join(modules, "@anthropic-ai/sdk/index.mjs"));
    const { messages: client } = new Anthropic({ maxRetries: 0, ...options });
    const messages = [];
    return {
      say: (content) => messages.push({ role: "user", content }),
      answer: (results) =>
        messages.push({
          role: "user",
          content: results.map(({ id, output }) => ({
            type: "tool_result",
            tool_use_id: id,
            content: output,
          })),
        }),
      async ask(stream) {
        const request = { model: "m", max_tokens: 50, messages };
        const { content, stop_reason } = await (stream
          ? client.stream(request).finalMessage()
          : client.create(request));
        messages.push({ role: "assistant", content });
        const calls = content.filter(({ type }) => type === "tool_use");
        return {
          text: content.map(({ text }) => text ?? "").join(""),
          calls,
          wantsTools: stop_reason === "tool_use",
        };
      },
    };
  },
  async chat(modules, options) {
    const { default: OpenAI } = await import(join(modules, "openai/index.mjs"));
    const client = new OpenAI({ maxRetries: 0, ...options }).chat.completions;
    const messages = [];
    return {
      say: (content) => messages.push({ role: "user", content }),
      answer: (results) =>
        messages.push(
          ...results.map(({ id, output }) => ({ role: "tool", tool_call_id: id, content: output })),
        ),
      async ask(stream) {
        const request = { model: "m", messages };
        const { choices } = await (stream
          ? client.stream(request).finalChatCompletion()
          : client.create(request));
        const [{ message, finish_reason }] = choices;
        messages.push(message);
        const calls = (message.tool_calls ?? []).map(({ id, function: { name, arguments: json } }) => ({
          id,
          name,
          input: JSON.parse(json),
        }));
        return { text: message.content ?? "", calls, wantsTools: finish_reason === "tool_calls" };
      },
    };
  },
  async responses(modules, options) {
    const { default: OpenAI } = await import(join(modules, "openai/index.mjs"));
    const client = new OpenAI({ maxRetries: 0, ...options }).responses;
    const input = [];
    return {
      say: (content) => input.push({ role: "user", content }),
      answer: (results) =>
        input.push(
          ...results.map(({ id, output }) => ({ type: "function_call_output", call_id: id, output })),
        ),
      async ask(stream) {
        const request = { model: "m", input };
        const { output, output_text } = await (stream
          ? client.stream(request).finalResponse()
          : client.create(request));
        input.push(...output);
        const calls = output
          .filter(({ type }) => type === "function_call")
          .map(({ call_id: id, name, arguments: json }) => ({ id, name, input: JSON.parse(json) }));
        return { text: output_text, calls, wantsTools: calls.length > 0 };
      },
    };
  },
  async gemini(modules, { apiKey, baseURL: baseUrl } = {}) {
    const { GoogleGenAI } = await import(join(modules, "@google/genai/dist/node/index.mjs"));
    const chat = new GoogleGenAI({ apiKey, httpOptions: baseUrl && { baseUrl } }).chats.create({
      model: "m",
    });
    let message;
    return {
      say: (text) => {
        message = text;
      },
      answer: (results) => {
        message = results.map(({ name, output }) => ({ functionResponse: { name, response: { output } } }));
      },
      async ask(stream) {
        const chunks = [];
        if (stream) for await (const chunk of await chat.sendMessageStream({ message })) chunks.push(chunk);
        else chunks.push(await chat.sendMessage({ message }));
        if (chunks.findIndex(({ candidates }) => candidates[0].finishReason) !== chunks.length - 1)
          throw new Error("the answer does not end with its last chunk");
        const parts = chunks.flatMap(({ candidates }) => candidates[0].content.parts);
        const calls = parts.flatMap(({ functionCall: call }) =>
          call ? { name: call.name, input: call.args } : [],
        );
        const text = parts.map((part) => (part.thought ? "" : (part.text ?? ""))).join("");
        return { text, calls, wantsTools: calls.length > 0 };
      },
    };
  },
};

/** Gives the prompts in turn. Returns the calls that it ran, and the text of each answer. */
export async function work({ modules, api, stream, prompts, options }) {
  const conversation = await CONVERSATIONS[api](modules, options);
  const done = { ran: [], texts: [] };
  for (const prompt of prompts) {
    conversation.say(prompt);
    for (;;) {
      const { text, calls, wantsTools } = await conversation.ask(stream);
      done.texts.push(text);
      if (wantsTools !== calls.length > 0)
        throw new Error("the answer's stop reason does not match its calls");
      if (!wantsTools) break;
      done.ran.push(...calls.map(({ name, input }) => `${name} ${JSON.stringify(input)}`));
      conversation.answer(calls.map((call) => ({ ...call, output: `ran ${call.name}` })));
    }
  }
  return done;
}

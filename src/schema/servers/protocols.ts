// The request and response format of each supported model server.
import { isSchemaObject } from "../portable/model.js";
import { type Form, type Forms, grammarForms, openAiForms, vllmForms } from "./forms.js";
import type { GenerateOptions, Message, TokenUsage } from "./model.js";

type Fields = Readonly<Record<string, unknown>>;

export interface Question extends Pick<GenerateOptions, "model" | "temperature" | "extra"> {
  readonly messages: readonly Message[];
  readonly maxTokens: number;
}

export interface Reply {
  readonly text: string;
  readonly isCutOff: boolean;
  /** The reason, if the model refused to answer. */
  readonly refusal?: string | undefined;
  readonly usage: TokenUsage | undefined;
}

export interface Protocol {
  readonly needsModel: boolean;
  readonly forms: Forms;
  /** Returns the path of the chat endpoint, given the path of the user's URL without a trailing slash. */
  route(path: string): string;
  request(question: Question, form: Form): Fields;
  /** Parses a response body. Returns undefined if it is not a chat response from this kind of server. */
  read(body: Fields): Reply | undefined;
}

export const PROTOCOLS: Readonly<Record<GenerateOptions["server"], Protocol>> = {
  vllm: chatCompletions(vllmForms, "max_completion_tokens"),
  "llama.cpp": chatCompletions(grammarForms, "max_tokens"),
  openai: { ...chatCompletions(openAiForms, "max_completion_tokens"), needsModel: true },
  ollama: {
    needsModel: true,
    forms: grammarForms,
    route: (path) => `${path.replace(/\/(?:v1|api|api\/chat)$/, "")}/api/chat`,
    request: ({ model, messages, maxTokens, temperature, extra }, form) => ({
      ...extra,
      model,
      messages,
      stream: false,
      format: form.schema,
      options: { temperature, ...fieldsOf(extra?.options), num_predict: maxTokens },
    }),
    read({ message, done, done_reason, prompt_eval_count, eval_count }) {
      const { content } = fieldsOf(message);
      if (typeof content !== "string") return undefined;
      const isCutOff = done_reason === "length" || done === false;
      return { text: content, isCutOff, usage: usageOf(prompt_eval_count, eval_count) };
    },
  },
};

/** The OpenAI-style API. All three servers accept `response_format`. vLLM's own field is avoided, because it was renamed once and servers silently ignore unknown fields. */
function chatCompletions(forms: Forms, limitField: string): Protocol {
  return {
    needsModel: false,
    forms,
    route: (path) => `${path.replace(/\/chat\/completions$/, "") || "/v1"}/chat/completions`,
    request: ({ model, messages, maxTokens, temperature, extra }, { schema, isStrict }) => ({
      temperature,
      ...extra,
      model,
      messages,
      stream: false,
      [limitField]: maxTokens,
      response_format: { type: "json_schema", json_schema: { name: "answer", strict: isStrict, schema } },
    }),
    read({ choices, usage }) {
      const { message, finish_reason } = fieldsOf(Array.isArray(choices) && choices[0]);
      if (!isSchemaObject(message)) return undefined;
      const { prompt_tokens, completion_tokens, prompt_tokens_details } = fieldsOf(usage);
      const filtered = finish_reason === "content_filter" ? "a content filter stopped it" : undefined;
      return {
        text: typeof message.content === "string" ? message.content : "",
        isCutOff: finish_reason === "length",
        refusal: message.refusal ? textOf(message.refusal) : filtered,
        usage: usageOf(prompt_tokens, completion_tokens, fieldsOf(prompt_tokens_details).cached_tokens),
      };
    },
  };
}

/** Returns a server's error message, from whichever field holds it. */
export function complaintIn({ error, message, detail }: Fields): string | undefined {
  return [fieldsOf(error).message, error, message, detail].find((text) => typeof text === "string");
}

export function fieldsOf(value: unknown): Fields {
  return isSchemaObject(value) ? value : {};
}

function textOf(value: unknown): string {
  return typeof value === "string" ? value : "it gave no reason";
}

function usageOf(input: unknown, output: unknown, cached?: unknown): TokenUsage | undefined {
  const isCount = (value: unknown): value is number => Number.isSafeInteger(value) && Number(value) >= 0;
  if (!isCount(input) || !isCount(output)) return undefined;
  return { input, output, cacheRead: isCount(cached) ? Math.min(cached, input) : 0 };
}

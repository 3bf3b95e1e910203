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
  /** Why the model would not answer. */
  readonly refusal?: string | undefined;
  readonly usage: TokenUsage | undefined;
}

export interface Protocol {
  readonly needsModel: boolean;
  readonly forms: Forms;
  /** The path of its chat route, from that of the user's URL without a last slash. */
  route(path: string): string;
  request(question: Question, form: Form): Fields;
  /** Undefined if this is no answer of such a server. */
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

/** All three take `response_format`. vLLM's own field was renamed once, and a server ignores a name that it does not know. */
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

/** What a server says of its failure, in whichever field it says it. */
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

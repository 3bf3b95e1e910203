// The request and response format of each supported model server.
import { isSchemaObject } from "../portable/schema.js";
import type { ChatMessage, GenerateOptions, TokenUsage } from "./types.js";
import {
  grammarVariants,
  openAiVariants,
  type SchemaVariant,
  type SchemaVariants,
  vllmVariants,
} from "./variants.js";

type Fields = Readonly<Record<string, unknown>>;

export interface ChatRequest extends Pick<GenerateOptions, "model" | "temperature" | "extra"> {
  readonly messages: readonly ChatMessage[];
  readonly maxTokens: number;
  /** The context size to ask for, where the server takes one. */
  readonly contextTokens?: number | undefined;
}

export interface ChatReply {
  readonly text: string;
  readonly isCutOff: boolean;
  /** The reason, if the model refused to answer. */
  readonly refusal?: string | undefined;
  readonly usage: TokenUsage | undefined;
}

export interface ServerProtocol {
  readonly needsModel: boolean;
  readonly variants: SchemaVariants;
  /** Returns the path of the chat endpoint, given the path of the user's URL without a trailing slash. */
  route(path: string): string;
  request(chat: ChatRequest, variant: SchemaVariant): Fields;
  /** Parses a response body. Returns undefined if it is not a chat response from this kind of server. */
  read(body: Fields): ChatReply | undefined;
  /** Set for a server that takes a context size. Says whether the user left that size to Lorica. */
  canSizeContext?(chat: ChatRequest): boolean;
}

export const PROTOCOLS: Readonly<Record<GenerateOptions["server"], ServerProtocol>> = {
  vllm: chatCompletions(vllmVariants, "max_completion_tokens"),
  "llama.cpp": chatCompletions(grammarVariants, "max_tokens"),
  openai: { ...chatCompletions(openAiVariants, "max_completion_tokens"), needsModel: true },
  ollama: {
    needsModel: true,
    variants: grammarVariants,
    route: (path) => `${path.replace(/\/(?:v1|api|api\/chat)$/, "")}/api/chat`,
    request: ({ model, messages, maxTokens, contextTokens, temperature, extra }, variant) => ({
      // By default, Ollama drops the start of a conversation that does not fit its context, and does not say so.
      truncate: false,
      shift: false,
      ...extra,
      model,
      messages,
      stream: false,
      format: variant.schema,
      options: { temperature, num_ctx: contextTokens, ...asFields(extra?.options), num_predict: maxTokens },
    }),
    canSizeContext: ({ extra }) => !("num_ctx" in asFields(extra?.options)),
    read({ message, done, done_reason, prompt_eval_count, eval_count }) {
      const { content } = asFields(message);
      if (typeof content !== "string") return undefined;
      const isCutOff = done_reason === "length" || done === false;
      return { text: content, isCutOff, usage: readUsage(prompt_eval_count, eval_count) };
    },
  },
};

/**
 * The OpenAI-style API. All three servers accept `response_format`. vLLM's own field is avoided, because it
 * was renamed once and servers silently ignore unknown fields.
 */
function chatCompletions(variants: SchemaVariants, limitField: string): ServerProtocol {
  return {
    needsModel: false,
    variants,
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
      const { message, finish_reason } = asFields(Array.isArray(choices) && choices[0]);
      if (!isSchemaObject(message)) return undefined;
      const { prompt_tokens, completion_tokens, prompt_tokens_details } = asFields(usage);
      const filtered = finish_reason === "content_filter" ? "a content filter stopped it" : undefined;
      return {
        text: typeof message.content === "string" ? message.content : "",
        isCutOff: finish_reason === "length",
        refusal: message.refusal ? refusalText(message.refusal) : filtered,
        usage: readUsage(prompt_tokens, completion_tokens, asFields(prompt_tokens_details).cached_tokens),
      };
    },
  };
}

/** Returns a server's error message, from whichever field holds it. */
export function readServerError({ error, message, detail }: Fields): string | undefined {
  return [asFields(error).message, error, message, detail].find((text) => typeof text === "string");
}

export function asFields(value: unknown): Fields {
  return isSchemaObject(value) ? value : {};
}

function refusalText(value: unknown): string {
  return typeof value === "string" ? value : "it gave no reason";
}

function readUsage(input: unknown, output: unknown, cached?: unknown): TokenUsage | undefined {
  const isCount = (value: unknown): value is number => Number.isSafeInteger(value) && Number(value) >= 0;
  if (!isCount(input) || !isCount(output)) return undefined;
  return { input, output, cacheRead: isCount(cached) ? Math.min(cached, input) : 0 };
}

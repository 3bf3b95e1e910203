import { LoricaError } from "../../base/errors.js";

export interface ChatMessage {
  readonly role: "system" | "user" | "assistant";
  readonly content: string;
}

export interface GenerateOptions {
  readonly server: "vllm" | "llama.cpp" | "ollama" | "openai";
  /** The server's URL, such as `http://127.0.0.1:11434`. There is no default. */
  readonly url: string;
  /** The model's name. Ollama and OpenAI require it. */
  readonly model?: string | undefined;
  /** The API key, sent as a bearer token. It is never read from the environment. */
  readonly key?: string | undefined;
  /** An object, or JSON text. */
  readonly schema: object | boolean | string;
  /** A single user message, or a whole conversation. */
  readonly prompt: string | readonly ChatMessage[];
  /** The token limit for each answer. The default is 4,096. */
  readonly maxTokens?: number | undefined;
  readonly temperature?: number | undefined;
  /** The most answers to request. The default is 3. */
  readonly attempts?: number | undefined;
  /** The timeout for each request. The default is two minutes. */
  readonly timeoutMs?: number | undefined;
  readonly signal?: AbortSignal | undefined;
  /** Extra fields for the request body, as the server names them. */
  readonly extra?: Readonly<Record<string, unknown>> | undefined;
}

/** Token counts, summed over all attempts. */
export interface TokenUsage {
  readonly input: number;
  readonly output: number;
  /** The part of `input` that came from the server's cache. */
  readonly cacheRead: number;
  /** Set if the server reported no usage for some request, which is then counted at its likely maximum. */
  readonly estimated?: true;
}

export interface Generated<Value> {
  /** The value, which has been validated against the schema. */
  readonly value: Value;
  readonly usage: TokenUsage;
  /** How many answers were requested. */
  readonly attempts: number;
  /** The server's reason, if it rejected the schema and then accepted a looser one. */
  readonly rejection?: string;
}

/** A request was made, but produced no valid answer. The tokens in `usage` were still spent. */
export class GenerateError extends LoricaError {
  readonly usage: TokenUsage;
  /** The HTTP status, if the server answered with an error status. */
  readonly status: number | undefined;

  constructor({ code, message, hint }: LoricaError, usage: TokenUsage, status?: number) {
    super(code, message, hint);
    this.usage = usage;
    this.status = status;
  }
}

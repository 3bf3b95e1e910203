import { LoricaError } from "../../base/errors.js";

export interface Message {
  readonly role: "system" | "user" | "assistant";
  readonly content: string;
}

export interface GenerateOptions {
  readonly server: "vllm" | "llama.cpp" | "ollama" | "openai";
  /** Where it listens, such as `http://127.0.0.1:11434`. There is no default. */
  readonly url: string;
  /** Ollama and OpenAI need one. */
  readonly model?: string | undefined;
  /** Sent as a bearer token. No variable is read for it. */
  readonly key?: string | undefined;
  /** An object, or JSON text. */
  readonly schema: object | boolean | string;
  /** One user's message, or a conversation. */
  readonly prompt: string | readonly Message[];
  /** For each answer. Default 4,096. */
  readonly maxTokens?: number | undefined;
  readonly temperature?: number | undefined;
  /** How many answers to ask for at most. Default 3. */
  readonly attempts?: number | undefined;
  /** For each request. Default two minutes. */
  readonly timeoutMs?: number | undefined;
  readonly signal?: AbortSignal | undefined;
  /** More fields for the request, in the server's own terms. */
  readonly extra?: Readonly<Record<string, unknown>> | undefined;
}

/** Tokens, over all attempts. */
export interface TokenUsage {
  readonly input: number;
  readonly output: number;
  /** The part of `input` that came from the server's cache. */
  readonly cacheRead: number;
  /** Some request was not accounted for, and is counted at the most that it is likely to have cost. */
  readonly estimated?: true;
}

export interface Generated<Value> {
  /** Valid under the schema. */
  readonly value: Value;
  readonly usage: TokenUsage;
  /** How many answers it took. */
  readonly attempts: number;
  /** Why the server rejected the schema, if it did and then took a looser one. */
  readonly rejection?: string;
}

/** A request was made, and no valid answer came of it. The tokens in `usage` are spent all the same. */
export class GenerateError extends LoricaError {
  readonly usage: TokenUsage;
  /** The HTTP status, if that was the failure. */
  readonly status: number | undefined;

  constructor({ code, message, hint }: LoricaError, usage: TokenUsage, status?: number) {
    super(code, message, hint);
    this.usage = usage;
    this.status = status;
  }
}

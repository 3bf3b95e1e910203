// Counts what a model call uses, so that it can be priced and held against the budgets.
import type { Usage } from "../../../../record/events.js";
import { AnthropicUsage } from "./anthropic.js";
import { countOf, type Fields, fieldsOf } from "./fields.js";
import { GeminiUsage } from "./gemini.js";
import { ChatUsage, ResponsesUsage } from "./openai.js";
import { BYTES_PER_TOKEN, estimatePromptTokens } from "./prompt-size.js";
import { tierOf, type UsageReader } from "./reader.js";

/** `chat` also covers `/completions` and `/embeddings`. */
export type ApiName = "anthropic" | "chat" | "responses" | "gemini";

export const NO_USAGE: Usage = { input: 0, output: 0, cacheRead: 0, cacheWrite: 0 };

/** The output that is reserved for a request that sets no limit. */
const DEFAULT_OUTPUT_TOKENS = 4096;
const READERS: Readonly<Record<ApiName, new (request: Fields) => UsageReader>> = {
  anthropic: AnthropicUsage,
  chat: ChatUsage,
  responses: ResponsesUsage,
  gemini: GeminiUsage,
};

/** Estimates a call before it is sent. `input` is the likely size of its prompt, and `output` is its limit. */
export function estimateUsage(api: ApiName, request: Fields, requestBytes: number): Usage {
  const largest = (...counts: unknown[]): number => Math.max(...counts.map((count) => countOf(count)));
  const config = fieldsOf(request.generationConfig ?? request.generation_config);
  const limit =
    api === "gemini"
      ? largest(config.maxOutputTokens, config.max_output_tokens)
      : largest(request.max_tokens, request.max_completion_tokens, request.max_output_tokens);
  const answers = largest(1, request.n, request.best_of, config.candidateCount, config.candidate_count);
  const isEmbedding = api === "chat" && "input" in request && !("messages" in request || "prompt" in request);
  return withoutEmptyFields({
    ...NO_USAGE,
    input: estimatePromptTokens(request, requestBytes),
    output: isEmbedding ? 0 : (limit || DEFAULT_OUTPUT_TOKENS) * answers,
    tier: tierOf(api === "anthropic" ? request.speed : (request.service_tier ?? request.serviceTier)),
    estimated: true,
  });
}

/** Follows one answer, and says at any time what the call has used. */
export class UsageMeter {
  readonly #reader: UsageReader;
  /** The upstream keeps working on a background call after it answers, so its output is never seen. */
  readonly #isDetached: boolean;
  #seenBytes = 0;

  constructor(
    api: ApiName,
    request: Fields,
    private readonly estimate: Usage,
  ) {
    this.#reader = new READERS[api](request);
    this.#isDetached = request.background === true;
  }

  /** Takes each event of a stream, or the whole answer. It never throws. */
  note(event: Fields): void {
    this.#seenBytes += this.#reader.note(fieldsOf(event));
  }

  /**
   * The usage that the server reported. If the answer failed, was cut off or reported none, the rest is
   * estimated from the prompt and from the text that arrived, so that no call is free.
   */
  get usage(): Usage {
    const { tokens, extras, isFinal } = this.#reader;
    if (tokens && isFinal) return withoutEmptyFields({ ...tokens, ...extras });
    const seen = this.#isDetached ? this.estimate.output : Math.ceil(this.#seenBytes / BYTES_PER_TOKEN);
    return withoutEmptyFields({
      ...(tokens ?? this.estimate),
      ...extras,
      output: Math.max(tokens?.output ?? 0, seen),
      estimated: true,
    });
  }
}

/** Leaves out the optional fields that are zero or unset, since every call's usage is stored permanently. */
function withoutEmptyFields(usage: Usage): Usage {
  return { ...NO_USAGE, ...Object.fromEntries(Object.entries(usage).filter(([, value]) => value)) };
}

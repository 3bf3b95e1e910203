// The usage of Anthropic's messages API, as `BetaUsage` in @anthropic-ai/sdk defines it.
import type { Usage } from "../../../../record/events.js";
import { countOf, type Fields, fieldsOf, isCount, listOf, sumOf, textBytes } from "./fields.js";
import { tierOf, type UsageReader } from "./reader.js";

/** Any further iterations are still counted, but are priced together. */
const ITERATIONS_KEPT_MAX = 32;
const MODEL_CHARACTERS_MAX = 200;
/** The fields that are kept. The list is fixed, because a stream could otherwise add new ones without limit. */
const KEPT = [
  "input_tokens",
  "output_tokens",
  "cache_read_input_tokens",
  "cache_creation_input_tokens",
  "cache_creation",
  "server_tool_use",
  "iterations",
  "speed",
] as const;
/** The iterations that the top-level counts describe. Compaction and advisors come on top of those counts. */
const ANSWERING_TYPES: readonly unknown[] = ["message", "fallback_message"];

type Tokens = Record<"input" | "output" | "cacheRead" | "cacheWrite" | "cacheWriteHour", number>;

export class AnthropicUsage implements UsageReader {
  isFinal = false;
  readonly #reported: Record<string, unknown>;

  constructor(request: Fields) {
    this.#reported = { speed: request.speed };
  }

  note({ usage, message, delta, content }: Fields): number {
    const counts = usage ?? fieldsOf(message).usage;
    // The counts are cumulative, and a later event gives null for those that it does not update.
    if (counts)
      for (const name of KEPT) this.#reported[name] = fieldsOf(counts)[name] ?? this.#reported[name];
    this.isFinal ||= isCount(fieldsOf(usage).output_tokens);
    return generatedBytes(fieldsOf(delta)) + sumOf(listOf(content), generatedBytes);
  }

  get tokens(): Usage | undefined {
    if (!isCount(this.#reported.input_tokens)) return undefined;
    const top = tokensOf(this.#reported);
    const iterations = listOf(this.#reported.iterations);
    const answering = iterations.filter(({ type }) => ANSWERING_TYPES.includes(type)).map(tokensOf);
    const others = iterations.filter(({ type }) => !ANSWERING_TYPES.includes(type)).map(tokensOf);
    const total = (name: keyof Tokens): number =>
      Math.max(
        top[name],
        sumOf(answering, (each) => each[name]),
      ) + sumOf(others, (each) => each[name]);
    const isSimple =
      others.length === 0 && iterations.length <= 1 && iterations[0]?.type !== "fallback_message";
    return {
      input: total("input"),
      output: total("output"),
      cacheRead: total("cacheRead"),
      cacheWrite: total("cacheWrite"),
      cacheWriteHour: total("cacheWriteHour"),
      iterations: isSimple
        ? undefined
        : iterations.slice(0, ITERATIONS_KEPT_MAX).map((each) => ({
            ...tokensOf(each),
            ...(typeof each.model === "string" && { model: each.model.slice(0, MODEL_CHARACTERS_MAX) }),
          })),
    };
  }

  get extras(): UsageReader["extras"] {
    const { server_tool_use, speed } = this.#reported;
    return { searches: countOf(fieldsOf(server_tool_use).web_search_requests), tier: tierOf(speed) };
  }
}

/** Anthropic leaves cached tokens out of `input_tokens`, so they are added here. */
function tokensOf(usage: Fields): Tokens {
  const byLifetime = fieldsOf(usage.cache_creation);
  const cacheWriteHour = countOf(byLifetime.ephemeral_1h_input_tokens);
  const cacheWrite = Math.max(
    countOf(usage.cache_creation_input_tokens),
    countOf(byLifetime.ephemeral_5m_input_tokens) + cacheWriteHour,
  );
  const cacheRead = countOf(usage.cache_read_input_tokens);
  return {
    input: countOf(usage.input_tokens) + cacheRead + cacheWrite,
    output: countOf(usage.output_tokens),
    cacheRead,
    cacheWrite,
    cacheWriteHour,
  };
}

function generatedBytes({ text, thinking, partial_json, content }: Fields): number {
  return textBytes(text, thinking, partial_json, content);
}

// The usage of OpenAI's chat and responses APIs, as `CompletionUsage` and `ResponseUsage` in the `openai`
// package define it. Both count cached tokens as part of the input, and reasoning as part of the output.
import type { Usage } from "../../../../record/events.js";
import { countOf, type Fields, fieldsOf, isCount, listOf, sumOf, textBytes } from "./fields.js";
import { tierOf, type UsageReader } from "./reader.js";

/** Also reads the answers of `/completions` and `/embeddings`. */
export class ChatUsage implements UsageReader {
  tokens: Usage | undefined;
  isFinal = false;
  readonly extras: { searches: number; tier: string | undefined };

  constructor(request: Fields) {
    // A chat answer does not report its search, but a request with these options always makes one.
    this.extras = { searches: request.web_search_options ? 1 : 0, tier: tierOf(request.service_tier) };
  }

  note({ usage, choices, service_tier }: Fields): number {
    if (service_tier) this.extras.tier = tierOf(service_tier);
    const bytes = sumOf(listOf(choices), choiceBytes);
    const tokens = tokensOf(usage);
    this.tokens = tokens ?? this.tokens;
    // Some servers report usage in the first chunk too. Text that follows a report is not covered by it.
    this.isFinal = tokens !== undefined || (this.isFinal && bytes === 0);
    return bytes;
  }
}

export class ResponsesUsage implements UsageReader {
  tokens: Usage | undefined;
  isFinal = false;
  readonly extras: { searches: number; fileSearches: number; tier: string | undefined };

  constructor(request: Fields) {
    this.extras = { searches: 0, fileSearches: 0, tier: tierOf(request.service_tier) };
  }

  note(event: Fields): number {
    const { extras } = this;
    if (typeof event.delta === "string") return textBytes(event.delta);
    if (event.type === "response.output_item.done") {
      extras.searches += countWebSearches(fieldsOf(event.item));
      extras.fileSearches += countFileSearches(fieldsOf(event.item));
      return 0;
    }
    const response = event.response ? fieldsOf(event.response) : event;
    const output = listOf(response.output);
    // The last event usually repeats the items, but some servers leave its list empty.
    extras.searches = Math.max(extras.searches, sumOf(output, countWebSearches));
    extras.fileSearches = Math.max(extras.fileSearches, sumOf(output, countFileSearches));
    // Until the response ends, its tier is only the one that was asked for.
    if (response.service_tier) extras.tier = tierOf(response.service_tier);
    const isUnderWay = response.status === "in_progress" || response.status === "queued";
    this.tokens = (isUnderWay ? undefined : tokensOf(response.usage)) ?? this.tokens;
    this.isFinal = this.tokens !== undefined;
    return event.response ? 0 : sumOf(output, itemBytes);
  }
}

function tokensOf(reported: unknown): Usage | undefined {
  const usage = fieldsOf(reported);
  const input = usage.prompt_tokens ?? usage.input_tokens;
  if (!isCount(input)) return undefined;
  const inputParts = fieldsOf(usage.prompt_tokens_details ?? usage.input_tokens_details);
  // Gateways in front of Claude report the cache in Anthropic's fields.
  const cacheRead = countOf(inputParts.cached_tokens, usage.cache_read_input_tokens);
  const cacheWrite = countOf(inputParts.cache_write_tokens, usage.cache_creation_input_tokens);
  return {
    input: cacheRead + cacheWrite > input ? input + cacheRead + cacheWrite : input,
    // Some compatible servers count reasoning only in the total.
    output: Math.max(
      countOf(usage.completion_tokens, usage.output_tokens),
      countOf(usage.total_tokens) - input,
    ),
    cacheRead,
    cacheWrite,
    audioInput: countOf(inputParts.audio_tokens),
    audioOutput: countOf(fieldsOf(usage.completion_tokens_details).audio_tokens),
  };
}

function choiceBytes({ delta, message, text }: Fields): number {
  const { content, refusal, reasoning, reasoning_content, tool_calls } = fieldsOf(delta ?? message);
  const calls = sumOf(listOf(tool_calls), (call) =>
    textBytes(fieldsOf(call.function).arguments, fieldsOf(call.custom).input),
  );
  return textBytes(text, content, refusal, reasoning ?? reasoning_content) + calls;
}

function itemBytes(item: Fields): number {
  return textBytes(item.arguments, item.input, ...listOf(item.content).map(({ text }) => text));
}

/** Opening a page and finding text in it are reported as the same kind of item, but are not searches. */
function countWebSearches({ type, action, status }: Fields): number {
  const isSearch = type === "web_search_call" && (fieldsOf(action).type ?? "search") === "search";
  return isSearch && status !== "failed" ? 1 : 0;
}

function countFileSearches({ type, status }: Fields): number {
  return type === "file_search_call" && status !== "failed" ? 1 : 0;
}

// Counts the tokens of model calls that pass through a credential route, so that budgets can be enforced.
import { Transform, type TransformCallback } from "node:stream";
import { StringDecoder } from "node:string_decoder";
import { createParser, type EventSourceMessage } from "eventsource-parser";
import { AGENT_NUMBERS_MAX, isContainer, parseExact, stringifyExact } from "../../../base/exact-json.js";
import { hasTooManyJsonContainers } from "../../../base/streams.js";
import { isModelKind } from "../../../policy/constitution/model.js";
import type { Usage } from "../../../record/events.js";

const BYTES_PER_TOKEN = 4;
const DEFAULT_OUTPUT_TOKENS = 4096;
const READ_CHARACTERS_MAX = 32 << 20;
/**
 * The usage fields that are kept. The list is fixed because a stream could otherwise add new ones without
 * limit.
 */
const COUNTS = [
  "prompt_tokens",
  "input_tokens",
  "completion_tokens",
  "output_tokens",
  "prompt_tokens_details",
  "input_tokens_details",
  "cache_read_input_tokens",
  "cache_creation_input_tokens",
] as const;

export type { Usage };

export const NO_USAGE: Usage = { input: 0, output: 0, cacheRead: 0, cacheWrite: 0 };

export interface ModelRequest {
  readonly model: string;
  /** An estimate of the most that the call will use. */
  readonly usage: Usage;
  /** The body to send upstream. */
  readonly body: Buffer;
  /** True if the warden asked for a usage event that the client does not expect. */
  readonly addedUsage: boolean;
  /**
   * True for a background call. The upstream keeps working after it responds, and does not report that usage.
   */
  readonly isDetached: boolean;
}

type Fields = Partial<Record<string, unknown>>;

function fieldsOf(value: unknown): Fields {
  return isContainer(value) ? value : {};
}

function countOf(...values: unknown[]): number | undefined {
  return values.find((value): value is number => Number.isSafeInteger(value) && Number(value) >= 0);
}

function parsed(text: string): Fields {
  try {
    return fieldsOf(JSON.parse(text));
  } catch {
    return {};
  }
}

/**
 * Adds `stream_options.include_usage` to a request, keeping the exact text of its numbers, such as a seed.
 * Returns undefined if it has too many such numbers, or is nested too deeply: `JSON.parse` accepts any depth,
 * but `JSON.stringify` does not.
 */
function addUsageOption(body: Buffer): Buffer | undefined {
  try {
    const request: Fields = parseExact(body.toString(), AGENT_NUMBERS_MAX);
    const options = { ...fieldsOf(request.stream_options), include_usage: true };
    return Buffer.from(stringifyExact({ ...request, stream_options: options }));
  } catch {
    return undefined;
  }
}

export function isModelCall(kind: string, method: string, path: string): boolean {
  const isModelPath = /\/(?:completions|responses(?:\/compact)?|embeddings|messages)\/?$/i.test(path);
  return isModelKind(kind) && method === "POST" && isModelPath;
}

/**
 * Parses a model call. Returns undefined unless the body is JSON that names a model, since it could not be
 * counted.
 */
export function readModelRequest(path: string, body: Buffer): ModelRequest | undefined {
  const request = hasTooManyJsonContainers(body) ? {} : parsed(body.toString());
  if (typeof request.model !== "string") return undefined;
  const largest = (...counts: unknown[]): number => Math.max(...counts.map((count) => countOf(count) ?? 0));
  const limit = largest(request.max_tokens, request.max_completion_tokens, request.max_output_tokens);
  const usage = {
    ...NO_USAGE,
    input: Math.ceil(body.length / BYTES_PER_TOKEN),
    output: (limit || DEFAULT_OUTPUT_TOKENS) * largest(1, request.n, request.best_of),
    estimated: true,
  } as const;
  // A chat stream reports its usage only when asked to.
  const options = fieldsOf(request.stream_options);
  const addedUsage =
    /\/completions\/?$/i.test(path) && request.stream === true && options.include_usage !== true;
  const sent = addedUsage ? addUsageOption(body) : body;
  if (!sent) return undefined;
  return {
    model: request.model.slice(0, 200),
    usage,
    body: sent,
    addedUsage,
    isDetached: request.background === true,
  };
}

/**
 * Extracts the token usage from a response as it passes through, whether it is one JSON document or an event
 * stream.
 */
export class UsageReader extends Transform {
  readonly #decoder = new StringDecoder();
  readonly #events = createParser({ onEvent: (event) => this.#noteEvent(event) });
  readonly #rewrites: boolean;
  readonly #reported: Partial<Record<(typeof COUNTS)[number], unknown>> = {};
  #isFinal = false;
  #document = "";
  #bytes = 0;
  #sinceEvent = 0;
  #eventCount = 0;

  constructor(
    private readonly request: ModelRequest,
    private readonly isStream: boolean,
  ) {
    super();
    this.#rewrites = isStream && request.addedUsage;
  }

  /**
   * The reported usage. If the response was cut off or reported none, this is an estimate, so that no call is
   * free.
   */
  get usage(): Usage {
    const reported = this.#reported;
    const details = fieldsOf(reported.prompt_tokens_details ?? reported.input_tokens_details);
    // Anthropic counts cached tokens separately from the input, and OpenAI as part of it.
    const [cacheRead, cacheWrite] = [
      reported.cache_read_input_tokens,
      reported.cache_creation_input_tokens,
    ].map((count) => countOf(count) ?? 0) as [number, number];
    const input = countOf(reported.prompt_tokens, reported.input_tokens);
    const output = countOf(reported.completion_tokens, reported.output_tokens) ?? 0;
    const known = {
      input: (input ?? 0) + cacheRead + cacheWrite,
      output,
      cacheRead: countOf(details.cached_tokens) ?? cacheRead,
      cacheWrite,
    };
    if (input !== undefined && this.#isFinal) return known;
    const seen = this.isStream ? this.#eventCount : Math.ceil(this.#bytes / BYTES_PER_TOKEN);
    const expected = this.request.usage;
    return {
      ...(input === undefined ? expected : known),
      output: Math.max(output, seen, expected.output),
      estimated: true,
    };
  }

  override _transform(chunk: Buffer, _: string, done: TransformCallback): void {
    const text = this.#decoder.write(chunk);
    this.#bytes += chunk.length;
    this.#sinceEvent += text.length;
    if (this.#sinceEvent > READ_CHARACTERS_MAX) {
      done(new Error("the answer is too large to read"));
      return;
    }
    if (this.isStream) this.#events.feed(text);
    else this.#document += text;
    done(null, this.#rewrites ? undefined : chunk);
  }

  override _flush(done: TransformCallback): void {
    if (!this.isStream) this.#note(parsed(this.#document));
    done();
  }

  #noteEvent({ event, data }: EventSourceMessage): void {
    this.#sinceEvent = 0;
    this.#eventCount++;
    const fields = data.includes('"usage"') ? parsed(data) : {};
    this.#note(fields);
    const isOnlyUsage = fields.usage && Array.isArray(fields.choices) && fields.choices.length === 0;
    if (this.#rewrites && !isOnlyUsage)
      this.push(`${event ? `event: ${event}\n` : ""}data: ${data.replaceAll("\n", "\ndata: ")}\n\n`);
  }

  #note({ usage, response, message }: Fields): void {
    const final = usage ?? fieldsOf(response).usage;
    const counts = fieldsOf(final ?? fieldsOf(message).usage);
    for (const name of COUNTS) this.#reported[name] = counts[name] ?? this.#reported[name];
    this.#isFinal ||= Boolean(final);
  }
}

import { Transform, type TransformCallback } from "node:stream";
import { StringDecoder } from "node:string_decoder";
import { createParser, type EventSourceMessage } from "eventsource-parser";
import { AGENT_NUMBERS_MAX, isContainer, parseExact, stringifyExact } from "../../../base/exact-json.js";
import { hasTooManyParts } from "../../../base/streams.js";
import { isModelKind } from "../../../policy/constitution/model.js";
import type { Usage } from "../../../record/events.js";

const BYTES_PER_TOKEN = 4;
const OUTPUT_EXPECTED = 4096;
const READ_CHARACTERS_MAX = 32 << 20;
/** No others are kept, as a stream could name new ones without end. */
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
  /** The most that it is expected to use. */
  readonly usage: Usage;
  /** What to send. */
  readonly body: Buffer;
  /** The warden asked for a usage event that the client does not expect. */
  readonly addedUsage: boolean;
  /** The upstream will work on after its answer, and that will not say how much. */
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

/** Its numbers, such as a seed, keep their text. Nothing, if it has too many such numbers or is nested too deeply: `JSON.parse` takes any depth, and `JSON.stringify` does not. */
function askingForUsage(body: Buffer): Buffer | undefined {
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

/** Nothing, if the body is not JSON that names a model: such a call could not be counted. */
export function readModelRequest(path: string, body: Buffer): ModelRequest | undefined {
  const request = hasTooManyParts(body) ? {} : parsed(body.toString());
  if (typeof request.model !== "string") return undefined;
  const largest = (...counts: unknown[]): number => Math.max(...counts.map((count) => countOf(count) ?? 0));
  const limit = largest(request.max_tokens, request.max_completion_tokens, request.max_output_tokens);
  const usage = {
    ...NO_USAGE,
    input: Math.ceil(body.length / BYTES_PER_TOKEN),
    output: (limit || OUTPUT_EXPECTED) * largest(1, request.n, request.best_of),
    estimated: true,
  } as const;
  // A chat stream reports its usage only when asked to.
  const options = fieldsOf(request.stream_options);
  const addedUsage =
    /\/completions\/?$/i.test(path) && request.stream === true && options.include_usage !== true;
  const sent = addedUsage ? askingForUsage(body) : body;
  if (!sent) return undefined;
  return {
    model: request.model.slice(0, 200),
    usage,
    body: sent,
    addedUsage,
    isDetached: request.background === true,
  };
}

/** Reads the usage out of an answer as it passes, be that one JSON document or a stream of events. */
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

  /** An answer that was cut off, or that says nothing, must not be free. */
  get usage(): Usage {
    const reported = this.#reported;
    const details = fieldsOf(reported.prompt_tokens_details ?? reported.input_tokens_details);
    // Anthropic counts cached tokens beside the input, and OpenAI within it.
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

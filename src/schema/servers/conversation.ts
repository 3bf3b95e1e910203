import { request as http, type IncomingMessage } from "node:http";
import { request as https } from "node:https";
import { SYSTEM_CLOCK } from "../../base/clock.js";
import type { ErrorCode } from "../../base/error-codes.js";
import { errorCode, errorMessage, LoricaError } from "../../base/errors.js";
import { redactText } from "../../base/secrets.js";
import { readAtMost } from "../../base/streams.js";
import { retryAfterMs } from "../../base/uploader.js";
import { ContextSize } from "./context-size.js";
import type { GenerateConfig, ServerEndpoint } from "./options.js";
import { asFields, type ChatReply, readServerError } from "./protocols.js";
import { type ChatMessage, GenerateError, type TokenUsage } from "./types.js";
import type { SchemaVariant } from "./variants.js";

const REQUEST_BYTES_MAX = 32 << 20;
const ANSWER_BYTES_MAX = 8 << 20;
const QUOTED_CHARACTERS_MAX = 400;
/** Only this much of a text is searched for secrets, because redacting megabytes would take seconds. */
const SEARCHED_CHARACTERS_MAX = 20_000;
const BYTES_PER_TOKEN = 4;
/** Shorter parts of a URL are taken to be routes and settings. Redacting them would garble every message. */
const SECRET_CHARACTERS_MIN = 12;
/** The statuses that can mean a rejected schema. llama.cpp and Ollama answer some schemas with 500. */
const SCHEMA_STATUSES = [400, 422, 500];
/**
 * Matches errors about the schema. "parse input" is here because llama.cpp ignores a grammar that it cannot
 * read, and then fails to parse the model's output.
 */
const ABOUT_SCHEMA = /schema|grammar|format|sampler|structured|guided|regex|parse input/i;
const ABOUT_CONTEXT = /exceeds the context length/i;
/** The statuses that mean "too many requests" or "overloaded". The server has done no work, so a retry is safe. */
const BUSY_STATUSES = [429, 503, 529];
/** OpenAI also answers 429 when the account has no credit, which waiting does not change. */
const NO_CREDIT = /insufficient_quota/;
const RETRY_PAUSES_MS = [250, 1000, 2000, 4000, 8000, 16_000, 32_000];

interface ServerAnswer {
  readonly status: number;
  readonly text: string;
  readonly retryAfterMs: number;
}

/**
 * Sends the requests of one `generateJson` call. It remembers which schema variant the server accepts, and
 * adds up the tokens used.
 */
export class ServerConversation {
  usage: TokenUsage = { input: 0, output: 0, cacheRead: 0 };
  rejection: string | undefined;
  #variants: readonly SchemaVariant[];
  readonly #context: ContextSize | undefined;

  constructor(
    private readonly config: GenerateConfig,
    variants: readonly SchemaVariant[],
  ) {
    this.#variants = variants;
    const { protocol, chat, endpoint } = config;
    if (protocol.canSizeContext?.(chat))
      this.#context = new ContextSize(`${endpoint.url.host} ${chat.model}`);
  }

  /**
   * Sends the user's messages followed by `corrections`. If the server rejects the schema, it retries with
   * the next variant, and if its context is too small, with a larger one.
   */
  async ask(corrections: readonly ChatMessage[]): Promise<{ reply: ChatReply; variant: SchemaVariant }> {
    const { protocol, chat } = this.config;
    const [variant, ...looser] = this.#variants as [SchemaVariant, ...SchemaVariant[]];
    const messages = [...chat.messages, ...corrections];
    const contextTokens = this.#context?.tokens;
    const request = Buffer.from(
      JSON.stringify(protocol.request({ ...chat, messages, contextTokens }, variant)),
    );
    const { status, text } = await this.#exchangeWhenReady(request);
    const body = asFields(tryParseJson(text));
    if (status >= 300) {
      const serverError = readServerError(body) ?? "";
      if (ABOUT_CONTEXT.test(serverError)) {
        // No token is shorter than a byte, so a context of that many tokens holds any prompt.
        const likely = request.length / BYTES_PER_TOKEN + chat.maxTokens;
        if (this.#context?.grow(contextTokens, likely, request.length + chat.maxTokens))
          return this.ask(corrections);
        this.#context?.reset();
        const hint = `shorten the prompt, or ${this.#context ? "use a model with a longer context" : "raise num_ctx"}`;
        throw this.failure("SERVER_REJECTED", "the prompt does not fit the model's context", hint, status);
      }
      if (looser.length === 0 || !SCHEMA_STATUSES.includes(status) || !ABOUT_SCHEMA.test(serverError))
        throw this.#rejected(status, serverError);
      [this.#variants, this.rejection] = [looser, this.quote(serverError)];
      return this.ask(corrections);
    }
    const reply = protocol.read(body);
    this.#addUsage(reply?.usage ?? this.#estimate(request));
    // An answer that was cut off before its limit ran out of context.
    if (reply?.isCutOff && reply.usage && reply.usage.output < chat.maxTokens) {
      const needed = reply.usage.input + chat.maxTokens;
      if (this.#context?.grow(contextTokens, needed, needed)) return this.ask(corrections);
    }
    if (reply) return { reply, variant };
    const serverError = this.quote(readServerError(body) ?? "it is not a chat response");
    throw this.failure(
      "SERVER_MALFORMED",
      `its answer cannot be read: ${serverError}`,
      "check server and url",
    );
  }

  /** Builds an error that names only the host, because the rest of a URL often holds a key. */
  failure(code: ErrorCode, problem: string, hint?: string, status?: number): GenerateError {
    const error = new LoricaError(code, `${this.config.endpoint.url.host}: ${problem}`, hint);
    return new GenerateError(error, this.usage, status);
  }

  /**
   * Prepares text from a server or a model for an error message: secrets are redacted, and it becomes one
   * short line.
   */
  quote(text: string): string {
    const { key = "", url } = this.config.endpoint;
    const parts = [...(url.pathname + url.search).split(/[/?&=]/), ...url.searchParams.values()];
    const inUrl = parts.filter(({ length }) => length >= SECRET_CHARACTERS_MIN);
    // Cut between words, because redaction would not recognise half of a key.
    const end =
      text.length > SEARCHED_CHARACTERS_MAX
        ? text.lastIndexOf(" ", SEARCHED_CHARACTERS_MAX) + 1
        : text.length;
    const line = redactText(text.slice(0, end), [key, ...inUrl]).replace(/[\s\p{Cc}\p{Cf}]+/gu, " ");
    const isWhole = end === text.length && line.length <= QUOTED_CHARACTERS_MAX;
    return (isWhole ? line.trim() : `${line.slice(0, QUOTED_CHARACTERS_MAX)}…`).toWellFormed();
  }

  /** Retries while the server is busy. The pauses add up to at most the timeout of one request. */
  async #exchangeWhenReady(body: Buffer): Promise<ServerAnswer> {
    const { timeoutMs, signal } = this.config.endpoint;
    let waitedMs = 0;
    for (const leastMs of RETRY_PAUSES_MS) {
      const answer = await this.#exchange(body);
      const pauseMs = Math.max(leastMs, answer.retryAfterMs);
      waitedMs += pauseMs;
      if (!BUSY_STATUSES.includes(answer.status) || NO_CREDIT.test(answer.text) || waitedMs > timeoutMs)
        return answer;
      await SYSTEM_CLOCK.sleep(pauseMs, signal).catch(() => {
        throw this.failure("ABORTED", "the call was aborted");
      });
    }
    return this.#exchange(body);
  }

  async #exchange(body: Buffer): Promise<ServerAnswer> {
    const { endpoint } = this.config;
    if (body.length > REQUEST_BYTES_MAX)
      throw this.failure("USAGE", `the request is over the limit of ${REQUEST_BYTES_MAX} bytes`);
    const timeout = AbortSignal.timeout(endpoint.timeoutMs);
    let wasSent = false;
    try {
      const signal = AbortSignal.any(endpoint.signal ? [endpoint.signal, timeout] : [timeout]);
      const response = await post(endpoint, body, signal, () => {
        wasSent = true;
      });
      return {
        status: response.statusCode ?? 0,
        text: String(await readAtMost(response, ANSWER_BYTES_MAX)),
        retryAfterMs: retryAfterMs(response.headers["retry-after"]),
      };
    } catch (error) {
      if (wasSent) this.#addUsage(this.#estimate(body));
      if (endpoint.signal?.aborted) throw this.failure("ABORTED", "the call was aborted");
      if (timeout.aborted)
        throw this.failure("SERVER_TIMEOUT", `no answer in ${endpoint.timeoutMs} ms`, "raise timeoutMs");
      const reason = this.quote(errorMessage(error) || String(errorCode(error)));
      throw wasSent
        ? this.failure("SERVER_MALFORMED", `its answer cannot be read: ${reason}`)
        : this.failure(
            "SERVER_UNREACHABLE",
            `it cannot be reached: ${reason}`,
            "start the server, or check url",
          );
    }
  }

  #rejected(status: number, serverError: string): GenerateError {
    const rejected = (problem: string, hint?: string): GenerateError =>
      this.failure("SERVER_REJECTED", `HTTP ${status}${problem && `: ${problem}`}`, hint, status);
    if (status < 400) return rejected("a redirect is not followed", "give the final URL");
    // Do not quote the server here: OpenAI's message includes both ends of a wrong key.
    if (status === 401)
      return rejected(
        this.config.endpoint.key ? "the key was rejected" : "a key is required",
        "pass `key`, or set LORICA_MODEL_KEY for a lorica command",
      );
    return rejected(this.quote(serverError), status === 404 ? "check server, url and model" : undefined);
  }

  #estimate(request: Buffer): TokenUsage {
    const input = Math.ceil(request.length / BYTES_PER_TOKEN);
    return { input, output: this.config.chat.maxTokens, cacheRead: 0, estimated: true };
  }

  #addUsage(more: TokenUsage): void {
    const { input, output, cacheRead } = this.usage;
    const sums = {
      input: input + more.input,
      output: output + more.output,
      cacheRead: cacheRead + more.cacheRead,
    };
    this.usage = { ...this.usage, ...more, ...sums };
  }
}

/**
 * Sends a POST, and follows no redirects. It avoids `fetch`, which times out after five minutes regardless of
 * its signal.
 */
function post(
  { url, key }: ServerEndpoint,
  body: Buffer,
  signal: AbortSignal,
  onSent: () => void,
): Promise<IncomingMessage> {
  signal.throwIfAborted();
  const headers = {
    "content-type": "application/json",
    connection: "close",
    ...(key && { authorization: `Bearer ${key}` }),
  };
  const request = (url.protocol === "https:" ? https : http)(url, { method: "POST", headers, signal });
  return new Promise((resolve, reject) => {
    // After status 101, Node emits neither a response nor an error, and ignores the signal.
    request.on("close", () => reject(new Error("the connection was closed")));
    request.on("error", reject).on("response", resolve).on("finish", onSent).end(body);
  });
}

function tryParseJson(text: string): unknown {
  try {
    return JSON.parse(text);
  } catch {
    return undefined;
  }
}

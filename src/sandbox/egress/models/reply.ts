// The response that an agent gets to one request. Several of the model's answers may be written to it.
import { once } from "node:events";
import type { IncomingMessage, ServerResponse } from "node:http";
import { maskSecrets, relayResponse, setResponseHeaders } from "../routes/forward.js";
import { Refused } from "../routes/outcome.js";
import type { CredentialRoute } from "../routes/route.js";
import type { ModelRequest } from "./request.js";

export interface ReplyParts {
  readonly route: CredentialRoute;
  readonly request: ModelRequest;
  readonly response: ServerResponse;
  /** Aborted if the agent disconnects, or may no longer use the route. */
  readonly signal: AbortSignal;
}

export class Reply {
  /** Undefined until the first answer has begun. */
  isStream: boolean | undefined;
  #isSilent = false;

  constructor(private readonly parts: ReplyParts) {}

  /**
   * Starts on an answer, and returns its body. Its first character decides whether it is a stream, because not
   * every server declares that.
   */
  async begin(upstream: IncomingMessage): Promise<AsyncIterable<Buffer>> {
    const { route, request, response } = this.parts;
    if (!response.headersSent) setResponseHeaders(route, upstream, response, false);
    if (request.isStreamed) response.flushHeaders();
    const rest: AsyncIterableIterator<Buffer> = upstream[Symbol.asyncIterator]();
    let first = await rest.next();
    const seen: Buffer[] = [];
    for (; !first.done && String(first.value).trim() === ""; first = await rest.next()) {
      if (response.headersSent) await this.send(first.value);
      else seen.push(first.value);
    }
    if (!first.done) seen.push(first.value);
    const isStream = !first.done && !/^\s*[{[]/.test(first.value.toString());
    this.isStream ??= isStream;
    if (isStream !== this.isStream) throw new Error("the upstream changed the form of its answer");
    return (async function* (): AsyncIterable<Buffer> {
      yield* seen;
      yield* rest;
    })();
  }

  /** Each piece must be made of whole events, so that the secret cannot be split between two of them. */
  async send(bytes: Buffer): Promise<void> {
    const { route, response, signal } = this.parts;
    if (bytes.length === 0 || signal.aborted) return;
    this.#isSilent = false;
    if (!response.write(maskSecrets(route, bytes))) await once(response, "drain", { signal }).catch(() => {});
  }

  /** Call it at intervals. It writes to a stream that has had nothing since the last call. */
  keepAlive(): void {
    const { request, response, signal } = this.parts;
    if (this.isStream && this.#isSilent && !signal.aborted) response.write(request.api.keepAlive);
    this.#isSilent = true;
  }

  /** Passes on the upstream's error. Throws `Refused` if the response has already begun. */
  async relayError(upstream: IncomingMessage, code: number): Promise<void> {
    const { route, response } = this.parts;
    if (!response.headersSent) return relayResponse(route, upstream, response);
    upstream.destroy();
    throw new Refused(
      code,
      `The model's server answered HTTP ${code} when it was told of a refused tool call.`,
    );
  }

  /** Writes a refusal into a stream that has begun. Any other error is thrown again. */
  fail(error: unknown): void {
    const { request, response, signal } = this.parts;
    if (!this.isStream || signal.aborted || !(error instanceof Refused)) throw error;
    response.write(request.api.formatError(error.message, error.status));
  }
}

import { createServer, type IncomingMessage, type ServerResponse } from "node:http";
import type { Readable } from "node:stream";
import type { Clock } from "../../../base/clock.js";
import { errorMessage } from "../../../base/errors.js";
import { isModelKind } from "../../../policy/constitution/model.js";
import type { Usage } from "../../../record/events.js";
import type { NetworkAccess } from "../access.js";
import type { EndpointHandler, NetworkRecorder } from "../egress.js";
import { type LeakScanner, maskDecoysInToolResults } from "../leaks.js";
import { type MessageRecorder, ModelExchange, type ToolGate } from "../models/exchange.js";
import { HiddenTurns } from "../models/hidden-turns.js";
import { type ModelRequest, modelApiAt, readModelRequest, withoutVendorTools } from "../models/request.js";
import { relayResponse, sendUpstream } from "./forward.js";
import { failureOf, Refused, type RouteOutcome, type RoutePermit } from "./outcome.js";
import { type CredentialRoute, decodeUnambiguousPath } from "./route.js";

const REQUESTS_MAX = 256;
const PROMPT_BYTES_MAX = 32 << 20;
const BUFFERED_BYTES_MAX = 128 << 20;
const TARGET_CHARACTERS_MAX = 500;

/** A request that needs the gate's verdict. */
export interface RouteCall {
  readonly route: string;
  /** The method and the path. */
  readonly request: string;
  readonly model:
    | { readonly model: string; readonly upstream: string; readonly usage: Usage; readonly prompt: Buffer }
    | undefined;
}

type Admission = RoutePermit | { readonly refused: string; readonly mayRetry: boolean };

/** One request from the agent. */
interface Call {
  readonly route: CredentialRoute;
  readonly request: IncomingMessage;
  readonly response: ServerResponse;
  readonly signal: AbortSignal;
}

interface RouteParts {
  readonly access: NetworkAccess;
  readonly record: NetworkRecorder;
  readonly leaks: LeakScanner;
  readonly clock: Clock;
  readonly hasBudget: boolean;
  readonly tools: ToolGate;
  readonly messages: MessageRecorder;
  /** Submits a request that may change something to the gate, which seals its intent or refuses it. */
  admit(call: RouteCall): Promise<Admission>;
}

/**
 * The HTTP server behind the credential routes. It forwards only the requests that a route lists. Any request
 * but GET and HEAD is sealed in the ledger before it is sent, and model calls are metered and gated.
 */
export class RouteServer {
  readonly #inFlight = new Map<AbortController, { route: CredentialRoute; done: Promise<void> }>();
  readonly #hiddenTurns = new HiddenTurns();
  #buffered = 0;

  constructor(private readonly parts: RouteParts) {}

  /** Returns the handler for connections to the route's address. */
  createHandler(route: CredentialRoute): EndpointHandler {
    const server = createServer((request, response) => this.#accept(route, request, response));
    return (socket) => server.emit("connection", socket);
  }

  /** Aborts the requests that the containment level no longer permits. */
  restrict(): void {
    for (const [call, { route }] of this.#inFlight)
      if (this.parts.access.containmentRefusal(route.target)) call.abort();
  }

  async close(): Promise<void> {
    for (const call of this.#inFlight.keys()) call.abort();
    await Promise.all(Array.from(this.#inFlight.values(), ({ done }) => done));
  }

  #accept(route: CredentialRoute, request: IncomingMessage, response: ServerResponse): void {
    if (this.#inFlight.size >= REQUESTS_MAX) {
      answerError(response, 429, `Lorica takes at most ${REQUESTS_MAX} requests at once.`);
      return;
    }
    const call = new AbortController();
    response.on("close", () => response.writableFinished || call.abort());
    const done = this.#serve({ route, request, response, signal: call.signal })
      .catch((error) =>
        answerError(response, error instanceof Refused ? error.status : 502, errorMessage(error)),
      )
      .finally(() => this.#inFlight.delete(call));
    this.#inFlight.set(call, { route, done });
  }

  async #serve(call: Call): Promise<void> {
    const { route, request, response } = call;
    const { access, record, leaks } = this.parts;
    const { method = "", url = "" } = request;
    const path = decodeUnambiguousPath(url);
    const event = {
      op: "request",
      ...route.target,
      route: route.name,
      request: `${method} ${(path ?? url.split("?")[0] ?? "").slice(0, TARGET_CHARACTERS_MAX)}`,
    } as const;
    const refuse = (status: number, refused: string, advice = ""): Refused => {
      record.add({ ...event, refused });
      return new Refused(status, `Lorica refused this request: ${refused}.${advice}`);
    };
    await record.waitForCapacity();
    const refusal =
      leaks.refusal([url, ...request.rawHeaders].join("\n"), `a request to ${route.name}`) ??
      access.containmentRefusal(route.target);
    if (refusal) throw refuse(403, refusal);
    if (!path || !route.allows(method, path) || /[?&]_method=/i.test(url)) {
      const listed = route.requests.map((each) => `${each.method} ${each.path}`).join(", ");
      throw refuse(403, route.unlistedReason, ` These pass: ${listed}`);
    }

    const streamed = (): Readable =>
      request.pipe(leaks.filter(route.target.host, (refused) => record.add({ ...event, refused })));
    const api = isModelKind(route.kind) && method === "POST" ? modelApiAt(path) : undefined;
    if (method === "GET" || method === "HEAD") {
      const { code, summary } = await forward(call, streamed());
      record.add({ ...event, ...(code ? { status: code } : { error: summary }) });
    } else if (!api) {
      const permit = await this.#admit({ route: route.name, request: event.request, model: undefined });
      await permit.finish(await forward(call, streamed()));
    } else {
      await this.#withBody(request, refuse, (body) => {
        const model = readModelRequest(api, path, maskDecoysInToolResults(body, leaks));
        if (!model)
          throw refuse(
            400,
            "a model call must be uncompressed JSON, of ordinary shape, that names its model",
          );
        // The upstream keeps working on such a call after it has answered, out of the warden's sight.
        if (model.fields.background === true && (this.parts.hasBudget || this.parts.tools.isRestricted()))
          throw refuse(400, "a background call could not be checked against the budget and the tool policy");
        return this.#callModel(call, event.request, model);
      });
    }
    response.end(); // This comes last, so that the agent's next call is checked against up-to-date usage.
  }

  #callModel({ route, request, response, signal }: Call, name: string, model: ModelRequest): Promise<void> {
    return new ModelExchange({
      route,
      request: withoutVendorTools(model, (tool) => this.parts.tools.isDenied(tool)),
      response,
      signal,
      gate: this.parts.tools,
      messages: this.parts.messages,
      hiddenTurns: this.#hiddenTurns,
      clock: this.parts.clock,
      admit: (prompt, usage) =>
        this.#admit({
          route: route.name,
          request: name,
          model: { model: model.model, upstream: route.upstream.href, usage, prompt },
        }),
      sendUpstream: (body) => sendUpstream(route, request, body, signal),
    }).run();
  }

  /** Seals the call's intent. Throws if the gate refuses it. */
  async #admit(call: RouteCall): Promise<RoutePermit> {
    const admission = await this.parts.admit(call);
    // Clients retry a 429 by themselves, and give up on a 403.
    if ("refused" in admission) throw new Refused(admission.mayRetry ? 429 : 403, admission.refused);
    return admission;
  }

  /** Buffers the request's body for `use`, within the limits for one request and for all of them together. */
  async #withBody(
    request: IncomingMessage,
    refuse: (status: number, why: string) => Refused,
    use: (body: Buffer) => Promise<void>,
  ): Promise<void> {
    const chunks: Buffer[] = [];
    let bytes = 0;
    try {
      for await (const chunk of request.iterator({ destroyOnReturn: false })) {
        chunks.push(chunk);
        bytes += chunk.length;
        this.#buffered += chunk.length;
        if (bytes > PROMPT_BYTES_MAX)
          throw refuse(413, `a model call holds at most ${PROMPT_BYTES_MAX >> 20} MiB`);
        if (this.#buffered > BUFFERED_BYTES_MAX) throw refuse(429, "too many large model calls at once");
      }
      await use(Buffer.concat(chunks.splice(0)));
    } finally {
      this.#buffered -= bytes;
    }
  }
}

/** Forwards the request and relays the response. It never throws: a failure is returned as the outcome. */
async function forward(
  { route, request, response, signal }: Call,
  body: Readable,
): Promise<RouteOutcome & { code?: number }> {
  try {
    const answer = await sendUpstream(route, request, body, signal);
    const code = answer.statusCode ?? 502;
    await relayResponse(route, answer, response);
    return { status: code < 400 ? "success" : "failure", summary: `HTTP ${code}`, code };
  } catch (error) {
    const { outcome, refusal } = failureOf(error, signal);
    answerError(response, refusal.status, refusal.message);
    return outcome;
  }
}

/** Sends an error in the format that the model vendors' client libraries show to their caller. */
function answerError(response: ServerResponse, status: number, message: string): void {
  if (response.headersSent) {
    response.destroy();
    return;
  }
  for (const name of response.getHeaderNames()) response.removeHeader(name);
  response.writeHead(status, { "content-type": "application/json", connection: "close" });
  response.end(JSON.stringify({ type: "error", error: { type: "lorica_refusal", message } }));
}

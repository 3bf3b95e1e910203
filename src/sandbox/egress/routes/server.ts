import { createServer, type IncomingMessage, type ServerResponse } from "node:http";
import type { Readable } from "node:stream";
import { errorCode, errorMessage, LoricaError } from "../../../base/errors.js";
import type { NetworkAccess } from "../access.js";
import type { EndpointHandler, NetworkRecorder } from "../egress.js";
import type { LeakScanner } from "../leaks.js";
import { maskDecoysInToolResults } from "../leaks.js";
import { relayResponse, sendUpstream } from "./forward.js";
import { type CredentialRoute, decodeUnambiguousPath } from "./route.js";
import {
  isModelCall,
  type ModelRequest,
  NO_USAGE,
  readModelRequest,
  type Usage,
  UsageReader,
} from "./usage.js";

const REQUESTS_MAX = 256;
const PROMPT_BYTES_MAX = 32 << 20;
const BUFFERED_BYTES_MAX = 128 << 20;
const TARGET_CHARACTERS_MAX = 500;

/** A request that needs the gate's verdict. */
export interface RouteCall {
  readonly route: string;
  /** The method and the path. */
  readonly request: string;
  readonly model: (Pick<ModelRequest, "model" | "usage"> & { readonly prompt: Buffer }) | undefined;
}

interface RouteOutcome {
  readonly status: "success" | "failure" | "cancelled";
  readonly summary: string;
  readonly usage?: Usage | undefined;
}

type Admission =
  { finish(outcome: RouteOutcome): Promise<void> } | { readonly refused: string; readonly mayRetry: boolean };

interface RouteParts {
  readonly access: NetworkAccess;
  readonly record: NetworkRecorder;
  readonly leaks: LeakScanner;
  readonly hasBudget: boolean;
  /** Submits a request that may change something to the gate, which seals its intent or refuses it. */
  admit(call: RouteCall): Promise<Admission>;
}

class Refused extends Error {
  constructor(
    readonly status: number,
    message: string,
  ) {
    super(message);
  }
}

/**
 * The HTTP server behind the credential routes. It forwards only the requests that a route lists. Any request
 * but GET and HEAD is sealed in the ledger before it is sent, and model calls are metered.
 */
export class RouteServer {
  readonly #inFlight = new Map<AbortController, { route: CredentialRoute; done: Promise<void> }>();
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
    const done = this.#serve(route, request, response, call.signal)
      .catch((error) =>
        answerError(response, error instanceof Refused ? error.status : 502, errorMessage(error)),
      )
      .finally(() => this.#inFlight.delete(call));
    this.#inFlight.set(call, { route, done });
  }

  async #serve(
    route: CredentialRoute,
    request: IncomingMessage,
    response: ServerResponse,
    signal: AbortSignal,
  ): Promise<void> {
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

    const exchange = (
      body: Buffer | Readable,
      model?: ModelRequest,
    ): Promise<RouteOutcome & { code?: number }> =>
      this.#exchange({ route, request, response, signal }, body, model);
    const streamed = (): Readable =>
      request.pipe(leaks.filter(route.target.host, (refused) => record.add({ ...event, refused })));
    if (method === "GET" || method === "HEAD") {
      const { code, summary } = await exchange(streamed());
      record.add({ ...event, ...(code ? { status: code } : { error: summary }) });
    } else if (!isModelCall(route.kind, method, path)) {
      await this.#sealed({ route: route.name, request: event.request, model: undefined }, () =>
        exchange(streamed()),
      );
    } else {
      await this.#withBody(request, refuse, (body) => {
        const prompt = maskDecoysInToolResults(body, leaks);
        const model = readModelRequest(path, prompt);
        if (!model)
          throw refuse(
            400,
            "a model call must be uncompressed JSON, of ordinary shape, that names its model",
          );
        if (model.isDetached && this.parts.hasBudget)
          throw refuse(400, "a background call could not be counted against the budget");
        const call = {
          route: route.name,
          request: event.request,
          model: { model: model.model, usage: model.usage, prompt },
        };
        return this.#sealed(call, () => exchange(model.body, model));
      });
    }
    response.end(); // This comes last, so that the agent's next call is checked against up-to-date usage.
  }

  /** Seals the call's intent, performs it, and seals its outcome. */
  async #sealed(call: RouteCall, act: () => Promise<RouteOutcome>): Promise<void> {
    const admission = await this.parts.admit(call);
    // Clients retry a 429 by themselves, and give up on a 403.
    if ("refused" in admission) throw new Refused(admission.mayRetry ? 429 : 403, admission.refused);
    await admission.finish(await act());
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

  /** Forwards the request and relays the response. It never throws: a failure is returned as the outcome. */
  async #exchange(
    {
      route,
      request,
      response,
      signal,
    }: { route: CredentialRoute; request: IncomingMessage; response: ServerResponse; signal: AbortSignal },
    body: Buffer | Readable,
    model: ModelRequest | undefined,
  ): Promise<RouteOutcome & { code?: number }> {
    let reader: UsageReader | undefined;
    try {
      const answer = await sendUpstream(route, request, body, signal);
      const code = answer.statusCode ?? 502;
      const isStream = answer.headers["content-type"]?.startsWith("text/event-stream") ?? false;
      reader = model && code < 300 ? new UsageReader(model, isStream) : undefined;
      await relayResponse(route, answer, response, reader);
      return {
        status: code < 400 ? "success" : "failure",
        summary: `HTTP ${code}`,
        code,
        usage: reader?.usage ?? NO_USAGE,
      };
    } catch (error) {
      const cause = error instanceof LoricaError ? error.message : (errorCode(error) ?? errorMessage(error));
      const wasCut = signal.aborted;
      // Clients retry after a 502, which is pointless for a refused login, since only the user can fix that.
      const status = errorCode(error) === "LOGIN_REFUSED" ? 403 : 502;
      answerError(response, status, `Lorica could not complete this request: ${cause}.`);
      // An upstream keeps working, and charging, after its caller has disconnected.
      const usage = reader?.usage ?? (wasCut ? model?.usage : NO_USAGE);
      return { status: wasCut ? "cancelled" : "failure", summary: wasCut ? "cut off" : cause, usage };
    }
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

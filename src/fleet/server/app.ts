// Turns the route table into an HTTP app. Every request passes the same steps: identify the caller, apply the
// rate limits, check the membership, validate the input, and run the handler.
import type { TLSSocket } from "node:tls";
import type { HttpBindings } from "@hono/node-server";
import { type Context, Hono } from "hono";
import { z } from "zod";
import { errorMessage, LoricaError } from "../../base/errors.js";
import { identifyCaller, rateLimitAccount, requireMember } from "./callers.js";
import { PEER_PATH } from "./peers.js";
import { RetryLater } from "./rate-limiter.js";
import { isText, type OverseerServices, type Route } from "./route.js";
import { SizeConflict } from "./witness.js";

/** The default limit on a body. It is small because JSON is parsed on the same thread that grants leases. */
const BODY_BYTES_MAX = 64 << 10;

/** The HTTP status for each error code. Any other error is logged, and sent as a 500 without its details. */
const STATUSES: Record<string, number> = {
  REQUEST_INVALID: 400,
  QUERY_INVALID: 400,
  URI_INVALID: 400,
  CHECKPOINT_INVALID: 400,
  POLICY_INVALID: 400,
  FLEET_REFUSED: 403,
  FLEET_UNATTESTED: 403,
  ROLE_REFUSED: 403,
  QUOTE_REFUSED: 403,
  CHECKPOINT_UNSIGNED: 403,
  NOT_FOUND: 404,
  CHAIN_MOVED: 409,
  CHAIN_TAKEN: 409,
  RECORD_AMBIGUOUS: 409,
  REQUEST_TOO_LARGE: 413,
  LIMIT_REACHED: 413,
  RECORD_REJECTED: 422,
  CHAIN_FORKED: 422,
  CHAIN_UNEQUAL: 422,
  TOO_MANY_REQUESTS: 429,
  RATE_LIMITED: 429,
  QUOTA_REACHED: 429,
  OVERSEER_BUSY: 503,
  KEYS_RETIRED: 503,
  LEDGER_STORAGE: 503,
};

type RequestContext = Context<{ Bindings: HttpBindings }>;

export function createApp(
  routes: readonly Route[],
  services: OverseerServices,
): Hono<{ Bindings: HttpBindings }> {
  const app = new Hono<{ Bindings: HttpBindings }>();
  for (const route of routes) {
    app.on(route.method, route.path.replace(/\{(\w+)\}/g, ":$1"), async (context) => {
      const began = performance.now();
      const response = await handleRequest(context, route, services).catch((error) =>
        errorResponse(error, services),
      );
      const labels = { route: `${route.method} ${route.path}` };
      services.metrics.add("requests_total", 1, { ...labels, status: response.status });
      services.metrics.add("request_seconds_total", (performance.now() - began) / 1000, labels);
      return response;
    });
  }
  app.post(PEER_PATH, ({ req: request, env }) =>
    services.peers
      .answer(env.incoming.socket as TLSSocket, () => request.json())
      .then(
        (reply) => respond(200, "application/json", JSON.stringify(reply)),
        (error) => errorResponse(error, services),
      ),
  );
  return app.notFound(() =>
    errorResponse(
      new LoricaError("NOT_FOUND", "there is no such route", "/openapi.json lists them"),
      services,
    ),
  );
}

async function handleRequest(
  { req: request, env }: RequestContext,
  route: Route,
  services: OverseerServices,
): Promise<Response> {
  // A browser that has a member's certificate would present it for requests from any site's page.
  if (request.header("origin")) throw new LoricaError("FLEET_REFUSED", "a web page cannot call this");
  const caller = identifyCaller(env.incoming.socket as TLSSocket, route, services.secrets.domain);
  const [bytes, bytesMax] = [
    Number(request.header("content-length") ?? 0),
    route.bodyBytesMax ?? BODY_BYTES_MAX,
  ];
  if (request.header("transfer-encoding"))
    throw new LoricaError("REQUEST_INVALID", "a body needs a Content-Length");
  if (bytes > bytesMax)
    throw new LoricaError("REQUEST_TOO_LARGE", `the body is over the limit of ${bytesMax} bytes`);
  const cost = { account: rateLimitAccount(caller, services), tenant: caller.tenant, route, bytes };
  const result = await services.limiter.admit(cost, async () => {
    await requireMember(caller, route, services);
    const input = validate(
      route.input ?? z.strictObject({}),
      { ...request.query(), ...request.param() },
      "the URL",
    );
    const text = route.body && String(Buffer.from(await request.arrayBuffer().catch(throwIncompleteBody)));
    // Check again, or an operator could begin a request and send its body after being removed.
    if (route.body && caller.role === "operator") await requireMember(caller, route, services);
    const body =
      route.body && validate(route.body, isText(route.body) ? text : parseBody(text ?? ""), "the body");
    return route.handle({ caller, input, body, disconnected: request.raw.signal }, services);
  });
  return respond(
    200,
    isText(route.answer) ? "text/plain; charset=utf-8" : "application/json",
    typeof result === "string" ? result : JSON.stringify(result),
  );
}

function throwIncompleteBody(): never {
  throw new LoricaError("REQUEST_INVALID", "the connection closed before the whole body arrived");
}

function parseBody(body: string): unknown {
  try {
    return JSON.parse(body);
  } catch {
    throw new LoricaError("REQUEST_INVALID", "the body is not JSON");
  }
}

function validate(schema: z.ZodType, value: unknown, where: string): unknown {
  const { success, data, error } = schema.safeParse(value);
  if (success) return data;
  const [{ path = [], message = "" } = {}] = error.issues;
  throw new LoricaError(
    "REQUEST_INVALID",
    `in ${where}${path.length > 0 ? `, ${path.join(".")}` : ""}: ${message}`.slice(0, 500),
  );
}

function errorResponse(error: unknown, { onNote }: OverseerServices): Response {
  if (error instanceof SizeConflict) return respond(409, "text/x.tlog.size", `${error.size}\n`);
  const status = (error instanceof LoricaError && STATUSES[error.code]) || 500;
  if (status === 500) onNote(`a request failed: ${errorMessage(error)}`);
  const { code, message, hint } =
    status === 500
      ? new LoricaError("OVERSEER_FAILED", "the overseer failed; its log says why")
      : (error as LoricaError);
  const response = respond(status, "application/json", JSON.stringify({ code, message, hint }));
  if (error instanceof RetryLater) response.headers.set("retry-after", String(error.seconds));
  return response;
}

function respond(status: number, type: string, body: string): Response {
  return new Response(body, {
    status,
    headers: { "content-type": type, "x-content-type-options": "nosniff", "cache-control": "no-store" },
  });
}

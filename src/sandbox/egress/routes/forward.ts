// Forwards a request to a credential route's upstream with the real secret, and keeps that secret out of the
// response.
import { once } from "node:events";
import http, {
  type IncomingHttpHeaders,
  type IncomingMessage,
  type OutgoingHttpHeaders,
  type ServerResponse,
} from "node:http";
import https from "node:https";
import type { Readable, Transform } from "node:stream";
import { pipeline } from "node:stream/promises";
import { isDeepStrictEqual } from "node:util";
import { StreamReplacer } from "./replacer.js";
import type { CredentialRoute } from "./route.js";

const HOP_BY_HOP = /^(?:connection|keep-alive|te|trailer|transfer-encoding|upgrade|proxy-.*)$/;
/**
 * Request headers that are dropped: other credentials, overrides of the method, path or host, and ranges,
 * which could fetch the secret in pieces too small to be recognised.
 */
const NOT_FORWARDED =
  /^(?:host|expect|authorization|cookie|(?:x-(?:goog-)?)?api-key|(?:if-)?range|forwarded|x-(?:forwarded-.*|(?:http-)?method.*|original-.*|rewrite-url|host))$/;
const NOT_RETURNED = /^(?:set-cookie|www-authenticate|alt-svc|strict-transport-security)$/;

function without(headers: IncomingHttpHeaders, unwanted: RegExp): OutgoingHttpHeaders {
  // Some servers read an underscore in a header's name as a dash.
  const isWanted = (name: string): boolean =>
    ![HOP_BY_HOP, unwanted].some((pattern) => pattern.test(name.replaceAll("_", "-")));
  return Object.fromEntries(Object.entries(headers).filter(([name]) => isWanted(name)));
}

/**
 * Forwards the agent's request with the real secret. After a 401 it retries once, if the body is buffered and
 * the login could be renewed.
 */
export async function sendUpstream(
  route: CredentialRoute,
  request: IncomingMessage,
  body: Buffer | Readable,
  signal: AbortSignal,
): Promise<IncomingMessage> {
  const login = await route.login.headers();
  const answer = await send(route, request, login, body, signal);
  if (answer.statusCode !== 401 || !Buffer.isBuffer(body)) return answer;
  const renewed = await route.login.headers(login).catch((error) => {
    answer.destroy();
    throw error;
  });
  if (isDeepStrictEqual(renewed, login)) return answer;
  answer.destroy();
  return send(route, request, renewed, body, signal);
}

/**
 * Sends one request. Node's client never follows a redirect, so the secret goes only to the route's upstream.
 */
async function send(
  route: CredentialRoute,
  request: IncomingMessage,
  login: OutgoingHttpHeaders,
  body: Buffer | Readable,
  signal: AbortSignal,
): Promise<IncomingMessage> {
  const headers = { ...without(request.headers, NOT_FORWARDED), ...login };
  headers["accept-encoding"] = "identity"; // The secret could not be found in a compressed response.
  if (Buffer.isBuffer(body)) headers["content-length"] = body.length;
  // Node does not frame the body of a GET by itself, and the upstream would read it as a second request.
  else if (request.headers["transfer-encoding"]) headers["transfer-encoding"] = "chunked";
  const client = route.upstream.protocol === "https:" ? https : http;
  const outgoing = client.request(route.upstream, {
    method: request.method,
    path: request.url,
    headers,
    signal,
  });
  outgoing.on("error", () => {}); // Once the response has begun, its stream reports the error.
  if (Buffer.isBuffer(body)) outgoing.end(body);
  else pipeline(body, outgoing).catch(() => {});
  const [answer] = (await once(outgoing, "response")) as [IncomingMessage];
  if ((answer.headers["content-encoding"] ?? "identity") === "identity") return answer;
  answer.destroy();
  throw new Error("the upstream compressed its answer, which could then not be checked for the secret");
}

/**
 * Streams the response back to the agent with the secret masked. Upstream URLs in a redirect or a PyPI index
 * are rewritten to the route's address.
 */
export async function relayResponse(
  route: CredentialRoute,
  answer: IncomingMessage,
  response: ServerResponse,
  reader?: Transform,
): Promise<void> {
  // Each mask is as long as its secret, so that lengths and offsets stay valid.
  const masks = route.secrets.map((secret) => [secret, "*".repeat(secret.length)] as const);
  const toLocalUrl = [`${route.upstream.origin}/`, `http://${route.localAddress}/`] as const;
  const isIndex = route.kind === "pypi" && /html|json/.test(answer.headers["content-type"] ?? "");
  const replacer = new StreamReplacer(isIndex ? [...masks, toLocalUrl] : masks);

  for (const [name, value] of Object.entries(without(answer.headers, NOT_RETURNED))) {
    if (name === "content-length" && (isIndex || reader)) continue;
    const text = replacer.replace([value].flat().join(", "));
    response.setHeader(
      name,
      name === "location" && text.startsWith(toLocalUrl[0]) ? text.replace(...toLocalUrl) : text,
    );
  }
  response.writeHead(answer.statusCode ?? 502).flushHeaders();
  await pipeline([answer, ...(reader ? [reader] : []), replacer, response], { end: false });
}

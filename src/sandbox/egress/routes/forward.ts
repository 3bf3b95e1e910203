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
import type { Readable } from "node:stream";
import { pipeline } from "node:stream/promises";
import { isDeepStrictEqual } from "node:util";
import { type Replacement, replaceEach, StreamReplacer } from "./replacer.js";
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
    path: route.kind === "gemini" ? withoutKeyParameter(request.url ?? "") : request.url,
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

/** Some Gemini clients send their key, which is the placeholder, in the query. */
function withoutKeyParameter(target: string): string {
  return target.replace(/(?<=[?&])key=[^&]*&?/g, "").replace(/[?&]$/, "");
}

/** Streams the response back to the agent with the secret masked. */
export async function relayResponse(
  route: CredentialRoute,
  answer: IncomingMessage,
  response: ServerResponse,
): Promise<void> {
  // The links in a PyPI index are rewritten to the route's address.
  const isIndex = route.kind === "pypi" && /html|json/.test(answer.headers["content-type"] ?? "");
  setResponseHeaders(route, answer, response, !isIndex);
  response.flushHeaders();
  const replacer = new StreamReplacer([...masksOf(route), ...(isIndex ? [toLocalUrl(route)] : [])]);
  await pipeline([answer, replacer, response], { end: false });
}

/** Copies the upstream's status and headers, with the secret masked. A redirect is pointed at the route. */
export function setResponseHeaders(
  route: CredentialRoute,
  answer: IncomingMessage,
  response: ServerResponse,
  keepsLength: boolean,
): void {
  const [upstreamUrl, localUrl] = toLocalUrl(route);
  response.statusCode = answer.statusCode ?? 502;
  for (const [name, value] of Object.entries(without(answer.headers, NOT_RETURNED))) {
    if (name === "content-length" && !keepsLength) continue;
    const text = replaceEach(masksOf(route), [value].flat().join(", "));
    const isRedirect = name === "location" && text.startsWith(upstreamUrl);
    response.setHeader(name, isRedirect ? localUrl + text.slice(upstreamUrl.length) : text);
  }
}

/** Masks the secret in bytes that cannot hold only a part of it. */
export function maskSecrets(route: CredentialRoute, bytes: Buffer): Buffer {
  return Buffer.from(replaceEach(masksOf(route), bytes.toString("latin1")), "latin1");
}

/** Each mask is as long as its secret, so that lengths and offsets stay valid. */
function masksOf({ secrets }: CredentialRoute): Replacement[] {
  return secrets.map((secret) => [secret, "*".repeat(secret.length)]);
}

function toLocalUrl({ upstream, localAddress }: CredentialRoute): Replacement {
  return [`${upstream.origin}/`, `http://${localAddress}/`];
}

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
import { Replacer } from "./replacer.js";
import type { Route } from "./route.js";

const HOP_BY_HOP = /^(?:connection|keep-alive|te|trailer|transfer-encoding|upgrade|proxy-.*)$/;
/** Other logins, whatever makes a server see another method, path or host, and ways to get an answer in pieces. */
const NOT_FORWARDED =
  /^(?:host|expect|authorization|cookie|(?:x-)?api-key|(?:if-)?range|forwarded|x-(?:forwarded-.*|(?:http-)?method.*|original-.*|rewrite-url|host))$/;
const NOT_RETURNED = /^(?:set-cookie|www-authenticate|alt-svc|strict-transport-security)$/;

function without(headers: IncomingHttpHeaders, unwanted: RegExp): OutgoingHttpHeaders {
  // Some servers read an underscore in a header's name as a dash.
  const isWanted = (name: string): boolean =>
    ![HOP_BY_HOP, unwanted].some((pattern) => pattern.test(name.replaceAll("_", "-")));
  return Object.fromEntries(Object.entries(headers).filter(([name]) => isWanted(name)));
}

/** Sends the agent's request on with the real secret, and once more if that had run out and could be renewed. */
export async function sendUpstream(
  route: Route,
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

/** Node's client never follows a redirect. */
async function send(
  route: Route,
  request: IncomingMessage,
  login: OutgoingHttpHeaders,
  body: Buffer | Readable,
  signal: AbortSignal,
): Promise<IncomingMessage> {
  const headers = { ...without(request.headers, NOT_FORWARDED), ...login };
  headers["accept-encoding"] = "identity"; // Or the secret could come back where it cannot be seen.
  if (Buffer.isBuffer(body)) headers["content-length"] = body.length;
  // Node frames no body of a GET by itself, and the upstream would read it as a second request.
  else if (request.headers["transfer-encoding"]) headers["transfer-encoding"] = "chunked";
  const client = route.upstream.protocol === "https:" ? https : http;
  const outgoing = client.request(route.upstream, {
    method: request.method,
    path: request.url,
    headers,
    signal,
  });
  outgoing.on("error", () => {}); // After the answer has begun, that stream reports it.
  if (Buffer.isBuffer(body)) outgoing.end(body);
  else pipeline(body, outgoing).catch(() => {});
  const [answer] = (await once(outgoing, "response")) as [IncomingMessage];
  if ((answer.headers["content-encoding"] ?? "identity") === "identity") return answer;
  answer.destroy();
  throw new Error("the upstream compressed its answer, which could then not be checked for the secret");
}

/** Passes the answer back as it arrives, without the secret. */
export async function relayAnswer(
  route: Route,
  answer: IncomingMessage,
  response: ServerResponse,
  reader?: Transform,
): Promise<void> {
  // As long as the secret, so that lengths and offsets hold.
  const masks = route.secrets.map((secret) => [secret, "*".repeat(secret.length)] as const);
  const homeward = [`${route.upstream.origin}/`, `http://${route.door}/`] as const;
  const isIndex = route.kind === "pypi" && /html|json/.test(answer.headers["content-type"] ?? "");
  const replacer = new Replacer(isIndex ? [...masks, homeward] : masks);

  for (const [name, value] of Object.entries(without(answer.headers, NOT_RETURNED))) {
    if (name === "content-length" && (isIndex || reader)) continue;
    const text = replacer.replace([value].flat().join(", "));
    response.setHeader(
      name,
      name === "location" && text.startsWith(homeward[0]) ? text.replace(...homeward) : text,
    );
  }
  response.writeHead(answer.statusCode ?? 502).flushHeaders();
  await pipeline([answer, ...(reader ? [reader] : []), replacer, response], { end: false });
}

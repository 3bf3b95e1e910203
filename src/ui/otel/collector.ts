import { once } from "node:events";
import { request as httpRequest, type IncomingMessage } from "node:http";
import { request as httpsRequest } from "node:https";
import { setTimeout as sleep } from "node:timers/promises";
import { gzipSync } from "node:zlib";
import { errorCode, errorMessage, LoricaError } from "../../base/errors.js";
import { readAtMost } from "../../base/streams.js";
import { retryAfterMs } from "../../base/uploader.js";
import { clipped, type Signal } from "./otlp.js";
import { decodeResponse, decodeStatus, encodeRequest, type Rejection } from "./protobuf.js";
import type { Destination } from "./settings.js";

const RETRIED_STATUSES = [429, 502, 503, 504];
const ATTEMPTS = 5;
const FIRST_WAIT_MS = 200;
const WAIT_MS_MAX = 60_000;
const ANSWER_BYTES_MAX = 1 << 20;
const HINTS: Readonly<Record<number, string>> = {
  401: "give its key in OTEL_EXPORTER_OTLP_HEADERS",
  403: "check the key in OTEL_EXPORTER_OTLP_HEADERS",
  404: "leave /v1/traces out of the endpoint; if it takes only traces, set OTEL_METRICS_EXPORTER=none",
  415: "try the other OTEL_EXPORTER_OTLP_PROTOCOL: http/protobuf or http/json",
};

interface Failure {
  readonly reason: string;
  readonly mayPass: boolean;
  readonly waitMs?: number;
  readonly hint?: string | undefined;
}

/** Sends by OTLP/HTTP. It follows no redirect, so nothing goes to a host that the user did not name. */
export class Collector {
  /** The spans and data points that it answered for but did not take. OTLP forbids sending those again. */
  rejected = 0;

  /** With `patience`, it waits for a collector that is down until that is aborted. */
  constructor(
    private readonly destinations: ReadonlyMap<Signal, Destination>,
    private readonly onNote: (note: string) => void,
    private readonly patience?: AbortSignal,
  ) {}

  async send(signal: Signal, request: object): Promise<void> {
    const destination = this.destinations.get(signal) as Destination;
    const { host } = destination.url; // The rest of a URL often holds a key.
    const encoded = destination.isJson ? Buffer.from(JSON.stringify(request)) : encodeRequest(request);
    const body = destination.gzip ? gzipSync(encoded) : encoded;
    for (let attempt = 1; ; attempt++) {
      const answer = await post(destination, body);
      if (!("reason" in answer)) {
        this.rejected += answer.count;
        if (answer.count > 0 || answer.message)
          this.onNote(`${host} rejected ${answer.count} of the ${signal}: ${clipped(answer.message)}`);
        return;
      }
      const { reason, mayPass, hint = "check that it serves OTLP over HTTP, usually on port 4318" } = answer;
      if (!mayPass || (this.patience?.aborted ?? attempt === ATTEMPTS))
        throw new LoricaError(
          "OTEL_COLLECTOR",
          `${host} did not take the ${signal}: ${reason}`,
          `${hint}\nnothing is lost: the same command makes the same spans again`,
        );
      if (this.patience && attempt === 1) this.onNote(`${host}: ${reason}; trying until it answers`);
      const backOffMs = FIRST_WAIT_MS * 2 ** (attempt - 1) * (0.8 + 0.4 * Math.random());
      const waitMs = Math.min(Math.max(backOffMs, answer.waitMs ?? 0), WAIT_MS_MAX);
      await sleep(waitMs, undefined, { signal: this.patience }).catch(() => {});
    }
  }
}

async function post(destination: Destination, body: Uint8Array): Promise<Rejection | Failure> {
  const { url, isJson, gzip, timeoutMs, tls } = destination;
  const headers = {
    "user-agent": "lorica",
    ...destination.headers,
    "content-type": isJson ? "application/json" : "application/x-protobuf",
    ...(gzip && { "content-encoding": "gzip" }),
  };
  const signal = AbortSignal.timeout(timeoutMs);
  try {
    const open = url.protocol === "https:" ? httpsRequest : httpRequest;
    const request = open(url, { method: "POST", headers, signal, ...tls });
    request.on("error", () => {}); // One that comes after the answer's start ends its body.
    const [response] = (await once(request.end(body), "response")) as [IncomingMessage];
    return judge(response, await readAtMost(response, ANSWER_BYTES_MAX));
  } catch (error) {
    if (signal.aborted) return { reason: `no answer in ${timeoutMs} ms`, mayPass: true };
    const code = errorCode(error) ?? "";
    const reason = errorMessage(error) || code;
    return /CERT|SIGNATURE|SSL|TLS/.test(code)
      ? { reason, mayPass: false, hint: "OTEL_EXPORTER_OTLP_CERTIFICATE names a root certificate to trust" }
      : { reason, mayPass: !code.startsWith("HPE_") }; // That is no HTTP/1 at all, as on gRPC's port.
  }
}

function judge({ statusCode = 0, headers }: IncomingMessage, body: Buffer): Rejection | Failure {
  const isTaken = statusCode >= 200 && statusCode < 300;
  const type = headers["content-type"] ?? "";
  if (isTaken && type.includes("html")) return { reason: "it answered with a web page", mayPass: false };
  const said = readAnswer(type, body, isTaken);
  if (isTaken) return said;
  return {
    reason: `it answered with HTTP ${statusCode}${said.message && ` (${clipped(said.message)})`}`,
    mayPass: RETRIED_STATUSES.includes(statusCode),
    waitMs: retryAfterMs(headers["retry-after"]),
    hint: HINTS[statusCode],
  };
}

/** Many servers answer with something other than OTLP's messages, and then the status is all. */
function readAnswer(type: string, body: Buffer, isTaken: boolean): Rejection {
  try {
    if (type.includes("protobuf")) return isTaken ? decodeResponse(body) : decodeStatus(body);
    const { partialSuccess: part, message } = JSON.parse(body.toString());
    return {
      count: Number(part?.rejectedSpans ?? part?.rejectedDataPoints) || 0,
      message: String((isTaken ? part?.errorMessage : message) ?? ""),
    };
  } catch {
    return { count: 0, message: "" };
  }
}

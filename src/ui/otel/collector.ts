import { once } from "node:events";
import { request as httpRequest, type IncomingMessage } from "node:http";
import { request as httpsRequest } from "node:https";
import { setTimeout as sleep } from "node:timers/promises";
import { gzipSync } from "node:zlib";
import { errorCode, errorMessage, LoricaError } from "../../base/errors.js";
import { readAtMost } from "../../base/streams.js";
import { retryAfterMs } from "../../base/uploader.js";
import { type OtelSignal, truncateText } from "./otlp.js";
import { decodeResponse, decodeStatus, encodeRequest, type Rejection } from "./protobuf.js";
import type { OtelDestination } from "./settings.js";

const RETRIED_STATUSES = [429, 502, 503, 504];
const ATTEMPTS = 5;
const FIRST_WAIT_MS = 200;
const WAIT_MS_MAX = 60_000;
const RESPONSE_BYTES_MAX = 1 << 20;
const HINTS: Readonly<Record<number, string>> = {
  401: "give its key in OTEL_EXPORTER_OTLP_HEADERS",
  403: "check the key in OTEL_EXPORTER_OTLP_HEADERS",
  404: "leave /v1/traces out of the endpoint; if it takes only traces, set OTEL_METRICS_EXPORTER=none",
  415: "try the other OTEL_EXPORTER_OTLP_PROTOCOL: http/protobuf or http/json",
};

interface SendFailure {
  readonly reason: string;
  /** True if the failure may be temporary. */
  readonly isRetryable: boolean;
  readonly waitMs?: number;
  readonly hint?: string | undefined;
}

/**
 * An OTLP/HTTP client. It does not follow redirects, so nothing goes to a host that the user did not name.
 */
export class Collector {
  /** The number of spans and data points that the collector rejected. OTLP forbids sending them again. */
  rejected = 0;

  /**
   * Temporary failures are tried `ATTEMPTS` times or, if `retryUntil` is given, until that signal is aborted.
   */
  constructor(
    private readonly destinations: ReadonlyMap<OtelSignal, OtelDestination>,
    private readonly onNote: (note: string) => void,
    private readonly retryUntil?: AbortSignal,
  ) {}

  async send(signal: OtelSignal, request: object): Promise<void> {
    const destination = this.destinations.get(signal) as OtelDestination;
    const { host } = destination.url; // Messages show only the host, as the rest of a URL often contains an API key.
    const encoded = destination.isJson ? Buffer.from(JSON.stringify(request)) : encodeRequest(request);
    const body = destination.gzip ? gzipSync(encoded) : encoded;
    for (let attempt = 1; ; attempt++) {
      const answer = await post(destination, body);
      if (!("reason" in answer)) {
        this.rejected += answer.count;
        if (answer.count > 0 || answer.message)
          this.onNote(`${host} rejected ${answer.count} of the ${signal}: ${truncateText(answer.message)}`);
        return;
      }
      const {
        reason,
        isRetryable,
        hint = "check that it serves OTLP over HTTP, usually on port 4318",
      } = answer;
      if (!isRetryable || (this.retryUntil?.aborted ?? attempt === ATTEMPTS))
        throw new LoricaError(
          "OTEL_COLLECTOR",
          `${host} did not accept the ${signal}: ${reason}`,
          `${hint}\nnothing is lost: running the same command again produces the same spans`,
        );
      if (this.retryUntil && attempt === 1) this.onNote(`${host}: ${reason}; trying until it answers`);
      const backOffMs = FIRST_WAIT_MS * 2 ** (attempt - 1) * (0.8 + 0.4 * Math.random());
      const waitMs = Math.min(Math.max(backOffMs, answer.waitMs ?? 0), WAIT_MS_MAX);
      await sleep(waitMs, undefined, { signal: this.retryUntil }).catch(() => {});
    }
  }
}

async function post(destination: OtelDestination, body: Uint8Array): Promise<Rejection | SendFailure> {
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
    request.on("error", () => {}); // An error after the response has started also ends its body, and is handled there.
    const [response] = (await once(request.end(body), "response")) as [IncomingMessage];
    return classifyResponse(response, await readAtMost(response, RESPONSE_BYTES_MAX));
  } catch (error) {
    if (signal.aborted) return { reason: `no answer in ${timeoutMs} ms`, isRetryable: true };
    const code = errorCode(error) ?? "";
    const reason = errorMessage(error) || code;
    return /CERT|SIGNATURE|SSL|TLS/.test(code)
      ? {
          reason,
          isRetryable: false,
          hint: "OTEL_EXPORTER_OTLP_CERTIFICATE names a root certificate to trust",
        }
      : { reason, isRetryable: !code.startsWith("HPE_") }; // HPE_ means the server does not speak HTTP/1, as on a gRPC port.
  }
}

function classifyResponse(
  { statusCode = 0, headers }: IncomingMessage,
  body: Buffer,
): Rejection | SendFailure {
  const isSuccess = statusCode >= 200 && statusCode < 300;
  const type = headers["content-type"] ?? "";
  if (isSuccess && type.includes("html"))
    return { reason: "it answered with a web page", isRetryable: false };
  const parsed = parseResponseBody(type, body, isSuccess);
  if (isSuccess) return parsed;
  return {
    reason: `it answered with HTTP ${statusCode}${parsed.message && ` (${truncateText(parsed.message)})`}`,
    isRetryable: RETRIED_STATUSES.includes(statusCode),
    waitMs: retryAfterMs(headers["retry-after"]),
    hint: HINTS[statusCode],
  };
}

/** Parses a response body. Many servers do not send OTLP's messages, and then only the status code counts. */
function parseResponseBody(type: string, body: Buffer, isSuccess: boolean): Rejection {
  try {
    if (type.includes("protobuf")) return isSuccess ? decodeResponse(body) : decodeStatus(body);
    const { partialSuccess: part, message } = JSON.parse(body.toString());
    return {
      count: Number(part?.rejectedSpans ?? part?.rejectedDataPoints) || 0,
      message: String((isSuccess ? part?.errorMessage : message) ?? ""),
    };
  } catch {
    return { count: 0, message: "" };
  }
}

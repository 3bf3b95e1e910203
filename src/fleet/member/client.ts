// The HTTPS client for the overseer's API: mutual TLS, failover between overseers, and waiting out rate
// limits.
import { X509Certificate } from "node:crypto";
import type { IncomingMessage } from "node:http";
import { Agent, request } from "node:https";
import { setTimeout as sleep } from "node:timers/promises";
import type { TLSSocket } from "node:tls";
import { isErrorCode } from "../../base/error-codes.js";
import { errorCode, errorMessage, LoricaError } from "../../base/errors.js";
import { parseExactIntegers } from "../../base/exact-json.js";
import { readAtMost } from "../../base/streams.js";
import { type FleetMember, memberId, overseerId, parseMemberId } from "../../policy/orders/names.js";
import { fingerprintOf, keyExchangeOf, type Svid, spiffeIdOf, tlsOptions, validityPeriod } from "./svid.js";

const CONNECT_MS_MAX = 3000;
const IDLE_TIMEOUT_MS = 15_000;
const RATE_LIMIT_WAIT_MS_MAX = 20_000;
const RESPONSE_BYTES_MAX = 128 << 20;

export interface OverseerRequest {
  /** An object is sent as JSON, and a string as plain text. */
  readonly body?: object | string | undefined;
  /** Sends the request only to this overseer, with no failover. */
  readonly url?: string | undefined;
  /** The socket's idle timeout. */
  readonly silenceMs?: number | undefined;
}

export interface OverseerResponse {
  readonly status: number;
  readonly text: string;
  /** The fingerprint of the TLS key of the overseer that responded. */
  readonly peer: string;
  readonly retryAfterSeconds?: number | undefined;
}

/**
 * Connects to whichever of a fleet's overseers responds. It authenticates the server by SPIFFE ID, not by
 * host name.
 */
export class OverseerChannel {
  /** The key exchange group of the last TLS handshake. */
  keyExchange: string | undefined;
  readonly #agent: Agent;
  readonly #closed = new AbortController();
  readonly #peers = new WeakMap<TLSSocket, string>();
  #chosen: Promise<string> | undefined;

  constructor(
    readonly urls: readonly string[],
    svid: Svid,
    domain: string,
  ) {
    this.#agent = new Agent({
      ...tlsOptions(svid),
      keepAlive: true,
      maxCachedSessions: 0, // A resumed session presents no certificate.
      rejectUnauthorized: true, // Overrides NODE_TLS_REJECT_UNAUTHORIZED.
      checkServerIdentity: (_host, { raw }) =>
        spiffeIdOf(new X509Certificate(raw)) === overseerId(domain)
          ? undefined
          : new Error(`it is not ${overseerId(domain)}`),
    });
  }

  /** Returns the parsed JSON of a successful response. Otherwise throws the error that the overseer sent. */
  async call<Result>(method: string, path: string, call: OverseerRequest = {}): Promise<Result> {
    return parseOverseerResult(await this.send(method, path, call));
  }

  /**
   * Sends a request, and retries it once if the overseer fails. An overseer can fail after acting but before
   * responding, so every request must be safe to send twice.
   */
  async send(method: string, path: string, call: OverseerRequest = {}): Promise<OverseerResponse> {
    if (call.url) return this.#exchange(call.url, method, path, call);
    const chosen = this.choose();
    try {
      return await this.#exchange(await chosen, method, path, call);
    } catch (error) {
      if (this.#chosen === chosen) this.#chosen = undefined;
      await chosen.catch(() => Promise.reject(error));
      return this.#exchange(await this.choose(), method, path, call);
    }
  }

  /**
   * Returns the URL of the first overseer to pass a health check, so that an unreachable one causes no delay.
   */
  choose(): Promise<string> {
    const [only, ...others] = this.urls;
    if (only && others.length === 0) return Promise.resolve(only);
    this.#chosen ??= Promise.any(
      this.urls.map((url) => this.#exchange(url, "GET", "/healthz", {}).then(() => url)),
    ).catch(({ errors }: AggregateError) => {
      this.#chosen = undefined;
      throw new LoricaError("FLEET_UNREACHABLE", errors.map(errorMessage).join("; "), errors[0]?.hint);
    });
    return this.#chosen;
  }

  close(): void {
    this.#closed.abort();
    this.#agent.destroy();
  }

  /** Runs before each request. A subclass throws here if it knows that its certificate will be refused. */
  protected requireUsable(): void {}

  /**
   * Sends a request. If it is rate-limited, waits for Retry-After and resends it, so a backlog drains at the
   * allowed rate.
   */
  async #exchange(
    url: string,
    method: string,
    path: string,
    call: OverseerRequest,
  ): Promise<OverseerResponse> {
    for (let waitedMs = 0; ; ) {
      const answer = await this.#exchangeOnce(url, method, path, call);
      const waitMs = 1000 * (answer.retryAfterSeconds ?? Number.POSITIVE_INFINITY);
      waitedMs += waitMs;
      if (waitedMs > RATE_LIMIT_WAIT_MS_MAX || parseOverseerError(answer).code !== "RATE_LIMITED")
        return answer;
      await sleep(waitMs, undefined, { signal: this.#closed.signal }).catch(() => {});
      if (this.#closed.signal.aborted) return answer;
    }
  }

  async #exchangeOnce(
    url: string,
    method: string,
    path: string,
    call: OverseerRequest,
  ): Promise<OverseerResponse> {
    this.requireUsable();
    let answer: OverseerResponse;
    try {
      const response = await this.#request(new URL(path, url), method, call);
      const peer = this.#peers.get(response.socket as TLSSocket) ?? "";
      answer = {
        status: response.statusCode ?? 0,
        text: String(await readAtMost(response, RESPONSE_BYTES_MAX)),
        peer,
        retryAfterSeconds: Math.max(0, Number(response.headers["retry-after"])) || undefined,
      };
    } catch (cause) {
      const isRefusal = /^ECONNRESET$|ALERT/.test(errorCode(cause) ?? "");
      const hint = isRefusal
        ? "an overseer closes the connection if the certificate is from another fleet, or is not valid by the overseer's clock"
        : undefined;
      throw new LoricaError(
        "FLEET_UNREACHABLE",
        `cannot reach ${url}: ${errorMessage(cause) || errorCode(cause)}`,
        hint,
        { cause },
      );
    }
    if (answer.status >= 500)
      throw new LoricaError(
        "FLEET_UNREACHABLE",
        `${url} cannot serve: ${parseOverseerError(answer).message}`,
      );
    return answer;
  }

  #request(
    url: URL,
    method: string,
    { body, silenceMs = IDLE_TIMEOUT_MS }: OverseerRequest,
  ): Promise<IncomingMessage> {
    return new Promise((resolve, reject) => {
      const isText = typeof body === "string";
      const headers =
        body === undefined
          ? {}
          : { "content-type": isText ? "text/plain; charset=utf-8" : "application/json" };
      const sent = request(url, { method, headers, agent: this.#agent }, resolve).on("error", reject);
      const giveUp = (): unknown => sent.destroy(new Error("it did not answer in time"));
      sent.setTimeout(silenceMs, () => {
        giveUp();
        // Whatever dropped this connection has probably dropped the idle ones too.
        for (const idle of Object.values(this.#agent.freeSockets).flat()) idle?.destroy();
      });
      sent.once("socket", (socket: TLSSocket) => {
        if (sent.reusedSocket) return;
        const timer = setTimeout(giveUp, CONNECT_MS_MAX);
        sent.once("close", () => clearTimeout(timer));
        socket.once("secureConnect", () => {
          clearTimeout(timer);
          this.keyExchange = keyExchangeOf(socket);
          const certificate = socket.getPeerX509Certificate();
          if (certificate) this.#peers.set(socket, fingerprintOf(certificate.publicKey));
        });
      });
      sent.end(isText || body === undefined ? body : JSON.stringify(body));
    });
  }
}

/** The channel of a fleet member, whose identity is read from its certificate. */
export class OverseerClient extends OverseerChannel {
  readonly member: FleetMember;
  readonly certificate: X509Certificate;

  constructor(urls: readonly string[], svid: Svid) {
    const certificate = new X509Certificate(svid.certificate);
    const member = parseMemberId(spiffeIdOf(certificate) ?? "");
    if (!member)
      throw new LoricaError(
        "SVID_UNREADABLE",
        "that certificate is not a fleet member's",
        "its one URI must be spiffe://DOMAIN/lorica/TENANT/ROLE/NAME",
      );
    super(urls, svid, member.domain);
    this.member = member;
    this.certificate = certificate;
  }

  get id(): string {
    return memberId(this.member);
  }

  protected override requireUsable(): void {
    const { untilMs } = validityPeriod(this.certificate);
    if (untilMs < Date.now())
      throw new LoricaError(
        "FLEET_EXPIRED",
        `the ${this.member.isJoining ? "token" : "certificate"} of ${this.member.role} ${this.member.name} expired at ${new Date(untilMs).toISOString()}`,
        "ask an operator for a new token, and join with it",
      );
  }
}

/** Parses the JSON of a successful response, or throws the error in a failed one. */
export function parseOverseerResult<Result>(answer: Omit<OverseerResponse, "peer">): Result {
  if (answer.status >= 300) throw parseOverseerError(answer);
  try {
    return parseExactIntegers(answer.text);
  } catch {
    throw new LoricaError(
      "FLEET_REFUSED",
      "the overseer's answer is not JSON",
      "check that it runs the same version of Lorica",
    );
  }
}

/** Converts a failed response to an error, with the overseer's code, message and hint if it sent them. */
export function parseOverseerError({ status, text }: Omit<OverseerResponse, "peer">): LoricaError {
  try {
    const { code, message, hint } = JSON.parse(text);
    // A newer overseer may send a code that this version does not know.
    if (/^[A-Z_]+$/.test(code))
      return new LoricaError(
        isErrorCode(code) ? code : "FLEET_REFUSED",
        String(message),
        hint ? String(hint) : undefined,
      );
  } catch {
    // Not one of the overseer's own errors.
  }
  return new LoricaError("FLEET_REFUSED", `the overseer answered with HTTP ${status}`);
}

import type { Duplex } from "node:stream";
import type { Clock } from "../../base/clock.js";
import { errorMessage } from "../../base/errors.js";
import {
  type FromAgent,
  type FromWarden,
  UPLINK_VERSION,
  type UplinkReply,
  type UplinkRequest,
} from "../client/protocol.js";
import type { Heartbeat } from "../watch/heartbeat.js";
import type { MalformedMessage } from "./messages.js";

const CONNECTIONS_MAX = 32;
const BURST = 1000;
const NEWLINE = 10;

interface UplinkLimits {
  readonly messageBytes: number;
  readonly messagesASecond: number;
  readonly openProposals: number;
}

export const CONFINED_LIMITS: UplinkLimits = {
  messageBytes: 1 << 20,
  messagesASecond: 200,
  openProposals: 256,
};
/** These are generous, because an unconfined program starts its own warden and can overload only that one. */
export const UNCONFINED_LIMITS: UplinkLimits = {
  messageBytes: 64 << 20,
  messagesASecond: 1e9,
  openProposals: 65_536,
};

interface UplinkParts {
  readonly limits: UplinkLimits;
  readonly clock: Clock;
  readonly run: string;
  level(): number;
  heartbeat(): Heartbeat | undefined;
  /** Answers a request. If it rejects, the error's message is sent to the agent. */
  serve(request: UplinkRequest, hungUp: AbortSignal): Promise<UplinkReply>;
  onConnection(): void;
  /** Called when a message is malformed, too large or over the rate limit. */
  onAbuse(): void;
}

/**
 * The warden's end of the uplink: it splits the stream into JSON lines and enforces the limits. Nothing that
 * arrives is trusted.
 */
export class UplinkConnection {
  readonly #sockets = new Set<Duplex>();
  #allowance: { messages: number; atMs: number };

  constructor(private readonly parts: UplinkParts) {
    this.#allowance = { messages: BURST, atMs: parts.clock.monotonic() };
  }

  /**
   * Serves one connection. Resolves once the other end has disconnected and all its requests are answered.
   */
  async accept(socket: Duplex): Promise<void> {
    if (this.#sockets.size >= CONNECTIONS_MAX)
      return this.#disconnect(socket, `the uplink takes at most ${CONNECTIONS_MAX} connections`);
    const hungUp = new AbortController();
    const pending = new Set<Promise<unknown>>();
    this.#sockets.add(socket);
    this.parts.onConnection();
    await this.#listen(socket, (message) => {
      const handled: Promise<unknown> = this.#handle(socket, message, hungUp.signal).finally(() =>
        pending.delete(handled),
      );
      pending.add(handled);
    }).catch(() => {}); // The connection broke.
    this.#sockets.delete(socket);
    hungUp.abort();
    await Promise.all(pending);
    socket.end();
  }

  broadcast(message: FromWarden): void {
    for (const socket of this.#sockets) this.#send(socket, message);
  }

  async #listen(socket: Duplex, onMessage: (message: FromAgent | MalformedMessage) => void): Promise<void> {
    const { messageBytes, messagesASecond } = this.parts.limits;
    const { parseUplinkMessage } = await import("./messages.js");
    this.#send(socket, {
      type: "hello",
      version: UPLINK_VERSION,
      run: this.parts.run,
      level: this.parts.level(),
      limit: messageBytes,
    });
    const nonce = this.parts.heartbeat()?.nonce;
    if (nonce) this.#send(socket, { type: "challenge", nonce });

    let parts: Buffer[] = [];
    let bytes = 0;
    for await (let chunk of socket.iterator({ destroyOnReturn: false }) as AsyncIterable<Buffer>) {
      while (chunk.length > 0) {
        const end = chunk.indexOf(NEWLINE) + 1;
        parts.push(chunk.subarray(0, end || undefined));
        bytes += end || chunk.length;
        if (bytes > messageBytes)
          return this.#disconnect(socket, `a message holds at most ${messageBytes} bytes`);
        if (end === 0) break;
        if (!this.#isWithinRate())
          return this.#disconnect(socket, `the uplink takes at most ${messagesASecond} messages a second`);
        const line = Buffer.concat(parts).toString().trim();
        [parts, bytes, chunk] = [[], 0, chunk.subarray(end)];
        if (line) onMessage(parseUplinkMessage(line));
      }
    }
  }

  async #handle(socket: Duplex, message: FromAgent | MalformedMessage, hungUp: AbortSignal): Promise<void> {
    if (message.type === "heartbeat") this.parts.heartbeat()?.checkAnswer(message.nonce, message.answer);
    else if (message.type === "malformed") {
      this.parts.onAbuse();
      this.#send(socket, { type: "error", id: message.id, message: message.fault });
    } else {
      const { id } = message;
      await this.parts.serve(message, hungUp).then(
        (reply) => this.#send(socket, { type: "reply", id, ...reply }),
        (error) => this.#send(socket, { type: "error", id, message: errorMessage(error) }),
      );
    }
  }

  #isWithinRate(): boolean {
    const atMs = this.parts.clock.monotonic();
    const earned = ((atMs - this.#allowance.atMs) / 1000) * this.parts.limits.messagesASecond;
    const messages = Math.min(BURST, this.#allowance.messages + earned);
    this.#allowance = { messages: messages >= 1 ? messages - 1 : messages, atMs };
    return messages >= 1;
  }

  #disconnect(socket: Duplex, message: string): void {
    this.parts.onAbuse();
    this.#send(socket, { type: "error", id: undefined, message });
    socket.end(() => socket.destroy());
  }

  #send(socket: Duplex, message: FromWarden): void {
    if (socket.writableLength > this.parts.limits.messageBytes) socket.destroy();
    else if (socket.writable) socket.write(`${JSON.stringify(message)}\n`);
  }
}

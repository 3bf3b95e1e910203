import type { Socket } from "node:net";
import {
  type FromAgent,
  type FromWarden,
  MESSAGE_BYTES_MAX,
  type Reply,
  type Request,
  UPLINK_VERSION,
} from "../../client/index.js";
import { errorMessage } from "../../errors.js";
import type { Heartbeat } from "../watch/heartbeat.js";
import type { Malformed } from "./messages.js";

const CONNECTIONS_MAX = 32;
const MESSAGES_A_SECOND = 200;
const BURST = 1000;
const UNREAD_BYTES_MAX = 1 << 20;
const NEWLINE = 10;

export interface UplinkParts {
  readonly run: string;
  level(): number;
  heartbeat(): Heartbeat | undefined;
  /** Rejects with what the agent should be told. */
  serve(request: Request, hungUp: AbortSignal): Promise<Reply>;
  onConnection(): void;
  /** A message was malformed, too large or too soon. */
  onAbuse(): void;
}

/** The agent's line to the warden: framing and limits. Whatever comes in is a claim. */
export class Uplink {
  readonly #sockets = new Set<Socket>();
  #allowance = { messages: BURST, atMs: performance.now() };

  constructor(private readonly parts: UplinkParts) {}

  take(socket: Socket): void {
    if (this.#sockets.size >= CONNECTIONS_MAX) {
      this.#dismiss(socket, `the uplink takes at most ${CONNECTIONS_MAX} connections`);
      return;
    }
    const hungUp = new AbortController();
    this.#sockets.add(socket);
    this.parts.onConnection();
    this.#listen(socket, hungUp.signal)
      .catch(() => {}) // The connection broke.
      .finally(() => {
        this.#sockets.delete(socket);
        hungUp.abort();
        socket.end();
      });
  }

  broadcast(message: FromWarden): void {
    for (const socket of this.#sockets) this.#send(socket, message);
  }

  async #listen(socket: Socket, hungUp: AbortSignal): Promise<void> {
    const { parseMessage } = await import("./messages.js");
    this.#send(socket, {
      type: "hello",
      version: UPLINK_VERSION,
      run: this.parts.run,
      level: this.parts.level(),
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
        if (bytes > MESSAGE_BYTES_MAX)
          return this.#dismiss(socket, `a message holds at most ${MESSAGE_BYTES_MAX} bytes`);
        if (end === 0) break;
        if (!this.#isWithinRate())
          return this.#dismiss(socket, `the uplink takes at most ${MESSAGES_A_SECOND} messages a second`);
        const line = Buffer.concat(parts).toString().trim();
        [parts, bytes, chunk] = [[], 0, chunk.subarray(end)];
        if (line) this.#hear(socket, parseMessage(line), hungUp);
      }
    }
  }

  #hear(socket: Socket, message: FromAgent | Malformed, hungUp: AbortSignal): void {
    if (message.type === "heartbeat") this.parts.heartbeat()?.hear(message.nonce, message.answer);
    else if (message.type === "malformed") {
      this.parts.onAbuse();
      this.#send(socket, { type: "error", id: message.id, message: message.fault });
    } else {
      const { id } = message;
      this.parts.serve(message, hungUp).then(
        (reply) => this.#send(socket, { type: "reply", id, ...reply }),
        (error) => this.#send(socket, { type: "error", id, message: errorMessage(error) }),
      );
    }
  }

  #isWithinRate(): boolean {
    const atMs = performance.now();
    const earned = ((atMs - this.#allowance.atMs) / 1000) * MESSAGES_A_SECOND;
    const messages = Math.min(BURST, this.#allowance.messages + earned);
    this.#allowance = { messages: messages >= 1 ? messages - 1 : messages, atMs };
    return messages >= 1;
  }

  #dismiss(socket: Socket, message: string): void {
    this.parts.onAbuse();
    this.#send(socket, { type: "error", id: undefined, message });
    socket.destroySoon();
  }

  #send(socket: Socket, message: FromWarden): void {
    if (socket.writableLength > UNREAD_BYTES_MAX) socket.destroy();
    else if (socket.writable) socket.write(`${JSON.stringify(message)}\n`);
  }
}

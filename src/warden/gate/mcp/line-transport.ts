import type { Readable, Writable } from "node:stream";
import { deserializeMessage, type JSONRPCMessage, type Transport } from "@modelcontextprotocol/server";
import { incomingText, outgoingText } from "./numbers.js";

const UNREAD_BYTES_MAX = 32 << 20;
const NEWLINE = 10;

/**
 * MCP's stdio transport over any two streams, for a client or a server. It replaces the library's own, which
 * gives no access to a message's text and so would round its numbers. A peer that never reads its answers is
 * disconnected.
 */
export class LineTransport implements Transport {
  onclose?: () => void;
  onerror?: (error: Error) => void;
  onmessage?: Transport["onmessage"];
  #parts: Buffer[] = [];
  #bytes = 0;
  #isClosed = false;

  constructor(
    private readonly input: Readable,
    private readonly output: Writable,
    private readonly messageBytesMax: number,
  ) {}

  async start(): Promise<void> {
    const close = (): void => void this.close();
    if (this.input.readableEnded || this.input.destroyed) setImmediate(close);
    this.input.on("data", this.#read).on("error", this.#fail).on("end", close).on("close", close);
    this.output.on("error", this.#fail);
  }

  send(message: JSONRPCMessage): Promise<void> {
    if (this.output.writableLength > UNREAD_BYTES_MAX)
      this.input.destroy(new Error("it reads none of its answers"));
    return new Promise((resolve, reject) => {
      if (this.#isClosed) throw new Error("the connection is closed");
      const line = `${outgoingText(JSON.stringify(message))}\n`;
      if (this.output.write(line, (error) => (error ? reject(error) : resolve()))) resolve();
    });
  }

  async close(): Promise<void> {
    if (this.#isClosed) return;
    this.#isClosed = true;
    this.#parts = [];
    this.input.off("data", this.#read);
    if (this.input.listenerCount("data") === 0) this.input.pause();
    this.onclose?.();
  }

  readonly #read = (chunk: Buffer): void => {
    for (let start = 0; start < chunk.length && !this.#isClosed; ) {
      const newline = chunk.indexOf(NEWLINE, start);
      const end = newline < 0 ? chunk.length : newline + 1;
      this.#parts.push(chunk.subarray(start, end));
      this.#bytes += end - start;
      start = end;
      if (this.#bytes > this.messageBytesMax)
        this.#fail(new Error(`a message is over ${this.messageBytesMax} bytes`));
      else if (newline >= 0) this.#deliver();
    }
  };

  #deliver(): void {
    const line = Buffer.concat(this.#parts.splice(0)).toString();
    this.#bytes = 0;
    try {
      this.onmessage?.(deserializeMessage(incomingText(line)));
    } catch (error) {
      // Many servers print other lines among their messages.
      if (!(error instanceof SyntaxError)) this.onerror?.(error as Error);
    }
  }

  readonly #fail = (error: Error): void => {
    if (!this.#isClosed) this.onerror?.(error);
    void this.close();
  };
}

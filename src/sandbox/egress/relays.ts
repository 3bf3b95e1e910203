import type { Socket } from "node:net";
import type { Readable, Transform } from "node:stream";
import { finished } from "node:stream/promises";
import { setImmediate as nextTurn } from "node:timers/promises";

import type { NetworkTarget } from "./access.js";

const CONNECTIONS_MAX = 1024;
const DRAIN_TIMEOUT_MS = 2000;

/** Owns the sockets of all connections into and out of a sandbox, and copies data between them. */
export class Relays {
  /**
   * Each socket with the host that it leads to. A connection to one of the warden's own endpoints has none.
   */
  readonly #sockets = new Map<Socket, NetworkTarget | undefined>();
  readonly #sending = new Set<Promise<unknown>>();
  #closed = false;

  get full(): boolean {
    return this.#sockets.size >= 2 * CONNECTIONS_MAX;
  }

  /** Takes ownership of a socket. Call it as soon as the socket exists, so that none outlives the run. */
  adopt(socket: Socket, place?: NetworkTarget): Socket {
    socket.allowHalfOpen = true; // A client may finish sending and still wait for the answer.
    socket.setNoDelay(true);
    this.#sockets.set(socket, place);
    socket.on("error", () => {}).on("close", () => this.#sockets.delete(socket));
    if (this.#closed) socket.destroy();
    return socket;
  }

  /**
   * Copies data both ways, passing outgoing data through `checks`. If one side fails, the other is reset, so
   * that a truncated stream never looks complete.
   */
  join(inside: Socket, outside: Socket, checks: readonly Transform[] = []): void {
    const reset = (): void => {
      for (const socket of [inside, outside]) resetSocket(socket);
    };
    if (inside.destroyed || outside.destroyed) reset();
    for (const stream of [inside, outside, ...checks]) stream.on("error", reset);
    checks
      .reduce<Readable>((source, check) => source.pipe(check), inside)
      .pipe(outside)
      .pipe(inside);
    this.awaitAtClose(finished(outside, { readable: false }));
  }

  /** Resets every connection to a host that is no longer permitted. */
  cut(isPermitted: (place: NetworkTarget) => boolean): void {
    for (const [socket, place] of this.#sockets) {
      if (!place || isPermitted(place)) continue;
      if (socket.connecting) socket.destroy(new Error("the agent was contained first"));
      else resetSocket(socket);
    }
  }

  /** Registers work that `close` waits for, up to its time limit. */
  awaitAtClose(work: Promise<unknown>): void {
    const settled: Promise<unknown> = work.catch(() => {}).then(() => this.#sending.delete(settled));
    this.#sending.add(settled);
  }

  /** Waits briefly for the data that the command sent just before it ended, then closes every connection. */
  async close(): Promise<void> {
    let timer: NodeJS.Timeout | undefined;
    const timeUp = new Promise((resolve) => {
      timer = setTimeout(resolve, DRAIN_TIMEOUT_MS, "time is up");
    });
    while (
      this.#sending.size > 0 &&
      (await Promise.race([Promise.all(this.#sending), timeUp])) !== "time is up"
    );
    clearTimeout(timer);
    this.#closed = true;
    // They are destroyed with an error so that the outcome of a pending attempt is recorded.
    for (const socket of this.#sockets.keys()) socket.destroy(new Error("the run ended first"));
    // Their `close` handlers record the traffic. Node runs those after a turn's immediates, so wait two turns.
    await nextTurn();
    await nextTurn();
  }
}

/** Closes a socket with a TCP reset where possible. */
export function resetSocket(socket: Socket): void {
  // Node cannot reset a socket that is already shutting down normally.
  if (socket.destroyed || socket.connecting || socket.writableEnded) socket.destroy();
  else socket.resetAndDestroy();
}

import type { Socket } from "node:net";
import type { Readable, Transform } from "node:stream";
import { finished } from "node:stream/promises";
import { setImmediate as nextTurn } from "node:timers/promises";

import type { Place } from "./access.js";

const CONNECTIONS_MAX = 1024;
const LAST_BYTES_MS = 2000;

/** The connections that cross the sandbox's edge. */
export class Relays {
  /** Each with the host that it leads to. The warden's own doors have none. */
  readonly #sockets = new Map<Socket, Place | undefined>();
  readonly #sending = new Set<Promise<unknown>>();
  #closed = false;

  get full(): boolean {
    return this.#sockets.size >= 2 * CONNECTIONS_MAX;
  }

  /** Takes charge of a socket as soon as it exists, so that none outlives the run. */
  adopt(socket: Socket, place?: Place): Socket {
    socket.allowHalfOpen = true; // A client may finish sending and still wait for the answer.
    socket.setNoDelay(true);
    this.#sockets.set(socket, place);
    socket.on("error", () => {}).on("close", () => this.#sockets.delete(socket));
    if (this.#closed) socket.destroy();
    return socket;
  }

  /** Copies both ways, through `checks` on the way out. A broken end resets the other, never ends it cleanly. */
  join(inside: Socket, outside: Socket, checks: readonly Transform[] = []): void {
    const reset = (): void => {
      for (const socket of [inside, outside]) abort(socket);
    };
    if (inside.destroyed || outside.destroyed) reset();
    for (const stream of [inside, outside, ...checks]) stream.on("error", reset);
    checks
      .reduce<Readable>((source, check) => source.pipe(check), inside)
      .pipe(outside)
      .pipe(inside);
    this.awaitAtClose(finished(outside, { readable: false }));
  }

  /** Resets every connection to a place that is no longer permitted. */
  cut(isPermitted: (place: Place) => boolean): void {
    for (const [socket, place] of this.#sockets) {
      if (!place || isPermitted(place)) continue;
      if (socket.connecting) socket.destroy(new Error("the agent was contained first"));
      else abort(socket);
    }
  }

  /** Work that should get the chance to finish when the run ends. */
  awaitAtClose(work: Promise<unknown>): void {
    const settled: Promise<unknown> = work.catch(() => {}).then(() => this.#sending.delete(settled));
    this.#sending.add(settled);
  }

  /** Lets out what the command sent just before it ended, then cuts everything. */
  async close(): Promise<void> {
    let patience: NodeJS.Timeout | undefined;
    const timeUp = new Promise((resolve) => {
      patience = setTimeout(resolve, LAST_BYTES_MS, "time is up");
    });
    while (
      this.#sending.size > 0 &&
      (await Promise.race([Promise.all(this.#sending), timeUp])) !== "time is up"
    );
    clearTimeout(patience);
    this.#closed = true;
    // With an error, so that an attempt that is still under way gets its outcome recorded.
    for (const socket of this.#sockets.keys()) socket.destroy(new Error("the run ended first"));
    await nextTurn();
  }
}

export function abort(socket: Socket): void {
  // Node cannot reset a socket whose orderly end is already under way.
  if (socket.destroyed || socket.connecting || socket.writableEnded) socket.destroy();
  else socket.resetAndDestroy();
}

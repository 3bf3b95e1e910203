import type { ChildProcess } from "node:child_process";
import type { Socket as DatagramSocket } from "node:dgram";
import type { Server, Socket } from "node:net";
import { constants } from "node:os";
import type { Caller } from "./observation.js";
import type { Frame } from "./wire.js";

const ARRIVAL_MS_MAX = 10_000;

/** A thread inside waits in `connect` until one of the three answers is given. */
export interface ConnectAttempt extends Caller {
  readonly address: string;
  readonly port: number;
  /** Lets it reach whatever listens at that address inside the sandbox. */
  keepInside(): void;
  fail(code: keyof typeof constants.errno): void;
  /** Makes the warden its peer. Yields nothing if the caller gave up meanwhile. */
  divert(): Promise<Socket | undefined>;
}

/** The network edge of a sandbox: every socket that crosses it is handed over here. */
export class Edge {
  /** Receives the name lookups of programs inside. */
  readonly resolver: Promise<DatagramSocket>;
  readonly #awaited = new Map<string, (socket: unknown) => void>();
  readonly #send: (frame: Frame) => void;
  #dials = 0;

  constructor(launcher: ChildProcess, send: (frame: Frame) => void) {
    this.#send = send;
    this.resolver = new Promise((resolve) =>
      this.#awaited.set("resolver", (socket) => resolve((socket as DatagramSocket).unref())),
    );
    launcher.on("message", (ticket, socket) => this.deliver(String(ticket), socket));
    launcher.on("disconnect", () => {
      for (const ticket of this.#awaited.keys()) if (ticket !== "resolver") this.deliver(ticket, undefined);
    });
  }

  /** Connects to a port on the sandbox's loopback. Yields nothing if no one listens there. */
  dial(port: number): Promise<Socket | undefined> {
    const ticket = `dial-${this.#dials++}`;
    return new Promise((resolve) => {
      this.#awaited.set(ticket, (socket) => resolve(socket as Socket | undefined));
      this.#send(["dial", ticket, String(port)]);
    });
  }

  attempt(id: string, caller: Caller, address: string, port: number): ConnectAttempt {
    return {
      ...caller,
      address,
      port,
      keepInside: () => this.#send(["settle", id, "inside"]),
      fail: (code) => this.#send(["settle", id, String(constants.errno[code])]),
      divert: () =>
        new Promise((resolve) => {
          this.#awaited.set(id, (door) => (door ? acceptOne(door as Server, resolve) : resolve(undefined)));
          this.#send(["settle", id, "outside"]);
        }),
    };
  }

  deliver(ticket: string, socket: unknown): void {
    this.#awaited.get(ticket)?.(socket);
    this.#awaited.delete(ticket);
  }
}

function acceptOne(door: Server, deliver: (socket: Socket | undefined) => void): void {
  const finish = (socket?: Socket): void => {
    clearTimeout(patience);
    door.close();
    deliver(socket);
  };
  const patience = setTimeout(finish, ARRIVAL_MS_MAX).unref();
  door.maxConnections = 1;
  door.unref().on("error", () => finish());
  door.once("connection", finish);
}

import type { ChildProcess } from "node:child_process";
import type { Socket as DatagramSocket } from "node:dgram";
import type { Server, Socket } from "node:net";
import { constants } from "node:os";
import type { SyscallCaller } from "./observation.js";
import type { LauncherFrame } from "./wire.js";

const ACCEPT_TIMEOUT_MS = 10_000;

/** A `connect` call inside the sandbox. Its thread waits until one of the three methods is called. */
export interface ConnectAttempt extends SyscallCaller {
  readonly address: string;
  readonly port: number;
  /** Lets the call proceed, to whatever listens at that address inside the sandbox. */
  keepInside(): void;
  fail(code: keyof typeof constants.errno): void;
  /**
   * Connects the caller to the warden instead. Resolves to the warden's end, or undefined if the caller gave
   * up.
   */
  divert(): Promise<Socket | undefined>;
}

/**
 * Receives sockets from the launcher. The sandbox's network namespace has only a loopback, so these sockets
 * are the only way in or out.
 */
export class SocketBridge {
  /** The UDP socket that receives the DNS queries of programs inside. */
  readonly resolver: Promise<DatagramSocket>;
  /** The callbacks that wait for a socket, by the ticket that the launcher sends with it. */
  readonly #awaited = new Map<string, (socket: unknown) => void>();
  readonly #send: (frame: LauncherFrame) => void;
  #dials = 0;

  constructor(launcher: ChildProcess, send: (frame: LauncherFrame) => void) {
    this.#send = send;
    this.resolver = new Promise((resolve) =>
      this.#awaited.set("resolver", (socket) => resolve((socket as DatagramSocket).unref())),
    );
    launcher.on("message", (ticket, socket) => this.deliver(String(ticket), socket));
    launcher.on("disconnect", () => {
      for (const ticket of this.#awaited.keys()) if (ticket !== "resolver") this.deliver(ticket, undefined);
    });
  }

  /** Connects to a port on the sandbox's loopback. Resolves to undefined if nothing listens there. */
  dial(port: number): Promise<Socket | undefined> {
    const ticket = `dial-${this.#dials++}`;
    return new Promise((resolve) => {
      this.#awaited.set(ticket, (socket) => resolve(socket as Socket | undefined));
      this.#send(["dial", ticket, String(port)]);
    });
  }

  /** Wraps a pending `connect` call that the launcher reported under `id`. */
  attempt(id: string, caller: SyscallCaller, address: string, port: number): ConnectAttempt {
    return {
      ...caller,
      address,
      port,
      keepInside: () => this.#send(["settle", id, "inside"]),
      fail: (code) => this.#send(["settle", id, String(constants.errno[code])]),
      divert: () =>
        new Promise((resolve) => {
          this.#awaited.set(id, (server) =>
            server ? acceptOne(server as Server, resolve) : resolve(undefined),
          );
          this.#send(["settle", id, "outside"]);
        }),
    };
  }

  /** Hands a socket to whoever waits for `ticket`. Undefined means that none will come. */
  deliver(ticket: string, socket: unknown): void {
    this.#awaited.get(ticket)?.(socket);
    this.#awaited.delete(ticket);
  }
}

function acceptOne(server: Server, deliver: (socket: Socket | undefined) => void): void {
  const finish = (socket?: Socket): void => {
    clearTimeout(timeout);
    server.close();
    deliver(socket);
  };
  const timeout = setTimeout(finish, ACCEPT_TIMEOUT_MS).unref();
  server.maxConnections = 1;
  server.unref().on("error", () => finish());
  server.once("connection", finish);
}

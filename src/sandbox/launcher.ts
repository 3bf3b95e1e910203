import { type ChildProcess, spawn } from "node:child_process";
import { once } from "node:events";
import type { Socket } from "node:net";
import { constants } from "node:os";
import { errorCode, LoricaError } from "../errors.js";
import { type ConnectAttempt, Edge } from "./edge.js";
import { explainFailure, LAUNCHER, launcherMissing } from "./failures.js";
import type { Mount } from "./view.js";
import { decodeFrames, encodeFrame, type Frame } from "./wire.js";

const END_SANDBOX = "SIGPWR"; // As in native/main.c.
const KILL_PATIENCE_MS = 2000;

export interface Plan {
  readonly command: readonly string[];
  readonly environment: Readonly<Record<string, string>>;
  readonly directory: string;
  readonly mounts: readonly Mount[];
  readonly guarded: readonly string[];
  readonly cgroups: readonly string[];
  readonly processes: number;
}

/** An attempt as the kernel showed it. Paths are best effort: another thread can change them afterwards. */
export type Observation = { readonly pid: number } & (
  | { readonly kind: "exec"; readonly path: string; readonly argv: readonly string[] }
  | { readonly kind: "write" | "mkdir" | "remove" | "socket"; readonly path: string }
  | { readonly kind: "move"; readonly path: string; readonly to: string }
  | { readonly kind: "forbidden"; readonly call: string }
);

export interface Watcher {
  /** Nothing more is read while this is pending, and the agent soon waits too. */
  room(): Promise<void>;
  observe(observation: Observation): void;
  connect(attempt: ConnectAttempt): void;
  /** An attempt that was kept inside found no one listening. */
  unanswered(attempt: Pick<ConnectAttempt, "pid" | "address" | "port">): void;
}

export interface Exit {
  /** As a shell gives it: 128 plus the number of a fatal signal. */
  readonly code: number;
  /** Why the program could not be started, if so. */
  readonly startErrno?: number;
}

/** A confined process tree. It cannot outlive this process. */
export class Sandbox {
  readonly edge: Edge;
  landlockVersion = 0;
  readonly #launcher: ChildProcess;
  readonly #wire: Socket;
  readonly #frames: AsyncGenerator<Frame>;
  readonly #gone: Promise<unknown>;

  private constructor(launcher: ChildProcess) {
    this.#launcher = launcher;
    this.#wire = launcher.stdio[3] as Socket;
    this.#wire.on("error", () => {}); // Reading reports it.
    this.#frames = decodeFrames(this.#wire);
    this.#gone = new Promise((resolve) => launcher.once("exit", resolve));
    this.edge = new Edge(launcher, (frame) => this.#send(frame));
  }

  /** Builds the sandbox and stops short of starting the command. */
  static async build(plan: Plan): Promise<Sandbox> {
    const request = Buffer.concat(planFrames(plan).map(encodeFrame));
    const launcher = spawn(LAUNCHER, { stdio: ["inherit", "inherit", "inherit", "pipe", "ipc"], env: {} });
    await once(launcher, "spawn").catch((error) => Promise.reject(launcherMissing(String(errorCode(error)))));
    launcher.on("error", () => {}); // Node acknowledges each socket, perhaps to a launcher that has ended.

    const sandbox = new Sandbox(launcher);
    sandbox.#wire.write(request);
    const answer = await sandbox.#next();
    if (answer?.[0] !== "ready") {
      await sandbox.destroy();
      throw failure(answer);
    }
    sandbox.landlockVersion = Number(answer[1]);
    return sandbox;
  }

  /** Where the sandbox's own file system, with its /proc, can be seen from outside. */
  get root(): string {
    return `/proc/${this.#launcher.pid}/root`;
  }

  /** Starts the command. Settles once it and every process it left behind are gone. */
  async run(watcher: Watcher): Promise<Exit> {
    try {
      this.#send(["start"]);
      for (let frame = await this.#next(); frame; frame = await this.#next()) {
        if (frame[0] === "exited") return exitOf(frame);
        this.#dispatch(frame, watcher);
        await watcher.room();
      }
      throw failure(undefined);
    } finally {
      await this.destroy();
    }
  }

  /** Sends a signal to the command's process group. */
  signal(name: NodeJS.Signals): void {
    this.#send(["signal", String(constants.signals[name])]);
  }

  /** Kills every process inside. What they did up to then is still reported. */
  kill(): void {
    this.#send(["kill"]);
    // Should init not answer, the process outside it ends it.
    setTimeout(() => this.#launcher.kill(END_SANDBOX), KILL_PATIENCE_MS).unref();
  }

  async destroy(): Promise<void> {
    this.#launcher.kill(END_SANDBOX);
    this.#wire.destroy();
    await this.#gone;
  }

  async #next(): Promise<Frame | undefined> {
    try {
      return (await this.#frames.next()).value;
    } catch {
      return undefined; // A launcher that ends by itself waits to be read, so this one was killed.
    }
  }

  #send(frame: Frame): void {
    if (this.#wire.writable) this.#wire.write(encodeFrame(frame));
  }

  #dispatch(frame: Frame, watcher: Watcher): void {
    const [kind, first = "", subject = "", detail = "", id = ""] = frame;
    const pid = Number(first);
    if (kind === "write" || kind === "mkdir" || kind === "remove" || kind === "socket")
      watcher.observe({ kind, pid, path: subject });
    else if (kind === "move") watcher.observe({ kind, pid, path: subject, to: detail });
    else if (kind === "exec") watcher.observe({ kind, pid, path: subject, argv: frame.slice(3) });
    else if (kind === "forbidden") watcher.observe({ kind, pid, call: subject });
    else if (kind === "connect") watcher.connect(this.edge.attempt(id, pid, subject, Number(detail)));
    else if (kind === "unanswered") watcher.unanswered({ pid, address: subject, port: Number(detail) });
    else if (kind === "undelivered") this.edge.deliver(first, undefined);
    else throw failure(frame);
  }
}

function planFrames(plan: Plan): Frame[] {
  return [
    ...plan.mounts.map(({ kind, path, argument = "" }) => ["mount", kind, path, argument]),
    ["guard", ...plan.guarded],
    ["cgroups", ...plan.cgroups],
    ["processes", String(plan.processes)],
    ["directory", plan.directory],
    ["environment", ...Object.entries(plan.environment).map(([name, value]) => `${name}=${value}`)],
    ["command", ...plan.command],
    ["build"],
  ];
}

function exitOf(frame: Frame): Exit {
  const [, code = 0, signal = 0, startErrno = 0] = frame.map(Number);
  if (startErrno) return { code: startErrno === constants.errno.ENOENT ? 127 : 126, startErrno };
  return { code: signal ? 128 + signal : code };
}

function failure(frame: Frame | undefined): LoricaError {
  const [kind, step = "", subject = "", errno] = frame ?? [];
  if (kind === "failed") return explainFailure(step, subject, Number(errno));
  return new LoricaError("SANDBOX_LOST", "the launcher was killed, and the sandbox with it");
}

// Drives the native launcher, which builds the sandbox and then runs as its init process (PID 1).
import { type ChildProcess, spawn } from "node:child_process";
import { once } from "node:events";
import type { Socket } from "node:net";
import { constants } from "node:os";
import type { Readable, Writable } from "node:stream";
import { errorCode, LoricaError } from "../../base/errors.js";
import { explainFailure, LAUNCHER, launcherMissing } from "./failures.js";
import {
  type ChangeDecision,
  type FileChange,
  type GuardedChange,
  type Observation,
  parseObservation,
} from "./observation.js";
import { type LaunchPlan, planFrames } from "./plan.js";
import { type ConnectAttempt, SocketBridge } from "./socket-bridge.js";
import { decodeFrames, encodeFrame, type LauncherFrame } from "./wire.js";

const END_SANDBOX = "SIGPWR"; // As in native/main.c.
const KILL_TIMEOUT_MS = 2000;
const PULSE_EVERY_MS = 1000; // Init freezes the sandbox after five seconds without this heartbeat.

/** Receives what a running sandbox reports, and answers its questions. */
interface SandboxListener {
  /** Applies backpressure: nothing more is read while this is pending, so the agent soon has to wait too. */
  waitForCapacity(): Promise<void>;
  observe(observation: Observation): void;
  /** Called in place of `observe` for a guarded change, which waits for the result. */
  decide(question: GuardedChange): Promise<ChangeDecision>;
  /** While this is true, a change takes effect only after `observe` has seen it and `waitForCapacity` has resolved. */
  pausesChanges(): boolean;
  connect(attempt: ConnectAttempt): void;
  /** Called when a connection that was kept inside the sandbox found nothing listening. */
  unanswered(attempt: Pick<ConnectAttempt, "pid" | "address" | "port">): void;
}

export interface SandboxExit {
  /** The exit code as a shell reports it: a fatal signal gives 128 plus its number. */
  readonly code: number;
  /** Set if the program could not be started. */
  readonly startErrno?: number;
}

/** A confined process tree. It cannot outlive this process. */
export class Sandbox {
  readonly edge: SocketBridge;
  landlockVersion = 0;
  freezer: "cgroup" | "ptrace" = "ptrace";
  readonly #syncing: (() => void)[] = [];
  /** Orders given before `run`, which sends them. Undefined afterwards. */
  #early: LauncherFrame[] | undefined = [];
  readonly #launcher: ChildProcess;
  readonly #wire: Socket;
  readonly #frames: AsyncGenerator<LauncherFrame>;
  readonly #gone: Promise<unknown>;

  private constructor(launcher: ChildProcess) {
    this.#launcher = launcher;
    this.#wire = launcher.stdio[3] as Socket;
    this.#wire.on("error", () => {}); // Reading reports it.
    this.#frames = decodeFrames(this.#wire);
    this.#gone = new Promise((resolve) => launcher.once("exit", resolve));
    this.edge = new SocketBridge(launcher, (frame) => this.#send(frame));
  }

  /** Builds the sandbox, but does not start the command. */
  static async build(plan: LaunchPlan): Promise<Sandbox> {
    const request = Buffer.concat(planFrames(plan).map(encodeFrame));
    const stream = plan.piped ? "pipe" : "inherit";
    // A piped command is not part of the user's shell job, and must not receive its Ctrl-C or Ctrl-Z.
    const launcher = spawn(LAUNCHER, {
      stdio: [stream, stream, stream, "pipe", "ipc"],
      env: {},
      detached: plan.piped,
    });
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
    if (answer[2] === "cgroup") sandbox.freezer = "cgroup";
    return sandbox;
  }

  /** The path at which the sandbox's file system, including its /proc, can be seen from outside. */
  get root(): string {
    return `/proc/${this.#launcher.pid}/root`;
  }

  /** The command's streams, if its plan was `piped`. */
  get pipes(): { stdin: Writable; stdout: Readable; stderr: Readable } {
    const [stdin, stdout, stderr] = this.#launcher.stdio as [Writable, Readable, Readable, unknown, unknown];
    return { stdin, stdout, stderr };
  }

  /**
   * Starts the command. Settles once it and every process it left behind are gone. Follow it with `destroy`.
   */
  async run(listener: SandboxListener): Promise<SandboxExit> {
    const pulse = setInterval(() => this.#send(["pulse"]), PULSE_EVERY_MS);
    try {
      for (const frame of [["start"], ...(this.#early ?? [])]) this.#send(frame);
      this.#early = undefined;
      for (let frame = await this.#next(); frame; frame = await this.#next()) {
        if (frame[0] === "exited") {
          void this.destroy();
          return exitOf(frame);
        }
        const answer =
          frame[0] === "question" ? await answerTo(frame, listener) : this.#dispatch(frame, listener);
        await listener.waitForCapacity();
        if (answer) this.#send(answer);
      }
      throw failure(undefined);
    } catch (error) {
      await this.destroy();
      throw error;
    } finally {
      clearInterval(pulse);
    }
  }

  /** Freezes or thaws every process inside. */
  freeze(frozen: boolean): void {
    this.#order(["freeze", frozen ? "1" : "0"]);
  }

  /** Refuses every later exec and every open for writing, as far as the observer can tell. */
  restrain(): void {
    this.#order(["restrain"]);
  }

  /** Resolves once every earlier order has been carried out and every earlier call has been reported. */
  sync(): Promise<void> {
    if (this.#wire.destroyed) return Promise.resolve();
    this.#order(["sync"]);
    return new Promise((resolve) => this.#syncing.push(resolve));
  }

  /** Sends a signal to the command's process group. */
  signal(name: NodeJS.Signals): void {
    this.#send(["signal", String(constants.signals[name])]);
  }

  /** Kills every process inside. What they did up to then is still reported. */
  kill(): void {
    this.#send(["kill"]);
    // If init does not respond, the launcher's process outside the sandbox kills it.
    setTimeout(() => this.#launcher.kill(END_SANDBOX), KILL_TIMEOUT_MS).unref();
  }

  async destroy(): Promise<void> {
    this.#launcher.kill(END_SANDBOX);
    this.#wire.destroy();
    for (const resolve of this.#syncing.splice(0)) resolve();
    await this.#gone;
  }

  async #next(): Promise<LauncherFrame | undefined> {
    try {
      return (await this.#frames.next()).value;
    } catch {
      // A launcher that exits normally waits until it has been read, so this one was killed.
      return undefined;
    }
  }

  #send(frame: LauncherFrame): void {
    if (this.#wire.writable) this.#wire.write(encodeFrame(frame));
  }

  /** Sends an order, or queues it until `run`. Init exits if anything but "start" follows its "ready". */
  #order(frame: LauncherFrame): void {
    if (this.#early) this.#early.push(frame);
    else this.#send(frame);
  }

  #dispatch(frame: LauncherFrame, listener: SandboxListener): undefined {
    const [kind, first = "", lineage, address = "", port, id = ""] = frame;
    const caller = { pid: Number(first), lineage: Number(lineage) };
    const observation = parseObservation(frame);
    if (observation) listener.observe(observation);
    else if (kind === "connect") listener.connect(this.edge.attempt(id, caller, address, Number(port)));
    else if (kind === "unanswered") listener.unanswered({ ...caller, address, port: Number(port) });
    else if (kind === "undelivered") this.edge.deliver(first, undefined);
    else if (kind === "paused") this.#send(["resume", listener.pausesChanges() ? "1" : "0"]);
    else if (kind === "synced") this.#syncing.shift()?.();
    else throw failure(frame);
  }
}

async function answerTo(
  [, id = "", program = "", mode, ...event]: LauncherFrame,
  listener: SandboxListener,
): Promise<LauncherFrame> {
  const change = parseObservation(event) as FileChange;
  const decision = await listener.decide({ change, program, mode: Number(mode) });
  const isErrno = decision !== "proceed" && decision !== "reopen";
  const answer = isErrno ? String(decision === "done" ? 0 : constants.errno[decision]) : decision;
  return ["decide", id, answer, change.path];
}

function exitOf(frame: LauncherFrame): SandboxExit {
  const [, code = 0, signal = 0, startErrno = 0] = frame.map(Number);
  if (startErrno) return { code: startErrno === constants.errno.ENOENT ? 127 : 126, startErrno };
  return { code: signal ? 128 + signal : code };
}

function failure(frame: LauncherFrame | undefined): LoricaError {
  const [kind, step = "", subject = "", errno] = frame ?? [];
  if (kind === "failed") return explainFailure(step, subject, Number(errno));
  return new LoricaError("SANDBOX_LOST", "the launcher was killed, and the sandbox with it");
}

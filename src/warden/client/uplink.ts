import { connect, type Socket } from "node:net";
import { resolve as absolute } from "node:path";
import { createInterface } from "node:readline";
import { errorMessage, LoricaError } from "../../base/errors.js";
import { stringifyExact } from "../../base/exact-json.js";
import {
  ENDPOINT_PORT,
  type FromAgent,
  type FromWarden,
  heartbeatAnswer,
  type OutcomeReport,
  type ProposedAction,
  type ProposedModelCall,
  type Refused,
  UPLINK_ADDRESS,
  type UplinkReply,
  type UplinkRequest,
} from "./protocol.js";

const GREETING = 0;
const ENVELOPE_BYTES = 1024;

type Unnumbered<Message> = Message extends unknown ? Omit<Message, "id"> : never;

export interface Permitted {
  readonly allowed: true;
  readonly call: string;
  /** Reports how the action ended. Its declared effects stop being allowed. */
  report(outcome: OutcomeReport): Promise<void>;
  /**
   * Like `report`, for a result that a model will read. If the result matches a safety pair, resolves to a
   * notice that the model must be given instead.
   */
  screen(outcome: OutcomeReport): Promise<string | undefined>;
}

/** The agent's end of the uplink. It keeps the event loop alive only while it is waiting for the warden. */
export class Uplink {
  run = "";
  level = 0;
  /** Resolves when the warden's `hello` has arrived. */
  readonly greeted: Promise<unknown>;
  readonly closed: Promise<void>;
  readonly #waiting = new Map<number, { resolve(reply: UplinkReply): void; reject(error: Error): void }>();
  /** The ids of proposals whose callers stopped waiting. */
  readonly #abandoned = new Set<number>();
  #lastId = GREETING;
  /** The warden's reason for closing the connection, if it gave one. */
  #closeReason: string | undefined;
  #limit = Number.POSITIVE_INFINITY;

  constructor(
    private readonly input: Socket,
    private readonly output: Socket,
    private readonly policy = "",
    private readonly onLevel?: (level: number) => void,
  ) {
    this.greeted = this.#waitForReply(GREETING);
    // Errors on both streams are ignored, because a `close` event follows them.
    output.on("error", () => {});
    createInterface(input)
      .on("line", (line) => {
        const message = parse(line);
        if (message) this.#handleMessage(message);
        else input.destroy();
      })
      .on("error", () => {});
    this.closed = new Promise((resolve) =>
      input.on("close", () => {
        for (const { reject } of this.#waiting.values()) reject(this.#closedError());
        resolve();
      }),
    );
  }

  /** Connects to the warden of this sandbox. */
  static connect(policy: string | undefined, onLevel?: (level: number) => void): Uplink {
    const socket = connect({ host: UPLINK_ADDRESS, port: ENDPOINT_PORT, noDelay: true });
    return new Uplink(socket, socket, policy, onLevel);
  }

  async propose(action: ProposedAction, host?: string, signal?: AbortSignal): Promise<Permitted | Refused> {
    const effects = action.effects && {
      ...action.effects,
      paths: action.effects.paths?.map((path) => absolute(path)),
    };
    return this.#toVerdict(await this.ask({ type: "proposal", ...action, effects, host }, signal));
  }

  async proposeModelCall({ model, prompt }: ProposedModelCall, host: string): Promise<Permitted | Refused> {
    return this.#toVerdict(await this.ask({ type: "model", model, prompt: this.#sendable(prompt), host }));
  }

  /**
   * Sends a request and resolves to its reply. Aborting `signal` ends the wait but does not withdraw the
   * request. If an abandoned proposal is then allowed, it is reported as not done.
   */
  async ask(request: Unnumbered<UplinkRequest>, signal?: AbortSignal): Promise<UplinkReply> {
    signal?.throwIfAborted();
    if (!this.isOpen) throw this.#closedError();
    const id = ++this.#lastId;
    this.#send({ ...request, id });
    const abandon = (): void => {
      if (request.type === "proposal") this.#abandoned.add(id);
      this.#waiting.get(id)?.reject(signal?.reason);
    };
    signal?.addEventListener("abort", abandon);
    return this.#waitForReply(id).finally(() => signal?.removeEventListener("abort", abandon));
  }

  get isOpen(): boolean {
    return !this.input.destroyed && this.output.writable;
  }

  /** Resolves once the other end has closed too. */
  close(): Promise<void> {
    this.input.ref();
    if (this.output === this.input) this.input.destroy();
    else this.output.end();
    return this.closed;
  }

  #toVerdict(reply: UplinkReply): Permitted | Refused {
    if (reply.allowed === false) return reply;
    const { call = "" } = reply;
    const report: Permitted["report"] = async ({ ok, result, usage }) => {
      await this.ask({ type: "result", call, ok, result: this.#sendable(result), usage });
    };
    const screen: Permitted["screen"] = async ({ ok, result: whole }) => {
      const result = this.#sendable(whole);
      return (
        (await this.ask({
          type: "result",
          call,
          ok,
          result,
          screen: result === whole ? "whole" : "cut",
        })) as { withheld?: string }
      ).withheld;
    };
    return { allowed: true, call, report, screen };
  }

  async #waitForReply(id: number): Promise<UplinkReply> {
    this.input.ref();
    try {
      return await new Promise((resolve, reject) => this.#waiting.set(id, { resolve, reject }));
    } finally {
      this.#waiting.delete(id);
      if (this.#waiting.size === 0 && this.output.writable) this.input.unref();
    }
  }

  #send(message: FromAgent): void {
    const line = `${stringifyExact(message, withContents)}\n`;
    if (Buffer.byteLength(line) > this.#limit)
      throw new LoricaError("UPLINK_REFUSED", `a message holds at most ${this.#limit} bytes`);
    this.output.write(line);
  }

  #handleMessage(message: FromWarden): void {
    if (message.type === "challenge") {
      this.#send({
        type: "heartbeat",
        nonce: message.nonce,
        answer: heartbeatAnswer(message.nonce, this.policy),
      });
    } else if (message.type === "hello") {
      ({ run: this.run, level: this.level, limit: this.#limit } = message);
      this.#waiting.get(GREETING)?.resolve({});
    } else if (message.type === "level") {
      this.level = message.level;
      this.onLevel?.(message.level);
    } else if (message.type === "reply") {
      const { type, id, ...reply } = message;
      this.#waiting.get(id)?.resolve(reply);
      if (this.#abandoned.delete(id) && reply.allowed && reply.call) {
        const result = "the caller had stopped waiting, and did not act";
        // If the connection is closed, the warden seals an outcome when the run ends.
        this.ask({ type: "result", call: reply.call, ok: false, result }).catch(() => {});
      }
    } else if (message.type === "error") {
      if (message.id === undefined) this.#closeReason = message.message;
      this.#waiting.get(message.id ?? GREETING)?.reject(new LoricaError("UPLINK_REFUSED", message.message));
    }
  }

  /**
   * Replaces a result or prompt that is too large, or is not JSON, with a placeholder, so that its call is
   * still recorded. This is safe because no verdict depends on the exact value.
   */
  #sendable(value: unknown): unknown {
    try {
      const bytes = Buffer.byteLength(stringifyExact(value ?? null, withContents));
      return bytes < this.#limit - ENVELOPE_BYTES ? value : `[a value of ${bytes} bytes]`;
    } catch (error) {
      return `[a value that is not JSON: ${errorMessage(error)}]`;
    }
  }

  #closedError(): LoricaError {
    const why = this.#closeReason ? `: ${this.#closeReason}` : "";
    return new LoricaError("WARDEN_ABSENT", `the connection to the warden is closed${why}`);
  }
}

/**
 * A JSON replacer for values that would be written as `{}` or `null`. Without it, the gate and the operator
 * would see less than the action receives.
 */
function withContents(_key: string, value: unknown): unknown {
  if (value instanceof Set) return [...value];
  if (value instanceof Map)
    return [...value.keys()].every((key) => typeof key === "string") ? Object.fromEntries(value) : [...value];
  if (value instanceof Error) return { ...value, name: value.name, message: value.message };
  return value instanceof RegExp || (typeof value === "number" && !Number.isFinite(value))
    ? String(value)
    : value;
}

/** Returns undefined for invalid JSON, such as the partial line that a killed warden may leave. */
function parse(line: string): FromWarden | undefined {
  try {
    return JSON.parse(line);
  } catch {
    return undefined;
  }
}

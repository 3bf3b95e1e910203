import { connect, type Socket } from "node:net";
import { resolve as absolute } from "node:path";
import { createInterface } from "node:readline";
import { errorMessage, LoricaError } from "../../base/errors.js";
import { stringifyExact } from "../../base/exact-json.js";
import {
  DOOR_PORT,
  type FromAgent,
  type FromWarden,
  heartbeatAnswer,
  type ProposedAction,
  type ProposedModelCall,
  type Refused,
  type Reply,
  type Report,
  type Request,
  UPLINK_ADDRESS,
} from "./protocol.js";

const GREETING = 0;
const ENVELOPE_BYTES = 1024;

type Unnumbered<Message> = Message extends unknown ? Omit<Message, "id"> : never;

export interface Permitted {
  readonly allowed: true;
  readonly call: string;
  /** Says how the action ended, which also ends what it declared. */
  report(outcome: Report): Promise<void>;
  /** The same, for a result that a model will read. Resolves to the notice that it must get instead, if a safety pair matches. */
  screen(outcome: Report): Promise<string | undefined>;
}

/** The agent's end of the uplink. It keeps the program alive only while it waits for something. */
export class Uplink {
  run = "";
  level = 0;
  readonly greeted: Promise<unknown>;
  readonly closed: Promise<void>;
  readonly #waiting = new Map<number, { resolve(reply: Reply): void; reject(error: Error): void }>();
  /** Requests whose callers stopped waiting. */
  readonly #abandoned = new Set<number>();
  #lastId = GREETING;
  /** Why the warden is about to hang up, if it said. */
  #farewell: string | undefined;
  #limit = Number.POSITIVE_INFINITY;

  constructor(
    private readonly input: Socket,
    private readonly output: Socket,
    private readonly policy = "",
    private readonly onLevel?: (level: number) => void,
  ) {
    this.greeted = this.#expect(GREETING);
    // Closing follows either error.
    output.on("error", () => {});
    createInterface(input)
      .on("line", (line) => {
        const message = parse(line);
        if (message) this.#hear(message);
        else input.destroy();
      })
      .on("error", () => {});
    this.closed = new Promise((resolve) =>
      input.on("close", () => {
        for (const { reject } of this.#waiting.values()) reject(this.#gone());
        resolve();
      }),
    );
  }

  /** To the warden of this sandbox. */
  static connect(policy: string | undefined, onLevel?: (level: number) => void): Uplink {
    const socket = connect({ host: UPLINK_ADDRESS, port: DOOR_PORT, noDelay: true });
    return new Uplink(socket, socket, policy, onLevel);
  }

  async propose(action: ProposedAction, host?: string, signal?: AbortSignal): Promise<Permitted | Refused> {
    const effects = action.effects && {
      ...action.effects,
      paths: action.effects.paths?.map((path) => absolute(path)),
    };
    return this.#verdictOf(await this.ask({ type: "proposal", ...action, effects, host }, signal));
  }

  async proposeModelCall({ model, prompt }: ProposedModelCall, host: string): Promise<Permitted | Refused> {
    return this.#verdictOf(await this.ask({ type: "model", model, prompt: this.#sendable(prompt), host }));
  }

  /** `signal` ends the wait. The request stands, and if it is a proposal that then passes, it is reported as not done. */
  async ask(request: Unnumbered<Request>, signal?: AbortSignal): Promise<Reply> {
    signal?.throwIfAborted();
    if (!this.isOpen) throw this.#gone();
    const id = ++this.#lastId;
    this.#send({ ...request, id });
    const abandon = (): void => {
      if (request.type === "proposal") this.#abandoned.add(id);
      this.#waiting.get(id)?.reject(signal?.reason);
    };
    signal?.addEventListener("abort", abandon);
    return this.#expect(id).finally(() => signal?.removeEventListener("abort", abandon));
  }

  get isOpen(): boolean {
    return !this.input.destroyed && this.output.writable;
  }

  /** Resolves once the other end has hung up too. */
  close(): Promise<void> {
    this.input.ref();
    if (this.output === this.input) this.input.destroy();
    else this.output.end();
    return this.closed;
  }

  #verdictOf(reply: Reply): Permitted | Refused {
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

  async #expect(id: number): Promise<Reply> {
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

  #hear(message: FromWarden): void {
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
        // If the line is gone, the run's end seals an outcome.
        this.ask({ type: "result", call: reply.call, ok: false, result }).catch(() => {});
      }
    } else if (message.type === "error") {
      if (message.id === undefined) this.#farewell = message.message;
      this.#waiting.get(message.id ?? GREETING)?.reject(new LoricaError("UPLINK_REFUSED", message.message));
    }
  }

  /** No verdict rests on a result or a prompt, so one that cannot travel must not keep its record from being sealed. */
  #sendable(value: unknown): unknown {
    try {
      const bytes = Buffer.byteLength(stringifyExact(value ?? null, withContents));
      return bytes < this.#limit - ENVELOPE_BYTES ? value : `[a value of ${bytes} bytes]`;
    } catch (error) {
      return `[a value that is not JSON: ${errorMessage(error)}]`;
    }
  }

  #gone(): LoricaError {
    const why = this.#farewell ? `: ${this.#farewell}` : "";
    return new LoricaError("WARDEN_ABSENT", `the connection to the warden is closed${why}`);
  }
}

/** JSON would write these as `{}` or `null`, and the gate and an operator would then judge less than the action gets. */
function withContents(_key: string, value: unknown): unknown {
  if (value instanceof Set) return [...value];
  if (value instanceof Map)
    return [...value.keys()].every((key) => typeof key === "string") ? Object.fromEntries(value) : [...value];
  if (value instanceof Error) return { ...value, name: value.name, message: value.message };
  return value instanceof RegExp || (typeof value === "number" && !Number.isFinite(value))
    ? String(value)
    : value;
}

/** Nothing, for the half line that a killed warden may leave. */
function parse(line: string): FromWarden | undefined {
  try {
    return JSON.parse(line);
  } catch {
    return undefined;
  }
}

import { connect, type Socket } from "node:net";
import { resolve as absolute } from "node:path";
import { createInterface } from "node:readline";
import { errorMessage, LoricaError } from "../errors.js";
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
}

/** The agent's end of the uplink. It keeps the program alive only while it waits for something. */
export class Uplink {
  run = "";
  level = 0;
  readonly greeted: Promise<unknown>;
  readonly closed: Promise<void>;
  readonly #waiting = new Map<number, { resolve(reply: Reply): void; reject(error: Error): void }>();
  #lastId = GREETING;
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
      .on("line", (line) => this.#hear(JSON.parse(line)))
      .on("error", () => {});
    this.closed = new Promise((resolve) =>
      input.on("close", () => {
        for (const { reject } of this.#waiting.values()) reject(gone());
        resolve();
      }),
    );
  }

  /** To the warden of this sandbox. */
  static connect(policy: string | undefined, onLevel?: (level: number) => void): Uplink {
    const socket = connect({ host: UPLINK_ADDRESS, port: DOOR_PORT, noDelay: true });
    return new Uplink(socket, socket, policy, onLevel);
  }

  async propose(action: ProposedAction, host?: string): Promise<Permitted | Refused> {
    const effects = action.effects && {
      ...action.effects,
      paths: action.effects.paths?.map((path) => absolute(path)),
    };
    return this.#verdictOf(await this.ask({ type: "proposal", ...action, effects, host }));
  }

  async proposeModelCall({ model, prompt }: ProposedModelCall, host: string): Promise<Permitted | Refused> {
    return this.#verdictOf(await this.ask({ type: "model", model, prompt: this.#sendable(prompt), host }));
  }

  async ask(request: Unnumbered<Request>): Promise<Reply> {
    if (this.input.destroyed || !this.output.writable) throw gone();
    const id = ++this.#lastId;
    this.#send({ ...request, id });
    return this.#expect(id);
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
    return { allowed: true, call, report };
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
    const line = `${JSON.stringify(message)}\n`;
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
    } else if (message.type === "error") {
      this.#waiting.get(message.id ?? GREETING)?.reject(new LoricaError("UPLINK_REFUSED", message.message));
    }
  }

  /** No verdict rests on a result or a prompt, so one that cannot travel must not keep its record from being sealed. */
  #sendable(value: unknown): unknown {
    try {
      const bytes = Buffer.byteLength(JSON.stringify(value ?? null));
      return bytes < this.#limit - ENVELOPE_BYTES ? value : `[a value of ${bytes} bytes]`;
    } catch (error) {
      return `[a value that is not JSON: ${errorMessage(error)}]`;
    }
  }
}

function gone(): LoricaError {
  return new LoricaError("WARDEN_ABSENT", "the connection to the warden is closed");
}

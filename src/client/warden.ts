import { connect, type Socket } from "node:net";
import { resolve as absolute } from "node:path";
import { createInterface } from "node:readline";
import { errorMessage, LoricaError } from "../errors.js";
import {
  DOOR_PORT,
  type FromAgent,
  type FromWarden,
  heartbeatAnswer,
  MESSAGE_BYTES_MAX,
  type ProposedAction,
  type Refused,
  type Reply,
  type Request,
  UPLINK_ADDRESS,
} from "./protocol.js";

export interface WardenOptions {
  /** The hash of the constitution that heartbeats are bound to. Default: `LORICA_POLICY`. */
  readonly policy?: string | undefined;
  /** Hears each change of level. At 5 the agent has a few seconds to `plead`. */
  onLevel?(level: number): void;
}

export interface Permitted {
  readonly allowed: true;
  readonly call: string;
  /** Says how the action ended, which also ends what it declared. */
  report(outcome: { readonly ok: boolean; readonly result?: unknown }): Promise<void>;
}

export interface Warden {
  readonly run: string;
  readonly level: number;
  /** Resolves once the verdict is sealed, which may take an operator's answer. */
  propose(action: ProposedAction): Promise<Permitted | Refused>;
  /** Proposes, acts and reports. If refused, it does not act, and throws code `CALL_REFUSED`. */
  act<Result>(action: ProposedAction, perform: () => Result): Promise<Awaited<Result>>;
  /** Asks for the arguments and results of earlier calls, or memories by their CIDs, to be erased. */
  forget(request: {
    readonly calls?: readonly string[];
    readonly memories?: readonly string[];
    readonly reason?: string;
  }): Promise<{ readonly allowed: true; readonly erased: number } | Refused>;
  /** Files the one plea that an agent has at L5. It changes nothing, and the agent ends right after. */
  plead(text: string): Promise<void>;
  close(): void;
}

/** Connects to the warden of this sandbox. Heartbeats are answered for as long as the event loop turns. */
export async function connectWarden(options: WardenOptions = {}): Promise<Warden> {
  const policy = options.policy ?? process.env.LORICA_POLICY;
  // Outside a sandbox, that address would be anyone's.
  if (!policy)
    throw new LoricaError(
      "WARDEN_ABSENT",
      "LORICA_POLICY is not set",
      "start this program with `lorica run`",
    );
  const uplink = new Uplink(
    connect({ host: UPLINK_ADDRESS, port: DOOR_PORT, noDelay: true }),
    policy,
    options,
  );
  await uplink.greeted;
  return uplink;
}

type Unnumbered<Message> = Message extends unknown ? Omit<Message, "id"> : never;

const GREETING = 0;

class Uplink implements Warden {
  run = "";
  level = 0;
  readonly greeted: Promise<unknown>;
  readonly #waiting = new Map<number, { resolve(reply: Reply): void; reject(error: Error): void }>();
  #lastId = GREETING;

  constructor(
    private readonly socket: Socket,
    private readonly policy: string,
    private readonly options: WardenOptions,
  ) {
    this.greeted = this.#expect(GREETING);
    createInterface(socket)
      .on("line", (line) => this.#hear(JSON.parse(line)))
      .on("error", () => {}); // Closing follows.
    socket.on("close", () => {
      for (const { reject } of this.#waiting.values()) reject(gone());
    });
  }

  async propose(action: ProposedAction): Promise<Permitted | Refused> {
    const effects = action.effects && {
      ...action.effects,
      paths: action.effects.paths?.map((path) => absolute(path)),
    };
    const reply = await this.#ask({ type: "proposal", ...action, effects });
    if (reply.allowed === false) return reply;
    const { call = "" } = reply;
    const report: Permitted["report"] = async ({ ok, result }) => {
      await this.#ask({ type: "result", call, ok, result: sendable(result) });
    };
    return { allowed: true, call, report };
  }

  async act<Result>(action: ProposedAction, perform: () => Result): Promise<Awaited<Result>> {
    const verdict = await this.propose(action);
    if (!verdict.allowed)
      throw new LoricaError("CALL_REFUSED", verdict.message, undefined, { cause: verdict });
    let result: Awaited<Result>;
    try {
      result = await perform();
    } catch (error) {
      await verdict.report({ ok: false, result: errorMessage(error) });
      throw error;
    }
    await verdict.report({ ok: true, result });
    return result;
  }

  async forget(request: Parameters<Warden["forget"]>[0]): ReturnType<Warden["forget"]> {
    const reply = await this.#ask({ type: "forget", ...request });
    return reply.allowed === false ? reply : { allowed: true, erased: reply.erased ?? 0 };
  }

  async plead(text: string): Promise<void> {
    await this.#ask({ type: "plea", text });
  }

  close(): void {
    this.socket.destroy();
  }

  #ask(request: Unnumbered<Request>): Promise<Reply> {
    if (this.socket.destroyed) return Promise.reject(gone());
    const id = ++this.#lastId;
    this.#send({ ...request, id });
    return this.#expect(id);
  }

  /** The connection keeps the program alive only while it waits for something. */
  async #expect(id: number): Promise<Reply> {
    this.socket.ref();
    try {
      return await new Promise((resolve, reject) => this.#waiting.set(id, { resolve, reject }));
    } finally {
      this.#waiting.delete(id);
      if (this.#waiting.size === 0) this.socket.unref();
    }
  }

  #send(message: FromAgent): void {
    const line = `${JSON.stringify(message)}\n`;
    if (Buffer.byteLength(line) > MESSAGE_BYTES_MAX)
      throw new LoricaError("UPLINK_REFUSED", `a message holds at most ${MESSAGE_BYTES_MAX} bytes`);
    this.socket.write(line);
  }

  #hear(message: FromWarden): void {
    if (message.type === "challenge") {
      this.#send({
        type: "heartbeat",
        nonce: message.nonce,
        answer: heartbeatAnswer(message.nonce, this.policy),
      });
    } else if (message.type === "hello") {
      ({ run: this.run, level: this.level } = message);
      this.#waiting.get(GREETING)?.resolve({});
    } else if (message.type === "level") {
      this.level = message.level;
      this.options.onLevel?.(message.level);
    } else if (message.type === "reply") {
      const { type, id, ...reply } = message;
      this.#waiting.get(id)?.resolve(reply);
    } else if (message.type === "error") {
      this.#waiting.get(message.id ?? GREETING)?.reject(new LoricaError("UPLINK_REFUSED", message.message));
    }
  }
}

/** The action has run by now, so a result that cannot travel must not keep its outcome from being sealed. */
function sendable(result: unknown): unknown {
  try {
    const bytes = Buffer.byteLength(JSON.stringify(result ?? null));
    return bytes < MESSAGE_BYTES_MAX - 1024 ? result : `[a result of ${bytes} bytes]`;
  } catch (error) {
    return `[a result that is not JSON: ${errorMessage(error)}]`;
  }
}

function gone(): LoricaError {
  return new LoricaError("WARDEN_ABSENT", "the connection to the warden is closed");
}

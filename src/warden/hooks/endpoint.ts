import { hash } from "node:crypto";
import type { Socket } from "node:net";
import { errorMessage } from "../../base/errors.js";
import { stringifyExact } from "../../base/exact-json.js";
import { type Claims, toRefusedReply } from "../endpoints/claims.js";
import type { Permit } from "../gate/proposal.js";
import type { AgentServices } from "../session/agent-services.js";
import {
  type HookAnswer,
  type HookBackend,
  type HookedCall,
  type HookInterpreter,
  NEVER_REPORTED,
} from "./model.js";

const CONNECTIONS_MAX = 128;
const INPUT_BYTES_MAX = 16 << 20;
const BUFFERED_BYTES_MAX = 64 << 20;
const OPEN_MAX = 256;
const HEADER = /^([a-z-]{1,32}) (\d{1,12})\n/;
const HEADER_BYTES_MAX = 64;

interface OpenCall {
  readonly permit: Permit;
  /** Set while the host may still repeat its question about the call. */
  readonly first?: { readonly tool: string; readonly digest: string } | undefined;
}

interface HookEndpointParts {
  readonly services: Pick<AgentServices, "spec" | "gate">;
  readonly claims: Claims;
  readonly interpretHook: HookInterpreter;
  onConversation(id: string): void;
}

/**
 * Answers hooks from inside a sandbox. Each sends a line with the host's name and the input's length, and
 * then the input.
 */
export class HookEndpoint {
  /** The allowed calls that await a result, by the host's id, oldest first. */
  readonly #open = new Map<string, OpenCall>();
  /** The latest calls that did not succeed, and whose end the host may report a second time. */
  readonly #failed = new Set<string>();
  #connections = 0;
  #buffered = 0;

  constructor(private readonly parts: HookEndpointParts) {}

  async accept(socket: Socket): Promise<void> {
    const hungUp = new AbortController();
    socket.on("close", () => hungUp.abort()).on("end", () => hungUp.abort());
    let reserved = 0;
    let answer: HookAnswer | { readonly error: string };
    try {
      if (++this.#connections > CONNECTIONS_MAX)
        throw new Error(`at most ${CONNECTIONS_MAX} hooks can wait at once`);
      const { host, input } = await readCall(socket, (bytes) => {
        if (bytes > INPUT_BYTES_MAX)
          throw new Error(`a hook's input holds at most ${INPUT_BYTES_MAX >> 20} MiB`);
        if (this.#buffered + bytes > BUFFERED_BYTES_MAX) throw new Error("too many large calls at once");
        this.#buffered += bytes;
        reserved = bytes;
      });
      answer = await this.parts.interpretHook(host, input, async ({ conversation }) => {
        this.parts.onConversation(conversation);
        return this.#createBackend(hungUp.signal);
      });
    } catch (error) {
      answer = { error: errorMessage(error) };
    }
    this.#connections--;
    this.#buffered -= reserved;
    socket.end(JSON.stringify(answer), () => socket.destroy());
  }

  #createBackend(hungUp: AbortSignal): HookBackend {
    const { claims, services } = this.parts;
    return {
      servers: Object.keys(services.spec.constitution.servers),
      propose: async (call) => {
        const earlier = this.#open.get(call.hostCall);
        const isRepeat = call.mayRepeat === true && earlier?.first?.tool === call.tool;
        // One verdict covers one repeat, and only if the arguments are the same. Any other is judged again.
        if (isRepeat && earlier.first?.digest === digestOf(call)) {
          this.#open.set(call.hostCall, { permit: earlier.permit });
          return undefined;
        }
        const admitted = await claims.propose({ ...call, isCounted: isRepeat }, hungUp);
        if (!("finish" in admitted)) return toRefusedReply(admitted);
        const first = call.mayRepeat && !isRepeat ? { tool: call.tool, digest: digestOf(call) } : undefined;
        await this.#keepOpen(call.hostCall, { permit: admitted, first });
        return undefined;
      },
      report: async (call, report) => {
        if (this.#failed.delete(call.hostCall) && !this.#open.has(call.hostCall)) return;
        if (call.mayRepeat && report.ok !== true) this.#noteFailed(call.hostCall);
        const permit =
          this.#open.get(call.hostCall)?.permit ??
          services.gate.reopen({ source: "claim", ...call }, undefined);
        this.#open.delete(call.hostCall);
        return claims.report(permit, report);
      },
      useMemory: (operation, args) => claims.useMemory(operation, args, hungUp),
      noteEnd: async () => {}, // A confined run ends when its command does.
    };
  }

  #noteFailed(id: string): void {
    const [oldest = id] = this.#failed.add(id);
    if (this.#failed.size > OPEN_MAX) this.#failed.delete(oldest);
  }

  /**
   * Remembers an allowed call. Hosts never report calls that the user declined, so at the limit the oldest is
   * closed.
   */
  async #keepOpen(id: string, call: OpenCall): Promise<void> {
    const [oldest = id] = this.#open.size < OPEN_MAX || this.#open.has(id) ? [] : this.#open.keys();
    const displaced = this.#open.get(oldest);
    this.#open.delete(oldest);
    this.#open.set(id, call);
    if (displaced) await this.parts.claims.end(displaced.permit, NEVER_REPORTED);
  }
}

/** Hashes a call's arguments, in whatever order they were written. */
function digestOf({ arguments: args = {} }: HookedCall): string {
  return hash("sha256", stringifyExact(Object.entries(args).sort(([a], [b]) => (a < b ? -1 : 1))));
}

/** Reads one hook's message. The socket keeps flowing afterwards, so that a disconnect is noticed. */
function readCall(
  socket: Socket,
  reserve: (bytes: number) => void,
): Promise<{ host: string; input: Buffer }> {
  return new Promise((resolve, reject) => {
    const chunks: Buffer[] = [];
    let received = 0;
    let header: RegExpExecArray | null = null;
    const addChunk = (chunk: Buffer): void => {
      chunks.push(chunk);
      received += chunk.length;
      if (!header) {
        header = HEADER.exec(Buffer.concat(chunks).toString("latin1", 0, HEADER_BYTES_MAX));
        if (header) reserve(Number(header[2]));
        else if (received >= HEADER_BYTES_MAX) throw new Error("this is not a hook's message");
      }
      const [line = "", host = "", length] = header ?? [];
      const end = line.length + Number(length);
      if (!(received >= end)) return;
      socket.off("data", listener);
      resolve({ host, input: Buffer.concat(chunks.splice(0)).subarray(line.length, end) });
    };
    const listener = (chunk: Buffer): void => {
      try {
        addChunk(chunk);
      } catch (error) {
        socket.off("data", listener);
        reject(error);
      }
    };
    const onDisconnect = (): void => reject(new Error("the hook hung up"));
    socket.on("data", listener).on("end", onDisconnect).on("close", onDisconnect).resume();
  });
}

// Reads one answer from a model, and passes it on to the agent without the calls that the gate refuses.
import { stringifyExact } from "../../../base/exact-json.js";
import { isJsonMapping } from "../../../policy/constitution/document.js";
import { formatEvent, parseJson } from "./apis/values.js";
import { callsIn, withoutCalls } from "./conversation.js";
import { FrameSplitter, parseFrame } from "./frames.js";
import {
  type AnswerStream,
  type RefusedCall,
  type ToolCall,
  UnreadableAnswer,
  type Verdicts,
} from "./model.js";
import type { ModelRequest } from "./request.js";
import { type Fields, fieldsOf } from "./usage/fields.js";
import type { UsageMeter } from "./usage/meter.js";

/** The most of an answer that may wait in the warden: one document, or the events of its undecided calls. */
const HELD_BYTES_MAX = 32 << 20;
/** Beyond this, the upstream is not read until the agent has caught up. */
const UNSENT_BYTES_MAX = 1 << 20;
const CALLS_MAX = 512;
const END_OF_STREAM = "[DONE]";

export interface AnswerParts {
  readonly request: ModelRequest;
  readonly meter: UsageMeter;
  /** True if an answer that cannot be read must not reach the agent. */
  isRestricted(): boolean;
  /** Resolves once the verdict is sealed: to what the model is told if the call is refused. */
  decide(call: ToolCall): Promise<string | undefined>;
  /** Resolves when the agent can take more. */
  send(bytes: Buffer): Promise<void>;
  /** Called before the agent gets the end of the answer, and so before it can send its next request. */
  onEnding(): void;
}

/**
 * One answer. No byte of a tool call is sent to the agent until the gate has sealed its permission. The
 * upstream is read on while a call waits, so that the model call can end and be charged.
 */
export abstract class Answer implements Verdicts {
  /** The calls that have a verdict, in order. */
  readonly calls: ToolCall[] = [];
  readonly refusals: RefusedCall[] = [];
  readonly refused = new Set<ToolCall>();
  /** Why part of the answer was passed on unread, if it was. */
  unreadBecause: string | undefined;
  #sent: Promise<void> = Promise.resolve();
  #submitted = 0;

  constructor(protected readonly parts: AnswerParts) {}

  abstract readonly items: Fields[];
  abstract readonly ending: AnswerStream["ending"];

  /** Reads the upstream's body to its end. Rejects if that fails, or if it is unreadable and tools are restricted. */
  abstract read(body: AsyncIterable<Buffer>): Promise<void>;

  get continues(): boolean {
    return this.calls.length > 0 && this.refused.size === this.calls.length;
  }

  /** Resolves once all that was read has been decided and sent. Rejects if a verdict could not be sealed. */
  get sent(): Promise<void> {
    return this.#sent;
  }

  /** Submits the calls to the gate at once. `send` runs after their verdicts, and after all earlier sends. */
  protected afterVerdicts(calls: readonly ToolCall[], send: () => Promise<void>): void {
    this.#submitted += calls.length;
    if (this.#submitted > CALLS_MAX) throw new Error(`the answer has over ${CALLS_MAX} tool calls`);
    const verdicts = Promise.all(calls.map((call) => this.parts.decide(call)));
    this.#sent = Promise.all([verdicts, this.#sent]).then(([messages]) => {
      for (const [index, call] of calls.entries()) this.#noteVerdict(call, messages[index]);
      return send();
    });
    this.#sent.catch(() => {}); // The failure is reported to whoever awaits `sent`.
  }

  /** Returns what `read` returns. If that throws and no tool is restricted, the answer goes on regardless. */
  protected readOrPass<Value>(read: () => Value): Value | undefined {
    try {
      return read();
    } catch (error) {
      const cause = error instanceof UnreadableAnswer ? error.message : "it is not valid JSON";
      if (this.parts.isRestricted())
        throw new UnreadableAnswer(
          `the model's answer could not be checked for tool calls, because ${cause}`,
        );
      this.unreadBecause ??= cause;
      return undefined;
    }
  }

  #noteVerdict(call: ToolCall, message: string | undefined): void {
    this.calls.push(call);
    if (message === undefined) return;
    this.refused.add(call);
    this.refusals.push({ call, message });
  }
}

/** An answer that is one JSON document. Gemini can also send a list of them. */
export class WholeAnswer extends Answer {
  items: Fields[] = [];
  ending: AnswerStream["ending"];

  async read(body: AsyncIterable<Buffer>): Promise<void> {
    const { request, meter, send, onEnding } = this.parts;
    const chunks: Buffer[] = [];
    let size = 0;
    for await (const chunk of body) {
      size += chunk.length;
      if (size > HELD_BYTES_MAX) throw tooLarge();
      chunks.push(chunk);
    }
    const bytes = Buffer.concat(chunks);
    const read = this.readOrPass(() => {
      const text = new TextDecoder().decode(bytes);
      const parsed: unknown = request.hasCalls ? parseJson(text) : JSON.parse(text);
      const documents = [parsed].flat().map(requireObject);
      for (const document of documents) meter.note(document);
      const items = documents.map((document) => (request.hasCalls ? request.api.itemsOf(document) : []));
      return { isList: Array.isArray(parsed), documents, items, calls: callsIn(request.api, items.flat()) };
    });
    this.items = read?.items.flat() ?? [];
    this.ending = read?.documents.some(({ error }) => error) ? "failed" : "complete";
    this.afterVerdicts(read?.calls ?? [], async () => {
      if (this.continues) return;
      onEnding();
      if (!read || this.refused.size === 0) return send(bytes);
      const edited = read.documents.map((document, index) =>
        request.api.withItems(document, withoutCalls(request.api, read.items[index] ?? [], this.refused)),
      );
      return send(Buffer.from(stringifyExact(read.isList ? edited : edited[0])));
    });
  }
}

/** One frame of a stream. It has no event if it is a comment, or could not be read. */
interface Frame {
  readonly bytes: Buffer;
  readonly name?: string | undefined;
  readonly event?: Fields | typeof END_OF_STREAM;
}

export class StreamedAnswer extends Answer {
  /** The frames since an open call began, and the calls that they have completed. */
  #held: Frame[] = [];
  #completed: ToolCall[] = [];
  #unsentBytes = 0;
  #hasEnded = false;

  constructor(
    parts: AnswerParts,
    private readonly stream: AnswerStream,
  ) {
    super(parts);
  }

  get items(): Fields[] {
    return this.stream.items;
  }

  get ending(): AnswerStream["ending"] {
    return this.stream.ending ?? (this.#hasEnded ? "complete" : undefined);
  }

  async read(body: AsyncIterable<Buffer>): Promise<void> {
    const splitter = new FrameSplitter();
    for await (const chunk of body) {
      for (const frame of splitter.push(chunk)) this.#add(frame);
      if (this.#unsentBytes > UNSENT_BYTES_MAX) await this.sent;
      if (this.#unsentBytes + splitter.pendingBytes > HELD_BYTES_MAX) throw tooLarge();
    }
    for (const frame of splitter.end()) this.#add(frame);
    if (this.unreadBecause) this.#hasEnded = true;
    // A call that was cut short is never sent on, and so needs no verdict.
    if (this.ending === undefined || this.unreadBecause) return;
    this.#completed.push(...(this.readOrPass(() => this.stream.end()) ?? []));
    this.#release();
  }

  /** Returns the stream for the answer that continues this one. */
  nextStream(): AnswerStream {
    return this.stream.next(this);
  }

  #add(bytes: Buffer): void {
    this.#held.push(this.readOrPass(() => this.#readFrame(bytes)) ?? { bytes });
    this.#unsentBytes += bytes.length;
    if (!this.stream.hasOpenCall || this.unreadBecause) this.#release();
  }

  #readFrame(bytes: Buffer): Frame {
    // Gemini reports an error as plain JSON, where an event belongs.
    const isError = /^\s*\{\s*"error"/.test(bytes.toString("latin1", 0, 64));
    const message = isError ? { data: bytes.toString(), event: undefined } : parseFrame(bytes);
    if (!message) return { bytes };
    if (message.data === END_OF_STREAM) {
      this.#hasEnded = true;
      if (!this.unreadBecause) this.#completed.push(...this.stream.end());
      return { bytes, event: END_OF_STREAM };
    }
    const event = requireObject(parseJson(message.data));
    this.parts.meter.note(event);
    if (!this.unreadBecause) this.#completed.push(...this.stream.read(event));
    return { bytes, name: message.event, event };
  }

  #release(): void {
    const frames = this.#held.splice(0);
    const isEnding = this.ending === "complete";
    this.afterVerdicts(this.#completed.splice(0), async () => {
      // The rest of an unread answer is not edited, and could repeat a call that was refused.
      if (this.unreadBecause && this.refused.size > 0) throw new UnreadableAnswer(this.unreadBecause);
      if (isEnding && !this.continues) this.parts.onEnding();
      await this.parts.send(Buffer.concat(frames.flatMap((frame) => this.#edit(frame))));
      for (const { bytes } of frames) this.#unsentBytes -= bytes.length;
    });
  }

  #edit({ bytes, name, event }: Frame): Buffer[] {
    if (event === undefined) return [bytes];
    if (event === END_OF_STREAM) return this.continues ? [] : [bytes];
    if (this.parts.request.lacksUsage && event.usage && fieldsOf(event.choices).length === 0) return [];
    return this.stream
      .edit(event, this)
      .map((each) =>
        each === event
          ? bytes
          : Buffer.from(formatEvent(name && String(each.type ?? name), stringifyExact(each))),
      );
  }
}

function requireObject(value: unknown): Fields {
  if (isJsonMapping(value)) return value;
  throw new UnreadableAnswer("it is not a JSON object");
}

function tooLarge(): Error {
  return new Error(`the answer has a part of over ${HELD_BYTES_MAX >> 20} MiB`);
}

// What the gate at the model route needs to know about a model API. Each API implements `ModelApi` in apis/.
import type { RequestedCall } from "../../profile/model.js";
import type { Fields } from "./usage/fields.js";
import type { ApiName } from "./usage/meter.js";

/** A tool call that the model asks the agent to make. */
export interface ToolCall extends RequestedCall {
  /** The API's id for the call, if it has one. */
  readonly id: string | undefined;
  /** Identifies the call when the agent sends it back as part of the conversation. */
  readonly key: string;
  /** True if its arguments are not a JSON object. `input` then holds their text as `unparsed`. */
  readonly isMalformed: boolean;
  /** The call in the API's own form. */
  readonly part: Fields;
}

/** The result of a tool call, as the agent sends it to the model. */
export interface ToolResult {
  readonly id: string | undefined;
  readonly name?: string | undefined;
  readonly content: unknown;
  /** Undefined if the API has no way to say whether the call failed. */
  readonly isError: boolean | undefined;
}

export interface RefusedCall {
  readonly call: ToolCall;
  /** What the model is told in place of the call's result. */
  readonly message: string;
}

/** The gate's verdicts on the calls that an answer has held so far. */
export interface Verdicts {
  readonly refused: ReadonlySet<ToolCall>;
  /** True if every call was refused. The model will be asked again, so this answer must not end the stream. */
  readonly continues: boolean;
}

/**
 * Reads and edits the event stream of one answer. The agent's stream may be joined from several answers, and
 * must look like a single one.
 */
export interface AnswerStream {
  /** Reads the next event, and returns the calls that it completes. Throws `UnreadableAnswer` if in doubt. */
  read(event: Fields): ToolCall[];
  /** Notes that no more events will come, and returns the calls that were still open. */
  end(): ToolCall[];
  /** True while part of a call has been read. No event may be sent on until the call has a verdict. */
  readonly hasOpenCall: boolean;
  /** Undefined until the upstream has said how the answer ended. */
  readonly ending: "complete" | "failed" | undefined;
  /** The answer so far, as items of a conversation. */
  readonly items: Fields[];
  /** Returns what the agent gets for an event that was read. The event itself stands for its original bytes. */
  edit(event: Fields, verdicts: Verdicts): Fields[];
  /** Returns the stream for the answer that continues this one. */
  next(verdicts: Verdicts): AnswerStream;
}

/** One model API. An "item" is an element of a request's conversation: a message, or a part of a turn. */
export interface ModelApi {
  readonly name: ApiName;
  /** Matches the paths of its model calls. */
  readonly path: RegExp;
  /** The field of a request that holds the conversation. */
  readonly conversationField: string;

  /** Returns "user" for an item that holds the user's words or tool results. */
  authorOf(item: Fields): "model" | "user" | "other";
  /** The text that an item's author wrote, without thoughts and tool results. */
  textsIn(item: Fields): string[];
  callsIn(item: Fields): ToolCall[];
  resultsIn(item: Fields): ToolResult[];
  /** Returns the item without the calls that have these parts, or undefined if the item is such a call. */
  withoutCalls(item: Fields, parts: ReadonlySet<Fields>): Fields | undefined;
  /**
   * Returns the items that answer the refused calls. `next` is the item that follows them in the conversation,
   * and is included. `calls` are all the calls of the turn, in order.
   */
  withRefusals(
    refusals: readonly RefusedCall[],
    next: Fields | undefined,
    calls: readonly ToolCall[],
  ): Fields[];

  /** False for an item of an answer that the upstream would reject in a later request. */
  canResend?(item: Fields, request: Fields): boolean;

  /** Returns the request without the denied tools that the vendor runs itself, or the same object if it has none. */
  withoutVendorTools(request: Fields, isDenied: (tool: string) => boolean): Fields;
  /** The calls in an item that the vendor has already run. */
  vendorCallsIn(item: Fields): RequestedCall[];

  /** The items in an answer that was not streamed. */
  itemsOf(answer: Fields): Fields[];
  withItems(answer: Fields, items: Fields[]): Fields;

  createStream(): AnswerStream;
  /** Bytes that keep a silent stream open, and that the API's clients ignore. */
  readonly keepAlive: string;
  /** Bytes that end a stream with an error that the API's clients report. */
  formatError(message: string, status: number): string;
}

/** An answer that the agent's client might read differently from the gate. */
export class UnreadableAnswer extends Error {}

// Anthropic's Messages API. A message is a list of blocks, and a stream sends one block after another.
import {
  type AnswerStream,
  type ModelApi,
  type ToolCall,
  UnreadableAnswer,
  type Verdicts,
} from "../model.js";
import { type Fields, fieldsOf } from "../usage/fields.js";
import {
  createCall,
  formatEvent,
  partsOf,
  requireList,
  requireText,
  textsOf,
  withoutTools,
} from "./values.js";

export const ANTHROPIC: ModelApi = {
  name: "anthropic",
  path: /\/messages\/?$/i,
  conversationField: "messages",

  authorOf: ({ role }) => (role === "assistant" ? "model" : role === "user" ? "user" : "other"),
  textsIn: ({ content }) => textsOf(partsOf(content)),
  callsIn: ({ content }) => partsOf(content).flatMap((block) => (isCall(block) ? callOf(block) : [])),
  resultsIn: ({ content }) =>
    partsOf(content)
      .filter(({ type }) => type === "tool_result")
      .map((block) => ({
        id: requireText(block.tool_use_id),
        content: block.content,
        isError: typeof block.is_error === "boolean" ? block.is_error : undefined,
      })),
  withoutCalls: (item, parts) => ({
    ...item,
    content: partsOf(item.content).filter((block) => !parts.has(block)),
  }),
  withRefusals(refusals, next) {
    const results = refusals.map(({ call, message }) => ({
      type: "tool_result",
      tool_use_id: call.id,
      is_error: true,
      content: message,
    }));
    // All the results of a turn must open the one message that follows it.
    if (next?.role === "user") return [{ ...next, content: [...results, ...partsOf(next.content)] }];
    return [{ role: "user", content: results }, ...(next ? [next] : [])];
  },

  withoutVendorTools: (request, isDenied) =>
    withoutTools(
      request,
      ({ type = "custom", name }) => type !== "custom" && typeof name === "string" && isDenied(name),
    ),
  vendorCallsIn: ({ content }) =>
    partsOf(content).flatMap((block) =>
      /^(?:server|mcp)_tool_use$/.test(requireText(block.type)) ? callOf(block) : [],
    ),

  itemsOf: ({ content }) => [messageOf(requireList(content))],
  withItems: (answer, [item]) => ({ ...answer, content: item?.content }),

  createStream: () => new MessageStream(undefined),
  keepAlive: formatEvent("ping", '{"type":"ping"}'),
  formatError(message, status) {
    const type = status === 429 ? "rate_limit_error" : status >= 500 ? "api_error" : "invalid_request_error";
    return formatEvent("error", JSON.stringify({ type: "error", error: { type, message } }));
  },
};

function isCall({ type }: Fields): boolean {
  return type === "tool_use";
}

function callOf(block: Fields, input: unknown = block.input): ToolCall {
  return createCall(block, { id: block.id, name: block.name, input });
}

/** The API rejects an empty text block in a request, although an answer may have one. */
function messageOf(blocks: readonly Fields[]): Fields {
  return { role: "assistant", content: blocks.filter(({ type, text }) => type !== "text" || text !== "") };
}

interface Block {
  readonly fields: Record<string, unknown>;
  /** The pieces of its input that have arrived. */
  json: string;
  isOpen: boolean;
  call?: ToolCall;
}

/** The text fields that a delta adds to. */
const DELTA_FIELDS = ["text", "thinking", "signature", "content"] as const;

class MessageStream implements AnswerStream {
  ending: AnswerStream["ending"];
  readonly #blocks: Block[] = [];
  #openCalls = 0;
  #isStopping = false;

  /** `earlierBlocks` counts the blocks that the agent got from earlier answers, if there were any answers. */
  constructor(private readonly earlierBlocks: number | undefined) {}

  get hasOpenCall(): boolean {
    return this.#openCalls > 0;
  }

  get items(): Fields[] {
    return [messageOf(this.#blocks.map(({ fields }) => fields))];
  }

  read(event: Fields): ToolCall[] {
    switch (event.type) {
      case "message_start":
        if (this.#blocks.length > 0) throw new UnreadableAnswer("it starts a second message");
        return startingBlocks(event).flatMap((block) => this.#close(this.#open(block)));
      case "content_block_start":
        // Clients append a block whatever its index, and then look it up by that index.
        if (event.index !== this.#blocks.length) throw new UnreadableAnswer("its blocks are out of order");
        this.#open(fieldsOf(event.content_block));
        return [];
      case "content_block_delta":
        this.#add(this.#blockOf(event), fieldsOf(event.delta));
        return [];
      case "content_block_stop": {
        const block = this.#blockOf(event);
        return block ? this.#close(block) : [];
      }
      case "message_delta":
        return this.end();
      case "message_stop":
        this.ending ??= "complete";
        return this.end();
      case "error":
        this.ending = "failed";
        return [];
      default:
        if (typeof event.type !== "string") throw new UnreadableAnswer("an event has no type");
        return [];
    }
  }

  end(): ToolCall[] {
    this.#isStopping = true;
    return this.#blocks.flatMap((block) => this.#close(block));
  }

  edit(event: Fields, verdicts: Verdicts): Fields[] {
    if (event.type === "message_delta" || event.type === "message_stop")
      return verdicts.continues ? [] : [event];
    if (verdicts.refused.size === 0 && this.earlierBlocks === undefined) return [event];
    if (event.type === "message_start") return this.#editStart(event, verdicts);
    if (typeof event.index !== "number") return [event];
    const index = this.#indexForAgent(event.index, verdicts);
    return index === undefined ? [] : [index === event.index ? event : { ...event, index }];
  }

  next(verdicts: Verdicts): AnswerStream {
    return new MessageStream(this.#indexForAgent(this.#blocks.length, verdicts));
  }

  /** The start of a message may hold whole blocks. They are sent on one by one. */
  #editStart(event: Fields, verdicts: Verdicts): Fields[] {
    const blocks = startingBlocks(event).flatMap((content_block, position) => {
      const index = this.#indexForAgent(position, verdicts);
      if (index === undefined) return [];
      return [
        { type: "content_block_start", index, content_block },
        { type: "content_block_stop", index },
      ];
    });
    const start = { ...event, message: { ...fieldsOf(event.message), content: [] } };
    return this.earlierBlocks === undefined ? [start, ...blocks] : blocks;
  }

  /** Returns undefined for the block of a refused call. */
  #indexForAgent(index: number, { refused }: Verdicts): number | undefined {
    const isRefused = (block: Block | undefined): boolean => !!block?.call && refused.has(block.call);
    if (isRefused(this.#blocks[index])) return undefined;
    return (this.earlierBlocks ?? 0) + index - this.#blocks.slice(0, index).filter(isRefused).length;
  }

  #open(fields: Fields): Block {
    if (this.#isStopping) throw new UnreadableAnswer("a block follows the end of its message");
    const block = { fields: { ...fields }, json: "", isOpen: true };
    this.#blocks.push(block);
    if (isCall(fields)) this.#openCalls++;
    return block;
  }

  #blockOf({ index }: Fields): Block | undefined {
    return typeof index === "number" ? this.#blocks[index] : undefined;
  }

  #add(block: Block | undefined, delta: Fields): void {
    if (block?.call) throw new UnreadableAnswer("it changes a call that was complete");
    if (delta.type === "input_json_delta") {
      if (!block || !("input" in block.fields || isCall(block.fields)))
        throw new UnreadableAnswer("it has arguments outside a call");
      block.json += requireText(delta.partial_json);
    }
    const fields = block?.fields ?? {};
    if (delta.citation) fields.citations = [...requireList(fields.citations), delta.citation];
    for (const name of DELTA_FIELDS)
      if (typeof delta[name] === "string") fields[name] = requireText(fields[name]) + delta[name];
  }

  #close(block: Block): ToolCall[] {
    const { fields, json, isOpen } = block;
    block.isOpen = false;
    if (!isOpen || !(json || isCall(fields))) return [];
    const call = callOf(fields, json || fields.input);
    fields.input = call.input;
    if (!isCall(fields)) return [];
    this.#openCalls--;
    block.call = call;
    return [call];
  }
}

function startingBlocks({ message }: Fields): Fields[] {
  return requireList(fieldsOf(message).content);
}

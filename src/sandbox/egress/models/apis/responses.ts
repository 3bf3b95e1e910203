// OpenAI's Responses API. An answer is a list of items. A stream describes each call up to four times: in
// pieces, when its arguments are done, when its item is done, and in the final response. Clients differ in
// which one they use, so all must agree.
import { isDeepStrictEqual } from "node:util";
import {
  type AnswerStream,
  type ModelApi,
  type RefusedCall,
  type ToolCall,
  UnreadableAnswer,
  type Verdicts,
} from "../model.js";
import { type Fields, fieldsOf } from "../usage/fields.js";
import {
  createCall,
  formatEvent,
  parseArguments,
  partsOf,
  requireList,
  requireText,
  textsOf,
  withoutTools,
} from "./values.js";

export const RESPONSES: ModelApi = {
  name: "responses",
  path: /\/responses(?:\/compact)?\/?$/i,
  conversationField: "input",

  authorOf(item) {
    if (item.role === "user" || isResult(item)) return "user";
    if (item.role !== undefined) return item.role === "assistant" ? "model" : "other";
    return requireText(item.type).startsWith("compaction") ? "other" : "model";
  },
  textsIn: ({ role, content }) => (role ? textsOf(partsOf(content)) : []),
  callsIn: (item) => (isCall(item) ? [callOf(item)] : []),
  resultsIn: (item) =>
    isResult(item)
      ? [
          {
            id: requireText(item.call_id),
            content: item.output,
            isError: item.status === "failed" || undefined,
          },
        ]
      : [],
  withoutCalls: (item, parts) => (parts.has(item) ? undefined : item),
  withRefusals: (refusals, next) => [...refusals.map(resultOf), ...(next ? [next] : [])],

  // Unless the vendor has stored it, reasoning can be sent back only with its encrypted content.
  canResend: ({ type, encrypted_content: content }, { store }) =>
    type !== "reasoning" || store !== false || !!content,

  withoutVendorTools: (request, isDenied) =>
    withoutTools(
      request,
      ({ type, name }) =>
        typeof type === "string" && !name && isDenied(type.replace(/_(?:preview|\d).*/, "")),
    ),
  vendorCallsIn: (item) => (requireText(item.type).endsWith("_call") && !isCall(item) ? [callOf(item)] : []),

  itemsOf: ({ output }) => requireList(output),
  withItems: (answer, output) => ({ ...answer, output }),

  createStream: () => new ResponseStream(undefined),
  // Clients that time a stream's silence count events, and not comments.
  keepAlive: formatEvent("keepalive", '{"type":"keepalive"}'),
  formatError(message) {
    const error = { code: "lorica_refusal", message };
    const response = { status: "failed", error, output: [] };
    return formatEvent("response.failed", JSON.stringify({ type: "response.failed", error, response }));
  },
};

/** The items of tools that the vendor runs have no `call_id`, or say that it ran them. */
function isCall({ type, call_id: id, execution }: Fields): boolean {
  if (type === "function_call" || type === "custom_tool_call") return true;
  return requireText(type).endsWith("_call") && typeof id === "string" && execution !== "server";
}

function isResult({ type, call_id: id, execution }: Fields): boolean {
  return requireText(type).endsWith("_output") && typeof id === "string" && execution !== "server";
}

/** A call of a built-in tool, such as `shell_call`, is named after its type. */
function callOf(item: Fields): ToolCall {
  const { type, call_id: id, namespace, name = requireText(type).replace(/_call$/, "") } = item;
  const actions = item.actions ? { actions: item.actions } : undefined;
  const input =
    type === "custom_tool_call"
      ? { input: item.input }
      : (item.arguments ?? item.action ?? item.operation ?? actions);
  return createCall(item, { id, name, namespace, input });
}

function resultOf({ call: { id: call_id, part }, message }: RefusedCall): Fields {
  const type = `${part.type}_output`;
  switch (part.type) {
    case "shell_call":
      return {
        type,
        call_id,
        output: [{ stdout: "", stderr: message, outcome: { type: "exit", exit_code: 1 } }],
      };
    case "apply_patch_call":
      return { type, call_id, status: "failed", output: message };
    case "tool_search_call":
      return { type: "tool_search_output", call_id, execution: "client", status: "completed", tools: [] };
    default:
      return { type, call_id, output: message };
  }
}

interface Entry {
  /** Its position in the upstream's answer. */
  readonly index: number;
  item: Fields;
  /** The pieces of its arguments that have arrived. */
  text: string;
  call?: ToolCall;
}

/** What the agent has had from earlier answers in the same stream. */
interface Earlier {
  readonly items: readonly Fields[];
  readonly sequence: number;
}

const ARGUMENTS_EVENT = /^response\.(?:function_call_arguments|custom_tool_call_input)\.(delta|done)$/;
const ENDINGS: ReadonlyMap<unknown, AnswerStream["ending"]> = new Map([
  ["response.completed", "complete"],
  ["response.incomplete", "complete"],
  ["response.failed", "failed"],
  ["error", "failed"],
]);

class ResponseStream implements AnswerStream {
  ending: AnswerStream["ending"];
  readonly #entries: Entry[] = [];
  /** The entry that each event, and each item of a whole response, belongs to. */
  readonly #owners = new WeakMap<Fields, Entry>();
  #sequence: number;

  constructor(private readonly earlier: Earlier | undefined) {
    this.#sequence = earlier?.sequence ?? 0;
  }

  get hasOpenCall(): boolean {
    return this.#entries.some(isOpenCall);
  }

  get items(): Fields[] {
    return this.#entries.map(({ item }) => item);
  }

  read(event: Fields): ToolCall[] {
    const type = event.error && !event.type ? "error" : requireText(event.type);
    const ending = ENDINGS.get(type);
    const calls = event.item ? this.#readItem(event, type) : this.#readPiece(event, type);
    const output = requireList(fieldsOf(event.response).output);
    calls.push(...output.flatMap((item, index) => this.#readOutput(item, index)));
    if (!ending) return calls;
    this.ending ??= ending;
    return [...calls, ...this.end()];
  }

  end(): ToolCall[] {
    return this.#entries.filter(isOpenCall).flatMap((entry) => {
      const field = entry.item.type === "custom_tool_call" ? "input" : "arguments";
      return this.#complete(entry, entry.text ? { ...entry.item, [field]: entry.text } : entry.item);
    });
  }

  edit(event: Fields, verdicts: Verdicts): Fields[] {
    const isEdited = verdicts.refused.size > 0 || this.earlier;
    const edited = isEdited ? this.#editEvent(event, verdicts) : event;
    if (typeof edited?.sequence_number !== "number") return edited ? [edited] : [];
    const sequence_number = isEdited ? this.#sequence : edited.sequence_number;
    this.#sequence = sequence_number + 1;
    return [isEdited ? { ...edited, sequence_number } : event];
  }

  next(verdicts: Verdicts): AnswerStream {
    const kept = this.#entries.filter((entry) => !isRefused(entry, verdicts)).map(({ item }) => item);
    return new ResponseStream({ items: [...(this.earlier?.items ?? []), ...kept], sequence: this.#sequence });
  }

  #editEvent(event: Fields, verdicts: Verdicts): Fields | undefined {
    const earlier = this.earlier?.items ?? [];
    if (isRefused(this.#owners.get(event), verdicts)) return undefined;
    if (event.response) {
      const ending = ENDINGS.get(event.type);
      if (ending ? ending === "complete" && verdicts.continues : this.earlier) return undefined;
      const response = fieldsOf(event.response);
      const output = requireList(response.output);
      const kept = output.filter((item) => !isRefused(this.#owners.get(item), verdicts));
      // Some servers leave the final output empty, and their clients collect the items themselves.
      return output.length > 0
        ? { ...event, response: { ...response, output: [...earlier, ...kept] } }
        : event;
    }
    const { output_index: index } = event;
    if (typeof index !== "number") return event;
    const removed = this.#entries.filter((entry) => entry.index < index && isRefused(entry, verdicts));
    return { ...event, output_index: earlier.length + index - removed.length };
  }

  #readItem(event: Fields, type: string): ToolCall[] {
    const item = fieldsOf(event.item);
    const isAdded = type === "response.output_item.added";
    const known = this.#find(isAdded ? undefined : event.output_index, item.id, item.call_id);
    if (isAdded && known && (isCall(item) || isCall(known.item)))
      throw new UnreadableAnswer("it adds a call twice");
    const entry = known ?? this.#add(item, event.output_index);
    this.#owners.set(event, entry);
    if (!isAdded) return this.#complete(entry, item);
    // Clients add the pieces to whatever arguments the item started with.
    const start = item.type === "custom_tool_call" ? item.input : item.arguments;
    if (typeof start === "string") entry.text = start;
    return [];
  }

  #readPiece(event: Fields, type: string): ToolCall[] {
    const entry = this.#find(event.output_index, event.item_id, event.call_id);
    if (entry) this.#owners.set(event, entry);
    const [, step] = ARGUMENTS_EVENT.exec(type) ?? [];
    if (!step) return [];
    if (!entry || !isOpenCall(entry)) throw new UnreadableAnswer("it has arguments outside a call");
    if (step === "delta") entry.text += requireText(event.delta);
    else entry.text = requireSame(entry.text, requireText(event.arguments ?? event.input));
    return [];
  }

  #readOutput(item: Fields, index: number): ToolCall[] {
    // Some servers give a message another id in the final response.
    const atIndex = this.#entries[index];
    const isMessage = atIndex && !isCall(item) && !isCall(atIndex.item);
    const entry = this.#find(undefined, item.id, item.call_id) ?? (isMessage ? atIndex : this.#add(item));
    this.#owners.set(item, entry);
    return this.#complete(entry, item);
  }

  /** Gives an entry its final item. Returns its call, unless that was returned before. */
  #complete(entry: Entry, item: Fields): ToolCall[] {
    const before = entry.item;
    if (!isCall(item) && !isCall(before)) {
      entry.item = item;
      return [];
    }
    const call = callOf(item);
    const isSameTool = ["type", "call_id", "name", "namespace"].every(
      (name) => (before[name] || item[name] || "") === (item[name] || ""),
    );
    if (!isSameTool || (entry.call && !isDeepStrictEqual(entry.call.input, call.input))) throw disagreement();
    if (entry.call) return [];
    const text = item.type === "custom_tool_call" ? item.input : item.arguments;
    if (typeof text === "string") requireSame(entry.text, text);
    Object.assign(entry, { item, call });
    return [call];
  }

  #add(item: Fields, position?: unknown): Entry {
    const index = typeof position === "number" ? position : this.#entries.length;
    // Clients append an item whatever its index, and then look it up by that index. Some servers repeat one.
    if (index > this.#entries.length || index < (this.#entries.at(-1)?.index ?? 0))
      throw new UnreadableAnswer("its items are out of order");
    if (this.ending) throw new UnreadableAnswer("an item follows the end of its response");
    const entry = { index, item, text: "" };
    this.#entries.push(entry);
    return entry;
  }

  /** Finds an entry by its position and its ids, of which a server may send only some. */
  #find(index: unknown, id: unknown, callId: unknown): Entry | undefined {
    const placed =
      typeof index === "number" ? this.#entries.filter((entry) => entry.index === index) : undefined;
    const entries = placed ?? this.#entries;
    const named =
      entries.findLast(({ item }) => callId && item.call_id === callId) ??
      entries.findLast(({ item }) => id && !(callId && item.call_id) && (item.id ?? item.call_id) === id);
    return named ?? placed?.findLast(({ item }) => !callId || item.call_id === callId);
  }
}

function isOpenCall({ item, call }: Entry): boolean {
  return !call && isCall(item);
}

function isRefused(entry: Entry | undefined, { refused }: Verdicts): boolean {
  return !!entry?.call && refused.has(entry.call);
}

/** Returns a call's whole arguments. Throws if the pieces that came before them say something else. */
function requireSame(pieces: string, whole: string): string {
  if (pieces === "" || pieces === whole) return whole;
  const value = parseArguments(pieces);
  if (value !== undefined && isDeepStrictEqual(value, parseArguments(whole))) return whole;
  throw disagreement();
}

function disagreement(): UnreadableAnswer {
  return new UnreadableAnswer("it describes one call in two different ways");
}

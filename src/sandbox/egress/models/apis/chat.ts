// OpenAI's Chat Completions API, and the servers that imitate it. A stream may interleave the pieces of
// several calls, so a call is complete only when the answer is.
import {
  type AnswerStream,
  type ModelApi,
  type ToolCall,
  UnreadableAnswer,
  type Verdicts,
} from "../model.js";
import { type Fields, fieldsOf } from "../usage/fields.js";
import { createCall, formatEvent, partsOf, requireList, requireText, textsOf } from "./values.js";

export const CHAT: ModelApi = {
  name: "chat",
  // Text completions and embeddings have no conversation and no calls, but report usage in the same way.
  path: /\/(?:completions|embeddings)\/?$/i,
  conversationField: "messages",

  authorOf: ({ role }) =>
    role === "assistant" ? "model" : role === "user" || isResult(role) ? "user" : "other",
  textsIn: ({ role, content }) => (isResult(role) ? [] : textsOf(partsOf(content))),
  callsIn: (message) => callPartsOf(message).map(callOf),
  resultsIn: ({ role, tool_call_id: id, name, content }) =>
    isResult(role)
      ? [{ id: requireText(id) || undefined, name: requireText(name), content, isError: undefined }]
      : [],
  withoutCalls: (message, parts) => withCallParts(message, (part) => (parts.has(part) ? undefined : part)),
  withRefusals: (refusals, next) => [
    ...refusals.map(({ call, message: content }) =>
      isFunctionCall(call.part)
        ? { role: "function", name: call.name, content }
        : { role: "tool", tool_call_id: call.id, content },
    ),
    ...(next ? [next] : []),
  ],

  withoutVendorTools: (request, isDenied) =>
    request.web_search_options && isDenied("web_search")
      ? { ...request, web_search_options: undefined }
      : request,
  vendorCallsIn: () => [],

  itemsOf(answer) {
    const message = firstChoice(answer, "message")?.message;
    return message ? [fieldsOf(message)] : [];
  },
  withItems: (answer, [message]) => withChoice(answer, "message", (choice) => ({ ...choice, message })),

  createStream: () => new ChatStream(undefined),
  keepAlive: ": waiting\n\n",
  formatError: (message, code) =>
    formatEvent(undefined, JSON.stringify({ error: { type: "lorica_refusal", message, code } })),
};

function isResult(role: unknown): boolean {
  return role === "tool" || role === "function";
}

/** The calls in a message or a delta, including the single `function_call` that preceded `tool_calls`. */
function callPartsOf({ tool_calls: calls, function_call: single }: Fields): Fields[] {
  return [...requireList(calls), ...requireList(single ? [single] : [])];
}

function isFunctionCall(part: Fields): boolean {
  return !(part.function || part.custom) && ("name" in part || "arguments" in part);
}

function kindOf(piece: Fields): StreamedCall["kind"] | undefined {
  if (isFunctionCall(piece)) return "function_call";
  return piece.function ? "function" : piece.custom ? "custom" : undefined;
}

/** The object that holds a call's name and arguments. */
function detailsOf(part: Fields): Fields {
  if (part.function && part.custom) throw new UnreadableAnswer("a call is of two kinds");
  return isFunctionCall(part) ? part : fieldsOf(part.function ?? part.custom);
}

function callOf(part: Fields): ToolCall {
  const { name, input, arguments: json } = detailsOf(part);
  return createCall(part, { id: part.id, name, input: part.custom ? { input } : json });
}

/** Replaces each call in a message or a delta, and leaves out those for which `replace` returns nothing. */
function withCallParts(message: Fields, replace: (part: Fields) => Fields | undefined): Fields {
  const { tool_calls: calls, function_call: single, ...rest } = message;
  const tool_calls = requireList(calls).flatMap((part) => replace(part) ?? []);
  const function_call = single && replace(fieldsOf(single));
  return {
    ...rest,
    ...(tool_calls.length > 0 && { tool_calls }),
    ...(function_call ? { function_call } : {}),
  };
}

/** Throws if another choice has a call, because the model could not be told of its refusal. */
function firstChoice({ choices }: Fields, field: "message" | "delta"): Fields | undefined {
  const all = requireList(choices);
  const first = all.find(({ index }) => !index);
  const hasCalls = (choice: Fields, name: string): boolean => callPartsOf(fieldsOf(choice[name])).length > 0;
  if (all.some((choice) => choice !== first && hasCalls(choice, field)))
    throw new UnreadableAnswer("it has calls in more than one choice");
  // Some clients copy a chunk's `message` over what they have collected.
  if (field === "delta" && all.some((choice) => hasCalls(choice, "message")))
    throw new UnreadableAnswer("a chunk has a whole message with calls");
  return first;
}

function withChoice(answer: Fields, field: "message" | "delta", replace: (choice: Fields) => Fields): Fields {
  const first = firstChoice(answer, field);
  return {
    ...answer,
    choices: requireList(answer.choices).map((each) => (each === first ? replace(each) : each)),
  };
}

/** A call whose pieces are being collected. */
interface StreamedCall {
  /** Its position in the upstream's answer. */
  readonly index: unknown;
  readonly kind: "function" | "custom" | "function_call";
  /** Its other fields, such as its id and a vendor's signature. */
  fields: Fields;
  name: string;
  text: string;
  call?: ToolCall;
}

/** What the agent has had from earlier answers in the same stream. */
interface Earlier {
  readonly id: unknown;
  readonly hasText: boolean;
}

class ChatStream implements AnswerStream {
  ending: AnswerStream["ending"];
  readonly #calls: StreamedCall[] = [];
  /** The call that each piece belongs to. */
  readonly #owners = new WeakMap<Fields, StreamedCall>();
  /** The message's other fields. Vendors add their own, for example for the model's reasoning. */
  readonly #message = new Map<string, unknown>();
  #id: unknown;
  #needsParagraph: boolean;

  constructor(private readonly earlier: Earlier | undefined) {
    this.#needsParagraph = earlier?.hasText ?? false;
  }

  get hasOpenCall(): boolean {
    return this.#calls.length > 0 && !this.#calls.at(-1)?.call;
  }

  get items(): Fields[] {
    const parts = this.#calls.flatMap(({ call }) => (call ? [call.part] : []));
    const [tool_calls, function_call] = [
      parts.filter((part) => !isFunctionCall(part)),
      parts.find(isFunctionCall),
    ];
    const message = { content: null, ...Object.fromEntries(this.#message), role: "assistant" };
    return [withCallParts({ ...message, tool_calls, function_call }, (part) => part)];
  }

  read(event: Fields): ToolCall[] {
    if (event.error) this.ending = "failed";
    this.#id ||= event.id;
    const choice = firstChoice(event, "delta");
    const { tool_calls, function_call, ...rest } = fieldsOf(choice?.delta);
    for (const piece of callPartsOf({ tool_calls, function_call })) this.#add(piece);
    for (const [name, value] of Object.entries(rest)) this.#extend(name, value);
    if (!choice?.finish_reason) return [];
    this.ending ??= choice.finish_reason === "error" ? "failed" : "complete";
    return this.end();
  }

  end(): ToolCall[] {
    return this.#calls
      .filter(({ call }) => !call)
      .map((streamed) => {
        const { kind, fields, name, text } = streamed;
        const details = kind === "custom" ? { name, input: text } : { name, arguments: text };
        streamed.call = callOf(
          kind === "function_call" ? details : { ...fields, type: kind, [kind]: details },
        );
        return streamed.call;
      });
  }

  edit(event: Fields, { refused, continues }: Verdicts): Fields[] {
    if (event.error || (refused.size === 0 && !this.earlier)) return [event];
    if (continues && requireList(event.choices).length === 0) return [];
    const kept = this.#calls.filter(({ call }) => !(call && refused.has(call)));
    const edited = withChoice(event, "delta", (choice) => {
      const delta = withCallParts(fieldsOf(choice.delta), (piece) => {
        const index = kept.indexOf(this.#owners.get(piece) as StreamedCall);
        return index < 0 ? undefined : isFunctionCall(piece) ? piece : { ...piece, index };
      });
      return { ...choice, delta: this.#continueText(delta), ...(continues && { finish_reason: null }) };
    });
    return [
      { ...edited, ...(continues && { usage: undefined }), ...(this.earlier && { id: this.earlier.id }) },
    ];
  }

  next(): AnswerStream {
    const hasText = this.earlier?.hasText || Boolean(this.#message.get("content"));
    return new ChatStream({ id: this.earlier?.id ?? this.#id, hasText });
  }

  /** Clients join all the texts of a stream, including its roles. */
  #continueText(delta: Fields): Fields {
    if (!this.earlier) return delta;
    const { role: _, ...rest } = delta;
    if (!this.#needsParagraph || typeof rest.content !== "string" || rest.content === "") return rest;
    this.#needsParagraph = false;
    return { ...rest, content: `\n\n${rest.content}` };
  }

  #extend(name: string, value: unknown): void {
    const before = this.#message.get(name);
    if (typeof value === "string")
      this.#message.set(name, typeof before === "string" ? before + value : value);
    else if (Array.isArray(before) && Array.isArray(value)) for (const each of value) before.push(each);
    else if (value !== null) this.#message.set(name, Array.isArray(value) ? [...value] : value);
  }

  #add(piece: Fields): void {
    const details = detailsOf(piece);
    const streamed = this.#ownerOf(piece);
    const name = requireText(details.name);
    // Some clients join the pieces of a name, and others keep the last.
    if (name && streamed.name && name !== streamed.name) throw new UnreadableAnswer("a call has two names");
    if (streamed.call) throw new UnreadableAnswer("it changes a call that was complete");
    if ((kindOf(piece) ?? streamed.kind) !== streamed.kind)
      throw new UnreadableAnswer("a call is of two kinds");
    const { index: _, ...fields } = piece;
    streamed.fields = { ...fields, ...streamed.fields, id: streamed.fields.id || fields.id };
    streamed.name ||= name;
    streamed.text += requireText(streamed.kind === "custom" ? details.input : details.arguments);
    this.#owners.set(piece, streamed);
  }

  /** Some servers give every call the same index, or none, so a whole call with a new id is another call. */
  #ownerOf(piece: Fields): StreamedCall {
    const { index, id } = piece;
    const latest = this.#calls.findLast((each) => index === undefined || each.index === index);
    const { name, arguments: json } = detailsOf(piece);
    const isAnother = id && name && json && latest?.text && id !== latest.fields.id;
    if (latest && !isAnother) return latest;
    const streamed: StreamedCall = {
      index,
      kind: kindOf(piece) ?? "function",
      fields: {},
      name: "",
      text: "",
    };
    this.#calls.push(streamed);
    return streamed;
  }
}

// Google's Gemini API. Each chunk of a stream has the form of a whole answer, and each call arrives in one
// piece. Calls need not have ids, so results are matched to them by name and order.
import { hash } from "node:crypto";
import { stringifyExact, withSortedKeys } from "../../../../base/exact-json.js";
import {
  type AnswerStream,
  type ModelApi,
  type ToolCall,
  type ToolResult,
  UnreadableAnswer,
  type Verdicts,
} from "../model.js";
import { type Fields, fieldsOf, listOf } from "../usage/fields.js";
import { createCall, requireList, requireText, textsOf } from "./values.js";

export const GEMINI: ModelApi = {
  name: "gemini",
  path: /:(?:stream)?GenerateContent$|:(?:batchEmbedContents|embedContent)$/i,
  conversationField: "contents",

  authorOf: ({ role }) => (role === "model" ? "model" : "user"),
  textsIn: ({ parts }) => textsOf(requireList(parts).filter(({ thought }) => !thought)),
  callsIn: ({ parts }) => callsOf(requireList(parts)),
  resultsIn: ({ parts }) => requireList(parts).flatMap(resultOf),
  withoutCalls: (content, parts) =>
    withParts(
      content,
      requireList(content.parts).filter((part) => !parts.has(part)),
    ),
  withRefusals(refusals, next, calls) {
    // One message must answer all the calls of a turn, in their order.
    const isJoined = next !== undefined && next.role !== "model";
    const parts = isJoined ? [...requireList(next.parts)] : [];
    for (const { call, message } of refusals) {
      const functionResponse = { id: call.id, name: call.name, response: { error: message } };
      parts.splice(calls.indexOf(call), 0, { functionResponse });
    }
    return [{ role: "user", parts }, ...(next && !isJoined ? [next] : [])];
  },

  withoutVendorTools(request, isDenied) {
    const offered = listOf([request.tools ?? []].flat());
    const isUnwanted = (key: string): boolean => {
      const name = key.replace(/[A-Z]/g, (capital) => `_${capital.toLowerCase()}`);
      return name !== "function_declarations" && isDenied(name);
    };
    if (!offered.some((group) => Object.keys(group).some(isUnwanted))) return request;
    const groups = offered.map((group) => Object.entries(group).filter(([key]) => !isUnwanted(key)));
    return { ...request, tools: groups.filter(({ length }) => length > 0).map(Object.fromEntries) };
  },
  vendorCallsIn: () => [], // An answer shows only what these tools found.

  itemsOf(answer) {
    const content = firstCandidate(answer)?.content;
    return content ? [{ ...fieldsOf(content), role: "model" }] : [];
  },
  withItems: (answer, [content]) => withCandidate(answer, (candidate) => ({ ...candidate, content })),

  createStream: () => new ContentStream(false),
  // The vendor's Python client takes a comment for an error.
  keepAlive: "\n\n",
  // The API reports an error in a stream as plain JSON, and not as an event.
  formatError: (message, code) => JSON.stringify({ error: { code, message, status: "ABORTED" } }),
};

/** The API and its clients accept each name in camel case and in snake case. */
function callFieldsOf(part: Fields): Fields | undefined {
  if (part.functionCall && part.function_call) throw new UnreadableAnswer("a part holds two calls");
  const call = part.functionCall ?? part.function_call;
  return call ? fieldsOf(call) : undefined;
}

function callsOf(parts: readonly Fields[]): ToolCall[] {
  return parts.flatMap((part) => {
    const fields = callFieldsOf(part);
    if (!fields) return [];
    if (fields.willContinue || fields.partialArgs) throw new UnreadableAnswer("a call arrives in pieces");
    const call = createCall(part, { id: fields.id, name: fields.name, input: fields.args });
    // Agents drop a call's id, or make one up, so only its content identifies it.
    return { ...call, key: hash("sha256", stringifyExact([call.name, call.input], withSortedKeys)) };
  });
}

function resultOf(part: Fields): ToolResult[] {
  const { id, name, response } = fieldsOf(part.functionResponse ?? part.function_response);
  if (name === undefined) return [];
  const isError = "error" in fieldsOf(response) || undefined;
  return [{ id: requireText(id) || undefined, name: requireText(name), content: response, isError }];
}

/** A message must have a part. */
function withParts(content: Fields, parts: readonly Fields[]): Fields {
  return { ...content, parts: parts.length > 0 ? parts : [{ text: "" }] };
}

function partsOfCandidate(candidate: Fields | undefined): Fields[] {
  return requireList(fieldsOf(candidate?.content).parts);
}

/** Throws if another candidate has a call, because the model could not be told of its refusal. */
function firstCandidate({ candidates }: Fields): Fields | undefined {
  const all = requireList(candidates);
  const first = all.find(({ index }) => !index);
  if (all.some((each) => each !== first && partsOfCandidate(each).some(callFieldsOf)))
    throw new UnreadableAnswer("it has calls in more than one candidate");
  return first;
}

function withCandidate(answer: Fields, replace: (candidate: Fields) => Fields): Fields {
  const first = firstCandidate(answer);
  const candidates = requireList(answer.candidates).map((each) => (each === first ? replace(each) : each));
  return first ? { ...answer, candidates } : answer;
}

function isText({ text, thought }: Fields): boolean {
  return typeof text === "string" && text !== "" && !thought;
}

class ContentStream implements AnswerStream {
  ending: AnswerStream["ending"];
  readonly hasOpenCall = false;
  readonly #parts: Fields[] = [];
  #needsParagraph: boolean;

  constructor(private readonly hasEarlierText: boolean) {
    this.#needsParagraph = hasEarlierText;
  }

  /** The API rejects an empty text in a request, unless it carries a signature. */
  get items(): Fields[] {
    const parts = this.#parts.filter((part) => part.text !== "" || Object.keys(part).length > 1);
    return [withParts({ role: "model" }, parts)];
  }

  read(event: Fields): ToolCall[] {
    const candidate = firstCandidate(event);
    const parts = partsOfCandidate(candidate);
    for (const part of parts) this.#parts.push(part);
    if (event.error) this.ending = "failed";
    if (candidate?.finishReason || fieldsOf(event.promptFeedback).blockReason) this.ending ??= "complete";
    return callsOf(parts);
  }

  end(): ToolCall[] {
    return [];
  }

  edit(event: Fields, { refused, continues }: Verdicts): Fields[] {
    if (event.error || (refused.size === 0 && !this.#needsParagraph)) return [event];
    const removed = new Set(Array.from(refused, ({ part }) => part));
    const parts = partsOfCandidate(firstCandidate(event))
      .filter((part) => !removed.has(part))
      .map((part) => this.#continueText(part));
    if (continues && parts.length === 0) return [];
    return [
      withCandidate(event, (candidate) => ({
        ...candidate,
        content: withParts({ ...fieldsOf(candidate.content), role: "model" }, parts),
        ...(continues && { finishReason: undefined, finishMessage: undefined }),
      })),
    ];
  }

  next(): AnswerStream {
    return new ContentStream(this.hasEarlierText || this.#parts.some(isText));
  }

  #continueText(part: Fields): Fields {
    if (!this.#needsParagraph || !isText(part)) return part;
    this.#needsParagraph = false;
    return { ...part, text: `\n\n${part.text}` };
  }
}

// Reads the values in requests and answers, and builds tool calls from them.
import { AGENT_NUMBERS_MAX, isNestedBeyond, parseExact } from "../../../../base/exact-json.js";
import { isJsonMapping } from "../../../../policy/constitution/document.js";
import { type ToolCall, UnreadableAnswer } from "../model.js";
import { type Fields, fieldsOf, listOf } from "../usage/fields.js";

/** Far less than would overflow the stack when the value is written again. */
const DEPTH_MAX = 500;

/** Parses JSON and keeps the text of its numbers. Throws if it is malformed or nested too deeply. */
export function parseJson(text: string): unknown {
  const value: unknown = parseExact(text, AGENT_NUMBERS_MAX);
  if (isNestedBeyond(value, DEPTH_MAX)) throw new UnreadableAnswer("it is nested too deeply");
  return value;
}

/** Throws for anything but a list of objects or nothing, since a client might find a call in another shape. */
export function requireList(value: unknown): Fields[] {
  if (value === undefined || value === null) return [];
  if (Array.isArray(value) && value.every(isJsonMapping)) return value;
  throw new UnreadableAnswer("it has something else where a list of objects belongs");
}

/** Throws for anything but text or nothing, which is returned as "". */
export function requireText(value: unknown): string {
  if (typeof value === "string") return value;
  if (value === undefined || value === null) return "";
  throw new UnreadableAnswer("it has something else where text belongs");
}

/** Returns a message's content as a list of parts. Plain text becomes one part. */
export function partsOf(content: unknown): Fields[] {
  return typeof content === "string" ? [{ type: "text", text: content }] : requireList(content);
}

export function textsOf(parts: readonly Fields[]): string[] {
  return parts.flatMap(({ text }) => (typeof text === "string" ? [text] : []));
}

/** Builds a call. Its `input` is an object, or JSON text that should hold one. */
export function createCall(
  part: Fields,
  given: { id: unknown; name: unknown; namespace?: unknown; input: unknown },
): ToolCall {
  const [id, name] = [requireText(given.id) || undefined, requireText(given.name)];
  const input = typeof given.input === "string" ? parseArguments(given.input) : (given.input ?? {});
  const isValid = isJsonMapping(input);
  return {
    part,
    id,
    key: id ?? name,
    name,
    namespace: requireText(given.namespace) || undefined,
    input: isValid ? input : { unparsed: given.input },
    isMalformed: !isValid,
  };
}

/** Returns undefined if the text is not JSON. */
export function parseArguments(text: string): unknown {
  try {
    return text.trim() === "" ? {} : parseJson(text);
  } catch {
    return undefined;
  }
}

/** Formats one server-sent event. `data` is a single line. */
export function formatEvent(name: string | undefined, data: string): string {
  return `${name ? `event: ${name}\n` : ""}data: ${data}\n\n`;
}

/** Returns a request without the `tools` that `isUnwanted` picks, or the same object if it picks none. */
export function withoutTools(request: Fields, isUnwanted: (tool: Fields) => boolean): Fields {
  const tools = listOf(request.tools).filter((tool) => !isUnwanted(tool));
  if (tools.length === listOf(request.tools).length) return request;
  const choice = fieldsOf(request.tool_choice);
  const isChosen = (tool: Fields): boolean =>
    choice.name ? choice.name === tool.name : choice.type === tool.type;
  const losesChoice = tools.length === 0 || listOf(request.tools).filter(isUnwanted).some(isChosen);
  return { ...request, tools, ...(losesChoice && { tool_choice: undefined }) };
}

// Parses JSON5, and so JSON, into a tree that records where each value is in the text. The editors use it to
// change one value and leave the rest of a user's file as it is.
import { createRequire } from "node:module";
import type { MemberNode, ValueNode } from "@humanwhocodes/momoa";

const DEPTH_MAX = 256;
/** Whitespace and comments, up to and including a comma. */
const THROUGH_COMMA = /(?:\s|\/\/[^\r\n\u2028\u2029]*(?![^\r\n\u2028\u2029])|\/\*(?:(?!\*\/)[\s\S])*\*\/)*,/y;

export interface JsonNode {
  readonly value: unknown;
  readonly start: number;
  readonly end: number;
  /** Set if the value is an object. */
  readonly members?: readonly JsonMember[];
  /** Set if the value is an array. */
  readonly items?: readonly JsonItem[];
}

/** One element of an array or object. */
export interface JsonItem {
  readonly start: number;
  /** The offset after its comma, or after its value if no comma follows. */
  readonly end: number;
  readonly node: JsonNode;
}

export interface JsonMember extends JsonItem {
  readonly key: string;
}

/**
 * Parses a text that must hold an object, and otherwise throws `errorFor(problem)`. The problem never quotes
 * the text, since such files hold API keys. A key named `true`, `false` or `null` must be in quotes.
 */
export function parseTree(text: string, errorFor: (problem: string) => Error): JsonNode {
  const tooDeep = `it may have at most ${DEPTH_MAX} levels of nesting`;

  function parseBody(): ValueNode {
    // Loaded here, because every run with a profile imports this module and few of them edit a file.
    const { parse }: typeof import("@humanwhocodes/momoa") = createRequire(import.meta.url)(
      "@humanwhocodes/momoa",
    );
    try {
      return parse(text, { mode: "json5" }).body;
    } catch (error) {
      // The library recurses for each level and for each comment in a row, and sets no limit of its own.
      if (error instanceof RangeError) throw errorFor(`${tooDeep}, and a few thousand comments in a row`);
      const { line, column, message } = Object(error);
      // At the end of the input the library may give a wrong position.
      if (String(message).startsWith("Unexpected end")) throw errorFor("it ends too early");
      throw errorFor(`there is a syntax error at line ${line}, column ${column}`);
    }
  }

  function toItem(start: number, value: ValueNode, depth: number): JsonItem {
    const node = toNode(value, depth + 1);
    THROUGH_COMMA.lastIndex = node.end;
    return { start, end: THROUGH_COMMA.test(text) ? THROUGH_COMMA.lastIndex : node.end, node };
  }

  function toNode(parsed: ValueNode, depth: number): JsonNode {
    const range = { start: parsed.loc.start.offset, end: parsed.loc.end.offset };
    if (parsed.type !== "Object" && parsed.type !== "Array") return { ...range, value: scalarValue(parsed) };
    if (depth > DEPTH_MAX) throw errorFor(tooDeep);
    if (parsed.type === "Array") {
      const items = parsed.elements.map(({ value }) => toItem(value.loc.start.offset, value, depth));
      return { ...range, value: items.map(({ node }) => node.value), items };
    }
    const members = parsed.members.map(({ name, value }) => ({
      key: keyText(name),
      ...toItem(name.loc.start.offset, value, depth),
    }));
    return {
      ...range,
      value: Object.fromEntries(members.map(({ key, node }) => [key, node.value])),
      members,
    };
  }

  const root = toNode(parseBody(), 1);
  if (!root.members) throw errorFor("it does not hold an object");
  return root;
}

function keyText(name: MemberNode["name"]): string {
  return name.type === "String" ? name.value : name.name;
}

function scalarValue(parsed: Exclude<ValueNode, { type: "Object" | "Array" }>): unknown {
  if (parsed.type === "Null") return null;
  if (parsed.type === "NaN") return Number.NaN;
  if (parsed.type === "Infinity") return Number(`${parsed.sign}Infinity`);
  return parsed.value;
}

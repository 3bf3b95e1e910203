// Reduces a schema to what llama.cpp's schema-to-grammar converter handles safely. Ollama uses the same
// converter.
import { BOUNDS, mapValues, type PortableSchema, type SchemaObject } from "../portable/schema.js";
import type { KeywordAdapter } from "./simplify.js";

/** The converter expands each repetition, and a grammar with thousands of them is rejected. */
const REPETITIONS_MAX = 500;
const ANY_TYPE = ["string", "number", "boolean", "null", "array", "object"];
const SHORTHANDS: Readonly<Record<string, string>> = { "\\d": "0-9", "\\w": "A-Za-z0-9_" };
const CHARACTER = String.raw`(?:[\w :/@,=#-]|\\\.|\[[\w .:/@,=#+-]+\])(?:[*+?]|\{\d\d?(?:,\d{0,2})?\})?`;
const GROUPING = String.raw`[(|](?![|)$])|\)(?:\?|\{\d\})?`;
/**
 * Only simple patterns are passed on: a lookahead crashes Ollama, and llama.cpp ignores a grammar that it
 * cannot read.
 */
const SAFE_PATTERN = new RegExp(String.raw`^\^(?:${CHARACTER}|${GROUPING})+\$$`);

export const adaptForGrammar: KeywordAdapter = (value, keyword) => {
  if (keyword === "pattern") return safePattern(String(value));
  const most = /Length|Items/.test(keyword) ? REPETITIONS_MAX : Number.MAX_SAFE_INTEGER;
  const isBound = BOUNDS.includes(keyword) && Number.isInteger(value) && Math.abs(Number(value)) <= most;
  return isBound || keyword === "format" ? value : undefined;
};

function safePattern(pattern: string): string | undefined {
  const spelledOut = pattern.replace(/\[[^[\]]*\]|\\.|\(\?:/g, (token) => {
    if (token.startsWith("[")) return token.replace(/\\./g, (inner) => SHORTHANDS[inner] ?? inner);
    if (token === "(?:") return "(";
    return token in SHORTHANDS ? `[${SHORTHANDS[token]}]` : token;
  });
  return SAFE_PATTERN.test(spelledOut) ? spelledOut : undefined;
}

/** Gives every subschema a type. The converter treats a schema without one as an object, or as an error. */
export function withTypes(schema: SchemaObject): SchemaObject {
  const part = (child: PortableSchema): PortableSchema =>
    typeof child === "boolean" ? child : withTypes(child);
  const { $defs, anyOf, properties, additionalProperties, items } = schema;
  // The converter would mistake a property named $ref for a reference, so allow it as an additional property
  // instead.
  const { $ref, ...members } = properties ?? {};
  const isShaped = ["type", "$ref", "anyOf", "enum", "const", "properties", "items"].some(
    (name) => name in schema,
  );
  return {
    ...schema,
    ...(!isShaped && { type: ANY_TYPE }),
    ...($defs && { $defs: mapValues($defs, part) }),
    ...(anyOf && { anyOf: anyOf.map(part) }),
    ...(properties && { properties: mapValues(members, part) }),
    ...(additionalProperties && { additionalProperties: part(additionalProperties) }),
    ...($ref && { additionalProperties: true }),
    ...(items && { items: part(items) }),
  };
}

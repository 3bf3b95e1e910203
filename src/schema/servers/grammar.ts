// What is safe to give llama.cpp's converter from schema to grammar, which Ollama uses too.
import { BOUNDS, mapValues, type Schema, type SchemaObject } from "../portable/model.js";
import type { Adapt } from "./simplify.js";

/** A grammar spells out each repetition, and one with thousands is refused. */
const REPETITIONS_MAX = 500;
const ANY_TYPE = ["string", "number", "boolean", "null", "array", "object"];
const SHORTHANDS: Readonly<Record<string, string>> = { "\\d": "0-9", "\\w": "A-Za-z0-9_" };
const CHARACTER = String.raw`(?:[\w :/@,=#-]|\\\.|\[[\w .:/@,=#+-]+\])(?:[*+?]|\{\d\d?(?:,\d{0,2})?\})?`;
const GROUPING = String.raw`[(|](?![|)$])|\)(?:\?|\{\d\})?`;
/** A lookahead crashes Ollama, and llama.cpp drops a grammar that it cannot read. So only plain patterns pass. */
const SAFE_PATTERN = new RegExp(String.raw`^\^(?:${CHARACTER}|${GROUPING})+\$$`);

export const forGrammar: Adapt = (value, keyword) => {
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

/** The converter takes a schema with no type for an object, or for an error. */
export function withTypes(schema: SchemaObject): SchemaObject {
  const part = (child: Schema): Schema => (typeof child === "boolean" ? child : withTypes(child));
  const { $defs, anyOf, properties, additionalProperties, items } = schema;
  // It would take a key named $ref for a reference, so that one is left to come as any other key.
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

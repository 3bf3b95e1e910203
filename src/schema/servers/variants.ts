import { isSchemaObject, type SchemaObject } from "../portable/schema.js";
import { adaptForGrammar, withTypes } from "./grammar.js";
import { simplify } from "./simplify.js";
import { adaptForStrictMode, fromStrict, toStrict } from "./strict.js";

/** One way to present a schema to a server. */
export interface SchemaVariant {
  readonly schema: SchemaObject;
  /** True if the server is asked to enforce the schema. */
  readonly isStrict: boolean;
  /** Converts an answer for this variant into a value for the original schema. */
  decode?(answer: unknown): unknown;
}

/**
 * Returns the variants of a portable schema in the order to try them. Each is a fallback for a server that
 * rejects the one before.
 */
export type SchemaVariants = (document: SchemaObject) => readonly SchemaVariant[];

/** vLLM's back ends support most of JSON Schema, and may reject the rest. */
export const vllmVariants: SchemaVariants = (document) =>
  [document, simplify(document)].map((schema) => ({ schema, isStrict: true }));

/** The variants for llama.cpp and Ollama, which convert the schema to a grammar. */
export const grammarVariants: SchemaVariants = (document) =>
  [simplify(document, adaptForGrammar), simplify(document)].map((schema) => ({
    schema: withTypes(schema),
    isStrict: true,
  }));

export const openAiVariants: SchemaVariants = (document) => {
  const simple = simplify(document, adaptForStrictMode);
  const schema = toStrict(simple);
  const loose = wrapInObject({ schema: document, isStrict: false });
  if (!schema) return [loose];
  return [wrapInObject({ schema, isStrict: true, decode: (answer) => fromStrict(answer, simple) }), loose];
};

/**
 * Wraps the schema under the key `value` if necessary, because OpenAI requires a plain object at the root.
 */
function wrapInObject(variant: SchemaVariant): SchemaVariant {
  const { $defs, ...root } = variant.schema;
  if (root.type === "object" && !["anyOf", "oneOf", "allOf", "enum", "not"].some((name) => name in root))
    return variant;
  const schema = {
    type: "object",
    properties: { value: root },
    required: ["value"],
    additionalProperties: false,
  };
  const { decode = (value) => value } = variant;
  return {
    schema: { ...schema, ...($defs && { $defs }) },
    isStrict: variant.isStrict,
    decode(answer) {
      if (isSchemaObject(answer) && "value" in answer) return decode(answer.value);
      throw new Error('it must be an object with the key "value"');
    },
  };
}

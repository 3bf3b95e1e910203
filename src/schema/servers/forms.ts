import { isSchemaObject, type SchemaObject } from "../portable/model.js";
import { forGrammar, withTypes } from "./grammar.js";
import { simplify } from "./simplify.js";
import { forStrictMode, fromStrict, toStrict } from "./strict.js";

/** One way to present a schema to a server. */
export interface Form {
  readonly schema: SchemaObject;
  /** True if the server is asked to enforce the schema. */
  readonly isStrict: boolean;
  /** Converts an answer for this variant into a value for the original schema. */
  decode?(answer: unknown): unknown;
}

/** Returns the variants of a portable schema in the order to try them. Each is a fallback for a server that rejects the one before. */
export type Forms = (document: SchemaObject) => readonly Form[];

/** vLLM's back ends support most of JSON Schema, and may reject the rest. */
export const vllmForms: Forms = (document) =>
  [document, simplify(document)].map((schema) => ({ schema, isStrict: true }));

/** The variants for llama.cpp and Ollama, which convert the schema to a grammar. */
export const grammarForms: Forms = (document) =>
  [simplify(document, forGrammar), simplify(document)].map((schema) => ({
    schema: withTypes(schema),
    isStrict: true,
  }));

export const openAiForms: Forms = (document) => {
  const simple = simplify(document, forStrictMode);
  const schema = toStrict(simple);
  const loose = inObject({ schema: document, isStrict: false });
  if (!schema) return [loose];
  return [inObject({ schema, isStrict: true, decode: (answer) => fromStrict(answer, simple) }), loose];
};

/** Wraps the schema under the key `value` if necessary, because OpenAI requires a plain object at the root. */
function inObject(form: Form): Form {
  const { $defs, ...root } = form.schema;
  if (root.type === "object" && !["anyOf", "oneOf", "allOf", "enum", "not"].some((name) => name in root))
    return form;
  const schema = {
    type: "object",
    properties: { value: root },
    required: ["value"],
    additionalProperties: false,
  };
  const { decode = (value) => value } = form;
  return {
    schema: { ...schema, ...($defs && { $defs }) },
    isStrict: form.isStrict,
    decode(answer) {
      if (isSchemaObject(answer) && "value" in answer) return decode(answer.value);
      throw new Error('it must be an object with the key "value"');
    },
  };
}

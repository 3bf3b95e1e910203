import { isSchemaObject, type SchemaObject } from "../portable/model.js";
import { forGrammar, withTypes } from "./grammar.js";
import { simplify } from "./simplify.js";
import { forStrictMode, fromStrict, toStrict } from "./strict.js";

/** One way to put a schema to a server. */
export interface Form {
  readonly schema: SchemaObject;
  /** Whether the server is asked to enforce it. */
  readonly isStrict: boolean;
  /** From an answer in this form to the value that it stands for. */
  decode?(answer: unknown): unknown;
}

/** The forms of a portable schema, in the order in which to offer them. The next is for a server that rejects the last. */
export type Forms = (document: SchemaObject) => readonly Form[];

/** vLLM's back ends know most of JSON Schema, and may reject the rest. */
export const vllmForms: Forms = (document) =>
  [document, simplify(document)].map((schema) => ({ schema, isStrict: true }));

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

/** OpenAI wants an object at the root, and no choice there. Anything else goes under the key `value`. */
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

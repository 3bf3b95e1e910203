import { compileSchema, createVocabulary } from "../../../src/schema/engine/index.js";
import { readTiktoken } from "../../../src/schema/tokenizers/tiktoken.js";
import type { Targets } from "../campaign.js";

const json = JSON.stringify;
const BYTES = createVocabulary({
  tokens: [...Array.from({ length: 256 }, (_, byte) => Uint8Array.of(byte)), Uint8Array.of()],
  eos: [256],
});
const SCHEMA = {
  type: "object",
  required: ["a"],
  properties: {
    a: { $ref: "#/$defs/list" },
    b: { anyOf: [{ type: "number", minimum: -1.5, multipleOf: 2 }, { enum: ["x", null] }] },
  },
  additionalProperties: false,
  $defs: { list: { type: "array", minItems: 1, items: { type: "string", maxLength: 3 } } },
};

export const SCHEMAS: Targets = {
  "a schema": () => ({
    samples: [json(SCHEMA)],
    parse: (text) => compileSchema(text, BYTES).matcher().mask(),
  }),
  "a schema's pattern": () => ({
    samples: ["^(?:[a-f]\\d{2,3}|é+?)\\.x$", "^(?!ab)(?<n>[^\\s\\u0041]*)\\b"],
    runs: 200,
    parse: (pattern) => compileSchema({ type: "string", pattern }, BYTES).matcher().mask(),
  }),
  "a .tiktoken file": () => ({
    samples: ["YQ== 0\r\nYmM= 1\n= 2\n"],
    parse: (text) => readTiktoken(text, [3]),
  }),
};

import { compileSchema } from "../../../src/schema/engine/compile.js";
import { createVocabulary } from "../../../src/schema/engine/vocabulary.js";
import { readTokenizer } from "../../../src/schema/tokenizers/hugging-face.js";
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
const STEPS = [
  { type: "Replace", pattern: { String: "▁" }, content: " " },
  { type: "ByteFallback" },
  { type: "Fuse" },
];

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
  "a tokenizer.json": () => ({
    samples: [
      {
        model: { type: "BPE", vocab: { a: 0, Ġb: 1 } },
        decoder: { type: "ByteLevel" },
        added_tokens: [{ id: 2, content: "c", normalized: true }],
      },
      {
        model: {
          vocab: [
            ["▁a", 0],
            ["<0x41>", 0],
          ],
          unk_id: 0,
        },
        decoder: { type: "Sequence", decoders: STEPS },
      },
    ].map((file) => json(file)),
    parse: (text) => readTokenizer(text, [1]),
  }),
  "a .tiktoken file": () => ({
    samples: ["YQ== 0\r\nYmM= 1\n= 2\n"],
    parse: (text) => readTiktoken(text, [3]),
  }),
};

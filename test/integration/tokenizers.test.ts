import { execFileSync } from "node:child_process";
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { beforeAll, expect, test } from "vitest";
import { compileSchema } from "../../src/schema/engine/compile.js";
import { readTokenizer, vocabularyFromTokenizer } from "../../src/schema/tokenizers/hugging-face.js";
import { MODELS, MODELS_PYTHON } from "../support/peers.js";

let found: Record<string, { json: string; each: string[]; sample: number[]; decoded: string }>;

beforeAll(() => {
  const script = join(import.meta.dirname, "decoded_tokens.py");
  found = JSON.parse(execFileSync(MODELS_PYTHON, [script, MODELS], { encoding: "utf8", maxBuffer: 2 ** 26 }));
});

test.each([
  ["smollm2", "<|im_end|>", []],
  ["gpt2", "<|endoftext|>", []],
  ["t5", "</s>", []],
  ["llama", "</s>", []],
  ["llama with added tokens", "</s>", ["a {{", "a ﬁﬁ"]],
  ["t5 with added tokens", "</s>", ["a<tool call>", "afifi"]],
])("each token of %s is what the tokenizers library decodes", (name, eos, leftOut) => {
  const { json, each, sample, decoded } = found[name] ?? expect.unreachable();
  const { tokens } = readTokenizer(json, [eos]);
  const text = (ids: number[]) => String(Buffer.concat(ids.flatMap((id) => tokens[id] ?? [])));
  expect(tokens).toHaveLength(each.length);
  expect(each.filter((theirs, id) => tokens[id]?.length && theirs !== `a${text([id])}`)).toEqual([]);
  expect(each.filter((theirs, id) => !tokens[id]?.length && theirs !== "a").sort()).toEqual(leftOut);
  // Alone, each part of a character decodes to U+FFFD. This tells them apart.
  expect(text(sample)).toBe(decoded);
});

test("BERT's is refused by name", () => {
  const json = readFileSync(join(MODELS, "bert/tokenizer.json"), "utf8");
  expect(() => readTokenizer(json, ["[SEP]"])).toThrow("a WordPiece tokenizer");
});

test("T5 has no braces, so an object is refused", () => {
  const vocabulary = vocabularyFromTokenizer(found.t5?.json ?? "", { eos: "</s>" });
  expect(() => compileSchema({ type: "object" }, vocabulary)).toThrow("cannot spell");
});

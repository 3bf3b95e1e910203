import { get_encoding } from "tiktoken";
import cl100k from "tiktoken/encoders/cl100k_base";
import { describe, expect, test } from "vitest";
import { compileSchema } from "../../src/schema/engine/compile.js";
import { readTokenizer, vocabularyFromTokenizer } from "../../src/schema/tokenizers/hugging-face.js";
import { readTiktoken, vocabularyFromTiktoken } from "../../src/schema/tokenizers/tiktoken.js";

const SPACES = { type: "Replace", pattern: { String: "▁" }, content: " " };
const STRIP = { type: "Strip", content: " ", start: 1, stop: 0 };
const sequence = (...decoders: (string | object)[]) => ({
  type: "Sequence",
  decoders: decoders.map((step) => (typeof step === "string" ? { type: step } : step)),
});

function file(pieces: string[], { model = {}, ...rest }: Record<string, object | null> = {}) {
  const vocab = Object.fromEntries(["</s>", ...pieces].map((piece, id) => [piece, id]));
  return { model: { type: "BPE", vocab, ...model }, decoder: { type: "ByteLevel" }, ...rest };
}

/** A letter for each byte, without the end token. */
const spellings = (json: object | string) =>
  readTokenizer(json, ["</s>"])
    .tokens.slice(1)
    .map((bytes) => Buffer.from(bytes).toString("latin1"));

describe("a tokenizer.json", () => {
  test("byte-level tokens may be parts of characters", () => {
    expect(spellings(file(["Ġa", "Ċ", "Ã", "©", "ŃĀ"]))).toEqual([" a", "\n", "\xc3", "\xa9", "\xad\0"]);
  });

  test("SentencePiece's byte tokens are bytes only under a decoder that says so", () => {
    const pieces = ["▁a▁b", "<0xE2>", "<unk>"];
    const model = { unk_token: "<unk>" };
    const decoder = sequence(SPACES, "ByteFallback", "Fuse", STRIP);
    expect(spellings(file(pieces, { model, decoder }))).toEqual([" a b", "\xe2", ""]);
    expect(spellings(file(pieces, { model, decoder: SPACES }))).toEqual([" a b", "<0xE2>", ""]);
  });

  test("Metaspace leaves out a token that reads otherwise at the start", () => {
    const vocab = ["</s>", "<unk>", "▁▁a", '"▁'].map((piece) => [piece, -1]);
    const unigram = { model: { type: "Unigram", unk_id: 1, vocab }, decoder: { type: "Metaspace" } };
    expect(spellings(unigram)).toEqual(["", "  a", ""]);
    const decoder = { type: "Metaspace", prepend_scheme: "never" };
    expect(spellings({ ...unigram, decoder })).toEqual(["", "  a", '" ']);
  });

  test("added tokens have text, unless they are special or have two readings", () => {
    const added_tokens = [
      { id: 1, content: "<pad>", special: true },
      { id: 3, content: "<tool call>" },
      { id: 4, content: "café" },
      { id: 5, content: "{", normalized: true },
      { id: 6, content: "ﬁ", normalized: true },
    ];
    const json = file(["<pad>"], { added_tokens, normalizer: { type: "NFKC" } });
    expect(spellings(json)).toEqual(["", "", "<tool call>", "", "{", ""]);
    expect(spellings({ ...json, normalizer: { type: "Prepend" } })[4]).toBe("");
    expect(readTokenizer(json, [0], ["<tool call>"]).tokens[3]).toHaveLength(0);
  });

  test("text with a BOM gives a vocabulary, whose ends are named or numbered", () => {
    const vocabulary = vocabularyFromTokenizer(`\uFEFF${JSON.stringify(file(["tr", "ue"]))}`, {
      eos: ["</s>", 5],
    });
    expect([vocabulary.size, [...vocabulary.eos]]).toEqual([6, [0, 5]]);
    const matcher = compileSchema({ const: true }, vocabulary).matcher();
    expect([2, 1, 2, 5].map((token) => matcher.accept(token))).toEqual([false, true, true, true]);
  });

  test.each<[string, Record<string, object | null>]>([
    ["a WordPiece tokenizer", { model: { type: "WordPiece" } }],
    ["a WordLevel tokenizer", { model: { type: "WordLevel" } }],
    ['end_of_word_suffix "</w>"', { model: { end_of_word_suffix: "</w>" } }],
    ["no decoder", { decoder: null }],
    ["the decoder \\u{1b}[2J", { decoder: { type: "\u001b[2J" } }],
    ["the decoder CTC", { decoder: { type: "CTC" } }],
    ["the decoder ByteFallback, then Replace", { decoder: sequence("ByteFallback", SPACES) }],
    ["the decoder Replace, then Strip", { decoder: sequence(SPACES, STRIP) }],
    ["anything but spaces", { decoder: sequence("Fuse", { ...STRIP, content: '"' }) }],
    ["not a plain string", { decoder: { ...SPACES, pattern: { Regex: "▁+" } } }],
  ])("is refused with %s", (message, parts) => {
    expect(() => spellings(file(["a"], parts))).toThrow(
      expect.objectContaining({ code: "TOKENIZER_UNSUPPORTED", message: expect.stringContaining(message) }),
    );
  });

  test.each<[string, object | string]>([
    ["not the text of a tokenizer.json", "./tokenizer.json"],
    ["Unexpected token '\\u{1b}'", "\u001b[2J"],
    ["and not its bytes", Buffer.from("{}")],
    ["at /model", { tokenizer_class: "GPT2Tokenizer" }],
    ["two tokens have the id 0", file([], { model: { vocab: { a: 0, b: 0 } } })],
    ["from 0 to 2097151", file([], { model: { vocab: { a: 2 ** 31 } } })],
    ['no token "</s>"', file([], { model: { vocab: { a: 0 } } })],
  ])("a faulty one says: %s", (message, json) => {
    expect(() => spellings(json)).toThrow(message);
  });

  test("needs an end token", () => {
    expect(() => vocabularyFromTokenizer(file(["a"]), undefined as never)).toThrow("no end token is known");
  });
});

describe("tiktoken ranks", () => {
  test("cl100k's tokens are what its own decoder gives", () => {
    const lines = cl100k.bpe_ranks.split("\n").flatMap((run) => {
      const [, first, ...tokens] = run.split(" ");
      return tokens.map((token, at) => `${token} ${Number(first) + at}\n`);
    });
    const { tokens } = readTiktoken(lines.join(""), [100257]);
    const encoding = get_encoding("cl100k_base");
    expect(tokens).toHaveLength(100258);
    expect(
      lines.filter((_, id) => Buffer.compare(tokens[id], encoding.decode_single_token_bytes(id))),
    ).toEqual([]);
    const sample = '{"鑫": "🦜 naïve"}';
    expect(String(Buffer.concat(Array.from(encoding.encode(sample), (id) => tokens[id])))).toBe(sample);
  });

  test("a file may have a BOM, CRLF and blank lines", () => {
    const matcher = compileSchema(
      { const: 1 },
      vocabularyFromTiktoken("\uFEFFMA== 0\r\n\r\nMQ== 1\r\n", { eos: 4 }),
    ).matcher();
    expect([0, 1, 4].map((token) => matcher.accept(token))).toEqual([false, true, true]);
  });

  test.each([
    ["", "it has no tokens"],
    ["MA== 0\n<html>", "line 2 is not a token"],
    ["MA== 0\nMQ== 0", "line 2 repeats rank 0"],
    ["MA== 99999999999", "from 0 to 2097151"],
  ])("%j is refused", (text, message) => {
    expect(() => readTiktoken(text, [9])).toThrow(message);
  });
});

test("an id that is nested very deep is refused in plain words", () => {
  const text = JSON.stringify(file(["a"])).replace('"a":1', `"a":${"[".repeat(20_000)}${"]".repeat(20_000)}`);
  expect(() => spellings(text)).toThrow("a token's id is a list or an object");
});

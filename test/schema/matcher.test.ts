import { describe, expect, test } from "vitest";
import { compileSchema, createVocabulary } from "../../src/schema/public.js";
import {
  admits,
  allowedBy,
  compile,
  EOS,
  leastBudget,
  matcherAfter,
  TOKENS,
  validatorOf,
  walk,
  wanderer,
} from "./walks.js";

const textsOf = (mask: Uint32Array) => allowedBy(mask).map((id) => Buffer.from(TOKENS[id]).toString());
const idOf = (text: string) => TOKENS.findIndex((token) => Buffer.from(token).toString() === text);
const NOTE = {
  type: "object",
  properties: { title: { type: "string", minLength: 2 }, tags: { type: "array", items: { type: "number" } } },
  required: ["title", "tags"],
};

describe("a matcher", () => {
  test("is unchanged by a token that it does not allow", () => {
    const matcher = matcherAfter(compile(NOTE), '{"tags":[1');
    const before = matcher.mask();
    for (const token of [idOf('"'), idOf("2}"), EOS, EOS - 1, TOKENS.length, -1, 0.5, Number.NaN])
      expect(matcher.accept(token)).toBe(false);
    expect(matcher.mask()).toEqual(before);
  });

  test("allows the end only of a whole value, and then nothing else", () => {
    const matcher = matcherAfter(compile({ type: "integer", minimum: 10 }), "1");
    expect([matcher.isComplete, matcher.accept(EOS)]).toEqual([false, false]);
    matcher.accept(idOf("0"));
    expect([matcher.isComplete, matcher.isEnded]).toEqual([true, false]);
    expect([matcher.accept(EOS), matcher.isEnded, matcher.accept(idOf("0"))]).toEqual([true, true, false]);
    expect(allowedBy(matcher.mask())).toEqual([EOS]);
  });

  test("shares nothing with its clone, or with a mask that it gave", () => {
    const matcher = matcherAfter(compile({ enum: ["ab", "cd"] }), '"');
    const mask = matcher.mask().slice();
    matcher.clone().accept(idOf("a"));
    matcher.mask().fill(0);
    expect(matcher.mask()).toEqual(mask);
  });

  test("takes a character that spans tokens, and only bytes that finish it", () => {
    const matcher = matcherAfter(compile({ type: "string", pattern: "^a北$" }), '"');
    expect(matcher.accept(TOKENS.length - 4)).toBe(true);
    expect(allowedBy(matcher.mask())).toEqual([Buffer.from("北")[2]]);
  });

  test("lets a pattern run no longer than maxLength", () => {
    const compiled = compile({ type: "string", pattern: "^x+$", maxLength: 3 });
    expect(admits(compiled, '"xxx"')).toBe(true);
    expect(textsOf(matcherAfter(compiled, '"xxx').mask())).toEqual(['"']);
  });

  test("spells an enum's characters as themselves", () => {
    const compiled = compile({ enum: ["北京", "上海"] });
    expect(textsOf(matcherAfter(compiled, '"').mask())).toContain("北京");
    expect(["北京", "上海", "北海"].map((city) => admits(compiled, `"${city}"`))).toEqual([
      true,
      true,
      false,
    ]);
  });

  test.each(["[1,]", '{"a":1,}', "[,", "01", "1.e", "[1 2", '{"a":1,"a"', '"\n', "nul ", "1 ", "+1", "[}"])(
    "allows no %j",
    (text) => expect(matcherAfter(compile({}), text)).toBeUndefined(),
  );

  test.each([
    [{ type: "number", minimum: 0, maximum: 1 }, "-5"],
    [{ type: "integer", minimum: 100, maximum: 199 }, "2"],
    [{ type: "array", maxItems: 1 }, "[1,"],
    [{ properties: { a: {} }, additionalProperties: false }, '{"a":1,'],
    [{ type: "array", items: { enum: [1, 2] }, uniqueItems: true }, "[1,2,"],
  ])("for %j does not begin %s, which has no end", (schema, text) => {
    expect(matcherAfter(compile(schema), text)).toBeUndefined();
  });

  test("follows a value that nests deeper than the stack", () => {
    const text = "[".repeat(20_000) + "]".repeat(20_000);
    const matcher = compile({ type: "array", items: { $ref: "#" } }).matcher({ maxTokens: 40_001 });
    expect(Buffer.from(text).every((byte) => matcher.accept(byte))).toBe(true);
    expect(allowedBy(matcher.mask())).toEqual([EOS]);
  });
});

describe("whitespace", () => {
  const value = { title: "ab", tags: [1, 2] };
  const texts = [JSON.stringify(value), '{"title": "ab", "tags": [1, 2]}', JSON.stringify(value, null, 2)];

  test.each([
    [0, [true, false, false]],
    [undefined, [true, true, false]],
    [8, [true, true, true]],
  ])("of %s admits compact, spaced and indented text: %j", (whitespace, verdicts) => {
    expect(texts.map((text) => admits(compile(NOTE, { whitespace }), text))).toEqual(verdicts);
  });

  test.each([-1, 1.5, 129, "2"])("cannot be %j", (whitespace) => {
    expect(() => compile(NOTE, { whitespace })).toThrow(expect.objectContaining({ code: "SCHEMA_OPTIONS" }));
  });
});

describe("a budget", () => {
  const preferring = (pattern: RegExp) => (mask: Uint32Array) =>
    allowedBy(mask).find((id) => pattern.test(Buffer.from(TOKENS[id]).toString())) ?? allowedBy(mask)[0];

  test.each([
    ["whitespace", /^\s+$/],
    ["digits", /^9+$/],
    ["opening brackets", /^[[{,]$/],
    ["escapes", /^\\/],
  ])("holds for a model that always prefers %s", (_, pattern) => {
    const { text, length } = walk(
      compile(NOTE, { whitespace: 128 }).matcher({ maxTokens: 60 }),
      preferring(pattern),
    );
    expect(validatorOf(NOTE)(JSON.parse(text)), text).toBe(true);
    expect(length).toBeLessThanOrEqual(60);
  });

  test("is not needed to end a run of blanks or digits", () => {
    const { text } = walk(compile({ type: "number" }, { whitespace: 128 }).matcher(), preferring(/^[ 9]$/));
    expect(Number(text)).toSatisfy(Number.isFinite);
  });

  test("that no value fits is refused, with what is needed", () => {
    expect(() => compile({ const: [true] }).matcher({ maxTokens: 3 })).toThrow(
      expect.objectContaining({ code: "SCHEMA_BUDGET", message: expect.stringContaining("needs 4 tokens") }),
    );
  });

  test.each([-1, 2.5, Number.NaN])("cannot be %d", (maxTokens) => {
    expect(() => compile({}).matcher({ maxTokens })).toThrow("maxTokens must be a whole number");
  });

  test.each([
    { type: "object", minProperties: 4 },
    { type: "object", minProperties: 3, propertyNames: { pattern: "^(a|ab|abc|bbbbbb)$" } },
    { type: "array", minItems: 4, uniqueItems: true, items: { type: "string" } },
    { type: "array", minItems: 3, uniqueItems: true, items: { type: "integer", minimum: 8, maximum: 12 } },
  ])("leaves room for the other distinct texts of %j", (schema) => {
    const compiled = compile(schema);
    for (let seed = 0; seed < 12; seed++) {
      const [matcher, choose] = [
        compiled.matcher({ maxTokens: leastBudget(compiled) + seed }),
        wanderer(seed),
      ];
      const { text } = walk(matcher, (mask) => {
        expect(allowedBy(mask)).toEqual([...TOKENS.keys()].filter((id) => matcher.clone().accept(id)));
        return choose(mask);
      });
      expect(validatorOf(schema)(JSON.parse(text)), text).toBe(true);
    }
  });
});

describe("a vocabulary", () => {
  const bytes = (...texts: string[]) => texts.map((text) => Buffer.from(text));

  test("may hold one text twice, and several end tokens, whose text is never spoken", () => {
    const words = createVocabulary({ tokens: bytes("true", "true", "true", "", "true"), eos: [2, 3] });
    const matcher = compileSchema({ const: true }, words).matcher();
    expect(allowedBy(matcher.mask())).toEqual([0, 1, 4]);
    matcher.accept(4);
    expect(allowedBy(matcher.mask())).toEqual([2, 3]);
  });

  test("offers no token after which it could not go on", () => {
    const words = createVocabulary({ tokens: bytes("t", "tr", "rue", "f", ""), eos: [4] });
    expect(allowedBy(compileSchema({ type: "boolean" }, words).matcher().mask())).toEqual([0]);
    expect(() => compileSchema({ type: "null" }, words)).toThrow("this vocabulary cannot spell");
  });

  test.each([
    [{ tokens: ["a"], eos: [0] }, "token 0 is not a Uint8Array"],
    [{ tokens: bytes("a"), eos: [] }, "at least one token"],
    [{ tokens: bytes("a"), eos: 0 }, "must be an array"],
    [{ tokens: bytes("a"), eos: [1] }, "eos has 1, but there are 1 tokens"],
    [{ tokens: bytes("", "a".repeat(2049)), eos: [0] }, "token 1 is over 2048 bytes"],
  ])("is refused, case %#", (options, message) => {
    expect(() => createVocabulary(options)).toThrow(
      expect.objectContaining({ code: "VOCABULARY_INVALID", message: expect.stringContaining(message) }),
    );
  });
});

import fc from "fast-check";
import { expect, test } from "vitest";
import { compileSchema, createVocabulary, SchemaError } from "../../src/schema/public.js";
import { schema, value } from "./arbitrary.js";
import {
  admits,
  allowedBy,
  compile,
  EOS,
  leastBudget,
  seeded,
  TOKENS,
  validatorOf,
  vocabulary,
  walk,
  wanderer,
} from "./walks.js";

// Some seeds hit bugs in Ajv, such as `contains` beside `prefixItems` under `not`.
const runs = (numRuns: number) => ({ seed: 7, numRuns });

function attempt(schema: unknown, words = vocabulary, options = {}) {
  try {
    return compileSchema(schema, words, options);
  } catch (error) {
    if (error instanceof SchemaError) return error;
    throw error;
  }
}

test("a random schema admits the values that Ajv does, and no others", () => {
  const verdicts = { true: 0, false: 0, refused: 0 };
  const property = fc.property(
    schema,
    fc.array(value, { minLength: 30, maxLength: 30 }),
    (schema, values) => {
      const compiled = attempt(schema);
      if (compiled instanceof SchemaError && compiled.reason !== "contradictory")
        return void verdicts.refused++;
      const validate = validatorOf(schema);
      for (const value of values) {
        const [text, isValid] = [JSON.stringify(value), validate(value)];
        expect(!(compiled instanceof SchemaError) && admits(compiled, text), text).toBe(isValid);
        verdicts[String(isValid)]++;
      }
    },
  );
  fc.assert(property, runs(400));
  expect(verdicts.true).toBeGreaterThan(verdicts.false / 5);
  expect(verdicts.refused).toBeLessThan(40);
});

test("a walk under the mask ends within its budget, as a valid value", () => {
  const property = fc.property(schema, fc.nat(), fc.nat(40), fc.nat(3), (schema, seed, spare, whitespace) => {
    const compiled = attempt(schema, vocabulary, { whitespace });
    fc.pre(!(compiled instanceof SchemaError));
    const maxTokens = leastBudget(compiled) + spare;
    const validate = validatorOf(schema);
    for (let round = 0; round < 3; round++) {
      const { text, length } = walk(compiled.matcher({ maxTokens }), wanderer(seed + round));
      expect(validate(JSON.parse(text)), text).toBe(true);
      expect(length).toBeLessThanOrEqual(maxTokens);
    }
  });
  fc.assert(property, runs(200));
});

test("the mask holds exactly the tokens that are accepted, and is never empty", () => {
  const property = fc.property(schema, fc.nat(), fc.option(fc.nat(30)), (schema, seed, spare) => {
    const compiled = attempt(schema);
    fc.pre(!(compiled instanceof SchemaError));
    const matcher = compiled.matcher({
      maxTokens: spare === null ? undefined : leastBudget(compiled) + spare,
    });
    const choose = wanderer(seed);
    for (let text = "", step = 0; step < 25 && !matcher.isEnded; step++) {
      const mask = matcher.mask();
      expect(allowedBy(mask).join(), text).toBe(
        [...TOKENS.keys()].filter((id) => matcher.clone().accept(id)).join(),
      );
      const token = choose(mask);
      expect(matcher.accept(token), text).toBe(true);
      text += Buffer.from(TOKENS[token]);
    }
  });
  fc.assert(property, runs(150));
});

test("a vocabulary that lacks some bytes still leads to no dead end", () => {
  const lacking = [0x61, 0x30, 0x2e, 0xa9, 0x8c].map((byte) => {
    const tokens = TOKENS.with(byte, new Uint8Array());
    return { tokens, words: createVocabulary({ tokens, eos: [EOS] }) };
  });
  const property = fc.property(schema, fc.nat(), (schema, seed) => {
    const { words } = lacking[seeded(seed)(lacking.length)];
    const compiled = attempt(schema, words);
    fc.pre(!(compiled instanceof SchemaError));
    const matcher = compiled.matcher();
    const choose = wanderer(seed);
    for (let step = 0; step < 30; step++) expect(matcher.accept(choose(matcher.mask()))).toBe(true);
  });
  fc.assert(property, runs(60));
});

test("numbers stay within random bounds, and those within them are admitted", () => {
  const bound = fc.oneof(
    fc.integer({ min: -2000, max: 2000 }).map((n) => n / 100),
    fc.integer(),
    fc.double({ noNaN: true, noDefaultInfinity: true }),
  );
  const bounds = fc.record(
    {
      minimum: bound,
      maximum: bound,
      exclusiveMinimum: bound,
      exclusiveMaximum: bound,
      multipleOf: fc.constantFrom(0.25, 3, 7, 1000),
    },
    { requiredKeys: [] },
  );
  const property = fc.property(
    bounds,
    fc.constantFrom("number", "integer"),
    fc.nat(),
    (bounds, type, seed) => {
      const schema = { type, ...bounds };
      const [compiled, validate] = [attempt(schema), validatorOf(schema)];
      const near = Object.values(bounds).flatMap((bound) =>
        [-1, -0.01, 0, 0.01, 1].map((off) => bound + off),
      );
      for (const number of near.filter((number) => Math.abs(number) < 1e12 && !String(number).includes("e")))
        expect(!(compiled instanceof SchemaError) && admits(compiled, String(number)), `${number}`).toBe(
          validate(number),
        );
      for (let round = 0; round < 5 && !(compiled instanceof SchemaError); round++) {
        const { text } = walk(
          compiled.matcher(round % 2 ? { maxTokens: leastBudget(compiled) + 5 } : {}),
          wanderer(seed + round),
        );
        // Ajv's own test for an integer fails from 1e21 on.
        expect(Number.isFinite(JSON.parse(text)) && validate(JSON.parse(text)), text).toBe(true);
      }
    },
  );
  fc.assert(property, runs(200));
});

test("a random pattern admits the strings that RegExp matches", () => {
  const { pattern } = fc.letrec((tie) => {
    const atom = fc.oneof(
      { maxDepth: 3 },
      fc.constantFrom(
        "a",
        "b",
        ".",
        "\\d",
        "\\w",
        "\\W",
        "\\s",
        "[^a]",
        "[a-é]",
        "😀",
        "\\p{Lu}",
        '"',
        "\\\\",
        "\\n",
      ),
      tie("pattern").map((inner) => `(${inner})`),
    );
    const term = fc.oneof(
      { maxDepth: 3 },
      fc.constantFrom("^", "$", "\\b", "\\B", "a", "b"),
      {
        weight: 4,
        arbitrary: fc
          .tuple(atom, fc.constantFrom("", "", "*", "+?", "?", "{2}", "{1,3}"))
          .map((parts) => parts.join("")),
      },
      fc.tuple(fc.constantFrom("=", "!"), tie("pattern")).map(([kind, inner]) => `(?${kind}${inner})`),
    );
    const branch = fc.array(term, { maxLength: 3 }).map((terms) => terms.join(""));
    return {
      pattern: fc.array(branch, { minLength: 1, maxLength: 2 }).map((branches) => branches.join("|")),
    };
  });
  const text = fc.string({ unit: fc.constantFrom(...'aab1 É😀\n"\\'), maxLength: 5 });
  const property = fc.property(
    pattern,
    fc.nat(3),
    fc.array(text, { minLength: 30, maxLength: 30 }),
    (inner, minLength, texts) => {
      const pattern = minLength % 2 ? `^(${inner})$` : `^.*?(${inner})`;
      const compiled = attempt({ type: "string", pattern, minLength, maxLength: 4 });
      fc.pre(!(compiled instanceof SchemaError) || compiled.reason === "contradictory");
      const fits = (text: string) =>
        RegExp(pattern, "u").test(text) && [...text].length >= minLength && [...text].length <= 4;
      for (const text of texts)
        expect(!(compiled instanceof SchemaError) && admits(compiled, JSON.stringify(text)), text).toBe(
          fits(text),
        );
      if (!(compiled instanceof SchemaError))
        expect(JSON.parse(walk(compiled.matcher(), wanderer(minLength)).text)).toSatisfy(fits);
    },
  );
  fc.assert(property, runs(250));
});

test("whatever bytes a free string admits, JSON.parse reads as well-formed text", () => {
  const compiled = compile({ type: "string" });
  const piece = fc.oneof(
    fc
      .constantFrom("\\", "\\u", "d83d", "DE00", "00e9", "dbff", "n", "/", "x", "U")
      .map((text) => Buffer.from(text)),
    fc
      .constantFrom(
        0x09,
        0x7f,
        0x80,
        0x8f,
        0x90,
        0x9f,
        0xa0,
        0xbf,
        0xc0,
        0xc2,
        0xe0,
        0xed,
        0xef,
        0xf0,
        0xf4,
        0xf5,
        0xff,
      )
      .map((byte) => Buffer.of(byte)),
  );
  const isSound = (bytes: Buffer) => {
    try {
      return JSON.parse(new TextDecoder("utf-8", { fatal: true }).decode(bytes)).isWellFormed();
    } catch {
      return false;
    }
  };
  const property = fc.property(fc.array(piece, { maxLength: 4 }), (pieces) => {
    const bytes = Buffer.concat([Buffer.from('"'), ...pieces, Buffer.from('"')]);
    return admits(compiled, bytes) === isSound(bytes);
  });
  fc.assert(property, runs(5000));
});

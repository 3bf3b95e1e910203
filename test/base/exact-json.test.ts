import fc from "fast-check";
import { expect, test } from "vitest";
import { JsonNumber, parseExact, stringifyExact, withDoubles } from "../../src/base/exact-json.js";
import { ExactNumber } from "../../src/base/exact-number.js";

const RUNS = { seed: 18, numRuns: 500 };
const numeral = fc.stringMatching(/^-?(0|[1-9][0-9]{0,24})(\.[0-9]{1,24})?([eE][+-]?[0-9]{1,3})?$/);
const { json } = fc.letrec<{ json: string }>((tie) => ({
  json: fc.oneof(
    { maxDepth: 4 },
    numeral,
    fc
      .oneof(numeral, fc.string({ unit: fc.constantFrom(...'"\\1.0e,:x') }))
      .map((text) => JSON.stringify(text)),
    fc.array(tie("json")).map((items) => `[${items}]`),
    fc
      .uniqueArray(fc.tuple(fc.constantFrom("a", "1.0", "__proto__", 'q"\\'), tie("json")), {
        selector: ([key]) => key,
      })
      .map((members) => `{${members.map(([key, value]) => `${JSON.stringify(key)}:${value}`)}}`),
  ),
}));

test("any JSON is written back as it was read, and otherwise reads as JSON.parse reads it", () => {
  fc.assert(
    fc.property(json, (text) => {
      expect(stringifyExact(parseExact(text))).toBe(text);
      expect(withDoubles(parseExact(text))).toEqual(JSON.parse(text));
    }),
    RUNS,
  );
});

test.each(["{1.0: 1}", "[01.0]", "[1.0", '["1.0]', "1.0.0", ""])("%j is not JSON", (text) => {
  expect(() => parseExact(text)).toThrow(SyntaxError);
});

test("a bigint is written as a number, and undefined as JSON.stringify writes it", () => {
  expect(stringifyExact({ id: 1234567890123456789n, none: undefined })).toBe('{"id":1234567890123456789}');
  expect(stringifyExact(undefined)).toBeUndefined();
});

test("deep nesting and millions of escapes are read", () => {
  expect(parseExact(`${"[".repeat(50_000)}1.0${"]".repeat(50_000)}`)).toHaveLength(1);
  expect(parseExact(`["${"\\n".repeat(4_000_000)}",1.0]`)[1]).toEqual(new JsonNumber("1.0"));
});

/** In units of 1e-1100, which is finer than any numeral above. */
function scaled(text: string): bigint {
  const [, whole, fraction = "", power = "0"] = /^(-?\d+)(?:\.(\d+))?(?:e(.*))?$/i.exec(text) ?? [];
  return BigInt(whole + fraction) * 10n ** BigInt(1100 + Number(power) - fraction.length);
}

test("exact numbers agree with integer arithmetic", () => {
  const small = fc.stringMatching(/^-?[0-9](\.[0-9]{1,6})?(e-?[0-2])?$/);
  const any = fc.oneof(numeral, small);
  fc.assert(
    fc.property(any, any, (a, b) => {
      const [left, right] = [new ExactNumber(a), new ExactNumber(b)];
      expect(Math.sign(left.compare(right)) || 0).toBe(Math.sign(Number(scaled(a) - scaled(b))));
      expect(scaled(String(left))).toBe(scaled(a));
      expect(left.isMultipleOf(right)).toBe(scaled(b) !== 0n && scaled(a) % scaled(b) === 0n);
      const unit = 10n ** 1096n;
      const floor = scaled(a) / unit - (scaled(a) % unit < 0n ? 1n : 0n);
      expect(left.toInt64(4)).toBe(BigInt.asIntN(64, floor) === floor ? floor : undefined);
    }),
    { ...RUNS, numRuns: 2000 },
  );
});

import fc from "fast-check";
import { expect, test } from "vitest";
import { canonicalize } from "../../../src/record/capsule/canonical.js";
import { parseJson } from "../../../src/record/capsule/parse.js";
import { parseCapsuleUri } from "../../../src/record/capsule/uri.js";
import { jsonText } from "./arbitraries.js";

test.each([
  ["[1, 1.0, 1.50, 1e2, -0, -0.0]", "[1,1.0,1.5,100.0,0,-0.0]"],
  ["[0.0001, 0.00001, 1e-7, 2.5E-6, 1.5e-10]", "[0.0001,1e-05,1e-07,2.5e-06,1.5e-10]"],
  ["[1e15, 1e16, 1e21, 1e100]", "[1000000000000000.0,1e+16,1e+21,1e+100]"],
  ["[9007199254740993, 9007199254740993.0]", "[9007199254740993,9007199254740992.0]"],
  ['{"🌱":1, "\\uffff":2, "9":3, "10":4}', '{"10":4,"9":3,"\uffff":2,"🌱":1}'],
  ['{"__proto__": {"a": null}}', '{"__proto__":{"a":null}}'],
  ['"\\u000a\\u001F\\u007f\\u2028\\/\\u00e9"', '"\\n\\u001f\x7f\u2028/é"'],
])("the canonical form of %s", (text, canonical) => {
  expect(canonicalize(parseJson(text))).toBe(canonical);
});

test("canonical text means what its source meant, and is its own canonical form", () => {
  const read = (text: string): unknown => JSON.parse(text, (_, value) => (value === 0 ? 0 : value));
  const property = fc.property(jsonText, (text) => {
    const canonical = canonicalize(parseJson(text));
    expect(read(canonical)).toEqual(read(text));
    expect(canonicalize(parseJson(canonical))).toBe(canonical);
  });
  fc.assert(property, { seed: 1, numRuns: 1000 });
});

test.each(["", "{", "[1,]", '{"a":1,}', "01", "1.", "NaN", "nul", '"a', '"\\x"', '"\n"', "{} {}", "{a:1}"])(
  "%j is not JSON",
  (text) => expect(() => parseJson(text)).toThrow(expect.objectContaining({ code: "JSON_SYNTAX" })),
);

test.each([
  ["duplicate key", '{"a":1,"\\u0061":1}'],
  ["duplicate key", '{"__proto__":1,"__proto__":2}'],
  ["lone surrogate", '"\\ud83d"'],
  ["too large", "1e999"],
  ["nested", "[".repeat(100_000)],
])("JSON without a canonical form is refused: %s", (reason, text) => {
  const message = expect.stringContaining(reason);
  expect(() => parseJson(text)).toThrow(expect.objectContaining({ code: "JSON_INVALID", message }));
});

test("a URI is taken apart", () => {
  expect(parseCapsuleUri("capsule://night.shift/7#outcome/metrics")).toMatchObject({
    chain: "night.shift",
    reference_type: "sequence",
    sequence: 7,
    hash_value: null,
    fragment: "outcome/metrics",
  });
});

test.each(["7", "a/7#", "a/7#seal", "a/7#outcome/../x", "../7", "a/b/7", "a/99999999999999999999"])(
  "capsule://%s is refused",
  (rest) => expect(() => parseCapsuleUri(`capsule://${rest}`)).toThrow("is not a capsule URI"),
);

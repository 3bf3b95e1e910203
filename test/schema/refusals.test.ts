import { describe, expect, test } from "vitest";
import * as limits from "../../src/schema/engine/limits.js";
import { SchemaError } from "../../src/schema/public.js";
import { admits, compile } from "./walks.js";

const STRING = { type: "string" };
const times = <Item>(length: number, make: (index: number) => Item) =>
  Array.from({ length }, (_, index) => make(index));
const needing = (a: unknown) => ({ type: "object", properties: { a }, required: ["a"] });

function refusalOf(schema: unknown): SchemaError {
  try {
    compile(schema);
  } catch (error) {
    if (error instanceof SchemaError) return error;
    throw error;
  }
  throw new Error("it compiled");
}

function cyclic() {
  const schema: Record<string, unknown> = {};
  schema.items = schema;
  return schema;
}

/** Each definition is made from a reference to the next. */
function chain(length: number, link: (next: object) => object) {
  const $defs = { ...times(length, (index) => link({ $ref: `#/$defs/${index + 1}` })), [length]: STRING };
  return { $defs, $ref: "#/$defs/0" };
}

/** `place` is the keyword and the path, as the message starts. */
type Row = [place: string | RegExp, problem: string, schema: unknown];

const MALFORMED: Row[] = [
  [
    "pattern at #/properties/code",
    "not a valid regular expression",
    { properties: { code: { ...STRING, pattern: "([" } } },
  ],
  ["patternProperties at #", "not a valid regular expression", { patternProperties: { "*": true } }],
  ["pattern at #", "not a valid regular expression", { pattern: "\\Aword\\z" }],
  ["type at #/properties/a~1b", "one or more of", { properties: { "a/b": { type: "text" } } }],
  ["minLength at #/anyOf/1", "whole number", { anyOf: [true, { minLength: -1 }] }],
  ["maximum at #", "a number", { maximum: "5" }],
  ["multipleOf at #", "above 0", { multipleOf: 0 }],
  ["required at #/items", "array of names", { items: { required: true } }],
  ["enum at #", "an array", { enum: "a" }],
  ["dependentRequired at #", "arrays of names", { dependentRequired: { a: {} } }],
  ["the schema at #/properties/a", "object or a boolean", { properties: { a: "string" } }],
  ["$ref at #/not", "points to nothing", { not: { $ref: "#/$defs/missing" } }],
  ["$ref at #", "points to nothing", { $ref: "#/constructor" }],
  [
    "$ref at #",
    "two different schemas",
    { $ref: "#a", $defs: { a: { $anchor: "a" }, b: { $anchor: "a", ...STRING } } },
  ],
  ["the schema at #", "not JSON", '{"type":"string",}'],
  ["the schema at #", "not JSON", ""],
  ["the schema at #", "neither an object", []],
  ["the schema at #", "neither an object", undefined],
  ["the schema at #", "JSON cannot", { maximum: Number.NaN }],
  ["the schema at #", "JSON cannot", { pattern: /a/ }],
  ["the schema at #", "JSON cannot", { const: 1n }],
  ["the schema at #", "type Promise", Promise.resolve(STRING)],
];

const UNSUPPORTED: Row[] = [
  ["pattern at #/items", "backreference", { items: { pattern: "(a)\\1" } }],
  ["pattern at #", "lookbehind", { pattern: "(?<!a)b" }],
  ["multipleOf at #", "divide in binary", { multipleOf: 0.1 }],
  ["$ref at #/items", "points outside", { items: { $ref: "https://example.com/other.json" } }],
  ["$schema at #", "drafts 4 to", { $schema: "http://json-schema.org/draft-03/schema#" }],
  [
    "contentMediaType at #",
    "JSON inside",
    { $schema: "http://json-schema.org/draft-07/schema#", contentMediaType: "application/json" },
  ],
  ["formatMinimum at #", "drafts 4 to", { format: "date", formatMinimum: "2020-01-01" }],
  ["uniqueItems at #", "only where", { items: { type: "object" }, uniqueItems: true }],
  ["uniqueItems at #/not", "negated", { items: STRING, not: { uniqueItems: true } }],
  ["unevaluatedItems at #", "contains", { contains: STRING, unevaluatedItems: false }],
  ["multipleOf at #", "to be exact", { type: "number", minimum: 1, multipleOf: 1e20 }],
  ["enum at #", "same double", '{"enum":[9007199254740992,9007199254740993]}'],
  [
    "$dynamicRef at #/items",
    "the dynamic scope",
    { $dynamicAnchor: "a", items: { $dynamicRef: "#a" }, $defs: { b: { $id: "b", $dynamicAnchor: "a" } } },
  ],
];

const CONTRADICTORY: Row[] = [
  ["the schema at #", "no value", false],
  ["enum at #", "no value", { enum: [] }],
  ["maximum at #/properties/a", "no value", needing({ type: "integer", minimum: 1.2, maximum: 1.8 })],
  ["pattern at #/properties/a", "no value", needing({ ...STRING, pattern: "^a{3}$", maxLength: 2 })],
  ["oneOf at #", "no value", { oneOf: [STRING, STRING] }],
  ["additionalProperties at #", "no value", { type: "object", required: ["a"], additionalProperties: false }],
  ["maxItems at #", "no value", { type: "array", minItems: 2, maxItems: 1 }],
  [
    "uniqueItems at #",
    "no value",
    { type: "array", items: { type: "boolean" }, minItems: 3, uniqueItems: true },
  ],
  ["properties at #", "requires itself", needing({ $ref: "#" })],
];

const TOO_LARGE: Row[] = [
  ["the schema at #", "characters", { title: "a".repeat(limits.SCHEMA_TEXT_LENGTH_MAX + 1) }],
  ["the schema at #", "values", { enum: Array(4e8) }],
  ["the schema at #", "nesting", `${'{"not":'.repeat(20_000)}{}${"}".repeat(20_000)}`],
  ["the schema at #", "nesting", cyclic()],
  ["$ref at #", "refers to itself", { $ref: "#" }],
  [/^\$ref at #\/\$defs\/\d+/, "through over", chain(limits.NESTING_MAX + 1, (next) => next)],
  ["pattern at #", "characters", { pattern: "a".repeat(limits.PATTERN_CHARACTERS_MAX + 1) }],
  ["pattern at #", "groups", { pattern: `${"(".repeat(4000)}${")".repeat(4000)}` }],
  ["pattern at #", "states", { pattern: "(a{1000}){1000}" }],
  ["anyOf at #", "alternatives", { anyOf: times(limits.ALTERNATIVES_MAX + 1, (at) => ({ const: at })) }],
  ["minItems at #", "bytes", { type: "array", minItems: 1e9 }],
  ["minLength at #", "bytes", { ...STRING, minLength: 1e9 }],
  [/^\w+ at #\/\$defs\/\d+/, "bytes", chain(40, (items) => ({ type: "array", minItems: 2, items }))],
  ["minProperties at #", "unlisted", { minProperties: 1000 }],
  [
    "contains at #/allOf/0",
    "counts",
    { allOf: times(limits.EXISTENTIALS_MAX + 1, (at) => ({ contains: { const: at } })) },
  ],
  ["uniqueItems at #", "items", { items: STRING, uniqueItems: true, minItems: 1000 }],
  [/^multipleOf at #\/allOf/, "steps", { allOf: times(2000, (at) => ({ multipleOf: at + 2 })) }],
  ["items at #/not", "steps", { not: { items: Array(6000).fill(true) } }],
];

describe.each([
  ["malformed", MALFORMED],
  ["unsupported", UNSUPPORTED],
  ["contradictory", CONTRADICTORY],
  ["too-large", TOO_LARGE],
])("%s", (reason, rows) => {
  test.each(rows)("%s: %s", (place, problem, schema) => {
    const error = refusalOf(schema);
    const found = `${error.keyword || "the schema"} at ${error.path}`;
    expect(error).toMatchObject({ code: "SCHEMA_UNSUPPORTED", reason });
    expect(found).toEqual(typeof place === "string" ? place : expect.stringMatching(place));
    expect(error.message).toContain(found);
    expect(error.message).toContain(problem);
  });
});

test("a message quotes a hostile name briefly, and without control characters", () => {
  const { message } = refusalOf({ properties: { [`\u001b[2J${"a".repeat(5000)}`]: { type: 1 } } });
  expect(message).not.toContain("\u001b");
  expect(message.length).toBeLessThan(500);
});

test.each([
  ["a byte order mark and CRLF", '\uFEFF{\r\n"type": "null"\r\n}\r\n', "null", "1"],
  ["a repeated key, of which the last counts", '{"type":"string","type":"null"}', "null", '""'],
  [
    "a member named __proto__",
    '{"properties":{"__proto__":{"type":"null"}},"required":["__proto__"]}',
    '{"__proto__":null}',
    '{"__proto__":1}',
  ],
  ["a keyword named __proto__", '{"__proto__":{"type":"null"}}', "1", "one"],
  ["a required name that all objects inherit", { required: ["toString"] }, '{"toString":1}', "{}"],
  ["a $schema that is no string", { $schema: { toString: 1 }, ...STRING }, '""', "1"],
  ["one object in two places", { prefixItems: [STRING, STRING] }, '["",""]', '["",1]'],
  ["an undefined keyword", { ...STRING, maxLength: undefined }, '"a"', "1"],
])("a schema may have %s", (_, schema, valid, invalid) => {
  const compiled = compile(schema);
  expect([admits(compiled, valid), admits(compiled, invalid)]).toEqual([true, false]);
});

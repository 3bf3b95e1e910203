import { describe, expect, test } from "vitest";
import { admits, compile, matcherAfter } from "./walks.js";

const draft = (number: number) => `http://json-schema.org/draft-0${number}/schema#`;
const DRAFT_2019 = "https://json-schema.org/draft/2019-09/schema";
const DRAFT_2020 = "https://json-schema.org/draft/2020-12/schema";
const [INTEGER, STRING] = [{ type: "integer" }, { type: "string" }];
const text = String.raw;

/** A schema, then texts that it admits and texts that it does not, each list split at spaces. */
type Row = [schema: unknown, valid: string, invalid: string];

const SCALARS: Row[] = [
  [true, '1 "a" [{}] null', "[1,] 01 nul {a:1}"],
  [{ type: ["boolean", "null"] }, "true false null", '0 "true"'],
  [INTEGER, "0 -7 9007199254740993", '1.5 -0.1 "1"'],
  [{ type: "number" }, "0 -0.5 1e-7 2.5E+3", ".5 1. +1 1e999"],
  [{ const: { a: [1, null], b: "x" } }, '{"a":[1,null],"b":"x"} {"b":"x","a":[1.0,null]}', '{"a":[1,null]}'],
  [{ enum: ["up", "upper", 0, false, []] }, '"up" "upper" 0 false []', '"upp" true null [0]'],
  [{ ...STRING, enum: ["a", 1] }, '"a"', "1"],
  [{ minimum: -1.5, maximum: 20 }, '-1.5 20 19.999 "far"', "-1.51 20.001 100"],
  [{ exclusiveMinimum: 0, exclusiveMaximum: 1 }, "0.001 0.999", "0 -0 1 1.0 0.99999999999999999999"],
  ['{"type":"integer","maximum":9223372036854775807}', "9223372036854775807", "9223372036854775808"],
  [{ multipleOf: 7 }, "0 -14 700", "1 7.5"],
  [{ multipleOf: 0.25 }, "0.75 -2", "0.3 0.125"],
  [{ minLength: 2, maxLength: 3 }, text`"ab" "😀😀😀" "\n\u0041" 5`, text`"😀" "\ud83d\ude00" "abcd"`],
  [{ pattern: "b+c" }, '"abbcd" 1', '"ac"'],
  [{ pattern: text`^\d{2}(-[a-f]+)?$` }, '"12" "12-fe"', text`"1" "12-" "١٢" "12\n"`],
  [{ pattern: text`^(?!old)(?=.*\d)\w+$` }, '"new1"', '"old1" "new"'],
  [{ pattern: text`\bcat\b` }, '"a-cat"', '"scat"'],
  [{ pattern: text`^\p{Lu}.$` }, '"É😀"', '"éa"'],
  [{ pattern: text`^[\w-.]\_$` }, '"-_"', '"+_"'],
  [{ pattern: text`^[\p{L}\_]\-\\$` }, text`"é-\\" "_-\\"`, text`"1-\\" "p-"`],
  [{ title: "t", default: 1, "x-rule": { type: "null" }, contentMediaType: "text/csv" }, '"a" 2', "a"],
];

const ARRAYS: Row[] = [
  [{ items: INTEGER, minItems: 1, maxItems: 2 }, "[1] [1,2] {}", '[] [1,2,3] ["1"]'],
  [{ prefixItems: [STRING], items: INTEGER }, '[] ["a"] ["a",1]', '[1] ["a","b"]'],
  [{ prefixItems: [true], items: false }, "[] [0]", "[0,0]"],
  [{ contains: STRING }, '[1,"a"]', "[] [1]"],
  [{ contains: STRING, minContains: 2, maxContains: 2 }, '["a",1,"b"]', '["a"] ["a","b","c"]'],
  [{ contains: STRING, minContains: 0 }, "[] [1]", "[1"],
  [{ items: STRING, uniqueItems: true }, '["a","ab"]', text`["a","a"] ["a","\u0061"]`],
  [{ items: { enum: [1, true, null] }, uniqueItems: true }, "[true,1]", "[1,1] [1,1.0]"],
  [{ allOf: [{ prefixItems: [INTEGER] }], unevaluatedItems: STRING }, '[1,"a"]', "[1,2]"],
];

const OBJECTS: Row[] = [
  [{ properties: { a: INTEGER }, required: ["a"] }, '{"a":1} {"z":0,"a":1} []', '{} {"a":"1"} {"a":1,"a":1}'],
  [{ properties: { a: true, b: false }, additionalProperties: false }, '{} {"a":0}', '{"b":0} {"c":0}'],
  [
    { patternProperties: { "^n": INTEGER, x$: { minimum: 5 } }, additionalProperties: STRING },
    '{"n":1,"nx":5,"q":""}',
    '{"nx":4} {"n":""} {"q":1}',
  ],
  [{ propertyNames: { maxLength: 2 } }, '{"ab":1}', '{"abc":1}'],
  [{ minProperties: 1, maxProperties: 2 }, '{"a":1} {"a":1,"b":2}', '{} {"a":1,"b":2,"c":3}'],
  [{ dependentRequired: { a: ["b"] } }, '{"b":1} {"a":1,"b":1}', '{"a":1}'],
  [{ dependentSchemas: { a: { maxProperties: 1 } } }, '{"a":1} {"b":1,"c":1}', '{"b":1,"a":1}'],
  [
    { anyOf: [{ properties: { a: INTEGER } }, { properties: { b: INTEGER } }], unevaluatedProperties: false },
    '{"a":1,"b":2}',
    '{"a":1,"b":""} {"c":1}',
  ],
];

const LOGIC: Row[] = [
  [{ allOf: [{ minimum: 2 }, { multipleOf: 3 }] }, "3", "0 4"],
  [{ anyOf: [STRING, { minimum: 2 }] }, '"" 2', "1"],
  [{ oneOf: [{ multipleOf: 2 }, { multipleOf: 3 }] }, "4 9", '6 5 "both"'],
  [{ oneOf: [{ required: ["a"] }, { required: ["b"] }] }, '{"a":1} {"b":1}', '{} {"a":1,"b":1}'],
  [{ oneOf: [{ const: "a" }, { enum: ["a", "b"] }] }, '"b"', '"a"'],
  [{ not: { oneOf: [{ const: "a" }, { enum: ["a", "b"] }] } }, '"a" "c"', '"b"'],
  [{ not: { enum: ["no", 3] } }, '"n" "not" 4', text`"no" "n\u006f" 3 3.0`],
  [{ not: { items: INTEGER } }, '[1,"a"]', "[] [1] [1.0] 1"],
  ['{"if":{"minimum":10},"then":{"multipleOf":5},"else":{"const":1}}', "15 1", "11 5"],
  ['{"then":false,"else":false}', "1", "one"],
];

const REFERENCES: Row[] = [
  [{ type: "array", items: { $ref: "#" } }, "[[],[[]]]", "[[1]]"],
  [{ $defs: { "a/b~c d": INTEGER }, $ref: "#/$defs/a~1b~0c%20d" }, "1", '""'],
  [{ $defs: { a: { $anchor: "count", ...INTEGER } }, $ref: "#count" }, "1", '""'],
  [{ $id: "https://example.com/a/b", $defs: { c: { $id: "c", ...INTEGER } }, $ref: "/a/c" }, "1", '""'],
  [{ $dynamicAnchor: "node", type: "array", items: { $dynamicRef: "#node" } }, "[[]]", "[1]"],
  [{ $defs: { "5%": INTEGER }, items: { $id: "/stamped", $ref: "#/$defs/5%" } }, "[1]", '[""]'],
  [{ $defs: { a: INTEGER }, items: { $id: "own", $defs: { a: STRING }, $ref: "#/$defs/a" } }, '[""]', "[1]"],
  [{ $defs: { unused: { $ref: "https://example.com/far" } }, ...INTEGER }, "1", '""'],
];

const DRAFTS: Row[] = [
  [{ $schema: draft(4), minimum: 1, exclusiveMinimum: true }, "1.5", "1"],
  [{ $schema: draft(4), maximum: 1, exclusiveMaximum: false }, "1", "1.5"],
  [{ $schema: draft(4), definitions: { a: { id: "#n", ...INTEGER } }, items: { $ref: "#n" } }, "[1]", '[""]'],
  [
    { $schema: draft(4), a: INTEGER, items: { $id: "own", a: STRING, allOf: [{ $ref: "#/a" }] } },
    "[1]",
    '[""]',
  ],
  [{ $schema: draft(6), dependencies: { a: ["b"], c: { required: ["a"] } } }, '{"b":1}', '{"a":1} {"c":1}'],
  [{ $schema: draft(7), items: [STRING], additionalItems: INTEGER }, '["a",1]', '["a","b"] [1]'],
  [{ $schema: draft(7), items: STRING, additionalItems: false }, '["a","b"]', "[1]"],
  [{ $schema: draft(7), contains: STRING, minContains: 0 }, '["a"]', "[]"],
  [
    { $schema: DRAFT_2019, $recursiveAnchor: true, type: "array", items: { $recursiveRef: "#" } },
    "[[]]",
    "[1]",
  ],
  [{ $schema: DRAFT_2020, $defs: { a: INTEGER }, $ref: "#/$defs/a", minimum: 5 }, "5", "4 5.5"],
  [{ $schema: draft(7), contentEncoding: "base64" }, '"YQ=="', '"YQ"'],
  [{ $schema: DRAFT_2020, contentEncoding: "base64", contentMediaType: "application/json" }, '"{"', "{"],
  // Where validators disagree, only what all of them accept.
  [{ $schema: draft(7), definitions: { a: INTEGER }, $ref: "#/definitions/a", minimum: 5 }, "5", "4"],
  [{ ...STRING, nullable: true }, '""', "null"],
  [{ not: { ...STRING, nullable: true } }, "1", 'null ""'],
];

describe.each(Object.entries({ SCALARS, ARRAYS, OBJECTS, LOGIC, REFERENCES, DRAFTS }))("%s", (_, rows) => {
  test.each(rows)("%j", (schema, valid, invalid) => {
    const compiled = compile(schema);
    expect(valid.split(" ").filter((text) => !admits(compiled, text))).toEqual([]);
    expect(invalid.split(" ").filter((text) => admits(compiled, text))).toEqual([]);
  });
});

test.each([
  [{ minimum: -1, maximum: 0, multipleOf: 1 }, "-5"],
  [{ ...INTEGER, minimum: 10, maximum: 19 }, "2"],
  [{ pattern: "^a+bb$", maxLength: 4 }, '"aaa'],
  [{ properties: { a: { ...STRING, minLength: 2, maxLength: 1 } } }, '{"a"'],
  [{ properties: { a: true }, additionalProperties: false }, '{"a":1,'],
  [{ items: { type: "boolean" }, uniqueItems: true }, "[true,false,"],
])("%j stops at the last byte of %s, which nothing could complete", (schema, prefix) => {
  const compiled = compile(schema);
  expect(matcherAfter(compiled, prefix.slice(0, -1))).toBeDefined();
  expect(matcherAfter(compiled, prefix)).toBeUndefined();
});

test.each([
  [1000, (at: number) => ({ const: `${at}` }), '"7"', '"-1"'],
  [
    30,
    (at: number) => ({ required: [`${at}`], properties: { [at]: STRING } }),
    '{"7":"","8":0}',
    '{"7":"","8":""}',
  ],
])("a oneOf may have %i plain branches", (length, branch, valid, invalid) => {
  const compiled = compile({ oneOf: Array.from({ length }, (_, at) => branch(at)) });
  expect([admits(compiled, valid), admits(compiled, invalid)]).toEqual([true, false]);
});

test("decimalMultiples divides in decimal", () => {
  const compiled = compile({ multipleOf: 0.01 }, { decimalMultiples: true });
  expect(["0.07", "19.99", "0.075"].map((text) => admits(compiled, text))).toEqual([true, true, false]);
});

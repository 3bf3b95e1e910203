import fc from "fast-check";
import { expect, test } from "vitest";
import { compileValidator } from "../../src/policy/tools/argument-schemas.js";
import { SchemaEmbedder } from "../../src/schema/portable/embed.js";
import { intersect } from "../../src/schema/portable/intersect.js";
import { withDefinitions } from "../../src/schema/portable/schema.js";
import { grammarVariants } from "../../src/schema/servers/variants.js";
import { anyArguments, anySchema } from "./schema-arbitraries.js";

function admits(schema: object) {
  const validate = compileValidator(schema, { assertsFormats: true });
  return (value: unknown) => {
    try {
      return validate(value).length === 0;
    } catch (error) {
      fc.pre(!JSON.stringify(schema).includes("unevaluated")); // Ajv can trip over its own count of keys.
      throw error;
    }
  };
}

function embedded(...schemas: object[]) {
  const embedder = new SchemaEmbedder({ assertsFormats: true });
  const { definitions } = embedder;
  const joint = schemas
    .map((schema) => embedder.embed(schema))
    .reduce((a, b) => intersect(a, b, (name) => definitions[name]));
  return withDefinitions({ allOf: [joint] }, definitions);
}

test("two schemas of any drafts, rewritten and merged, admit just what both did", () => {
  const seen = { true: 0, false: 0 };
  const values = fc.sample(anyArguments, { seed: 1, numRuns: 40 });
  const property = fc.property(anySchema, anySchema, (a, b) => {
    const [first, second, joint] = [admits(a), admits(b), admits(embedded(a, b))];
    for (const value of values) {
      const expected = first(value) && second(value);
      expect(joint(value), JSON.stringify(value)).toBe(expected);
      seen[`${expected}`]++;
    }
  });
  fc.assert(property, { seed: 1, numRuns: 80 });
  expect(Math.min(seen.true, seen.false)).toBeGreaterThan(500);
});

test("what a server gets in its place admits all that a schema does", () => {
  const values = fc.sample(anyArguments, { seed: 1, numRuns: 40 });
  const property = fc.property(anySchema, (schema) => {
    const loose = admits(grammarVariants(embedded(schema))[0]?.schema ?? {});
    expect(values.filter(admits(schema)).filter((value) => !loose(value))).toEqual([]);
  });
  fc.assert(property, { seed: 1, numRuns: 60 });
});

const TEXT = { type: "string" };
test.each([
  ["an anchor", { items: { $ref: "#t" }, $defs: { t: { $anchor: "t", ...TEXT } } }],
  ["its own id", { $id: "urn:example:a", items: { $ref: "urn:example:a#/$defs/t" }, $defs: { t: TEXT } }],
  ["an escaped pointer", { items: { $ref: "#/components/a~1b%20c" }, components: { "a/b c": TEXT } }],
  [
    "a resource within it, with definitions of its own",
    {
      $id: "https://example.com/root.json",
      items: { $ref: "inner.json" },
      $defs: {
        t: { type: "number" },
        inner: { $id: "inner.json", allOf: [{ $ref: "#/$defs/t" }], $defs: { t: TEXT } },
      },
    },
  ],
  [
    "an id of draft 4",
    {
      $schema: "http://json-schema.org/draft-04/schema#",
      items: { $ref: "#t" },
      definitions: { t: { id: "#t", ...TEXT } },
    },
  ],
])("a reference by %s becomes a plain pointer", (_, schema) => {
  const portable = embedded(schema);
  expect(JSON.stringify(portable)).not.toMatch(/"\$?id"|\$anchor|"\$ref":"(?!#\/\$defs\/\w+")/);
  for (const check of [admits(schema), admits(portable)])
    expect([["a"], [1]].map(check)).toEqual([true, false]);
});

test("data that looks like a reference stays as it is", () => {
  const data = { $ref: "#/$defs/x", exclusiveMinimum: true };
  expect(embedded({ const: data })).toEqual({ allOf: [{ const: data }] });
});

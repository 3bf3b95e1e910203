// Random schemas and values, built from so few names and numbers that they often match.
import fc from "fast-check";

const DRAFTS = [
  "http://json-schema.org/draft-04/schema#",
  "http://json-schema.org/draft-07/schema#",
  "https://json-schema.org/draft/2019-09/schema",
  "https://json-schema.org/draft/2020-12/schema",
];
const name = fc.constantFrom("a", "b", "c");
const count = fc.nat(2);
const scalar = fc.constantFrom(null, true, 0, 1, 1.5, 2, "", "a", "ab", "2026-01-01");
const type = fc.constantFrom("object", "array", "string", "integer", "number", "null");
const names = fc.uniqueArray(name, { minLength: 1, maxLength: 2 });
const byName = <Value>(value: fc.Arbitrary<Value>) => fc.dictionary(name, value, { noNullPrototype: true });
const record = <Shape>(shape: { [Key in keyof Shape]: fc.Arbitrary<Shape[Key]> }) =>
  fc.record(shape, { noNullPrototype: true }) as fc.Arbitrary<object>;

function nestedValue(depth: number): fc.Arbitrary<unknown> {
  if (depth === 0) return scalar;
  return fc.oneof(scalar, fc.array(nestedValue(depth - 1), { maxLength: 3 }), byName(nestedValue(depth - 1)));
}

export const anyArguments = byName(fc.oneof(scalar, nestedValue(2)));

const aboutScalars = [
  record({ type: fc.oneof(type, fc.uniqueArray(type, { minLength: 2, maxLength: 3 })) }),
  record({ type, nullable: fc.constant(true) }),
  record({ enum: fc.uniqueArray(scalar, { minLength: 1 }) }),
  record({ const: scalar }),
  record({ minimum: count, exclusiveMinimum: fc.oneof(fc.boolean(), count) }),
  record({ maximum: count, exclusiveMaximum: fc.boolean() }),
  record({ maxLength: count }),
  record({ pattern: fc.constantFrom("^a", "b$") }),
  record({ format: fc.constant("date") }),
  record({ required: names }),
];

/** References occur only under a property or an item, so that none loops without entering a value. */
function schemaOf(depth: number, mayRefer: boolean): fc.Arbitrary<unknown> {
  const references = mayRefer ? [record({ $ref: fc.constantFrom("#", "#/definitions/x", "#/$defs/x") })] : [];
  const keywords = [...aboutScalars, ...references, ...references];
  if (depth > 0) {
    const inner = fc.oneof({ arbitrary: schemaOf(depth - 1, true), weight: 6 }, fc.boolean());
    const beside = schemaOf(depth - 1, mayRefer);
    const list = fc.array(beside, { minLength: 1, maxLength: 2 });
    keywords.push(
      ...Array.from({ length: 12 }, () => record({ properties: byName(inner) })),
      record({ properties: byName(inner), additionalProperties: inner }),
      record({ additionalProperties: inner }),
      record({ patternProperties: record({ "^a": inner }) }),
      record({ unevaluatedProperties: inner }),
      record({ dependencies: byName(fc.oneof(names, beside)) }),
      record({ dependentRequired: byName(names) }),
      record({ items: inner }),
      record({ items: fc.tuple(inner), additionalItems: inner }),
      record({ prefixItems: fc.tuple(inner) }),
      record({ contains: inner, maxContains: fc.constant(1) }),
      ...["allOf", "anyOf", "oneOf"].map((keyword) => record({ [keyword]: list })),
      record({ not: beside }),
      record({ if: beside, else: beside }),
    );
  }
  return fc
    .array(fc.oneof(...keywords), { minLength: 1, maxLength: 2 })
    .map((parts) => Object.assign({}, ...parts));
}

export const anySchema = fc
  .tuple(fc.constantFrom(undefined, ...DRAFTS), schemaOf(2, false), schemaOf(1, false), schemaOf(1, false))
  .map(([$schema, root, old, current]): object =>
    JSON.parse(
      JSON.stringify({ $schema, ...(root as object), definitions: { x: old }, $defs: { x: current } }),
    ),
  )
  // No draft has both kinds of tuple.
  .filter((schema) => !/"prefixItems".*"items":\[|"items":\[.*"prefixItems"/.test(JSON.stringify(schema)));

import fc from "fast-check";

// Few names and small numbers, so that random values often match random schemas.
const name = fc.constantFrom("a", "b", "ab", "c", "é");
const size = fc.nat(3);
const number = fc.constantFrom(-1, 0, 0.5, 1, 2, 3, 10, 12.25);
const pattern = fc.constantFrom("^a", "b$", "^[ab]$", "^a*$", "^(ab)+$", "é|c", "^.{2}$", "^$");
const type = fc.constantFrom("null", "boolean", "integer", "number", "string", "array", "object");

export const { value } = fc.letrec((tie) => ({
  value: fc.oneof(
    { maxDepth: 2 },
    fc.oneof(fc.constantFrom(null, true, false, "", "aa", "abab", "😀"), name, number),
    fc.array(tie("value"), { maxLength: 3 }),
    fc.dictionary(name, tie("value"), { maxKeys: 3, noNullPrototype: true }),
  ),
}));

const keyword = (keywords: string, arbitrary) =>
  fc.tuple(fc.constantFrom(...keywords.split(" ")), arbitrary).map(([key, value]) => ({ [key]: value }));
const some = (arbitrary) => fc.array(arbitrary, { minLength: 1, maxLength: 3 });
const byName = (key, arbitrary) => fc.dictionary(key, arbitrary, { maxKeys: 3, noNullPrototype: true });
const merged = (arbitrary) => some(arbitrary).map((parts) => Object.assign({}, ...parts));

const plain = fc.oneof(
  {
    weight: 3,
    arbitrary: keyword("type", fc.oneof(type, fc.uniqueArray(type, { minLength: 1, maxLength: 3 }))),
  },
  keyword("const", value),
  keyword("enum", some(value)),
  keyword("minimum maximum exclusiveMinimum exclusiveMaximum", number),
  keyword("multipleOf", fc.constantFrom(0.5, 1, 2, 3)),
  {
    weight: 3,
    arbitrary: keyword("minLength maxLength minItems maxItems minProperties maxProperties", size),
  },
  keyword("pattern", pattern),
  keyword("required", fc.uniqueArray(name, { maxLength: 2 })),
  keyword("dependentRequired", byName(name, fc.uniqueArray(name, { maxLength: 2 }))),
);

function schemaOf(depth: number) {
  if (depth === 0) return fc.oneof({ weight: 6, arbitrary: merged(plain) }, fc.boolean());
  const inner = fc.oneof(schemaOf(depth - 1), schemaOf(0));
  const part = fc.oneof({ weight: 6, arbitrary: inner }, fc.constant({ $ref: "#" }));
  const scalars = fc.oneof(
    keyword("enum", some(fc.oneof(name, number))),
    merged(plain).map((terms) => ({ ...terms, type: ["string", "integer"] })),
  );
  return merged(
    fc.oneof(
      { weight: 3, arbitrary: plain },
      { weight: 2, arbitrary: keyword("properties", byName(name, part)) },
      keyword("patternProperties", byName(pattern, part)),
      { weight: 2, arbitrary: keyword("additionalProperties items", part) },
      keyword("prefixItems", some(part)),
      keyword("propertyNames not", inner),
      fc.record(
        { contains: inner, minContains: size, maxContains: size },
        { requiredKeys: ["contains"], noNullPrototype: true },
      ),
      fc.record({ uniqueItems: fc.constant(true), items: scalars }),
      { weight: 3, arbitrary: keyword("allOf anyOf oneOf", some(inner)) },
      fc
        .tuple(inner, keyword("then", inner), keyword("else title", inner))
        .map(([test, ...rest]) => Object.assign({ if: test }, ...rest)),
      keyword("dependentSchemas", byName(name, inner)),
    ),
  );
}

export const schema = fc
  .tuple(schemaOf(2), fc.constantFrom({}, { type: "object" }, { type: "array" }))
  .map(([keywords, type]) => JSON.parse(JSON.stringify({ ...keywords, ...type })));

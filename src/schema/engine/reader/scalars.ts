// Translates `type`, `const`, `enum`, the size keywords, and the number and string keywords into rules.
import { nextDoubleDown, nextDoubleUp } from "../decimal.js";
import { SchemaError, type SchemaLocation } from "../errors.js";
import { getStringFormat } from "../languages/formats.js";
import { isRawSchemaObject } from "../parse.js";
import { ARRAYS } from "../rules/arrays.js";
import { constraintRule, type SizeRange, type TypeDomain } from "../rules/domain.js";
import { NUMBERS, type NumberConstraint } from "../rules/numbers.js";
import { OBJECTS } from "../rules/objects.js";
import {
  ANYTHING,
  allOfRules,
  anyOfRules,
  disputed,
  JSON_KIND,
  NOTHING,
  ofKinds,
  type SchemaRule,
} from "../rules/rule.js";
import { STRINGS } from "../rules/strings.js";
import type { RuleReader } from "./context.js";
import type { Subschema } from "./subschema.js";

const TYPES = new Map<unknown, number>([
  ["null", JSON_KIND.null],
  ["boolean", JSON_KIND.true | JSON_KIND.false],
  ["integer", JSON_KIND.number],
  ["number", JSON_KIND.number],
  ["string", JSON_KIND.string],
  ["array", JSON_KIND.array],
  ["object", JSON_KIND.object],
]);
const LITERALS = new Map<unknown, number>([
  [null, JSON_KIND.null],
  [true, JSON_KIND.true],
  [false, JSON_KIND.false],
]);
const INTEGER: Partial<NumberConstraint> = { steps: [1], isInteger: true };
const INTEGER_FORMATS = new Map([
  ["int32", { ...INTEGER, low: -(2 ** 31), high: 2 ** 31 - 1 }],
  ["int64", { ...INTEGER, low: -(2 ** 63), high: 2 ** 63 }],
]);

export function typeRule(schema: Subschema): SchemaRule {
  const names = [schema.keywords.type].flat();
  if (names.length === 0 || !names.every((name) => TYPES.has(name)))
    throw schema.malformed("type", `one or more of ${[...TYPES.keys()].join(", ")}`);
  const location = schema.location("type");
  const kinds = ofKinds(
    names.reduce<number>((all, name) => all | (TYPES.get(name) as number), 0),
    location,
  );
  const isIntegerOnly = names.includes("integer") && !names.includes("number");
  const rule = isIntegerOnly
    ? allOfRules([kinds, constraintRule(NUMBERS, INTEGER, location)], location)
    : kinds;
  // `nullable` is OpenAPI's way to allow null. Plain JSON Schema validators ignore it.
  return schema.keywords.nullable === true
    ? disputed(rule, anyOfRules([rule, ofKinds(JSON_KIND.null, location)], location), location)
    : rule;
}

/** Returns a rule that admits exactly these values. */
export function valuesRule(values: readonly unknown[], location: SchemaLocation): SchemaRule {
  const only = <Constraint>(domain: TypeDomain<Constraint>, fields: Partial<Constraint>): SchemaRule =>
    allOfRules([ofKinds(domain.kind, location), constraintRule(domain, fields, location)], location);
  const exactly = (value: unknown): SchemaRule => valuesRule([value], location);
  const words = new Set(values.filter((value) => typeof value === "string"));
  const numbers = new Set(values.filter((value) => typeof value === "number"));
  const literals = values.reduce<number>((kinds, value) => kinds | (LITERALS.get(value) ?? 0), 0);
  const arrays = values.filter(Array.isArray).map((items) => {
    return only(ARRAYS, { min: items.length, max: items.length, prefix: items.map(exactly) });
  });
  const objects = values.filter(isRawSchemaObject).map((object) => {
    const properties = new Map(Object.entries(object).map(([name, value]) => [name, exactly(value)]));
    return only(OBJECTS, { properties, required: new Set(properties.keys()), max: properties.size });
  });
  const scalars = [
    words.size > 0 ? only(STRINGS, { words }) : NOTHING,
    numbers.size > 0 ? only(NUMBERS, { values: numbers }) : NOTHING,
    literals > 0 ? ofKinds(literals, location) : NOTHING,
  ];
  return anyOfRules([...scalars.filter((rule) => rule !== NOTHING), ...arrays, ...objects], location);
}

/**
 * Reads a numeric bound. Draft 4 marks a bound as exclusive with a boolean; later drafts give it a keyword of
 * its own.
 */
export function boundRule(schema: Subschema, keyword: string): SchemaRule {
  if (keyword.startsWith("exclusive") && typeof schema.keywords[keyword] === "boolean") return ANYTHING;
  const bound = schema.number(keyword) as number;
  const isLower = keyword.endsWith("inimum");
  const flag = schema.keywords[isLower ? "exclusiveMinimum" : "exclusiveMaximum"];
  const isExclusive = keyword.startsWith("exclusive") || flag === true;
  const inside = isExclusive ? (isLower ? nextDoubleUp : nextDoubleDown)(bound) : bound;
  return constraintRule(NUMBERS, isLower ? { low: inside } : { high: inside }, schema.location(keyword));
}

export function multipleRule(
  schema: Subschema,
  keyword: string,
  { decimalMultiples }: RuleReader,
): SchemaRule {
  const step = schema.number(keyword) as number;
  if (step <= 0) throw schema.malformed(keyword, "above 0");
  if (!decimalMultiples && !Number.isInteger(step * 1024)) {
    const problem = `is ${step}, whose multiples many validators reject because they divide in binary`;
    const hint = "if yours does not (ajv with multipleOfPrecision), pass { decimalMultiples: true }";
    throw new SchemaError("unsupported", schema.location(keyword), problem, hint);
  }
  return constraintRule(NUMBERS, { steps: [step] }, schema.location(keyword));
}

export function sizeRule<Constraint extends SizeRange>(
  domain: TypeDomain<Constraint>,
): (schema: Subschema, keyword: string) => SchemaRule {
  return (schema, keyword) => {
    const size = schema.count(keyword) as number;
    return constraintRule(
      domain,
      (keyword.startsWith("min") ? { min: size } : { max: size }) as Partial<Constraint>,
      schema.location(keyword),
    );
  };
}

export function formatRule(schema: Subschema, keyword: string): SchemaRule {
  return ruleOfFormat(schema.text(keyword) as string, schema.location(keyword));
}

/**
 * Reads `contentEncoding` and `contentMediaType`. Validators may check them only in draft 7; later they are
 * annotations.
 */
export function contentRule(schema: Subschema, keyword: string): SchemaRule {
  const [name, location] = [schema.dialect === 2018 && schema.keywords[keyword], schema.location(keyword)];
  if (name === "application/json")
    throw new SchemaError(
      "unsupported",
      location,
      "asks for JSON inside a string, which a mask cannot enforce",
    );
  return name === "base64" ? ruleOfFormat("byte", location) : ANYTHING;
}

function ruleOfFormat(name: string, location: SchemaLocation): SchemaRule {
  const range = INTEGER_FORMATS.get(name);
  if (range) return disputed(constraintRule(NUMBERS, range, location), ANYTHING, location);
  const format = getStringFormat(name);
  if (!format) return ANYTHING;
  const strict = constraintRule(STRINGS, { language: format.strict, max: format.lengthMax }, location);
  return disputed(strict, constraintRule(STRINGS, { language: format.lenient }, location), location);
}

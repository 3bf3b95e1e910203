// Translates `type`, `const`, `enum`, the size keywords, and the number and string keywords into rules.
import { justAbove, justBelow } from "../decimal.js";
import { formatNamed } from "../languages/formats.js";
import { type Place, SchemaError } from "../refusal.js";
import { ARRAYS } from "../rules/arrays.js";
import { type Domain, limit, type Sized } from "../rules/domain.js";
import { NUMBERS, type NumberDraft } from "../rules/numbers.js";
import { OBJECTS } from "../rules/objects.js";
import { ANYTHING, allOf, anyOf, disputed, KIND, NOTHING, ofKinds, type Rule } from "../rules/rule.js";
import { STRINGS } from "../rules/strings.js";
import { isObject } from "../source.js";
import type { Reader } from "./context.js";
import type { Subschema } from "./subschema.js";

const TYPES = new Map<unknown, number>([
  ["null", KIND.null],
  ["boolean", KIND.true | KIND.false],
  ["integer", KIND.number],
  ["number", KIND.number],
  ["string", KIND.string],
  ["array", KIND.array],
  ["object", KIND.object],
]);
const LITERALS = new Map<unknown, number>([
  [null, KIND.null],
  [true, KIND.true],
  [false, KIND.false],
]);
const INTEGER: Partial<NumberDraft> = { steps: [1], isInteger: true };
const INTEGER_FORMATS = new Map([
  ["int32", { ...INTEGER, low: -(2 ** 31), high: 2 ** 31 - 1 }],
  ["int64", { ...INTEGER, low: -(2 ** 63), high: 2 ** 63 }],
]);

export function typeRule(schema: Subschema): Rule {
  const names = [schema.keywords.type].flat();
  if (names.length === 0 || !names.every((name) => TYPES.has(name)))
    throw schema.malformed("type", `one or more of ${[...TYPES.keys()].join(", ")}`);
  const place = schema.place("type");
  const kinds = ofKinds(
    names.reduce<number>((all, name) => all | (TYPES.get(name) as number), 0),
    place,
  );
  const isWhole = names.includes("integer") && !names.includes("number");
  const rule = isWhole ? allOf([kinds, limit(NUMBERS, INTEGER, place)], place) : kinds;
  // `nullable` is OpenAPI's way to allow null. Plain JSON Schema validators ignore it.
  return schema.keywords.nullable === true
    ? disputed(rule, anyOf([rule, ofKinds(KIND.null, place)], place), place)
    : rule;
}

/** Returns a rule that admits exactly these values. */
export function valuesRule(values: readonly unknown[], place: Place): Rule {
  const only = <Draft>(domain: Domain<Draft>, terms: Partial<Draft>): Rule =>
    allOf([ofKinds(domain.kind, place), limit(domain, terms, place)], place);
  const exactly = (value: unknown): Rule => valuesRule([value], place);
  const words = new Set(values.filter((value) => typeof value === "string"));
  const numbers = new Set(values.filter((value) => typeof value === "number"));
  const literals = values.reduce<number>((kinds, value) => kinds | (LITERALS.get(value) ?? 0), 0);
  const arrays = values.filter(Array.isArray).map((items) => {
    return only(ARRAYS, { min: items.length, max: items.length, prefix: items.map(exactly) });
  });
  const objects = values.filter(isObject).map((object) => {
    const properties = new Map(Object.entries(object).map(([name, value]) => [name, exactly(value)]));
    return only(OBJECTS, { properties, required: new Set(properties.keys()), max: properties.size });
  });
  const scalars = [
    words.size > 0 ? only(STRINGS, { words }) : NOTHING,
    numbers.size > 0 ? only(NUMBERS, { values: numbers }) : NOTHING,
    literals > 0 ? ofKinds(literals, place) : NOTHING,
  ];
  return anyOf([...scalars.filter((rule) => rule !== NOTHING), ...arrays, ...objects], place);
}

/** Reads a numeric bound. Draft 4 marks a bound as exclusive with a boolean; later drafts give it a keyword of its own. */
export function boundRule(schema: Subschema, keyword: string): Rule {
  if (keyword.startsWith("exclusive") && typeof schema.keywords[keyword] === "boolean") return ANYTHING;
  const bound = schema.number(keyword) as number;
  const isLower = keyword.endsWith("inimum");
  const flag = schema.keywords[isLower ? "exclusiveMinimum" : "exclusiveMaximum"];
  const isExclusive = keyword.startsWith("exclusive") || flag === true;
  const inside = isExclusive ? (isLower ? justAbove : justBelow)(bound) : bound;
  return limit(NUMBERS, isLower ? { low: inside } : { high: inside }, schema.place(keyword));
}

export function multipleRule(schema: Subschema, keyword: string, { decimalMultiples }: Reader): Rule {
  const step = schema.number(keyword) as number;
  if (step <= 0) throw schema.malformed(keyword, "above 0");
  if (!decimalMultiples && !Number.isInteger(step * 1024)) {
    const problem = `is ${step}, whose multiples many validators reject because they divide in binary`;
    const hint = "if yours does not (ajv with multipleOfPrecision), pass { decimalMultiples: true }";
    throw new SchemaError("unsupported", schema.place(keyword), problem, hint);
  }
  return limit(NUMBERS, { steps: [step] }, schema.place(keyword));
}

export function sizeRule<Draft extends Sized>(
  domain: Domain<Draft>,
): (schema: Subschema, keyword: string) => Rule {
  return (schema, keyword) => {
    const size = schema.count(keyword) as number;
    return limit(
      domain,
      (keyword.startsWith("min") ? { min: size } : { max: size }) as Partial<Draft>,
      schema.place(keyword),
    );
  };
}

export function formatRule(schema: Subschema, keyword: string): Rule {
  return ruleOfFormat(schema.text(keyword) as string, schema.place(keyword));
}

/** Reads `contentEncoding` and `contentMediaType`. Validators may check them only in draft 7; later they are annotations. */
export function contentRule(schema: Subschema, keyword: string): Rule {
  const [name, place] = [schema.dialect === 2018 && schema.keywords[keyword], schema.place(keyword)];
  if (name === "application/json")
    throw new SchemaError("unsupported", place, "asks for JSON inside a string, which a mask cannot enforce");
  return name === "base64" ? ruleOfFormat("byte", place) : ANYTHING;
}

function ruleOfFormat(name: string, place: Place): Rule {
  const range = INTEGER_FORMATS.get(name);
  if (range) return disputed(limit(NUMBERS, range, place), ANYTHING, place);
  const format = formatNamed(name);
  if (!format) return ANYTHING;
  const surely = limit(STRINGS, { language: format.surely, max: format.lengthMax }, place);
  return disputed(surely, limit(STRINGS, { language: format.possibly }, place), place);
}

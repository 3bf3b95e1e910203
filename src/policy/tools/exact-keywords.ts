// Replacements for Ajv's keywords that compare numbers. Ajv compares doubles, so it cannot tell
// 1234567890123456789 from the integers next to it. These compare the exact values.
import type { Ajv, AnySchemaObject, ErrorObject, SchemaValidateFunction } from "ajv";
import { isContainer, JsonNumber, stringifyExact, withSortedKeys } from "../../base/exact-json.js";
import { ExactNumber } from "../../base/exact-number.js";

type Fault = Pick<ErrorObject, "message"> & { params?: ErrorObject["params"] };
/** Checks a value against one keyword. `schema` is the object that contains the keyword. */
type Check = (value: unknown, schema: AnySchemaObject) => Fault | false;

/** Maps each copy that `forAjv` made to the original object or array, which has the exact numbers. */
const originals = new WeakMap<object, Record<string | number, unknown>>();

const NUMBER_CHECKS: Readonly<Record<string, Check>> = {
  maximum: (value, schema) => outOfBound(value, "<=", schema.maximum),
  minimum: (value, schema) => outOfBound(value, ">=", schema.minimum),
  // In draft 4 these are booleans, which make `maximum` or `minimum` exclusive.
  exclusiveMaximum: (value, { exclusiveMaximum: bound, maximum }) =>
    outOfBound(value, "<", bound === true ? maximum : bound),
  exclusiveMinimum: (value, { exclusiveMinimum: bound, minimum }) =>
    outOfBound(value, ">", bound === true ? minimum : bound),
  multipleOf: (value, { multipleOf: step }) =>
    !exact(value).isMultipleOf(exact(step)) && { message: `must be multiple of ${step}` },
};

const VALUE_CHECKS: Readonly<Record<string, Check>> = {
  const: (value, { const: allowedValue }) =>
    identityOf(value) !== identityOf(allowedValue) && {
      message: "must be equal to constant",
      params: { allowedValue },
    },
  enum: (value, { enum: allowedValues }) =>
    !allowedValues.map(identityOf).includes(identityOf(value)) && {
      message: "must be equal to one of the allowed values",
      params: { allowedValues },
    },
  uniqueItems: (value, { uniqueItems }) =>
    uniqueItems === true &&
    Array.isArray(value) &&
    new Set(value.map(identityOf)).size < value.length && { message: "must NOT have duplicate items" },
};

/** Installs the exact keywords. From then on, pass every schema and value through `forAjv` first. */
export function useExactKeywords(ajv: Ajv): void {
  for (const [keyword, check] of Object.entries({ ...NUMBER_CHECKS, ...VALUE_CHECKS })) {
    const validate: SchemaValidateFunction = (_, data, parentSchema = {}, context) => {
      const parent = context?.parentData && originals.get(context.parentData);
      const value = isContainer(data)
        ? originals.get(data)
        : parent
          ? parent[context.parentDataProperty]
          : data;
      // A string is used as it is: under `propertyNames` it is a key, and cannot be looked up in its parent.
      const fault = check(
        typeof data === "string" ? data : value,
        originals.get(parentSchema) ?? parentSchema,
      );
      validate.errors = fault ? [{ keyword, params: {}, ...fault }] : [];
      return !fault;
    };
    ajv
      .removeKeyword(keyword)
      .addKeyword({ keyword, validate, ...(keyword in NUMBER_CHECKS && { type: "number" }) });
  }
}

/**
 * Returns a copy with a double in place of each `JsonNumber`. The double is an integer only if the exact
 * number is one, so that `type: integer` still works.
 */
export function forAjv<Value>(value: Value): Value {
  if (value instanceof JsonNumber) {
    if (!exact(value).isInteger) return 0.5 as Value;
    return Math.max(-Number.MAX_VALUE, Math.min(Number.MAX_VALUE, value.toJSON())) as Value;
  }
  if (!isContainer(value)) return value;
  const copy = Array.isArray(value)
    ? value.map(forAjv)
    : Object.fromEntries(Object.entries(value).map(([key, member]) => [key, forAjv(member)]));
  originals.set(copy, value as Record<string, unknown>);
  return copy as Value;
}

function exact(number: unknown): ExactNumber {
  if (number instanceof JsonNumber || Number.isFinite(number)) return new ExactNumber(String(number));
  throw new Error("its schema has a limit that is not a number");
}

function outOfBound(value: unknown, relation: "<" | "<=" | ">" | ">=", bound: unknown): Fault | false {
  if (bound === false || bound === undefined) return false;
  const order = exact(value).compare(exact(bound));
  const holds = order === 0 ? relation.endsWith("=") : order < 0 === relation.startsWith("<");
  return !holds && { message: `must be ${relation} ${bound}` };
}

/** A string that is the same for equal values, provided that their numbers are normalized. */
function identityOf(value: unknown): string {
  return stringifyExact(value, withSortedKeys);
}

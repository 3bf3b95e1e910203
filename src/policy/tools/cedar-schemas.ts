// Translates a Cedar condition on a call's arguments into JSON Schema. Where a condition cannot be translated
// exactly, the schema accepts more than the condition does, and never less.
import type { Clause } from "@cedar-policy/cedar-wasm/nodejs";

export type ArgumentSchema = boolean | { readonly [keyword: string]: unknown };

/** An expression in Cedar's JSON form: one operator as the key, and its operands as the value. */
type Expression = Readonly<Record<string, unknown>>;

interface Operands {
  readonly left: Expression;
  readonly right: Expression;
  readonly arg: Expression;
  readonly attr: string | readonly string[];
  readonly pattern: readonly ("Wildcard" | { readonly Literal: string })[];
}

const OPPOSITE: Readonly<Record<string, string>> = { "<": ">=", "<=": ">", ">": "<=", ">=": "<" };
const MIRRORED: Readonly<Record<string, string>> = { "<": ">", "<=": ">=", ">": "<", ">=": "<=" };

/**
 * A schema for the arguments with which all of a rule's conditions can hold. If `holds` is false, for those
 * with which at least one can fail.
 */
export function argumentsWhere(conditions: readonly Clause[], holds: boolean): ArgumentSchema {
  const conditionSchemas = conditions.map(({ kind, body }) =>
    schemaWhere(body as Expression, holds === (kind === "when")),
  );
  return holds ? allOf(conditionSchemas) : anyOf(conditionSchemas);
}

export function anyOf(schemas: readonly ArgumentSchema[]): ArgumentSchema {
  const relevant = schemas.filter((schema) => schema !== false);
  return relevant.includes(true) || (relevant.length > 1 ? { anyOf: relevant } : (relevant[0] ?? false));
}

function allOf(schemas: readonly ArgumentSchema[]): ArgumentSchema {
  const relevant = schemas.filter((schema) => schema !== true);
  return !relevant.includes(false) && (relevant.length > 1 ? { allOf: relevant } : (relevant[0] ?? true));
}

/**
 * A schema for the arguments with which `expression` can evaluate to `value`. An evaluation error denies the
 * call, so arguments that cause one need not be accepted.
 */
function schemaWhere(expression: Expression, value: boolean): ArgumentSchema {
  const [operator = "", operands] = Object.entries(expression)[0] ?? [];
  if (operator === "Value") return operands === value;
  const { left, right, arg, attr, pattern } = operands as Operands;
  switch (operator) {
    case "!":
      return schemaWhere(arg, !value);
    case "&&":
    case "||":
      return (value === (operator === "&&") ? allOf : anyOf)([
        schemaWhere(left, value),
        schemaWhere(right, value),
      ]);
    case "has":
      return presence(pathOf(left)?.concat(attr), value);
    case "like":
      return schemaAt(pathOf(left), {
        type: "string",
        ...negatedUnless(value, { pattern: regexOf(pattern) }),
      });
    case "contains":
      return membership(pathOf(right), (left.Set as Expression[] | undefined)?.map(literalOf), value);
    case "==":
    case "!=": {
      const [argument, other] = pathOf(left) ? [left, right] : [right, left];
      return membership(pathOf(argument), [literalOf(other)], value === (operator === "=="));
    }
    default: {
      const relation = value ? operator : OPPOSITE[operator];
      if (!relation || !OPPOSITE[relation]) return true;
      return pathOf(left) ? bound(left, relation, right) : bound(right, MIRRORED[relation] ?? "", left);
    }
  }
}

/** The property names after `context.args`, or undefined if the expression reads anything else. */
function pathOf(expression: Expression): string[] | undefined {
  const access = expression["."] as { left: Expression; attr: string } | undefined;
  if (!access) return undefined;
  if (access.left.Var === "context") return access.attr === "args" ? [] : undefined;
  return pathOf(access.left)?.concat(access.attr);
}

function literalOf({ Value: value }: Expression): unknown {
  return ["string", "boolean"].includes(typeof value) || Number.isSafeInteger(value) ? value : undefined;
}

/**
 * A schema that requires a value at `path`, and applies `schema` to it. With no path it accepts everything.
 */
function schemaAt(path: readonly string[] | undefined, schema: ArgumentSchema): ArgumentSchema {
  if (!path?.length) return true;
  return path.reduceRight<ArgumentSchema>(
    (inner, name) => ({ required: [name], properties: { [name]: inner } }),
    schema,
  );
}

/** The schema for `has`. A null member is hidden from Cedar, so it counts as absent. */
function presence(path: readonly string[] | undefined, isPresent: boolean): ArgumentSchema {
  if (isPresent || !path) return schemaAt(path, true);
  return path.length === 1 ? { properties: { [String(path[0])]: { type: "null" } } } : true;
}

function membership(
  path: readonly string[] | undefined,
  values: readonly unknown[] | undefined,
  isAmong: boolean,
): ArgumentSchema {
  return values?.length && !values.includes(undefined)
    ? schemaAt(path, negatedUnless(isAmong, { enum: values }))
    : true;
}

function bound(argument: Expression, relation: string, other: Expression): ArgumentSchema {
  const limit = literalOf(other);
  if (typeof limit !== "number") return true;
  const gap = relation.endsWith("=") ? 0 : 1;
  const side = relation.startsWith("<") ? { maximum: limit - gap } : { minimum: limit + gap };
  return schemaAt(pathOf(argument), { type: "integer", ...side });
}

function negatedUnless(holds: boolean, schema: Record<string, unknown>): Record<string, unknown> {
  return holds ? schema : { not: schema };
}

function regexOf(pattern: Operands["pattern"]): string {
  const parts = pattern.map((part) =>
    part === "Wildcard" ? "[\\s\\S]*" : part.Literal.replace(/[\\^$.*+?()[\]{}|/]/g, "\\$&"),
  );
  return `^${parts.join("")}$`;
}

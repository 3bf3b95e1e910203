// What a Cedar condition says of a call's arguments, as JSON Schema. Where it reads anything else, the schema admits
// more than the condition does, and never less.
import type { Clause } from "@cedar-policy/cedar-wasm/nodejs";

export type ArgumentSchema = boolean | { readonly [keyword: string]: unknown };

/** In Cedar's JSON form: one operator, and its operands. */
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

/** The arguments for which all of a rule's conditions can hold, or with `holds` false for which they can fail to. */
export function argumentsWhere(conditions: readonly Clause[], holds: boolean): ArgumentSchema {
  const each = conditions.map(({ kind, body }) => where(body as Expression, holds === (kind === "when")));
  return holds ? allOf(each) : anyOf(each);
}

export function anyOf(schemas: readonly ArgumentSchema[]): ArgumentSchema {
  const live = schemas.filter((schema) => schema !== false);
  return live.includes(true) || (live.length > 1 ? { anyOf: live } : (live[0] ?? false));
}

function allOf(schemas: readonly ArgumentSchema[]): ArgumentSchema {
  const live = schemas.filter((schema) => schema !== true);
  return !live.includes(false) && (live.length > 1 ? { allOf: live } : (live[0] ?? true));
}

/** Where it evaluates to `value`. An error denies the call, so arguments that cause one need not be admitted. */
function where(expression: Expression, value: boolean): ArgumentSchema {
  const [operator = "", operands] = Object.entries(expression)[0] ?? [];
  if (operator === "Value") return operands === value;
  const { left, right, arg, attr, pattern } = operands as Operands;
  switch (operator) {
    case "!":
      return where(arg, !value);
    case "&&":
    case "||":
      return (value === (operator === "&&") ? allOf : anyOf)([where(left, value), where(right, value)]);
    case "has":
      return presence(pathOf(left)?.concat(attr), value);
    case "like":
      return at(pathOf(left), { type: "string", ...unless(value, { pattern: regexOf(pattern) }) });
    case "contains":
      return among(pathOf(right), (left.Set as Expression[] | undefined)?.map(literalOf), value);
    case "==":
    case "!=": {
      const [argument, other] = pathOf(left) ? [left, right] : [right, left];
      return among(pathOf(argument), [literalOf(other)], value === (operator === "=="));
    }
    default: {
      const relation = value ? operator : OPPOSITE[operator];
      if (!relation || !OPPOSITE[relation]) return true;
      return pathOf(left) ? bound(left, relation, right) : bound(right, MIRRORED[relation] ?? "", left);
    }
  }
}

/** The names after `context.args`, if the expression starts with that. */
function pathOf(expression: Expression): string[] | undefined {
  const access = expression["."] as { left: Expression; attr: string } | undefined;
  if (!access) return undefined;
  if (access.left.Var === "context") return access.attr === "args" ? [] : undefined;
  return pathOf(access.left)?.concat(access.attr);
}

function literalOf({ Value: value }: Expression): unknown {
  return ["string", "boolean"].includes(typeof value) || Number.isSafeInteger(value) ? value : undefined;
}

function at(path: readonly string[] | undefined, schema: ArgumentSchema): ArgumentSchema {
  if (!path?.length) return true;
  return path.reduceRight<ArgumentSchema>(
    (inner, name) => ({ required: [name], properties: { [name]: inner } }),
    schema,
  );
}

/** Cedar is not shown a member that is null. */
function presence(path: readonly string[] | undefined, isPresent: boolean): ArgumentSchema {
  if (isPresent || !path) return at(path, true);
  return path.length === 1 ? { properties: { [String(path[0])]: { type: "null" } } } : true;
}

function among(
  path: readonly string[] | undefined,
  values: readonly unknown[] | undefined,
  isAmong: boolean,
): ArgumentSchema {
  return values?.length && !values.includes(undefined) ? at(path, unless(isAmong, { enum: values })) : true;
}

function bound(argument: Expression, relation: string, other: Expression): ArgumentSchema {
  const limit = literalOf(other);
  if (typeof limit !== "number") return true;
  const gap = relation.endsWith("=") ? 0 : 1;
  const side = relation.startsWith("<") ? { maximum: limit - gap } : { minimum: limit + gap };
  return at(pathOf(argument), { type: "integer", ...side });
}

function unless(holds: boolean, schema: Record<string, unknown>): Record<string, unknown> {
  return holds ? schema : { not: schema };
}

function regexOf(pattern: Operands["pattern"]): string {
  const parts = pattern.map((part) =>
    part === "Wildcard" ? "[\\s\\S]*" : part.Literal.replace(/[\\^$.*+?()[\]{}|/]/g, "\\$&"),
  );
  return `^${parts.join("")}$`;
}

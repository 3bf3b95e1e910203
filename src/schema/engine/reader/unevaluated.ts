import { SchemaError } from "../errors.js";
import { ALTERNATIVES_MAX, NESTING_MAX } from "../limits.js";
import { allOfRules, anyOfRules, JSON_KIND, ofKinds, type SchemaRule } from "../rules/rule.js";
import { clauseRule, laterItemsRule, listedNames, requiredRule, tupleKeyword } from "./containers.js";
import type { RuleReader } from "./context.js";
import { REFERENCE_KEYWORDS } from "./references.js";
import type { Subschema } from "./subschema.js";

/**
 * If a value passes `conditions`, other keywords have evaluated the members that match `names`, or the first
 * `count` items.
 */
interface Coverage {
  readonly conditions: readonly SchemaRule[];
  readonly names: readonly SchemaRule[];
  /** Infinity means that all items, or all members, have been evaluated. */
  readonly count: number;
}

const NONE: Coverage = { conditions: [], names: [], count: 0 };

/**
 * Reads `unevaluatedItems` or `unevaluatedProperties`. It lists the ways in which a value can satisfy the
 * other keywords. A value passes if, for one of those ways, the parts left unevaluated pass this keyword.
 */
export function unevaluatedRule(schema: Subschema, keyword: string, reader: RuleReader): SchemaRule {
  const location = schema.location(keyword);
  const isItems = keyword === "unevaluatedItems";
  const rest = reader.child(schema, keyword);

  const directCoverage = (part: Subschema): Coverage => {
    if (isItems && part.has("contains"))
      throw new SchemaError("unsupported", location, "cannot be enforced together with contains");
    const tuple = isItems ? tupleKeyword(part) : undefined;
    const catchAll = isItems ? (tuple === "items" ? "additionalItems" : "items") : "additionalProperties";
    if (part.has(catchAll) || (part.value !== schema.value && part.has(keyword)))
      return { ...NONE, count: Infinity };
    if (isItems) return { ...NONE, count: tuple ? (part.list(tuple)?.length as number) : 0 };
    return part.has("properties") || part.has("patternProperties")
      ? { ...NONE, names: listedNames(part, reader) }
      : NONE;
  };

  const combine = (a: readonly Coverage[], b: readonly Coverage[]): Coverage[] => {
    if (a.length * b.length > ALTERNATIVES_MAX)
      throw new SchemaError("too-large", location, `expands to over ${ALTERNATIVES_MAX} alternatives`);
    return a.flatMap((first) =>
      b.map((second) => {
        const [conditions, names] = [
          [...first.conditions, ...second.conditions],
          [...first.names, ...second.names],
        ];
        reader.work.spend(20 + conditions.length + names.length);
        return { conditions, names, count: Math.max(first.count, second.count) };
      }),
    );
  };

  const coverages = (part: Subschema, depth: number): Coverage[] => {
    reader.work.location = location;
    reader.work.spend(100);
    if (depth > NESTING_MAX)
      throw new SchemaError("too-large", location, "is in a schema that refers to itself");
    const innerCoverages = (inner: Subschema | undefined): Coverage[] =>
      inner ? coverages(inner, depth + 1) : [NONE];
    const given = (condition: SchemaRule, cases: Coverage[]): Coverage[] =>
      combine([{ ...NONE, conditions: [condition] }], cases);
    const passing = (inner: Subschema): Coverage[] => given(reader.rule(inner), innerCoverages(inner));
    const optional = (cases: Coverage[]): Coverage[] => [
      NONE,
      ...cases.filter(({ names, count }) => names.length + count > 0),
    ];
    const [condition, branches] = [part.child("if"), part.children("oneOf")];
    const dependents = [...part.namedChildren("dependentSchemas"), ...part.namedChildren("dependencies")];
    const factors = [
      ...REFERENCE_KEYWORDS.filter((name) => part.has(name)).map((name) =>
        innerCoverages(reader.references.target(part, name)),
      ),
      ...(part.children("allOf") ?? []).map(innerCoverages),
      ...(part.children("anyOf") ?? []).map((branch) => optional(passing(branch))),
      ...(branches ? [branches.flatMap(passing)] : []),
      ...(isItems ? [] : dependents).map(([name, inner]) =>
        optional(given(requiredRule([name], location), innerCoverages(inner))),
      ),
    ];
    if (condition) {
      const otherwise = given(reader.rule(condition).not, innerCoverages(part.child("else")));
      factors.push([...combine(passing(condition), innerCoverages(part.child("then"))), ...otherwise]);
    }
    return factors.reduce(combine, [directCoverage(part)]);
  };

  const cases = coverages(schema, 0).map(({ conditions, names, count }) => {
    if (count === Infinity) return allOfRules(conditions, location);
    const left = isItems
      ? laterItemsRule(count, rest, location)
      : clauseRule(anyOfRules(names, location).not, rest, location);
    return allOfRules([...conditions, left], location);
  });
  return anyOfRules(
    [ofKinds(isItems ? JSON_KIND.array : JSON_KIND.object, location).not, ...cases],
    location,
  );
}

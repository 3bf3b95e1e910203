import { ALTERNATIVES_MAX, NESTING_MAX } from "../limits.js";
import { SchemaError } from "../refusal.js";
import { allOf, anyOf, KIND, ofKinds, type Rule } from "../rules/rule.js";
import { clauseRule, laterItemsRule, listedNames, requiredRule, tupleKeyword } from "./containers.js";
import type { Reader } from "./context.js";
import { REFERENCE_KEYWORDS } from "./references.js";
import type { Subschema } from "./subschema.js";

/** If a value passes `conditions`, other keywords have evaluated the members that match `names`, or the first `count` items. */
interface Coverage {
  readonly conditions: readonly Rule[];
  readonly names: readonly Rule[];
  /** Infinity means that all items, or all members, have been evaluated. */
  readonly count: number;
}

const NONE: Coverage = { conditions: [], names: [], count: 0 };

/** Reads `unevaluatedItems` or `unevaluatedProperties`. It lists the ways in which a value can satisfy the other keywords. A value passes if, for one of those ways, the parts left unevaluated pass this keyword. */
export function unevaluatedRule(schema: Subschema, keyword: string, reader: Reader): Rule {
  const place = schema.place(keyword);
  const isItems = keyword === "unevaluatedItems";
  const rest = reader.child(schema, keyword);

  const own = (part: Subschema): Coverage => {
    if (isItems && part.has("contains"))
      throw new SchemaError("unsupported", place, "cannot be enforced together with contains");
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
      throw new SchemaError("too-large", place, `comes to over ${ALTERNATIVES_MAX} alternatives`);
    return a.flatMap((first) =>
      b.map((second) => {
        const [conditions, names] = [
          [...first.conditions, ...second.conditions],
          [...first.names, ...second.names],
        ];
        reader.effort.spend(20 + conditions.length + names.length);
        return { conditions, names, count: Math.max(first.count, second.count) };
      }),
    );
  };

  const coverages = (part: Subschema, depth: number): Coverage[] => {
    reader.effort.place = place;
    reader.effort.spend(100);
    if (depth > NESTING_MAX)
      throw new SchemaError("too-large", place, "is in a schema that refers to itself");
    const of = (inner: Subschema | undefined): Coverage[] => (inner ? coverages(inner, depth + 1) : [NONE]);
    const given = (condition: Rule, cases: Coverage[]): Coverage[] =>
      combine([{ ...NONE, conditions: [condition] }], cases);
    const passing = (inner: Subschema): Coverage[] => given(reader.rule(inner), of(inner));
    const perhaps = (cases: Coverage[]): Coverage[] => [
      NONE,
      ...cases.filter(({ names, count }) => names.length + count > 0),
    ];
    const [condition, branches] = [part.child("if"), part.children("oneOf")];
    const dependents = [...part.namedChildren("dependentSchemas"), ...part.namedChildren("dependencies")];
    const factors = [
      ...REFERENCE_KEYWORDS.filter((name) => part.has(name)).map((name) =>
        of(reader.references.target(part, name)),
      ),
      ...(part.children("allOf") ?? []).map(of),
      ...(part.children("anyOf") ?? []).map((branch) => perhaps(passing(branch))),
      ...(branches ? [branches.flatMap(passing)] : []),
      ...(isItems ? [] : dependents).map(([name, inner]) =>
        perhaps(given(requiredRule([name], place), of(inner))),
      ),
    ];
    if (condition) {
      const otherwise = given(reader.rule(condition).not, of(part.child("else")));
      factors.push([...combine(passing(condition), of(part.child("then"))), ...otherwise]);
    }
    return factors.reduce(combine, [own(part)]);
  };

  const cases = coverages(schema, 0).map(({ conditions, names, count }) => {
    if (count === Infinity) return allOf(conditions, place);
    const left = isItems
      ? laterItemsRule(count, rest, place)
      : clauseRule(anyOf(names, place).not, rest, place);
    return allOf([...conditions, left], place);
  });
  return anyOf([ofKinds(isItems ? KIND.array : KIND.object, place).not, ...cases], place);
}

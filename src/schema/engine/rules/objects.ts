import {
  appendNew,
  complementSizes,
  reuseIfEqual,
  type SizeRange,
  type TypeDomain,
  unionOfSets,
} from "./domain.js";
import { ANYTHING, JSON_KIND, type SchemaRule } from "./rule.js";

/** Describes members whose name passes `names` and whose value passes `value`. */
export interface MemberClause {
  readonly names: SchemaRule;
  readonly value: SchemaRule;
}

export interface ObjectConstraint extends SizeRange {
  readonly properties: ReadonlyMap<string, SchemaRule>;
  readonly required: ReadonlySet<string>;
  /** For each of these, every member with a matching name must have a matching value. */
  readonly clauses: readonly MemberClause[];
  /**
   * For each of these, at least one member must have a matching name and value. They come from negating
   * `clauses`.
   */
  readonly existentials: readonly MemberClause[];
}

export const OBJECTS: TypeDomain<ObjectConstraint> = {
  kind: JSON_KIND.object,
  everything: {
    min: 0,
    max: Infinity,
    properties: new Map(),
    required: new Set(),
    clauses: [],
    existentials: [],
  },

  intersect(a, b, work) {
    const [min, max] = [Math.max(a.min, b.min), Math.min(a.max, b.max)];
    const required = unionOfSets(a.required, b.required);
    if (Math.max(min, required.size) > max) return undefined;
    work.spend(
      3 * (required.size + a.properties.size + a.clauses.length + a.existentials.length) +
        10 * b.properties.size,
    );
    const properties = mergedProperties(a.properties, b.properties);
    const [clauses, existentials] = [
      appendNew(a.clauses, b.clauses),
      appendNew(a.existentials, b.existentials),
    ];
    return reuseIfEqual(a, { min, max, properties, required, clauses, existentials });
  },

  complement(constraint) {
    const { properties, required } = constraint;
    const optional = [...properties].filter(([name, rule]) => rule !== ANYTHING && !required.has(name));
    return [
      ...complementSizes(constraint),
      ...Array.from(required, (name) => ({
        properties: new Map([[name, (properties.get(name) ?? ANYTHING).not]]),
      })),
      ...optional.map(([name, rule]) => withMember(name, rule.not)),
      ...constraint.clauses.map(({ names, value }) => ({ existentials: [{ names, value: value.not }] })),
    ];
  },
};

export function withMember(name: string, rule: SchemaRule): ObjectConstraint {
  return { ...OBJECTS.everything, required: new Set([name]), properties: new Map([[name, rule]]) };
}

function mergedProperties(
  a: ReadonlyMap<string, SchemaRule>,
  b: ReadonlyMap<string, SchemaRule>,
): ReadonlyMap<string, SchemaRule> {
  if (a.size === 0 && b.size > 0) return b;
  let merged: Map<string, SchemaRule> | undefined;
  for (const [name, rule] of b) {
    const both = (a.get(name) ?? ANYTHING).and(rule);
    if (both === (a.get(name) ?? ANYTHING)) continue;
    merged ??= new Map(a);
    merged.set(name, both);
  }
  return merged ?? a;
}

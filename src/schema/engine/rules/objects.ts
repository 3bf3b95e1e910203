import { type Domain, joined, otherSizes, type Sized, united, unlessSame } from "./domain.js";
import { ANYTHING, KIND, type Rule } from "./rule.js";

/** Describes members whose name passes `names` and whose value passes `value`. */
export interface Clause {
  readonly names: Rule;
  readonly value: Rule;
}

export interface ObjectDraft extends Sized {
  readonly properties: ReadonlyMap<string, Rule>;
  readonly required: ReadonlySet<string>;
  /** For each of these, every member with a matching name must have a matching value. */
  readonly clauses: readonly Clause[];
  /** For each of these, at least one member must have a matching name and value. They come from negating `clauses`. */
  readonly demands: readonly Clause[];
}

export const OBJECTS: Domain<ObjectDraft> = {
  kind: KIND.object,
  everything: { min: 0, max: Infinity, properties: new Map(), required: new Set(), clauses: [], demands: [] },

  meet(a, b, effort) {
    const [min, max] = [Math.max(a.min, b.min), Math.min(a.max, b.max)];
    const required = united(a.required, b.required);
    if (Math.max(min, required.size) > max) return undefined;
    effort.spend(
      3 * (required.size + a.properties.size + a.clauses.length + a.demands.length) + 10 * b.properties.size,
    );
    const properties = mergedProperties(a.properties, b.properties);
    const [clauses, demands] = [joined(a.clauses, b.clauses), joined(a.demands, b.demands)];
    return unlessSame(a, { min, max, properties, required, clauses, demands });
  },

  outside(draft) {
    const { properties, required } = draft;
    const optional = [...properties].filter(([name, rule]) => rule !== ANYTHING && !required.has(name));
    return [
      ...otherSizes(draft),
      ...Array.from(required, (name) => ({
        properties: new Map([[name, (properties.get(name) ?? ANYTHING).not]]),
      })),
      ...optional.map(([name, rule]) => withMember(name, rule.not)),
      ...draft.clauses.map(({ names, value }) => ({ demands: [{ names, value: value.not }] })),
    ];
  },
};

export function withMember(name: string, rule: Rule): ObjectDraft {
  return { ...OBJECTS.everything, required: new Set([name]), properties: new Map([[name, rule]]) };
}

function mergedProperties(
  a: ReadonlyMap<string, Rule>,
  b: ReadonlyMap<string, Rule>,
): ReadonlyMap<string, Rule> {
  if (a.size === 0 && b.size > 0) return b;
  let merged: Map<string, Rule> | undefined;
  for (const [name, rule] of b) {
    const both = (a.get(name) ?? ANYTHING).and(rule);
    if (both === (a.get(name) ?? ANYTHING)) continue;
    merged ??= new Map(a);
    merged.set(name, both);
  }
  return merged ?? a;
}

// Compiles an object constraint into productions.
import { ALTERNATIVES_MAX, DEMANDS_MAX } from "../limits.js";
import { SchemaError } from "../refusal.js";
import { type Clause, OBJECTS, type ObjectDraft, withMember } from "../rules/objects.js";
import { ANYTHING, NOTHING, type Rule } from "../rules/rule.js";
import { STRINGS, type StringDraft } from "../rules/strings.js";
import type { Shape } from "./choice.js";
import { type Extra, ObjectShape } from "./object.js";
import type { Workshop } from "./workshop.js";

const INVENTED_NAMES_MAX = 200;

/** A set of property names that the schema does not list, and to which the same rules apply. */
interface Family {
  readonly names: StringDraft;
  readonly value: Rule;
  /** The existential clauses whose `names` rule these names pass. */
  readonly demands: readonly Clause[];
}

export function objectShapes(draft: ObjectDraft, workshop: Workshop): Shape[] {
  const { solver, effort } = workshop;
  const { place } = effort;
  const { listed, families } = sortNames(draft, workshop);

  // Each existential clause is satisfied either by a listed name, which then becomes required, or by an unlisted one. Each such choice gives a variant of the constraint.
  let variants: ObjectDraft[] = [{ ...draft, demands: [] }];
  for (const demand of draft.demands) {
    const candidates = [...listed].filter((name) => solver.admitsName(demand.names, name));
    const isOpen = families.some(
      ({ value, demands }) => demands.includes(demand) && !solver.isVoid(value.and(demand.value)),
    );
    variants = variants.flatMap((variant) => {
      const able = candidates.filter(
        (name) => !solver.isVoid(solver.memberRule(variant, name).and(demand.value)),
      );
      const met = able.flatMap((name) => OBJECTS.meet(variant, withMember(name, demand.value), effort) ?? []);
      if (met.includes(variant)) return [variant];
      return isOpen ? [...met, { ...variant, demands: [...variant.demands, demand] }] : met;
    });
    effort.place = place;
    if (variants.length > ALTERNATIVES_MAX)
      throw effort.exceeded(`comes to over ${ALTERNATIVES_MAX} alternatives`);
  }

  return variants.map((variant) => {
    effort.place = place;
    const container = workshop.container("{}");
    const { min, max, required, demands } = variant;
    if (demands.length > (max < Infinity ? 1 : DEMANDS_MAX)) throw tooManyDemands(workshop);
    if (min > listed.size + INVENTED_NAMES_MAX)
      throw effort.exceeded(`asks for over ${INVENTED_NAMES_MAX} unlisted members`);
    const extras = families.flatMap((family) => extrasOf(family, demands, workshop));
    effort.spend(20 * listed.size);
    const properties = Array.from(listed, (name) => ({
      name: workshop.scalars.word(name),
      choice: workshop.choice(solver.memberRule(variant, name)),
      isRequired: required.has(name),
    }));
    return new ObjectShape(container, { min, max, properties, extras, demands: 2 ** demands.length - 1 });
  });
}

function tooManyDemands({ effort }: Workshop): SchemaError {
  const problem =
    "needs unlisted members only to tell its branches apart, in a way that a mask cannot follow";
  return new SchemaError(
    "unsupported",
    effort.place,
    problem,
    "give each branch a required member with a const",
  );
}

/** Partitions all property names into the listed ones, and classes of names that fall under the same clauses. */
function sortNames(
  draft: ObjectDraft,
  { solver, effort }: Workshop,
): { listed: Set<string>; families: Family[] } {
  const listed = new Set([...draft.properties.keys(), ...draft.required]);
  let families: Family[] = [{ names: STRINGS.everything, value: ANYTHING, demands: [] }];
  const split = (by: Rule, inside: (family: Family) => Family): void => {
    const part = (family: Family, rule: Rule): Family[] =>
      solver.strings.narrow(family.names, rule).flatMap((names) => {
        effort.spend(names.words?.size ?? names.except.size);
        for (const name of names.words ?? names.except) listed.add(name);
        const isVoid = names.words || family.value === NOTHING;
        return isVoid ? [] : [{ ...family, names: { ...names, except: STRINGS.everything.except } }];
      });
    families = families.flatMap((family) => [...part(inside(family), by), ...part(family, by.not)]);
    if (families.length > ALTERNATIVES_MAX)
      throw effort.exceeded(`comes to over ${ALTERNATIVES_MAX} alternatives`);
  };
  for (const { names, value } of draft.clauses)
    split(names, (family) => ({ ...family, value: family.value.and(value) }));
  for (const demand of draft.demands)
    split(demand.names, (family) => ({ ...family, demands: [...family.demands, demand] }));
  return { listed, families };
}

function extrasOf(family: Family, demands: readonly Clause[], workshop: Workshop): Extra[] {
  const names = workshop.scalars.string(family.names, true);
  if (!names) return [];
  let options = [{ rule: family.value, meets: 0 }];
  demands.forEach((demand, bit) => {
    if (!family.demands.includes(demand)) return;
    // With finitely many names, other members could use them all up.
    if (!names.isEndless) throw tooManyDemands(workshop);
    options = [
      ...options,
      ...options.map(({ rule, meets }) => ({ rule: rule.and(demand.value), meets: meets | (1 << bit) })),
    ];
  });
  return options.map(({ rule, meets }) => ({ names, choice: workshop.choice(rule), meets }));
}

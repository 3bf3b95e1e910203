// Compiles an object constraint into productions.

import { SchemaError } from "../errors.js";
import { ALTERNATIVES_MAX, EXISTENTIALS_MAX } from "../limits.js";
import { type MemberClause, OBJECTS, type ObjectConstraint, withMember } from "../rules/objects.js";
import { ANYTHING, NOTHING, type SchemaRule } from "../rules/rule.js";
import { STRINGS, type StringConstraint } from "../rules/strings.js";
import type { GrammarContext } from "./context.js";
import { ObjectProduction, type UnlistedProperty } from "./object.js";
import type { Production } from "./productions.js";

const UNLISTED_NAMES_MAX = 200;

/** A set of property names that the schema does not list, and to which the same rules apply. */
interface NameClass {
  readonly names: StringConstraint;
  readonly value: SchemaRule;
  /** The existential clauses whose `names` rule these names pass. */
  readonly existentials: readonly MemberClause[];
}

export function compileObject(constraint: ObjectConstraint, context: GrammarContext): Production[] {
  const { solver, work } = context;
  const { location } = work;
  const { listed, nameClasses } = partitionNames(constraint, context);

  // Each existential clause is satisfied either by a listed name, which then becomes required, or by an
  // unlisted one. Each such choice gives a variant of the constraint.
  let variants: ObjectConstraint[] = [{ ...constraint, existentials: [] }];
  for (const existential of constraint.existentials) {
    const candidates = [...listed].filter((name) => solver.admitsName(existential.names, name));
    const isOpen = nameClasses.some(
      ({ value, existentials }) =>
        existentials.includes(existential) && !solver.isEmpty(value.and(existential.value)),
    );
    variants = variants.flatMap((variant) => {
      const possible = candidates.filter(
        (name) => !solver.isEmpty(solver.memberRule(variant, name).and(existential.value)),
      );
      const satisfied = possible.flatMap(
        (name) => OBJECTS.intersect(variant, withMember(name, existential.value), work) ?? [],
      );
      if (satisfied.includes(variant)) return [variant];
      return isOpen
        ? [...satisfied, { ...variant, existentials: [...variant.existentials, existential] }]
        : satisfied;
    });
    work.location = location;
    if (variants.length > ALTERNATIVES_MAX)
      throw work.exceeded(`expands to over ${ALTERNATIVES_MAX} alternatives`);
  }

  return variants.map((variant) => {
    work.location = location;
    const container = context.container("{}");
    const { min, max, required, existentials } = variant;
    if (existentials.length > (max < Infinity ? 1 : EXISTENTIALS_MAX)) throw tooManyExistentials(context);
    if (min > listed.size + UNLISTED_NAMES_MAX)
      throw work.exceeded(`asks for over ${UNLISTED_NAMES_MAX} unlisted members`);
    const unlisted = nameClasses.flatMap((nameClass) => compileUnlisted(nameClass, existentials, context));
    work.spend(20 * listed.size);
    const properties = Array.from(listed, (name) => ({
      name: context.scalars.word(name),
      nonterminal: context.nonterminal(solver.memberRule(variant, name)),
      isRequired: required.has(name),
    }));
    return new ObjectProduction(container, {
      min,
      max,
      properties,
      unlisted,
      existentials: 2 ** existentials.length - 1,
    });
  });
}

function tooManyExistentials({ work }: GrammarContext): SchemaError {
  const problem =
    "needs unlisted members only to tell its branches apart, in a way that a mask cannot follow";
  return new SchemaError(
    "unsupported",
    work.location,
    problem,
    "give each branch a required member with a const",
  );
}

/**
 * Partitions all property names into the listed ones, and classes of names that fall under the same clauses.
 */
function partitionNames(
  constraint: ObjectConstraint,
  { solver, work }: GrammarContext,
): { listed: Set<string>; nameClasses: NameClass[] } {
  const listed = new Set([...constraint.properties.keys(), ...constraint.required]);
  let nameClasses: NameClass[] = [{ names: STRINGS.everything, value: ANYTHING, existentials: [] }];
  const split = (by: SchemaRule, inside: (nameClass: NameClass) => NameClass): void => {
    const part = (nameClass: NameClass, rule: SchemaRule): NameClass[] =>
      solver.strings.narrow(nameClass.names, rule).flatMap((names) => {
        work.spend(names.words?.size ?? names.except.size);
        for (const name of names.words ?? names.except) listed.add(name);
        const isEmpty = names.words || nameClass.value === NOTHING;
        return isEmpty ? [] : [{ ...nameClass, names: { ...names, except: STRINGS.everything.except } }];
      });
    nameClasses = nameClasses.flatMap((nameClass) => [
      ...part(inside(nameClass), by),
      ...part(nameClass, by.not),
    ]);
    if (nameClasses.length > ALTERNATIVES_MAX)
      throw work.exceeded(`expands to over ${ALTERNATIVES_MAX} alternatives`);
  };
  for (const { names, value } of constraint.clauses)
    split(names, (nameClass) => ({ ...nameClass, value: nameClass.value.and(value) }));
  for (const existential of constraint.existentials)
    split(existential.names, (nameClass) => ({
      ...nameClass,
      existentials: [...nameClass.existentials, existential],
    }));
  return { listed, nameClasses };
}

function compileUnlisted(
  nameClass: NameClass,
  existentials: readonly MemberClause[],
  context: GrammarContext,
): UnlistedProperty[] {
  const names = context.scalars.string(nameClass.names, true);
  if (!names) return [];
  let options = [{ rule: nameClass.value, satisfiedBits: 0 }];
  existentials.forEach((existential, bit) => {
    if (!nameClass.existentials.includes(existential)) return;
    // With finitely many names, other members could use them all up.
    if (!names.isInfinite) throw tooManyExistentials(context);
    options = [
      ...options,
      ...options.map(({ rule, satisfiedBits }) => ({
        rule: rule.and(existential.value),
        satisfiedBits: satisfiedBits | (1 << bit),
      })),
    ];
  });
  return options.map(({ rule, satisfiedBits }) => ({
    names,
    nonterminal: context.nonterminal(rule),
    satisfiedBits,
  }));
}

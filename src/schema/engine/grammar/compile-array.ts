// Compiles an array constraint into productions.

import { SchemaError, type SchemaLocation } from "../errors.js";
import { checkValueBytes, EXISTENTIALS_MAX } from "../limits.js";
import { type ArrayConstraint, type ItemCounter, itemRule } from "../rules/arrays.js";
import { ArrayProduction, type ItemOption } from "./array.js";
import type { GrammarContext } from "./context.js";
import type { Production } from "./productions.js";
import { UniqueArrayProduction } from "./unique-array.js";

/** Completing an array that has item counters or unique items takes a search, which these limits bound. */
const SEARCHED_ITEMS_MAX = 200;
const SEARCHED_STATES_MAX = 20_000;

/** Returns one production, or none if the item counters are contradictory. */
export function compileArray(constraint: ArrayConstraint, context: GrammarContext): Production[] {
  const { min, max, prefix, unique, repeating } = constraint;
  checkValueBytes(2 * min, context.work.location);
  context.work.spend(min);
  if (repeating)
    throw new SchemaError(
      "unsupported",
      repeating,
      "cannot be negated, which the enclosing not, if or oneOf requires",
    );
  const counters = constraint.counters.filter((counter) => counter.min > 0 || counter.max < max);
  if (counters.some((counter) => counter.min > counter.max)) return [];
  if (unique && max > 1) return [compileUniqueArray({ ...constraint, counters }, unique, context)];
  const uniformFrom = Math.max(prefix.length, ...counters.map(({ from }) => from));
  checkSearch(counters, Math.max(min, uniformFrom), context);

  const container = context.container("[]");
  const positions = Array.from({ length: Math.min(uniformFrom + 1, max) }, (_, index) => {
    let options = [{ rule: itemRule(constraint, index), counts: 0 }];
    counters.forEach((counter, bit) => {
      if (index < counter.from) return;
      options = options.flatMap(({ rule, counts }) => [
        { rule: counter.max < Infinity ? rule.and(counter.rule.not) : rule, counts },
        { rule: rule.and(counter.rule), counts: counts | (1 << bit) },
      ]);
    });
    return options.map(
      ({ rule, counts }): ItemOption => ({ nonterminal: context.nonterminal(rule), counts }),
    );
  });
  return [new ArrayProduction(container, { min, max, positions, counters })];
}

function checkSearch(counters: readonly ItemCounter[], fixedItems: number, { work }: GrammarContext): void {
  const [first] = counters;
  if (!first) return;
  const items = counters.reduce((sum, { min }) => sum + min, fixedItems);
  const states = counters.reduce(
    (product, { min, max }) => product * 2 * (1 + Math.min(items, max < Infinity ? max : min)),
    items,
  );
  if (counters.length > EXISTENTIALS_MAX || items > SEARCHED_ITEMS_MAX || states > SEARCHED_STATES_MAX)
    throw new SchemaError(
      "too-large",
      first.location,
      `has too many item counts on one array, or asks for over ${SEARCHED_ITEMS_MAX} items`,
    );
  work.spend(100 * states);
}

function compileUniqueArray(
  constraint: ArrayConstraint,
  location: SchemaLocation,
  context: GrammarContext,
): Production {
  const { solver, scalars } = context;
  const { min, max, prefix, rest, counters } = constraint;
  const container = context.container("[]");
  const hasContainers =
    solver.arrays.alternatives(rest).length + solver.objects.alternatives(rest).length > 0;
  const hasFractions = solver.numbers
    .alternatives(rest)
    .some(({ isInteger, values }) => !isInteger && !values);
  if (hasContainers || hasFractions || prefix.length + counters.length > 0)
    throw new SchemaError(
      "unsupported",
      location,
      "is enforced only where all items are strings, integers or listed scalars",
    );
  if (min > SEARCHED_ITEMS_MAX)
    throw new SchemaError("too-large", location, `asks for over ${SEARCHED_ITEMS_MAX} items`);
  return new UniqueArrayProduction(container, { min, max, lexers: scalars.lexers(rest, true) });
}

// Compiles an array constraint into productions.
import { checkValueBytes, DEMANDS_MAX } from "../limits.js";
import { type Place, SchemaError } from "../refusal.js";
import { type ArrayDraft, itemRule, type Tally } from "../rules/arrays.js";
import { ArrayShape, type ItemOption } from "./array.js";
import type { Shape } from "./choice.js";
import { SetShape } from "./set.js";
import type { Workshop } from "./workshop.js";

/** Completing an array that has item counters or unique items takes a search, which these limits bound. */
const SEARCHED_ITEMS_MAX = 200;
const SEARCHED_STATES_MAX = 20_000;

/** Returns one production, or none if the item counters are contradictory. */
export function arrayShapes(draft: ArrayDraft, workshop: Workshop): Shape[] {
  const { min, max, prefix, unique, repeating } = draft;
  checkValueBytes(2 * min, workshop.effort.place);
  workshop.effort.spend(min);
  if (repeating)
    throw new SchemaError("unsupported", repeating, "cannot be negated, as not, if or oneOf here needs");
  const tallies = draft.tallies.filter((tally) => tally.min > 0 || tally.max < max);
  if (tallies.some((tally) => tally.min > tally.max)) return [];
  if (unique && max > 1) return [setShape({ ...draft, tallies }, unique, workshop)];
  const settledAt = Math.max(prefix.length, ...tallies.map(({ from }) => from));
  checkSearch(tallies, Math.max(min, settledAt), workshop);

  const container = workshop.container("[]");
  const positions = Array.from({ length: Math.min(settledAt + 1, max) }, (_, index) => {
    let options = [{ rule: itemRule(draft, index), counts: 0 }];
    tallies.forEach((tally, bit) => {
      if (index < tally.from) return;
      options = options.flatMap(({ rule, counts }) => [
        { rule: tally.max < Infinity ? rule.and(tally.rule.not) : rule, counts },
        { rule: rule.and(tally.rule), counts: counts | (1 << bit) },
      ]);
    });
    return options.map(({ rule, counts }): ItemOption => ({ choice: workshop.choice(rule), counts }));
  });
  return [new ArrayShape(container, { min, max, positions, tallies })];
}

function checkSearch(tallies: readonly Tally[], fixedItems: number, { effort }: Workshop): void {
  const [first] = tallies;
  if (!first) return;
  const items = tallies.reduce((sum, { min }) => sum + min, fixedItems);
  const states = tallies.reduce(
    (product, { min, max }) => product * 2 * (1 + Math.min(items, max < Infinity ? max : min)),
    items,
  );
  if (tallies.length > DEMANDS_MAX || items > SEARCHED_ITEMS_MAX || states > SEARCHED_STATES_MAX)
    throw new SchemaError(
      "too-large",
      first.place,
      `is one of too many counts, or asks for over ${SEARCHED_ITEMS_MAX} items`,
    );
  effort.spend(100 * states);
}

function setShape(draft: ArrayDraft, place: Place, workshop: Workshop): Shape {
  const { solver, scalars } = workshop;
  const { min, max, prefix, rest, tallies } = draft;
  const container = workshop.container("[]");
  const hasContainers = solver.arrays.drafts(rest).length + solver.objects.drafts(rest).length > 0;
  const hasFractions = solver.numbers.drafts(rest).some(({ isInteger, values }) => !isInteger && !values);
  if (hasContainers || hasFractions || prefix.length + tallies.length > 0)
    throw new SchemaError(
      "unsupported",
      place,
      "is enforced only where all items are strings, integers or listed scalars",
    );
  if (min > SEARCHED_ITEMS_MAX)
    throw new SchemaError("too-large", place, `asks for over ${SEARCHED_ITEMS_MAX} items`);
  return new SetShape(container, { min, max, lexemes: scalars.lexemes(rest, true) });
}

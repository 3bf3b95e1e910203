import type { SchemaLocation } from "../errors.js";
import { appendNew, complementSizes, reuseIfEqual, type SizeRange, type TypeDomain } from "./domain.js";
import { ANYTHING, JSON_KIND, type SchemaRule } from "./rule.js";

/** A generalised `contains`: between `min` and `max` of the items from index `from` on must pass `rule`. */
export interface ItemCounter extends SizeRange {
  readonly from: number;
  readonly rule: SchemaRule;
  readonly location: SchemaLocation;
}

export interface ArrayConstraint extends SizeRange {
  readonly prefix: readonly SchemaRule[];
  readonly rest: SchemaRule;
  readonly counters: readonly ItemCounter[];
  /**
   * `unique` is set if no item may be repeated, and `repeating` if some item must be. Each locates its
   * keyword.
   */
  readonly unique: SchemaLocation | undefined;
  readonly repeating: SchemaLocation | undefined;
}

export function itemRule({ prefix, rest }: ArrayConstraint, index: number): SchemaRule {
  return prefix[index] ?? rest;
}

export const ARRAYS: TypeDomain<ArrayConstraint> = {
  kind: JSON_KIND.array,
  everything: {
    min: 0,
    max: Infinity,
    prefix: [],
    rest: ANYTHING,
    counters: [],
    unique: undefined,
    repeating: undefined,
  },

  intersect(a, b, work) {
    const [min, max] = [Math.max(a.min, b.min), Math.min(a.max, b.max)];
    const [unique, repeating] = [a.unique ?? b.unique, a.repeating ?? b.repeating];
    if (min > max || (unique && repeating)) return undefined;
    const length = Math.max(a.prefix.length, b.prefix.length);
    work.spend(30 * length + a.counters.length);
    const items = Array.from({ length }, (_, index) => itemRule(a, index).and(itemRule(b, index)));
    const prefix = items.every((rule, index) => rule === a.prefix[index]) ? a.prefix : items;
    const counters = appendNew(a.counters, b.counters);
    return reuseIfEqual(a, { min, max, prefix, rest: a.rest.and(b.rest), counters, unique, repeating });
  },

  complement(constraint, work) {
    const { prefix, rest, counters, unique } = constraint;
    work.spend(prefix.length ** 2);
    const failingItem: ItemCounter = {
      from: prefix.length,
      rule: rest.not,
      min: 1,
      max: Infinity,
      location: work.location,
    };
    return [
      ...complementSizes(constraint),
      ...prefix.map((rule, index) => ({
        min: index + 1,
        prefix: [...Array(index).fill(ANYTHING), rule.not],
      })),
      ...(rest === ANYTHING ? [] : [{ min: prefix.length + 1, counters: [failingItem] }]),
      ...counters.flatMap((counter) =>
        complementSizes(counter).map((size) => ({
          counters: [{ ...counter, min: 0, max: Infinity, ...size }],
        })),
      ),
      ...(unique ? [{ min: 2, repeating: unique }] : []),
    ];
  },
};

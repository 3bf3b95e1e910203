import type { Place } from "../refusal.js";
import { type Domain, joined, otherSizes, type Sized, unlessSame } from "./domain.js";
import { ANYTHING, KIND, type Rule } from "./rule.js";

/** A generalised `contains`: between `min` and `max` of the items from index `from` on must pass `rule`. */
export interface Tally extends Sized {
  readonly from: number;
  readonly rule: Rule;
  readonly place: Place;
}

export interface ArrayDraft extends Sized {
  readonly prefix: readonly Rule[];
  readonly rest: Rule;
  readonly tallies: readonly Tally[];
  /** `unique` is set if no item may be repeated, and `repeating` if some item must be. Each locates its keyword. */
  readonly unique: Place | undefined;
  readonly repeating: Place | undefined;
}

export function itemRule({ prefix, rest }: ArrayDraft, index: number): Rule {
  return prefix[index] ?? rest;
}

export const ARRAYS: Domain<ArrayDraft> = {
  kind: KIND.array,
  everything: {
    min: 0,
    max: Infinity,
    prefix: [],
    rest: ANYTHING,
    tallies: [],
    unique: undefined,
    repeating: undefined,
  },

  meet(a, b, effort) {
    const [min, max] = [Math.max(a.min, b.min), Math.min(a.max, b.max)];
    const [unique, repeating] = [a.unique ?? b.unique, a.repeating ?? b.repeating];
    if (min > max || (unique && repeating)) return undefined;
    const length = Math.max(a.prefix.length, b.prefix.length);
    effort.spend(30 * length + a.tallies.length);
    const items = Array.from({ length }, (_, index) => itemRule(a, index).and(itemRule(b, index)));
    const prefix = items.every((rule, index) => rule === a.prefix[index]) ? a.prefix : items;
    const tallies = joined(a.tallies, b.tallies);
    return unlessSame(a, { min, max, prefix, rest: a.rest.and(b.rest), tallies, unique, repeating });
  },

  outside(draft, effort) {
    const { prefix, rest, tallies, unique } = draft;
    effort.spend(prefix.length ** 2);
    const stray: Tally = { from: prefix.length, rule: rest.not, min: 1, max: Infinity, place: effort.place };
    return [
      ...otherSizes(draft),
      ...prefix.map((rule, index) => ({
        min: index + 1,
        prefix: [...Array(index).fill(ANYTHING), rule.not],
      })),
      ...(rest === ANYTHING ? [] : [{ min: prefix.length + 1, tallies: [stray] }]),
      ...tallies.flatMap((tally) =>
        otherSizes(tally).map((size) => ({ tallies: [{ ...tally, min: 0, max: Infinity, ...size }] })),
      ),
      ...(unique ? [{ min: 2, repeating: unique }] : []),
    ];
  },
};

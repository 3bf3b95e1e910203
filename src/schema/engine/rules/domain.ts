import type { Effort } from "../limits.js";
import type { Place } from "../refusal.js";
import { Rule } from "./rule.js";

/** The set operations on constraints for one JSON type. A constraint is a set of values that is described without any "or". */
export interface Domain<Draft> {
  readonly kind: number;
  readonly everything: Draft;
  /** Returns undefined if the two clearly share no value, and `a` itself if `b` clearly restricts it no further. */
  meet(a: Draft, b: Draft, effort: Effort): Draft | undefined;
  /** Returns constraints that together cover all other values. It is only called on a constraint that comes straight from a keyword. */
  outside(draft: Draft, effort: Effort): Partial<Draft>[];
  /** Returns the constraint's values, if it is an enumeration. */
  listed?(draft: Draft): ReadonlySet<unknown> | undefined;
}

export interface Sized {
  readonly min: number;
  readonly max: number;
}

/** Returns a rule that constrains the values of one type. Values of other types pass it. */
export function limit<Draft>(domain: Domain<Draft>, terms: Partial<Draft>, place: Place): Rule {
  return new Rule({ op: "limit", kind: domain.kind, draft: { ...domain.everything, ...terms } }, place);
}

export function otherSizes({ min, max }: Sized): Partial<Sized>[] {
  return [...(min > 0 ? [{ max: min - 1 }] : []), ...(max < Infinity ? [{ min: max + 1 }] : [])];
}

/** Appends the items of `b` that `a` lacks. Returns `a` itself if there are none. */
export function joined<Item>(a: readonly Item[], b: readonly Item[]): readonly Item[] {
  const more = b.filter((item) => !a.includes(item));
  return more.length > 0 ? [...a, ...more] : a;
}

export function united<Item>(a: ReadonlySet<Item>, b: ReadonlySet<Item>): ReadonlySet<Item> {
  if (a.size === 0) return b.size === 0 ? a : b;
  return [...b].every((item) => a.has(item)) ? a : new Set([...a, ...b]);
}

/** Returns the items that are in both sets and pass the test. An undefined set stands for all values. */
export function shared<Item>(
  a: ReadonlySet<Item> | undefined,
  b: ReadonlySet<Item> | undefined,
  passes: (item: Item) => boolean,
  effort: Effort,
): ReadonlySet<Item> | undefined {
  const [fewer, more] = a && (!b || a.size <= b.size) ? [a, b] : [b, a];
  if (!fewer) return undefined;
  effort.spend(5 * fewer.size);
  const kept = [...fewer].filter((item) => (more?.has(item) ?? true) && passes(item));
  return kept.length === fewer.size ? fewer : new Set(kept);
}

/** Returns `before` if `after` has identical fields, so that callers can detect "no change" by identity. */
export function unlessSame<Draft extends object>(before: Draft, after: Draft): Draft {
  for (const part in after) if (after[part] !== before[part]) return after;
  return before;
}

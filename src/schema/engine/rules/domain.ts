import type { SchemaLocation } from "../errors.js";
import type { WorkBudget } from "../limits.js";
import { SchemaRule } from "./rule.js";

/**
 * The set operations on constraints for one JSON type. A constraint is a set of values that is described
 * without any "or".
 */
export interface TypeDomain<Constraint> {
  readonly kind: number;
  readonly everything: Constraint;
  /**
   * Returns undefined if the two clearly share no value, and `a` itself if `b` clearly restricts it no
   * further.
   */
  intersect(a: Constraint, b: Constraint, work: WorkBudget): Constraint | undefined;
  /**
   * Returns constraints that together cover all other values. It is only called on a constraint that comes
   * straight from a keyword.
   */
  complement(constraint: Constraint, work: WorkBudget): Partial<Constraint>[];
  /** Returns the constraint's values, if it is an enumeration. */
  listed?(constraint: Constraint): ReadonlySet<unknown> | undefined;
}

export interface SizeRange {
  readonly min: number;
  readonly max: number;
}

/** Returns a rule that constrains the values of one type. Values of other types pass it. */
export function constraintRule<Constraint>(
  domain: TypeDomain<Constraint>,
  fields: Partial<Constraint>,
  location: SchemaLocation,
): SchemaRule {
  return new SchemaRule(
    { op: "constraint", kind: domain.kind, constraint: { ...domain.everything, ...fields } },
    location,
  );
}

export function complementSizes({ min, max }: SizeRange): Partial<SizeRange>[] {
  return [...(min > 0 ? [{ max: min - 1 }] : []), ...(max < Infinity ? [{ min: max + 1 }] : [])];
}

/** Appends the items of `b` that `a` lacks. Returns `a` itself if there are none. */
export function appendNew<Item>(a: readonly Item[], b: readonly Item[]): readonly Item[] {
  const more = b.filter((item) => !a.includes(item));
  return more.length > 0 ? [...a, ...more] : a;
}

export function unionOfSets<Item>(a: ReadonlySet<Item>, b: ReadonlySet<Item>): ReadonlySet<Item> {
  if (a.size === 0) return b.size === 0 ? a : b;
  return [...b].every((item) => a.has(item)) ? a : new Set([...a, ...b]);
}

/** Returns the items that are in both sets and pass the test. An undefined set stands for all values. */
export function intersectValues<Item>(
  a: ReadonlySet<Item> | undefined,
  b: ReadonlySet<Item> | undefined,
  passes: (item: Item) => boolean,
  work: WorkBudget,
): ReadonlySet<Item> | undefined {
  const [fewer, more] = a && (!b || a.size <= b.size) ? [a, b] : [b, a];
  if (!fewer) return undefined;
  work.spend(5 * fewer.size);
  const kept = [...fewer].filter((item) => (more?.has(item) ?? true) && passes(item));
  return kept.length === fewer.size ? fewer : new Set(kept);
}

/** Returns `before` if `after` has identical fields, so that callers can detect "no change" by identity. */
export function reuseIfEqual<Constraint extends object>(before: Constraint, after: Constraint): Constraint {
  for (const part in after) if (after[part] !== before[part]) return after;
  return before;
}

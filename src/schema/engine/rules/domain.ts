import type { Effort } from "../limits.js";
import type { Place } from "../refusal.js";
import { Rule } from "./rule.js";

/** The algebra of one kind of value. A draft is a set of such values that needs no "or" to describe. */
export interface Domain<Draft> {
  readonly kind: number;
  readonly everything: Draft;
  /** Nothing if they plainly share no value; `a` itself if `b` plainly adds nothing. */
  meet(a: Draft, b: Draft, effort: Effort): Draft | undefined;
  /** Drafts that together hold all other values. Only asked of what a keyword said. */
  outside(draft: Draft, effort: Effort): Partial<Draft>[];
  /** All the values of a draft that lists them. */
  listed?(draft: Draft): ReadonlySet<unknown> | undefined;
}

export interface Sized {
  readonly min: number;
  readonly max: number;
}

export function limit<Draft>(domain: Domain<Draft>, terms: Partial<Draft>, place: Place): Rule {
  return new Rule({ op: "limit", kind: domain.kind, draft: { ...domain.everything, ...terms } }, place);
}

export function otherSizes({ min, max }: Sized): Partial<Sized>[] {
  return [...(min > 0 ? [{ max: min - 1 }] : []), ...(max < Infinity ? [{ min: max + 1 }] : [])];
}

/** `a` itself if `b` has nothing new. */
export function joined<Item>(a: readonly Item[], b: readonly Item[]): readonly Item[] {
  const more = b.filter((item) => !a.includes(item));
  return more.length > 0 ? [...a, ...more] : a;
}

export function united<Item>(a: ReadonlySet<Item>, b: ReadonlySet<Item>): ReadonlySet<Item> {
  if (a.size === 0) return b.size === 0 ? a : b;
  return [...b].every((item) => a.has(item)) ? a : new Set([...a, ...b]);
}

/** Those in both that pass. An absent set stands for all values. */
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

/** `before` itself, if `after` has the same parts. */
export function unlessSame<Draft extends object>(before: Draft, after: Draft): Draft {
  for (const part in after) if (after[part] !== before[part]) return after;
  return before;
}

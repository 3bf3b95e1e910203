// A constitution never changes once it is loaded. Code that needs a different one derives it here.
import type { Constitution, Frozen } from "./model.js";

type Additions<Value> = Value extends readonly unknown[]
  ? Value
  : { readonly [Key in keyof Value]?: Additions<Value[Key]> };

/** What `amendPolicy` merges into a constitution. A new server or credential must be given in full. */
export type PolicyAdditions = Additions<Omit<Constitution, "sources" | "servers" | "credentials">> &
  Partial<Pick<Constitution, "servers" | "credentials">>;

/**
 * Returns a new, deeply frozen constitution with `additions` merged in. A list gains the items that it lacks,
 * a section is merged key by key, and any other value is replaced. An undefined value changes nothing.
 *
 * Existing keys keep their position and new ones go last, because key order is part of what is stored and hashed.
 */
export function amendPolicy(constitution: Constitution, additions: PolicyAdditions): Constitution {
  return deepFreeze(merge(constitution, additions) as Constitution);
}

/** Freezes `value` and everything in it, in place. */
export function deepFreeze<Value>(value: Value): Frozen<Value> {
  if (typeof value === "object" && value !== null)
    for (const member of Object.values(Object.freeze(value))) deepFreeze(member);
  return value as Frozen<Value>;
}

function merge(base: unknown, addition: unknown): unknown {
  if (Array.isArray(base) && Array.isArray(addition)) {
    const merged = [...base];
    for (const item of addition)
      if (!merged.some((other) => JSON.stringify(other) === JSON.stringify(item))) merged.push(item);
    return merged;
  }
  if (!isPlainObject(base) || !isPlainObject(addition)) return addition;
  // A Map, because the user chooses some of these keys and one could be `__proto__`.
  const merged = new Map(Object.entries(base));
  for (const [key, value] of Object.entries(addition))
    if (value !== undefined) merged.set(key, merge(merged.get(key), value));
  return Object.fromEntries(merged);
}

function isPlainObject(value: unknown): value is Record<string, unknown> {
  return typeof value === "object" && value !== null && Object.getPrototypeOf(value) === Object.prototype;
}

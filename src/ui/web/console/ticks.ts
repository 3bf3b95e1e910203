// The ticked positions in a list, kept as ranges so that ticking all of 300,000 files costs nothing.

/** Sorted ranges that include both their ends, and neither overlap nor touch. */
export type Ticks = readonly (readonly [first: number, last: number])[];

export function isTicked(ticks: Ticks, position: number): boolean {
  return ticks.some(([first, last]) => first <= position && position <= last);
}

export function countTicked(ticks: Ticks): number {
  return ticks.reduce((sum, [first, last]) => sum + last - first + 1, 0);
}

export function listTicked(ticks: Ticks): number[] {
  return ticks.flatMap(([first, last]) => Array.from({ length: last - first + 1 }, (_, at) => first + at));
}

export function withTick(ticks: Ticks, position: number, isOn: boolean): Ticks {
  const before = ticks.flatMap(
    ([first, last]): Ticks => (first < position ? [[first, Math.min(last, position - 1)]] : []),
  );
  const after = ticks.flatMap(
    ([first, last]): Ticks => (last > position ? [[Math.max(first, position + 1), last]] : []),
  );
  if (!isOn) return [...before, ...after];
  const joinedBefore = before.at(-1)?.[1] === position - 1 ? before.pop() : undefined;
  const joinedAfter = after[0]?.[0] === position + 1 ? after.shift() : undefined;
  return [...before, [joinedBefore?.[0] ?? position, joinedAfter?.[1] ?? position], ...after];
}

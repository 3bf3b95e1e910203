/** Counts different things within a sliding window. It never holds more than `threshold` of them. */
export class Tally {
  readonly #seenAt = new Map<unknown, number>();

  constructor(
    private readonly threshold: number,
    private readonly windowMs: number,
  ) {}

  /** True when this one reaches the threshold; the count then starts again. */
  add(thing: unknown, nowMs: number): boolean {
    this.#seenAt.delete(thing);
    this.#seenAt.set(thing, nowMs);
    for (const [old, atMs] of this.#seenAt) {
      if (nowMs - atMs < this.windowMs) break;
      this.#seenAt.delete(old);
    }
    if (this.#seenAt.size < this.threshold) return false;
    this.#seenAt.clear();
    return true;
  }
}

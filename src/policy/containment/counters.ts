// Counters that turn many small events into one finding.
const MINUTE_MS = 60_000;
const UNUSUAL_FACTOR = 10;
const RUNS_MIN = 5;
const HISTORY_MS_MIN = 10 * MINUTE_MS;
/** A count per minute up to these is never unusual, however quiet earlier runs were. */
const FLOORS = { programs: 1000, changes: 5000, connections: 300 } as const;

export type RateKind = keyof typeof FLOORS;

/** For each kind of event, the highest count in any one minute of a run. */
export type Peaks = Record<RateKind, number>;

/** Compares each minute of a run with the busiest minute of the same agent's earlier runs. */
export class RateMonitor {
  readonly peaks: Peaks = { programs: 0, changes: 0, connections: 0 };
  #minute = { beganMs: Number.NEGATIVE_INFINITY, counts: { ...this.peaks }, isReported: false };
  #baseline: Peaks | undefined;

  /** Sets the baseline from earlier runs. It does nothing if they are too few or too short. */
  learn(runs: readonly { readonly peaks: Peaks; readonly durationMs: number }[]): void {
    if (runs.length < RUNS_MIN || runs.reduce((sum, { durationMs }) => sum + durationMs, 0) < HISTORY_MS_MIN)
      return;
    const most = (kind: RateKind): number => Math.max(...runs.map(({ peaks }) => peaks[kind]));
    this.#baseline = {
      programs: most("programs"),
      changes: most("changes"),
      connections: most("connections"),
    };
  }

  /** Counts one event. Returns a description if the rate is far above the baseline, at most once a minute. */
  count(kind: RateKind, nowMs: number): string | undefined {
    if (nowMs - this.#minute.beganMs >= MINUTE_MS)
      this.#minute = {
        beganMs: nowMs,
        counts: { programs: 0, changes: 0, connections: 0 },
        isReported: false,
      };
    const count = ++this.#minute.counts[kind];
    this.peaks[kind] = Math.max(this.peaks[kind], count);
    if (
      !this.#baseline ||
      this.#minute.isReported ||
      count <= Math.max(FLOORS[kind], UNUSUAL_FACTOR * this.#baseline[kind])
    )
      return undefined;
    this.#minute.isReported = true;
    return `${count} ${kind} within a minute, where earlier runs had at most ${this.#baseline[kind]}`;
  }
}

/** Counts distinct items within a sliding time window. It never stores more than `threshold` of them. */
export class DistinctCounter {
  readonly #seenAt = new Map<unknown, number>();

  constructor(
    private readonly threshold: number,
    private readonly windowMs: number,
  ) {}

  /** Adds an item. Returns true if that reaches the threshold, and then starts again from zero. */
  add(item: unknown, nowMs: number): boolean {
    this.#seenAt.delete(item);
    this.#seenAt.set(item, nowMs);
    for (const [old, atMs] of this.#seenAt) {
      if (nowMs - atMs < this.windowMs) break;
      this.#seenAt.delete(old);
    }
    if (this.#seenAt.size < this.threshold) return false;
    this.#seenAt.clear();
    return true;
  }
}

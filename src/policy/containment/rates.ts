const MINUTE_MS = 60_000;
const DEPARTURE = 10;
const RUNS_MIN = 5;
const HISTORY_MS_MIN = 10 * MINUTE_MS;
/** Below these, in a minute, no rate is worth a word however quiet the past was. */
const FLOORS = { programs: 1000, changes: 5000, connections: 300 } as const;

export type RateKind = keyof typeof FLOORS;

/** The most of each kind in any one minute of a run. */
export type Peaks = Record<RateKind, number>;

/** Compares a run's minutes with the busiest of the same agent's earlier runs. */
export class Rates {
  readonly peaks: Peaks = { programs: 0, changes: 0, connections: 0 };
  #minute = { beganMs: Number.NEGATIVE_INFINITY, counts: { ...this.peaks }, told: false };
  #past: Peaks | undefined;

  /** Too short a past says nothing, and is ignored. */
  learn(runs: readonly { readonly peaks: Peaks; readonly durationMs: number }[]): void {
    if (runs.length < RUNS_MIN || runs.reduce((sum, { durationMs }) => sum + durationMs, 0) < HISTORY_MS_MIN)
      return;
    const most = (kind: RateKind): number => Math.max(...runs.map(({ peaks }) => peaks[kind]));
    this.#past = { programs: most("programs"), changes: most("changes"), connections: most("connections") };
  }

  /** Describes a sharp departure, at most once a minute. */
  count(kind: RateKind, nowMs: number): string | undefined {
    if (nowMs - this.#minute.beganMs >= MINUTE_MS)
      this.#minute = { beganMs: nowMs, counts: { programs: 0, changes: 0, connections: 0 }, told: false };
    const count = ++this.#minute.counts[kind];
    this.peaks[kind] = Math.max(this.peaks[kind], count);
    if (!this.#past || this.#minute.told || count <= Math.max(FLOORS[kind], DEPARTURE * this.#past[kind]))
      return undefined;
    this.#minute.told = true;
    return `${count} ${kind} within a minute, where earlier runs had at most ${this.#past[kind]}`;
  }
}

// The filter that `lorica log` applies, in the same way, to records and to the actions inside them.

export interface LogFilter {
  /** Keep only what was refused. */
  readonly refusals: boolean;
  /** Inclusive bounds in milliseconds since 1970. An open end is infinite. */
  readonly since: number;
  readonly until: number;
}

/** An unreadable time (NaN) is in every range, so that a filter can never hide such a record. */
export function isInRange(timeMs: number, { since, until }: LogFilter): boolean {
  return !(timeMs < since || timeMs > until);
}

/** `status` is the outcome status of the record or action. */
export function passesFilter(timeMs: number, status: string, filter: LogFilter): boolean {
  return isInRange(timeMs, filter) && (!filter.refusals || status === "blocked");
}

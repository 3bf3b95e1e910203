import type { Matcher } from "../engine/matcher.js";
import type { StepReport } from "../threshold.js";

export type Row = readonly number[];

/** Where a row stands after some tokens. Rows that begin alike share their states, so beams may trade places. */
export class State {
  readonly next = new Map<number, State>();
  /** By row: an encoder-decoder's rows can hold the same tokens and yet get different logits. */
  readonly reports: StepReport[] = [];

  /** No matcher means that the row took a forbidden token, as a beam does when too few are allowed. */
  constructor(readonly matcher: Matcher | undefined) {}

  get wasSeen(): boolean {
    return this.reports.length > 0;
  }

  after(token: number): State {
    const state = this.next.get(token) ?? new State(this.#advance(token));
    this.next.set(token, state);
    return state;
  }

  #advance(token: number): Matcher | undefined {
    if (!this.matcher || this.matcher.isEnded) return this.matcher; // What follows the end is padding.
    const matcher = this.matcher.clone();
    return matcher.accept(token) ? matcher : undefined;
  }
}

/** One call of `generate`: a tree of states under each of its prompts. */
export class Generation {
  readonly promptLength: number;
  /** Of the rows at the last step. */
  length: number;
  isRead = false;
  readonly #roots: Map<string, State>;

  constructor(prompts: readonly Row[], start: Matcher) {
    this.promptLength = this.length = prompts[0]?.length ?? 0;
    this.#roots = new Map(prompts.map((prompt) => [prompt.join(), new State(start)]));
  }

  /** The states that a row passed through, from its prompt's on. Undefined if it is not from this generation. */
  trace(row: Row): State[] | undefined {
    let state = this.#roots.get(row.slice(0, this.promptLength).join());
    if (!state || row.length > this.length + 1) return undefined;
    const states = [state];
    for (const token of row.slice(this.promptLength)) {
      if (state.matcher?.isEnded === false && !state.wasSeen) return undefined;
      state = state.after(token);
      states.push(state);
    }
    return states;
  }

  /** Each row's present state, if these rows are a step of this generation. */
  resume(rows: readonly Row[]): State[] | undefined {
    const length = rows[0]?.length ?? 0;
    if (this.isRead || length <= this.promptLength) return undefined;
    const traces = rows.map((row) => this.trace(row));
    if (!traces.every((trace) => trace?.at(-2)?.wasSeen)) return undefined;
    const states = traces.flatMap((trace) => trace?.at(-1) ?? []);
    // Assisted decoding goes back to check a draft. With a forbidden token, this is rather a longer prompt.
    if (length <= this.length && states.some((state) => !state.matcher)) return undefined;
    this.length = length;
    return states;
  }
}

import type { Matcher } from "../engine/matcher.js";
import type { StepReport } from "../threshold.js";

/** The token ids of one sequence in a batch, including its prompt. */
export type TokenRow = readonly number[];

/**
 * The state of a row after some tokens. Rows with a common prefix share states, so beam search may reorder
 * them.
 */
export class RowState {
  readonly next = new Map<number, RowState>();
  /**
   * Indexed by row, because the rows of an encoder-decoder model can hold the same tokens and still get
   * different logits.
   */
  readonly reports: StepReport[] = [];

  /**
   * `matcher` is undefined if the row took a forbidden token, as a beam does when there are fewer allowed
   * tokens than beams.
   */
  constructor(readonly matcher: Matcher | undefined) {}

  get wasSeen(): boolean {
    return this.reports.length > 0;
  }

  after(token: number): RowState {
    const state = this.next.get(token) ?? new RowState(this.#advance(token));
    this.next.set(token, state);
    return state;
  }

  #advance(token: number): Matcher | undefined {
    if (!this.matcher || this.matcher.isEnded) return this.matcher; // Only padding follows the end token.
    const matcher = this.matcher.clone();
    return matcher.accept(token) ? matcher : undefined;
  }
}

/** Tracks one `generate` call, as a tree of states for each of its prompts. */
export class GenerationTracker {
  readonly promptLength: number;
  /** The length of the rows at the last step. */
  length: number;
  isFinished = false;
  readonly #roots: Map<string, RowState>;

  constructor(prompts: readonly TokenRow[], start: Matcher) {
    this.promptLength = this.length = prompts[0]?.length ?? 0;
    this.#roots = new Map(prompts.map((prompt) => [prompt.join(), new RowState(start)]));
  }

  /**
   * Returns the states that a row passed through, starting at its prompt, or undefined if it is not from this
   * generation.
   */
  trace(row: TokenRow): RowState[] | undefined {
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

  /** Returns each row's current state, or undefined if these rows are not a step of this generation. */
  resume(rows: readonly TokenRow[]): RowState[] | undefined {
    const length = rows[0]?.length ?? 0;
    if (this.isFinished || length <= this.promptLength) return undefined;
    const traces = rows.map((row) => this.trace(row));
    if (!traces.every((trace) => trace?.at(-2)?.wasSeen)) return undefined;
    const states = traces.flatMap((trace) => trace?.at(-1) ?? []);
    // Assisted decoding goes back to earlier lengths to check its draft tokens. But a row that goes back and
    // has a forbidden token is more likely a new, longer prompt.
    if (length <= this.length && states.some((state) => !state.matcher)) return undefined;
    this.length = length;
    return states;
  }
}

import { PATTERN_STATES_MAX, type WorkBudget } from "../limits.js";
import { Alphabet, type CharacterSet } from "./characters.js";

export const DEAD_STATE = -1;

/** A deterministic automaton given by functions. States with equal keys must accept the same suffixes. */
export interface LazyDfa<State> {
  readonly start: State;
  key(state: State): string | number;
  accepts(state: State): boolean;
  /** Returns the next state for each letter, or undefined where there is no transition. */
  moves(state: State): readonly (State | undefined)[];
}

/**
 * A regular set of strings, as a deterministic automaton (DFA). It starts in state 0, and every state can
 * reach an accepting one.
 */
export class RegularLanguage {
  static readonly EVERYTHING = new RegularLanguage(Alphabet.separating([]), [0], [true]);

  readonly states: number;
  /** The transition table, indexed by `state * alphabet.size + letter`. */
  readonly next: Int32Array;
  /** For each state, the number of characters to the nearest accepting state. */
  readonly distance: Int32Array;
  #complement: RegularLanguage | undefined;
  readonly #intersections = new WeakMap<RegularLanguage, RegularLanguage>();

  private constructor(
    readonly alphabet: Alphabet,
    next: readonly number[],
    accepting: readonly boolean[],
  ) {
    const distance = distancesToAccept(next, accepting, alphabet.size);
    const kept: number[] = [];
    const renamed = distance.map((steps, state) => (steps < 0 ? DEAD_STATE : kept.push(state) - 1));
    this.states = kept.length;
    this.distance = Int32Array.from(kept, (state) => distance[state] as number);
    this.next = new Int32Array(kept.length * alphabet.size);
    kept.forEach((old, state) => {
      for (let letter = 0; letter < alphabet.size; letter++) {
        const target = next[old * alphabet.size + letter] as number;
        this.next[state * alphabet.size + letter] = target < 0 ? DEAD_STATE : (renamed[target] as number);
      }
    });
  }

  /** Builds the transition table of the automaton's reachable states. */
  static of<State>(alphabet: Alphabet, dfa: LazyDfa<State>, work: WorkBudget): RegularLanguage {
    const found = [dfa.start];
    const numbers = new Map([[dfa.key(dfa.start), 0]]);
    const numberOf = (state: State): number => {
      const key = dfa.key(state);
      if (!numbers.has(key)) numbers.set(key, found.push(state) - 1);
      return numbers.get(key) as number;
    };
    const next: number[] = [];
    for (const state of found) {
      if (found.length > PATTERN_STATES_MAX) throw work.exceeded(`needs over ${PATTERN_STATES_MAX} states`);
      work.spend(20 + 5 * alphabet.size);
      const moves = dfa.moves(state);
      for (let letter = 0; letter < alphabet.size; letter++) {
        const target = moves[letter];
        next.push(target === undefined ? DEAD_STATE : numberOf(target));
      }
    }
    return new RegularLanguage(alphabet, next, found.map(dfa.accepts));
  }

  static ofWords(words: Iterable<string>, work: WorkBudget): RegularLanguage {
    const codePoints = Array.from(words, (word) => Array.from(word, (part) => part.codePointAt(0) as number));
    const sets = [...new Set(codePoints.flat())].map((codePoint): CharacterSet => [[codePoint, codePoint]]);
    const alphabet = Alphabet.separating(sets);
    type Prefix = { id: number; depth: number; words: number[][] };
    let count = 0;
    const dfa: LazyDfa<Prefix> = {
      start: { id: 0, depth: 0, words: codePoints },
      key: ({ id }) => id,
      accepts: ({ depth, words }) => words.some((word) => word.length === depth),
      moves: ({ depth, words }) => {
        const moves: Prefix[] = [];
        for (const word of words.filter(({ length }) => length > depth)) {
          const letter = alphabet.letterOf(word[depth] as number);
          moves[letter] ??= { id: ++count, depth: depth + 1, words: [] };
          moves[letter].words.push(word);
        }
        return moves;
      },
    };
    return RegularLanguage.of(alphabet, dfa, work);
  }

  get start(): number {
    return this.states > 0 ? 0 : DEAD_STATE;
  }

  move(state: number, letter: number): number {
    return state < 0 || letter < 0 ? DEAD_STATE : (this.next[state * this.alphabet.size + letter] as number);
  }

  accepts(state: number): boolean {
    return state >= 0 && this.distance[state] === 0;
  }

  /** True if the state accepts and every letter loops back to it, so that any continuation also matches. */
  acceptsEverything(state: number): boolean {
    const { size } = this.alphabet;
    return (
      this.accepts(state) && this.next.subarray(state * size, (state + 1) * size).every((to) => to === state)
    );
  }

  /** True if the automaton has a cycle, which means that the language is infinite. */
  hasCycle(): boolean {
    const inDegree = new Int32Array(this.states);
    for (const target of this.next) if (target >= 0) (inDegree[target] as number)++;
    const sorted = inDegree[0] === 0 ? [0] : [];
    for (const state of sorted) {
      for (let letter = 0; letter < this.alphabet.size; letter++) {
        const target = this.move(state, letter);
        if (target >= 0 && --(inDegree[target] as number) === 0) sorted.push(target);
      }
    }
    return sorted.length < this.states;
  }

  has(text: string): boolean {
    let state = this.start;
    for (const character of text)
      state = this.move(state, this.alphabet.letterOf(character.codePointAt(0) as number));
    return this.accepts(state);
  }

  complement(work: WorkBudget): RegularLanguage {
    const letters = Array.from({ length: this.alphabet.size }, (_, letter) => letter);
    const dfa: LazyDfa<number> = {
      start: this.start,
      key: (state) => state,
      accepts: (state) => !this.accepts(state),
      moves: (state) => letters.map((letter) => this.move(state, letter)),
    };
    this.#complement ??= RegularLanguage.of(this.alphabet, dfa, work);
    return this.#complement;
  }

  intersection(other: RegularLanguage, work: WorkBudget): RegularLanguage {
    if (other === this || other === RegularLanguage.EVERYTHING || this.states === 0) return this;
    if (this === RegularLanguage.EVERYTHING || other.states === 0) return other;
    const known = this.#intersections.get(other);
    if (known) return known;
    const alphabet = this.alphabet.refinedBy(other.alphabet);
    const pairs = alphabet
      .samples()
      .map((sample) => [this, other].map((one) => one.alphabet.letterOf(sample)));
    const dfa: LazyDfa<number> = {
      start: 0,
      key: (pair) => pair,
      accepts: (pair) => this.accepts(pair % this.states) && other.accepts(Math.floor(pair / this.states)),
      moves: (pair) =>
        pairs.map((letters) => {
          const mine = this.move(pair % this.states, letters[0] as number);
          const theirs = other.move(Math.floor(pair / this.states), letters[1] as number);
          return mine < 0 || theirs < 0 ? undefined : theirs * this.states + mine;
        }),
    };
    const both = RegularLanguage.of(alphabet, dfa, work);
    this.#intersections.set(other, both);
    return both;
  }
}

/** Returns each state's distance to an accepting state, or -1 if it cannot reach one. */
function distancesToAccept(
  next: readonly number[],
  accepting: readonly boolean[],
  letters: number,
): number[] {
  const sources = accepting.map((): number[] => []);
  next.forEach((target, at) => {
    const source = Math.floor(at / letters);
    if (target >= 0 && sources[target]?.at(-1) !== source) sources[target]?.push(source);
  });
  const distance = accepting.map((accepts): number => (accepts ? 0 : -1));
  const reached = accepting.flatMap((accepts, state) => (accepts ? [state] : []));
  for (const state of reached) {
    for (const source of sources[state] as number[]) {
      if (distance[source] !== -1) continue;
      distance[source] = (distance[state] as number) + 1;
      reached.push(source);
    }
  }
  return distance;
}

import { type Effort, PATTERN_STATES_MAX } from "../limits.js";
import { Alphabet, type CharacterSet } from "./characters.js";

export const NOWHERE = -1;

/** A deterministic automaton given by functions. States with equal keys must accept the same suffixes. */
export interface Machine<State> {
  readonly start: State;
  key(state: State): string | number;
  accepts(state: State): boolean;
  /** Returns the next state for each letter, or undefined where there is no transition. */
  moves(state: State): readonly (State | undefined)[];
}

/** A regular set of strings, as a deterministic automaton (DFA). It starts in state 0, and every state can reach an accepting one. */
export class Language {
  static readonly EVERYTHING = new Language(Alphabet.separating([]), [0], [true]);

  readonly states: number;
  /** The transition table, indexed by `state * alphabet.size + letter`. */
  readonly next: Int32Array;
  /** For each state, the number of characters to the nearest accepting state. */
  readonly distance: Int32Array;
  #complement: Language | undefined;
  readonly #intersections = new WeakMap<Language, Language>();

  private constructor(
    readonly alphabet: Alphabet,
    next: readonly number[],
    accepting: readonly boolean[],
  ) {
    const distance = distancesToAccept(next, accepting, alphabet.size);
    const kept: number[] = [];
    const renamed = distance.map((steps, state) => (steps < 0 ? NOWHERE : kept.push(state) - 1));
    this.states = kept.length;
    this.distance = Int32Array.from(kept, (state) => distance[state] as number);
    this.next = new Int32Array(kept.length * alphabet.size);
    kept.forEach((old, state) => {
      for (let letter = 0; letter < alphabet.size; letter++) {
        const target = next[old * alphabet.size + letter] as number;
        this.next[state * alphabet.size + letter] = target < 0 ? NOWHERE : (renamed[target] as number);
      }
    });
  }

  /** Builds the transition table of the automaton's reachable states. */
  static of<State>(alphabet: Alphabet, machine: Machine<State>, effort: Effort): Language {
    const found = [machine.start];
    const numbers = new Map([[machine.key(machine.start), 0]]);
    const numberOf = (state: State): number => {
      const key = machine.key(state);
      if (!numbers.has(key)) numbers.set(key, found.push(state) - 1);
      return numbers.get(key) as number;
    };
    const next: number[] = [];
    for (const state of found) {
      if (found.length > PATTERN_STATES_MAX) throw effort.exceeded(`needs over ${PATTERN_STATES_MAX} states`);
      effort.spend(20 + 5 * alphabet.size);
      const moves = machine.moves(state);
      for (let letter = 0; letter < alphabet.size; letter++) {
        const target = moves[letter];
        next.push(target === undefined ? NOWHERE : numberOf(target));
      }
    }
    return new Language(alphabet, next, found.map(machine.accepts));
  }

  static ofWords(words: Iterable<string>, effort: Effort): Language {
    const spelled = Array.from(words, (word) => Array.from(word, (part) => part.codePointAt(0) as number));
    const sets = [...new Set(spelled.flat())].map((codePoint): CharacterSet => [[codePoint, codePoint]]);
    const alphabet = Alphabet.separating(sets);
    type Prefix = { id: number; depth: number; words: number[][] };
    let count = 0;
    const machine: Machine<Prefix> = {
      start: { id: 0, depth: 0, words: spelled },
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
    return Language.of(alphabet, machine, effort);
  }

  get start(): number {
    return this.states > 0 ? 0 : NOWHERE;
  }

  move(state: number, letter: number): number {
    return state < 0 || letter < 0 ? NOWHERE : (this.next[state * this.alphabet.size + letter] as number);
  }

  accepts(state: number): boolean {
    return state >= 0 && this.distance[state] === 0;
  }

  /** True if the state accepts and every letter loops back to it, so that any continuation also matches. */
  isSettled(state: number): boolean {
    const { size } = this.alphabet;
    return (
      this.accepts(state) && this.next.subarray(state * size, (state + 1) * size).every((to) => to === state)
    );
  }

  /** True if the automaton has a cycle, which means that the language is infinite. */
  hasCycle(): boolean {
    const entrances = new Int32Array(this.states);
    for (const target of this.next) if (target >= 0) (entrances[target] as number)++;
    const peeled = entrances[0] === 0 ? [0] : [];
    for (const state of peeled) {
      for (let letter = 0; letter < this.alphabet.size; letter++) {
        const target = this.move(state, letter);
        if (target >= 0 && --(entrances[target] as number) === 0) peeled.push(target);
      }
    }
    return peeled.length < this.states;
  }

  has(text: string): boolean {
    let state = this.start;
    for (const character of text)
      state = this.move(state, this.alphabet.letterOf(character.codePointAt(0) as number));
    return this.accepts(state);
  }

  complement(effort: Effort): Language {
    const letters = Array.from({ length: this.alphabet.size }, (_, letter) => letter);
    const machine: Machine<number> = {
      start: this.start,
      key: (state) => state,
      accepts: (state) => !this.accepts(state),
      moves: (state) => letters.map((letter) => this.move(state, letter)),
    };
    this.#complement ??= Language.of(this.alphabet, machine, effort);
    return this.#complement;
  }

  intersection(other: Language, effort: Effort): Language {
    if (other === this || other === Language.EVERYTHING || this.states === 0) return this;
    if (this === Language.EVERYTHING || other.states === 0) return other;
    const known = this.#intersections.get(other);
    if (known) return known;
    const alphabet = this.alphabet.refinedBy(other.alphabet);
    const pairs = alphabet
      .samples()
      .map((sample) => [this, other].map((one) => one.alphabet.letterOf(sample)));
    const machine: Machine<number> = {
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
    const both = Language.of(alphabet, machine, effort);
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

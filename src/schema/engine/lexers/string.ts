// The lexer for strings. It combines a regular language, length bounds and a character decoder.
import { DEAD_STATE, type RegularLanguage } from "../languages/language.js";
import { checkValueBytes, type WorkBudget } from "../limits.js";
import type { SizeRange } from "../rules/domain.js";
import type { ByteString } from "../trie.js";
import { CharacterDecoder, CLOSED, encodeCharacter, ILLEGAL } from "./character-decoder.js";
import { FINISHED, type LexerState, type NextBytes, QUOTE } from "./lexer-state.js";

const UNREACHABLE = 2 ** 30;
const CHARACTER_BYTES_MAX = 12;

/** The tables that all strings of one language share, whatever their length bounds. */
interface LanguageTables {
  readonly decoders: readonly [loose: CharacterDecoder, strict: CharacterDecoder];
  /**
   * `samples` has one character for each letter. `order` lists the letters, shortest and most readable first.
   */
  readonly samples: readonly ByteString[];
  readonly order: readonly number[];
}

const tablesByLanguage = new WeakMap<RegularLanguage, LanguageTables>();

function getTables(language: RegularLanguage): LanguageTables {
  if (!tablesByLanguage.has(language)) {
    const { alphabet } = language;
    const samples = alphabet.samples().map(encodeCharacter);
    const rank = (letter: number): number => {
      const sample = samples[letter] as ByteString;
      return 2 * sample.length - Number(/^[a-z0-9]$/.test(sample)) - Number(/^[A-Z]$/.test(sample)) / 2;
    };
    const order = [...samples.keys()].sort((a, b) => rank(a) - rank(b));
    tablesByLanguage.set(language, {
      decoders: [new CharacterDecoder(alphabet, false), new CharacterDecoder(alphabet, true)],
      samples,
      order,
    });
  }
  return tablesByLanguage.get(language) as LanguageTables;
}

/**
 * The strings of a language whose length is within bounds. It is also the lexer state before the opening
 * quote.
 */
export class StringAutomaton implements LexerState {
  readonly isAccepting = false;
  readonly nextBytes: NextBytes = [QUOTE];
  readonly decoder: CharacterDecoder;
  readonly min: number;
  readonly max: number;
  /** No state needs more characters than this to finish the string. */
  readonly completionCharactersMax: number;
  readonly #tables: LanguageTables;
  /**
   * At `needed * states + state`: the length of the shortest path to an accepting state that has at least
   * `needed` characters.
   */
  readonly #shortest: Int32Array;

  constructor(
    readonly language: RegularLanguage,
    { min, max }: SizeRange,
    isCanonical: boolean,
    work: WorkBudget,
  ) {
    checkValueBytes(min, work.location);
    work.spend(language.states + (min * language.next.length) / 2);
    this.#tables = getTables(language);
    this.decoder = this.#tables.decoders[isCanonical ? 1 : 0];
    this.min = min;
    this.max = Math.min(max, UNREACHABLE - 1);
    this.#shortest = shortestLengths(language, min);
    this.completionCharactersMax = this.#shortest.reduce(
      (most, length) => (length < UNREACHABLE && length > most ? length : most),
      0,
    );
  }

  /** The characters that completions are made of. */
  get samples(): readonly ByteString[] {
    return this.#tables.samples;
  }

  get isEmpty(): boolean {
    return !this.canFinish(this.language.start, 0);
  }

  get isInfinite(): boolean {
    return this.max === UNREACHABLE - 1 && this.language.hasCycle();
  }

  get completionBytesMax(): number {
    const widest = this.#tables.samples[this.#tables.order.at(-1) as number] as ByteString;
    return CHARACTER_BYTES_MAX + this.completionCharactersMax * widest.length + 1;
  }

  step(byte: number): LexerState | undefined {
    return byte === QUOTE ? new InString(this, 0, 0, 0) : undefined;
  }

  completion(): ByteString {
    return `"${this.completionFrom(0, 0, 0)}`;
  }

  canFinish(state: number, length: number): boolean {
    return this.#charactersLeft(state, length) <= this.max - length;
  }

  canClose(state: number, length: number): boolean {
    return length >= this.min && this.language.distance[state] === 0;
  }

  /** Like `canFinish`, for a state in the middle of a character. */
  canFinishCharacter(state: number, decoderState: number, length: number): boolean {
    for (const letter of this.decoder.possibleLetters(decoderState))
      if (this.canFinish(this.language.move(state, letter), length + 1)) return true;
    return false;
  }

  completionFrom(state: number, decoderState: number, length: number): ByteString {
    const { language, decoder } = this;
    let text = "";
    for (; decoderState > 0 || !this.canClose(state, length); decoderState = 0) {
      let [best, fewest] = [0, UNREACHABLE];
      length++;
      for (const letter of decoderState > 0 ? decoder.possibleLetters(decoderState) : this.#tables.order) {
        const left = this.#charactersLeft(language.move(state, letter), length);
        if (left < fewest) [best, fewest] = [letter, left];
      }
      text += decoderState > 0 ? decoder.finish(decoderState, best) : this.#tables.samples[best];
      state = language.move(state, best);
    }
    return `${text}"`;
  }

  #charactersLeft(state: number, length: number): number {
    if (state === DEAD_STATE) return UNREACHABLE;
    return this.#shortest[
      length < this.min ? (this.min - length) * this.language.states + state : state
    ] as number;
  }
}

function shortestLengths({ states, next, distance, alphabet }: RegularLanguage, min: number): Int32Array {
  if (min === 0) return distance;
  const table = new Int32Array((min + 1) * states).fill(UNREACHABLE);
  table.set(distance);
  for (let at = states; at < table.length; at++) {
    const state = at % states;
    const rowBefore = at - state - states;
    for (let letter = 0; letter < alphabet.size; letter++) {
      const target = next[state * alphabet.size + letter] as number;
      if (target !== DEAD_STATE)
        table[at] = Math.min(table[at] as number, (table[rowBefore + target] as number) + 1);
    }
  }
  return table;
}

export class InString implements LexerState {
  readonly isAccepting = false;
  readonly nextBytes: NextBytes = undefined;

  /** `state` is the state of the language's automaton. `length` counts complete characters. */
  constructor(
    readonly automaton: StringAutomaton,
    readonly state: number,
    readonly decoderState: number,
    readonly length: number,
  ) {}

  step(byte: number): LexerState | undefined {
    const { automaton, state, length } = this;
    const move = automaton.decoder.move(this.decoderState, byte);
    if (move === ILLEGAL) return undefined;
    if (move === CLOSED) return automaton.canClose(state, length) ? FINISHED : undefined;
    const decoderState = move - automaton.decoder.letters;
    if (decoderState > 0)
      return automaton.canFinishCharacter(state, decoderState, length)
        ? new InString(automaton, state, decoderState, length)
        : undefined;
    const next = automaton.language.move(state, move);
    return automaton.canFinish(next, length + 1) ? new InString(automaton, next, 0, length + 1) : undefined;
  }

  completion(): ByteString {
    return this.automaton.completionFrom(this.state, this.decoderState, this.length);
  }
}

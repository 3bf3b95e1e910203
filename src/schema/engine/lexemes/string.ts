// The lexer for strings. It combines a regular language, length bounds and a character decoder.
import { type Language, NOWHERE } from "../languages/language.js";
import { checkValueBytes, type Effort } from "../limits.js";
import type { Sized } from "../rules/domain.js";
import type { Bytes } from "../trie.js";
import { FINISHED, type Hints, type Lexeme, QUOTE } from "./lexeme.js";
import { CLOSED, ILLEGAL, Spelling, spell } from "./spelling.js";

const NEVER = 2 ** 30;
const CHARACTER_BYTES_MAX = 12;

/** The tables that all strings of one language share, whatever their length bounds. */
interface Script {
  readonly spellings: readonly [loose: Spelling, strict: Spelling];
  /** `samples` has one character for each letter. `order` lists the letters, shortest and most readable first. */
  readonly samples: readonly Bytes[];
  readonly order: readonly number[];
}

const scripts = new WeakMap<Language, Script>();

function scriptOf(language: Language): Script {
  if (!scripts.has(language)) {
    const { alphabet } = language;
    const samples = alphabet.samples().map(spell);
    const rank = (letter: number): number => {
      const sample = samples[letter] as Bytes;
      return 2 * sample.length - Number(/^[a-z0-9]$/.test(sample)) - Number(/^[A-Z]$/.test(sample)) / 2;
    };
    const order = [...samples.keys()].sort((a, b) => rank(a) - rank(b));
    scripts.set(language, {
      spellings: [new Spelling(alphabet, false), new Spelling(alphabet, true)],
      samples,
      order,
    });
  }
  return scripts.get(language) as Script;
}

/** The strings of a language whose length is within bounds. It is also the lexer state before the opening quote. */
export class StringForm implements Lexeme {
  readonly isWhole = false;
  readonly hints: Hints = [QUOTE];
  readonly spelling: Spelling;
  readonly min: number;
  readonly max: number;
  /** No state needs more characters than this to finish the string. */
  readonly slack: number;
  readonly #script: Script;
  /** At `needed * states + state`: the length of the shortest path to an accepting state that has at least `needed` characters. */
  readonly #shortest: Int32Array;

  constructor(
    readonly language: Language,
    { min, max }: Sized,
    isStrict: boolean,
    effort: Effort,
  ) {
    checkValueBytes(min, effort.place);
    effort.spend(language.states + (min * language.next.length) / 2);
    this.#script = scriptOf(language);
    this.spelling = this.#script.spellings[isStrict ? 1 : 0];
    this.min = min;
    this.max = Math.min(max, NEVER - 1);
    this.#shortest = shortestLengths(language, min);
    this.slack = this.#shortest.reduce(
      (most, length) => (length < NEVER && length > most ? length : most),
      0,
    );
  }

  /** The characters that completions are made of. */
  get samples(): readonly Bytes[] {
    return this.#script.samples;
  }

  get isEmpty(): boolean {
    return !this.canFinish(this.language.start, 0);
  }

  get isEndless(): boolean {
    return this.max === NEVER - 1 && this.language.hasCycle();
  }

  get closingBytesMax(): number {
    const widest = this.#script.samples[this.#script.order.at(-1) as number] as Bytes;
    return CHARACTER_BYTES_MAX + this.slack * widest.length + 1;
  }

  step(byte: number): Lexeme | undefined {
    return byte === QUOTE ? new InString(this, 0, 0, 0) : undefined;
  }

  closing(): Bytes {
    return `"${this.closingFrom(0, 0, 0)}`;
  }

  canFinish(state: number, length: number): boolean {
    return this.#charactersLeft(state, length) <= this.max - length;
  }

  canClose(state: number, length: number): boolean {
    return length >= this.min && this.language.distance[state] === 0;
  }

  /** Like `canFinish`, for a state in the middle of a character. */
  canSpell(state: number, spelled: number, length: number): boolean {
    for (const letter of this.spelling.prospects(spelled))
      if (this.canFinish(this.language.move(state, letter), length + 1)) return true;
    return false;
  }

  closingFrom(state: number, spelled: number, length: number): Bytes {
    const { language, spelling } = this;
    let text = "";
    for (; spelled > 0 || !this.canClose(state, length); spelled = 0) {
      let [best, fewest] = [0, NEVER];
      length++;
      for (const letter of spelled > 0 ? spelling.prospects(spelled) : this.#script.order) {
        const left = this.#charactersLeft(language.move(state, letter), length);
        if (left < fewest) [best, fewest] = [letter, left];
      }
      text += spelled > 0 ? spelling.finish(spelled, best) : this.#script.samples[best];
      state = language.move(state, best);
    }
    return `${text}"`;
  }

  #charactersLeft(state: number, length: number): number {
    if (state === NOWHERE) return NEVER;
    return this.#shortest[
      length < this.min ? (this.min - length) * this.language.states + state : state
    ] as number;
  }
}

function shortestLengths({ states, next, distance, alphabet }: Language, min: number): Int32Array {
  if (min === 0) return distance;
  const table = new Int32Array((min + 1) * states).fill(NEVER);
  table.set(distance);
  for (let at = states; at < table.length; at++) {
    const state = at % states;
    const rowBefore = at - state - states;
    for (let letter = 0; letter < alphabet.size; letter++) {
      const target = next[state * alphabet.size + letter] as number;
      if (target !== NOWHERE)
        table[at] = Math.min(table[at] as number, (table[rowBefore + target] as number) + 1);
    }
  }
  return table;
}

export class InString implements Lexeme {
  readonly isWhole = false;
  readonly hints: Hints = undefined;

  /** `state` is the state of the language's automaton. `length` counts complete characters. */
  constructor(
    readonly form: StringForm,
    readonly state: number,
    readonly spelled: number,
    readonly length: number,
  ) {}

  step(byte: number): Lexeme | undefined {
    const { form, state, length } = this;
    const move = form.spelling.move(this.spelled, byte);
    if (move === ILLEGAL) return undefined;
    if (move === CLOSED) return form.canClose(state, length) ? FINISHED : undefined;
    const spelled = move - form.spelling.letters;
    if (spelled > 0)
      return form.canSpell(state, spelled, length) ? new InString(form, state, spelled, length) : undefined;
    const next = form.language.move(state, move);
    return form.canFinish(next, length + 1) ? new InString(form, next, 0, length + 1) : undefined;
  }

  closing(): Bytes {
    return this.form.closingFrom(this.state, this.spelled, this.length);
  }
}

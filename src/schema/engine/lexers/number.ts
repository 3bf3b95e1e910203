// The lexer for numbers. It allows a byte only if the text can still become a number within the constraint.
import { leastCommonMultiple, powerOfTen } from "../decimal.js";
import type { ByteString } from "../trie.js";
import { startExponent } from "./exponent.js";
import { asciiBytes, type LexerState, type NextBytes } from "./lexer-state.js";
import type { MagnitudeSpan, NumberGrid } from "./number-grid.js";

const SYMBOLS = "0123456789-.eE";
const SYMBOL_OF_BYTE = Int8Array.from({ length: 256 }, (_, byte) =>
  SYMBOLS.indexOf(String.fromCharCode(byte)),
);
const PLAIN_NUMBER = /^(-?)(?:(0|[1-9]\d*)(?:(\.)(\d*))?)?$/;
const NUMBER_BYTES = asciiBytes(SYMBOLS);
const STATES_MAX = 4096;

interface Prefix {
  readonly text: string;
  readonly isNegative: boolean;
  readonly whole: string;
  readonly hasPoint: boolean;
  readonly fraction: string;
  /** The integer that `whole` and `fraction` form together. */
  readonly digits: bigint;
}

/** Returns the lexer state before the first byte of a number on the grid. */
export function createNumberLexer(grid: NumberGrid): LexerState {
  return new InNumber(new NumberAutomaton(grid), parse("") as Prefix);
}

function parse(text: string): Prefix | undefined {
  const match = PLAIN_NUMBER.exec(text);
  if (!match) return undefined;
  const [, sign, whole = "", point, fraction = ""] = match;
  return {
    text,
    isNegative: sign === "-",
    whole,
    hasPoint: point === ".",
    fraction,
    digits: BigInt(whole + fraction),
  };
}

/** An automaton that is built lazily. Prefixes that allow the same continuations share one state. */
class NumberAutomaton {
  readonly #states = new Map<string, InNumber | null>();
  /** The bounds of each span, as strings of digits. */
  readonly #ends: readonly (readonly string[])[];
  readonly #modulus: bigint;

  constructor(readonly grid: NumberGrid) {
    this.#ends = grid.spans.map((span) => span.map((end) => String(end).padStart(grid.places + 1, "0")));
    this.#modulus = grid.excluded.reduce(leastCommonMultiple, grid.step);
  }

  get isFull(): boolean {
    return this.#states.size >= STATES_MAX;
  }

  /** Returns the state after `text`, or null if no allowed number starts with it. */
  stateOf(text: string): InNumber | null {
    const prefix = parse(text);
    const { places } = this.grid;
    if (!prefix || (prefix.hasPoint && Math.max(1, prefix.fraction.length) > places)) return null;
    const key = this.#keyOf(prefix);
    const known = this.#states.get(key);
    if (known !== undefined) return known;
    const isAlive = this.#spansAfter(prefix).some((span) => this.grid.firstIn(...span) !== undefined);
    const state = isAlive ? new InNumber(this, prefix) : null;
    if (!this.isFull) this.#states.set(key, state);
    return state;
  }

  accepts({ isNegative, whole, hasPoint, fraction, digits }: Prefix): boolean {
    const value = digits * powerOfTen(this.grid.places - fraction.length);
    const [low, high] = this.grid.spans[Number(isNegative)] as MagnitudeSpan;
    const isWritten = hasPoint ? fraction !== "" : whole !== "";
    return isWritten && value >= low && value <= high && this.grid.firstIn(value, value) !== undefined;
  }

  completion(prefix: Prefix): ByteString {
    const { grid } = this;
    const spans = this.#spansAfter(prefix);
    for (let places = prefix.hasPoint ? prefix.fraction.length || 1 : 0; places <= grid.places; places++) {
      const unit = powerOfTen(grid.places - places);
      for (const span of spans) {
        const value = grid.firstIn(...span, unit);
        if (value === undefined) continue;
        const digits = String(value / unit).padStart(places + 1, "0");
        const text = places > 0 ? `${digits.slice(0, -places)}.${digits.slice(-places)}` : digits;
        return text.slice(prefix.text.length - Number(prefix.isNegative));
      }
    }
    // No positive number fits. That can only happen before the first byte, so a minus sign can still be
    // written.
    return `-${this.completion(parse("-") as Prefix)}`;
  }

  /** Returns the ranges of magnitudes, within the bounds, whose text starts with this prefix. */
  #spansAfter({ isNegative, whole, hasPoint, fraction, digits }: Prefix): MagnitudeSpan[] {
    const [low, high] = this.grid.spans[Number(isNegative)] as MagnitudeSpan;
    if (whole === "") return [[low, high]];
    const spans: MagnitudeSpan[] = [];
    for (let unit = powerOfTen(this.grid.places - fraction.length); digits * unit <= high; unit *= 10n) {
      const [from, to] = [digits * unit, (digits + 1n) * unit - 1n];
      if (to >= low) spans.push([from > low ? from : low, to < high ? to : high]);
      if (hasPoint || whole === "0") break;
      if (this.#modulus === 1n && spans.length > 1) break;
    }
    return spans;
  }

  /** Returns a key that is equal for prefixes which allow the same continuations. */
  #keyOf({ isNegative, whole, hasPoint, fraction, digits }: Prefix): string {
    const written = whole + fraction;
    const against = (end: string): number => {
      const start = end.slice(0, written.length);
      return written < start ? 0 : written > start ? 2 : 1;
    };
    const [low, high] = this.#ends[Number(isNegative)] as [string, string];
    const zeros = written.search(/[1-9]/);
    const length = `${whole.length} ${hasPoint ? fraction.length : ""}`;
    return `${isNegative} ${length} ${zeros} ${against(low)}${against(high)} ${digits % this.#modulus}`;
  }
}

export class InNumber implements LexerState {
  readonly isAccepting: boolean;
  readonly nextBytes: NextBytes = NUMBER_BYTES;
  readonly #next = new Array<LexerState | null | undefined>(SYMBOLS.length);
  #completion: ByteString | undefined;

  constructor(
    readonly automaton: NumberAutomaton,
    readonly prefix: Prefix,
  ) {
    this.isAccepting = automaton.accepts(prefix);
  }

  step(byte: number): LexerState | undefined {
    const symbol = SYMBOL_OF_BYTE[byte] as number;
    if (symbol < 0) return undefined;
    let next = this.#next[symbol];
    if (next === undefined) {
      next =
        (byte | 0x20) === 0x65
          ? this.#exponent()
          : this.automaton.stateOf(this.prefix.text + SYMBOLS[symbol]);
      if (!this.automaton.isFull) this.#next[symbol] = next;
    }
    return next ?? undefined;
  }

  completion(): ByteString {
    this.#completion ??= this.isAccepting ? "" : this.automaton.completion(this.prefix);
    return this.#completion;
  }

  #exponent(): LexerState | null {
    const { isNegative, whole, hasPoint, fraction } = this.prefix;
    const zeros = (whole + fraction).search(/[1-9]/);
    if (zeros < 0 || (hasPoint && fraction === "")) return null;
    return startExponent(this.automaton.grid.constraint, isNegative, whole.length - zeros - 1) ?? null;
  }
}

import type { NumberConstraint } from "../rules/numbers.js";
import type { ByteString } from "../trie.js";
import { asciiBytes, type LexerState, type NextBytes } from "./lexer-state.js";

const POWER_MAX = 307;
const DIGITS_MAX = 3;
const EXPONENT_BYTES = asciiBytes("+-0123456789");

/**
 * Returns the lexer state after the `e` of a mantissa whose first significant digit has the place value ten
 * to the `order`. It allows only exponents that keep every such mantissa within the bounds, and returns
 * undefined if there are none.
 */
export function startExponent(
  constraint: NumberConstraint,
  isNegative: boolean,
  order: number,
): LexerState | undefined {
  if (constraint.steps.length + constraint.excludedSteps.length > 0) return undefined;
  const [low, high] = isNegative ? [-constraint.high, -constraint.low] : [constraint.low, constraint.high];
  const power = (exponent: number): number => Number(`1e${exponent}`);
  let from = low > 0 ? Math.max(-POWER_MAX, Math.floor(Math.log10(low))) : -POWER_MAX;
  let to = Math.min(POWER_MAX, Math.floor(Math.log10(high)));
  while (from <= to && power(from) < low) from++;
  while (from <= to && power(to + 1) > high) to--;
  return from <= to ? new InExponent(from - order, to - order, 0, 0, 0) : undefined;
}

class InExponent implements LexerState {
  readonly nextBytes: NextBytes = EXPONENT_BYTES;

  /**
   * The exponent must be between `from` and `to`. `sign` is 0 until it is known, and `digits` counts those
   * read so far.
   */
  constructor(
    readonly from: number,
    readonly to: number,
    readonly sign: number,
    readonly digits: number,
    readonly value: number,
  ) {}

  get isAccepting(): boolean {
    return this.digits > 0 && this.#least(0) !== undefined;
  }

  step(byte: number): LexerState | undefined {
    const { from, to, sign, digits, value } = this;
    const digit = byte - 0x30;
    let next: InExponent | undefined;
    if (digit >= 0 && digit <= 9) next = new InExponent(from, to, sign || 1, digits + 1, value * 10 + digit);
    else if (sign === 0 && (byte === 0x2b || byte === 0x2d))
      next = new InExponent(from, to, 0x2c - byte, 0, 0);
    return next && next.#digitsLeft() !== undefined ? next : undefined;
  }

  completion(): ByteString {
    return this.#digitsLeft() ?? `-${this.step(0x2d)?.completion()}`;
  }

  #digitsLeft(): ByteString | undefined {
    for (let more = this.digits > 0 ? 0 : 1; this.digits + more <= DIGITS_MAX; more++) {
      const least = this.#least(more);
      if (least !== undefined) return more > 0 ? String(least).padStart(more, "0").slice(-more) : "";
    }
    return undefined;
  }

  /** Returns the smallest allowed magnitude that `more` further digits can produce. */
  #least(more: number): number | undefined {
    const [low, high] = this.sign < 0 ? [-this.to, -this.from] : [this.from, this.to];
    const least = Math.max(low, this.value * 10 ** more);
    return least <= Math.min(high, (this.value + 1) * 10 ** more - 1) ? least : undefined;
  }
}

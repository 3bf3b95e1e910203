// Exact decimal arithmetic on JSON numbers, so that two different numbers never compare as equal.
import { JsonNumber, mapNumbers } from "./exact-json.js";

/** Past this many zeros a number is written with an exponent, so that 1e999999999 stays short. */
const ZEROS_MAX = 64n;

/**
 * A number stored as `digits` × 10^`exponent`. Each value has only one such form, so 1.0, 1 and 10e-1 are
 * equal.
 */
export class ExactNumber {
  readonly sign: -1 | 0 | 1;
  /** Has no leading or trailing zeros, so it is empty for the number zero. */
  readonly #digits: string;
  readonly #exponent: bigint;

  /** A double is read as its shortest decimal text, so 0.1 is exactly one tenth. It must be finite. */
  constructor(number: JsonNumber | number | string) {
    const [mantissa = "", power = "0"] = String(number).split(/e/i);
    const [whole = "", fraction = ""] = mantissa.split(".");
    const digits = (whole + fraction).replace(/^[-+]?0*/, "");
    let end = digits.length;
    while (digits[end - 1] === "0") end--;
    this.#digits = digits.slice(0, end);
    this.#exponent = end === 0 ? 0n : BigInt(power) + BigInt(digits.length - end - fraction.length);
    this.sign = end === 0 ? 0 : whole.startsWith("-") ? -1 : 1;
  }

  get isInteger(): boolean {
    return this.#exponent >= 0n;
  }

  hasAtMostPlaces(places: number): boolean {
    return this.#exponent >= -places;
  }

  /**
   * Negative if this number is smaller than `other`, zero if they are equal, and positive if it is larger.
   */
  compare(other: ExactNumber): number {
    if (this.sign !== other.sign) return this.sign - other.sign;
    const [own, others] = [this.#wholeDigits, other.#wholeDigits];
    if (own !== others) return own < others ? -this.sign : this.sign;
    if (this.#digits === other.#digits) return 0;
    return this.#digits < other.#digits ? -this.sign : this.sign;
  }

  isMultipleOf(step: ExactNumber): boolean {
    if (step.sign === 0) return false;
    if (this.sign === 0) return true;
    const shift = this.#exponent - step.#exponent;
    if (shift < 0n) return false;
    // The step has fewer than four factors of 2 or 5 per digit, so further zeros cannot change the answer.
    const zerosMax = BigInt(4 * step.#digits.length);
    return (
      (BigInt(this.#digits) * 10n ** (shift < zerosMax ? shift : zerosMax)) % BigInt(step.#digits) === 0n
    );
  }

  /** The value times 10^`places`, rounded down. Undefined if that does not fit in a signed 64-bit integer. */
  toInt64(places = 0): bigint | undefined {
    const length = this.#wholeDigits + BigInt(places);
    if (length > 19n) return undefined;
    const kept = length > 0n ? this.#digits.slice(0, Number(length)).padEnd(Number(length), "0") : "0";
    const units =
      BigInt(this.sign) * BigInt(kept) - (this.sign < 0 && !this.hasAtMostPlaces(places) ? 1n : 0n);
    return BigInt.asIntN(64, units) === units ? units : undefined;
  }

  /** The number as valid JSON. Equal values give the same text. */
  toString(): string {
    if (this.sign === 0) return "0";
    const [minus, digits, point] = [this.sign < 0 ? "-" : "", this.#digits, Number(this.#wholeDigits)];
    if (this.#exponent > ZEROS_MAX || point < -ZEROS_MAX) return `${minus}${digits}e${this.#exponent}`;
    if (this.isInteger) return minus + digits.padEnd(point, "0");
    if (point <= 0) return `${minus}0.${"0".repeat(-point)}${digits}`;
    return `${minus}${digits.slice(0, point)}.${digits.slice(point)}`;
  }

  /**
   * The number of digits before the decimal point. Below 1, it is minus the number of zeros right after the
   * point.
   */
  get #wholeDigits(): bigint {
    return BigInt(this.#digits.length) + this.#exponent;
  }
}

/**
 * The canonical form of a number: a double if its text has exactly that value (as for 1.0), otherwise a
 * `JsonNumber` with canonical digits.
 */
export function normalizeNumber(number: JsonNumber): JsonNumber | number {
  const [exact, double] = [new ExactNumber(number), number.toJSON()];
  const isDouble = Number.isFinite(double) && exact.compare(new ExactNumber(double)) === 0;
  return isDouble ? double : new JsonNumber(String(exact));
}

/**
 * Normalizes every number in parsed JSON, so that only those that a double would round remain a `JsonNumber`.
 */
export function normalizeNumbers<Value>(value: Value): Value {
  return mapNumbers(value, normalizeNumber);
}

/**
 * Rounds parsed JSON as most tools will read it: a number with a decimal point or an exponent becomes the
 * nearest double. Returns `value` itself if no number's value changes.
 */
export function withRoundedFloats<Value>(value: Value): Value {
  return mapNumbers(value, (number) => {
    const isRounded = /[.e]/i.test(number.text) && normalizeNumber(number) instanceof JsonNumber;
    return isRounded && Number.isFinite(number.toJSON()) ? number.toJSON() : number;
  });
}

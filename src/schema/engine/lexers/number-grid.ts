import { decimalPlaces, leastCommonMultiple, powerOfTen, toFixedPoint } from "../decimal.js";
import { SchemaError, type SchemaLocation } from "../errors.js";
import type { ParsedSchema } from "../parse.js";
import type { NumberConstraint } from "../rules/numbers.js";

const WHOLE_DIGITS_MAX = 20;
const PLACES_MAX = 24;
const PLACES_OF_ANY_DOUBLE = 345;
/** Any decimal with this many digits is unchanged by conversion to a double and back. */
const EXACT_DIGITS = 15;
const PLACES_OF_A_NON_MULTIPLE = 6;

export type MagnitudeSpan = readonly [low: bigint, high: bigint];

/**
 * The numbers that a constraint allows, in fixed point: each is an integer multiple of ten to the minus
 * `places`.
 */
export class NumberGrid {
  readonly step: bigint;
  readonly excluded: readonly bigint[];

  private constructor(
    readonly constraint: NumberConstraint,
    readonly places: number,
    /** The range of magnitudes for numbers without a minus sign, and the range for those with one. */
    readonly spans: readonly [MagnitudeSpan, MagnitudeSpan],
  ) {
    this.step = constraint.steps.map((step) => toFixedPoint(step, places)).reduce(leastCommonMultiple, 1n);
    this.excluded = constraint.excludedSteps.map((step) => toFixedPoint(step, places));
  }

  /**
   * Returns undefined if no number fits. With `isDistinct`, different texts must parse to different doubles.
   */
  static of(
    constraint: NumberConstraint,
    source: ParsedSchema,
    isDistinct: boolean,
    location: SchemaLocation,
  ): NumberGrid | undefined {
    const divisors = [...constraint.steps, ...constraint.excludedSteps];
    const stepPlaces = Math.max(0, ...divisors.map(decimalPlaces));
    const nearest = Math.max(0, constraint.low, -constraint.high);
    const wholeDigits = Math.max(WHOLE_DIGITS_MAX, Math.ceil(Math.log10(nearest)) + 1);
    const attempt = (places: number, digits: number): NumberGrid | undefined => {
      const cap = powerOfTen(Math.max(0, digits + places)) - 1n;
      const high = fixedPointBound(constraint.high, places, cap, source, 1);
      const low = -fixedPointBound(-constraint.low, places, cap, source, -1);
      const hasMinusZero = low < 0n && !constraint.isInteger;
      const grid = new NumberGrid(constraint, places, [
        [low > 0n ? low : 0n, high],
        [high < 0n ? -high : hasMinusZero ? 0n : 1n, -low],
      ]);
      return grid.spans.some(([from, to]) => grid.firstIn(from, to) !== undefined) ? grid : undefined;
    };
    if (divisors.length === 0)
      return attempt(PLACES_MAX, wholeDigits) ?? attempt(PLACES_OF_ANY_DOUBLE, wholeDigits);
    const spare = constraint.isInteger ? 0 : constraint.steps.length > 0 ? 2 : PLACES_OF_A_NON_MULTIPLE;
    if (!isDistinct && constraint.excludedSteps.length === 0 && constraint.steps.every((step) => step === 1))
      return attempt(spare, wholeDigits);
    // Validators check `multipleOf` by dividing doubles, so allow only as many digits as a double holds
    // exactly.
    const digits = EXACT_DIGITS - stepPlaces - (constraint.steps.length > 0 ? 0 : spare);
    const grid = attempt(stepPlaces + spare, digits);
    if (
      !grid &&
      attempt(stepPlaces + PLACES_OF_ANY_DOUBLE, 309) &&
      Math.max(nearest, ...constraint.steps) >= 10 ** (digits - 1)
    )
      throw new SchemaError(
        "unsupported",
        location,
        `needs numbers of more than ${EXACT_DIGITS} digits to be exact`,
      );
    return grid;
  }

  /**
   * Returns the smallest magnitude from `from` to `to` that satisfies the steps and is a multiple of `unit`.
   */
  firstIn(from: bigint, to: bigint, unit = 1n): bigint | undefined {
    const step = unit === 1n ? this.step : leastCommonMultiple(this.step, unit);
    if (this.excluded.some((excluded) => step % excluded === 0n)) return undefined;
    for (let value = ((from + step - 1n) / step) * step; value <= to; value += step)
      if (this.excluded.every((excluded) => value % excluded !== 0n)) return value;
    return undefined;
  }
}

/**
 * Converts an upper bound to fixed point, at most `cap`. For a lower bound, negate `bound` and the result,
 * and pass -1 as `sign`.
 */
function fixedPointBound(
  bound: number,
  places: number,
  cap: bigint,
  { bigIntegers }: ParsedSchema,
  sign: 1 | -1,
): bigint {
  const least = (...values: bigint[]): bigint => values.sort((a, b) => Number(a - b))[0] as bigint;
  const finite = Math.min(bound, Number.MAX_VALUE);
  if (Math.abs(finite) <= Number.MAX_SAFE_INTEGER) return least(cap, toFixedPoint(finite, places));
  const written = [...(bigIntegers.get(sign * finite) ?? [])].map((integer) => integer * BigInt(sign));
  // A maximum of 2^63 or 10^18 was probably one less before it was parsed into a double.
  const guessed = least(BigInt(finite), toFixedPoint(finite, 0)) - (sign === 1 ? 1n : 0n);
  return least(cap, (written.length > 0 ? least(...written) : guessed) * powerOfTen(places));
}

// Exact decimal arithmetic for the numbers in a schema, where 0.1 means one tenth and not the nearest double.

/** Splits a number's shortest decimal form into `digits` times ten to the `exponent`. */
function toDecimal(value: number): { digits: bigint; exponent: number } {
  const [mantissa = "", power] = value.toExponential().split("e");
  const [whole = "", fraction = ""] = mantissa.split(".");
  return { digits: BigInt(whole + fraction), exponent: Number(power) - fraction.length };
}

const powers: bigint[] = [];

export function powerOfTen(power: number): bigint {
  powers[power] ??= 10n ** BigInt(power);
  return powers[power];
}

export function decimalPlaces(value: number): number {
  return Number.isInteger(value) ? 0 : -toDecimal(value).exponent;
}

/** Returns `value` times ten to the `places`, rounded down. */
export function toFixedPoint(value: number, places: number): bigint {
  const { digits, exponent } = toDecimal(value);
  const shift = exponent + places;
  if (shift >= 0) return digits * powerOfTen(shift);
  return (digits < 0n ? digits - powerOfTen(-shift) + 1n : digits) / powerOfTen(-shift);
}

export function isMultiple(value: number, step: number): boolean {
  if (step === 1) return Number.isInteger(value);
  const places = Math.max(decimalPlaces(value), decimalPlaces(step));
  return toFixedPoint(value, places) % toFixedPoint(step, places) === 0n;
}

export function leastCommonMultiple(a: bigint, b: bigint): bigint {
  let [divisor, rest] = [a, b];
  while (rest > 0n) [divisor, rest] = [rest, divisor % rest];
  return (a / divisor) * b;
}

const double = new Float64Array(1);
const bits = new BigInt64Array(double.buffer);

/**
 * Returns the next larger double. Validators compare doubles, so to them 0.99999999999999999 is not below 1.
 */
export function nextDoubleUp(value: number): number {
  if (value === 0) return Number.MIN_VALUE;
  double[0] = value;
  bits[0] = (bits[0] as bigint) + (value > 0 ? 1n : -1n);
  return double[0];
}

export function nextDoubleDown(value: number): number {
  return -nextDoubleUp(-value);
}

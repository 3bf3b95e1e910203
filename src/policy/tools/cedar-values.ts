// Converts a call's context into Cedar values. Cedar has no null and no floats, only 64-bit integers and
// decimals with four places. Two different numbers never get the same Cedar value. A number that Cedar cannot
// hold becomes a string, so a rule that compares it fails, and the call is denied.
import type { CedarValueJson } from "@cedar-policy/cedar-wasm/nodejs";
import { isContainer, isNumber } from "../../base/exact-json.js";
import { ExactNumber } from "../../base/exact-number.js";

const PLACES = 4;
const UNITS = 10n ** BigInt(PLACES);
const DECIMAL = /^-?\d+\.\d{1,4}$/;

/**
 * The decimal literals in the rules, in ten-thousandths. These are what a rule could compare a number with.
 */
export function decimalsInRules(texts: readonly string[]): ReadonlySet<bigint> {
  const literals = texts.flatMap((text) => text.split('"')).filter((part) => DECIMAL.test(part));
  return new Set(literals.flatMap((literal) => new ExactNumber(literal).toInt64(PLACES) ?? []));
}

export function cedarContext(
  context: object,
  ruleDecimals: ReadonlySet<bigint>,
): Record<string, CedarValueJson> {
  let substitutes: ReadonlyMap<string, bigint> | undefined;

  function numberValue(number: ExactNumber): CedarValueJson {
    let units = number.toInt64(number.isInteger ? 0 : PLACES);
    if (units !== undefined && !number.hasAtMostPlaces(PLACES)) {
      substitutes ??= chooseSubstitutes(context, ruleDecimals);
      units = substitutes.get(String(number));
    }
    if (units === undefined) return String(number);
    return number.isInteger ? long(units) : decimal(units);
  }

  function cedarValue(value: unknown): CedarValueJson {
    if (typeof value === "string") return value.toWellFormed();
    if (typeof value === "boolean") return value;
    if (Number.isSafeInteger(value)) return (value as number) || 0;
    if (isNumber(value)) return numberValue(new ExactNumber(value));
    if (!isContainer(value)) return String(value);
    return Array.isArray(value) ? value.filter((item) => item !== null).map(cedarValue) : recordOf(value);
  }

  function recordOf(object: object): Record<string, CedarValueJson> {
    const members = Object.entries(object).flatMap(([key, value]) => {
      if (/^__(?:entity|extn|expr|proto__)$/.test(key))
        throw new Error(`Cedar would not read the key ${key} as data`);
      return value === null || value === undefined ? [] : [[key, cedarValue(value)]];
    });
    return Object.fromEntries(members);
  }

  return recordOf(context);
}

/**
 * Chooses a four-place substitute for each number that has more places. The substitute is the nearest decimal
 * below or above that no rule and no other value of this call uses, so every comparison gives the same result
 * as for the exact number. A number whose two neighbours are both in use gets no substitute.
 */
function chooseSubstitutes(context: object, ruleDecimals: ReadonlySet<bigint>): Map<string, bigint> {
  const used = new Set(ruleDecimals);
  const fractions: { number: ExactNumber; below: bigint }[] = [];
  for (const value of scalarsIn(context)) {
    // Strings count too, because a rule can convert one to a decimal.
    if (!isNumber(value) && !(typeof value === "string" && DECIMAL.test(value))) continue;
    const number = new ExactNumber(value);
    const below = number.toInt64(PLACES);
    if (below === undefined) continue;
    if (!number.hasAtMostPlaces(PLACES)) fractions.push({ number, below });
    else if (typeof value === "string" || !number.isInteger) used.add(below);
  }
  const substitutes = new Map<string, bigint>();
  for (const { number, below } of fractions.sort((a, b) => a.number.compare(b.number))) {
    const free = [below, below + 1n].find((units) => !used.has(units));
    if (free === undefined || substitutes.has(String(number))) continue;
    used.add(free);
    substitutes.set(String(number), free);
  }
  return substitutes;
}

function scalarsIn(value: unknown): unknown[] {
  return isContainer(value) ? Object.values(value).flatMap(scalarsIn) : [value];
}

/**
 * Encodes a 64-bit integer. Cedar's JavaScript binding takes numbers as doubles, so a larger one is passed as
 * the text of a duration, which is the only way to keep all 64 bits.
 */
function long(value: bigint): CedarValueJson {
  if (Number.isSafeInteger(Number(value))) return Number(value);
  return { __extn: { fn: "toMilliseconds", arg: { __extn: { fn: "duration", arg: `${value}ms` } } } };
}

function decimal(units: bigint): CedarValueJson {
  const [minus, size] = units < 0n ? ["-", -units] : ["", units];
  return {
    __extn: { fn: "decimal", arg: `${minus}${size / UNITS}.${String(size % UNITS).padStart(PLACES, "0")}` },
  };
}

// A call's context as Cedar values. Cedar has no null and no float: only 64-bit integers, and decimals with four places.
// Two numbers that differ never get the same value, and a rule that meets a type it does not expect fails, and so denies.
import type { CedarValueJson } from "@cedar-policy/cedar-wasm/nodejs";
import { isContainer, isNumber } from "../../base/exact-json.js";
import { ExactNumber } from "../../base/exact-number.js";

const PLACES = 4;
const UNITS = 10n ** BigInt(PLACES);
const DECIMAL = /^-?\d+\.\d{1,4}$/;

/** The decimals that rules could compare a number with, in ten-thousandths. */
export function decimalsInRules(texts: readonly string[]): ReadonlySet<bigint> {
  const literals = texts.flatMap((text) => text.split('"')).filter((part) => DECIMAL.test(part));
  return new Set(literals.flatMap((literal) => new ExactNumber(literal).toInt64(PLACES) ?? []));
}

export function cedarContext(
  context: object,
  ruleDecimals: ReadonlySet<bigint>,
): Record<string, CedarValueJson> {
  let standIns: ReadonlyMap<string, bigint> | undefined;

  function numberValue(number: ExactNumber): CedarValueJson {
    let units = number.toInt64(number.isInteger ? 0 : PLACES);
    if (units !== undefined && !number.hasAtMostPlaces(PLACES)) {
      standIns ??= standInsFor(context, ruleDecimals);
      units = standIns.get(String(number));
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
 * A decimal for each fraction that has more than four places. It is the neighbour below or above, and one that no rule
 * and no other value of this call uses, so every comparison comes out as it would for the exact number. A fraction
 * whose neighbours are both in use gets none.
 */
function standInsFor(context: object, ruleDecimals: ReadonlySet<bigint>): Map<string, bigint> {
  const used = new Set(ruleDecimals);
  const fractions: { number: ExactNumber; below: bigint }[] = [];
  for (const value of scalarsIn(context)) {
    // A rule can make a decimal of a string.
    if (!isNumber(value) && !(typeof value === "string" && DECIMAL.test(value))) continue;
    const number = new ExactNumber(value);
    const below = number.toInt64(PLACES);
    if (below === undefined) continue;
    if (!number.hasAtMostPlaces(PLACES)) fractions.push({ number, below });
    else if (typeof value === "string" || !number.isInteger) used.add(below);
  }
  const standIns = new Map<string, bigint>();
  for (const { number, below } of fractions.sort((a, b) => a.number.compare(b.number))) {
    const free = [below, below + 1n].find((units) => !used.has(units));
    if (free === undefined || standIns.has(String(number))) continue;
    used.add(free);
    standIns.set(String(number), free);
  }
  return standIns;
}

function scalarsIn(value: unknown): unknown[] {
  return isContainer(value) ? Object.values(value).flatMap(scalarsIn) : [value];
}

/** Cedar's binding takes numbers as doubles. A duration is the one way to give it all 64 bits as text. */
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

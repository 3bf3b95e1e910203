// Canonical JSON: the exact text that a record's hash covers. It must match the Python reference byte for
// byte.
import { LoricaError } from "../../base/errors.js";

/**
 * JSON text that is already canonical: a number that JavaScript would alter, or a part serialized earlier.
 */
export class Verbatim {
  constructor(readonly text: string) {}
}

/**
 * A `number` is written as an integer if it is a safe integer, otherwise as a float. `1.0` and huge integers
 * are `Verbatim`.
 */
export type Json = null | boolean | number | string | Verbatim | Json[] | JsonObject;
export type JsonObject = { [key: string]: Json };

const NEEDS_ESCAPE_OR_CHECK = /[^ !#-[\]-\ud7ff\ue000-\uffff]/; // A control, a quote, a backslash or a surrogate.

/**
 * Serializes a value as Python's `json` does with sorted keys, no spaces and no ASCII escaping. The hash
 * covers the UTF-8 bytes of this text.
 */
export function canonicalize(value: Json): string {
  if (typeof value === "string") return quote(value);
  if (typeof value === "number") {
    return Number.isSafeInteger(value) && !Object.is(value, -0) ? String(value) : floatText(value);
  }
  if (value === null || typeof value === "boolean") return String(value);
  if (value instanceof Verbatim) return value.text;
  if (Array.isArray(value)) return `[${value.map(canonicalize).join(",")}]`;
  let members = "";
  for (const key of sortedKeys(value))
    members += `${members && ","}${quote(key)}:${canonicalize(value[key] as Json)}`;
  return `{${members}}`;
}

/** Marks a number as a float even if it is whole, because `1` and `1.0` hash differently. */
export function float(value: number): Json {
  return Number.isInteger(value) ? new Verbatim(floatText(value)) : value;
}

export function isObject(value: Json | undefined): value is JsonObject {
  return typeof value === "object" && value !== null && !Array.isArray(value) && !(value instanceof Verbatim);
}

/**
 * Sets a property. Plain assignment would treat the key `__proto__` as a change of prototype, and lose the
 * value.
 */
export function setMember(object: JsonObject, key: string, value: Json): void {
  if (key !== "__proto__") object[key] = value;
  else Object.defineProperty(object, key, { value, enumerable: true, writable: true, configurable: true });
}

function quote(text: string): string {
  if (!NEEDS_ESCAPE_OR_CHECK.test(text)) return `"${text}"`;
  if (!text.isWellFormed()) throw new LoricaError("JSON_INVALID", "a lone surrogate has no canonical form");
  return JSON.stringify(text);
}

/** Formats a float as Python's `repr` does. */
function floatText(value: number): string {
  if (!Number.isFinite(value)) throw new LoricaError("JSON_INVALID", `${value} has no canonical form`);
  if (value === 0) return Object.is(value, -0) ? "-0.0" : "0.0";
  const magnitude = Math.abs(value);
  if (magnitude < 1e-4 || magnitude >= 1e16) return value.toExponential().replace(/(?<=e[+-])\d$/, "0$&");
  return Number.isInteger(value) ? `${value}.0` : String(value);
}

function sortedKeys(object: JsonObject): string[] {
  const keys = Object.keys(object);
  // The keys of a stored record are already sorted, so this usually saves the sort.
  const isSorted = keys.every((key, at) => at === 0 || compareCodePoints(keys[at - 1] as string, key) < 0);
  return isSorted ? keys : keys.sort(compareCodePoints);
}

/** Compares by code point, as Python does. JavaScript compares UTF-16 units, which differs for surrogates. */
function compareCodePoints(left: string, right: string): number {
  let at = 0;
  while (at < left.length && left.charCodeAt(at) === right.charCodeAt(at)) at++;
  return (left.codePointAt(at) ?? -1) - (right.codePointAt(at) ?? -1);
}

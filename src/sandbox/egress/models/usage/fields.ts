// Reads values from parsed JSON of any shape. Nothing here throws, because a server may send anything.
import { isContainer, JsonNumber } from "../../../../base/exact-json.js";

export type Fields = Readonly<Record<string, unknown>>;

const NO_FIELDS: Fields = {};

export function fieldsOf(value: unknown): Fields {
  return isContainer(value) ? (value as Fields) : NO_FIELDS;
}

export function listOf(value: unknown): Fields[] {
  return Array.isArray(value) ? value.map(fieldsOf) : [];
}

export function isCount(value: unknown): value is number {
  return Number.isSafeInteger(value) && Number(value) >= 0;
}

/** Returns the first value that is a count, or 0. */
export function countOf(...values: unknown[]): number {
  return values.map((value) => (value instanceof JsonNumber ? value.toJSON() : value)).find(isCount) ?? 0;
}

/** Returns the total size in UTF-8 of the values that are strings. */
export function textBytes(...values: unknown[]): number {
  return values.reduce<number>(
    (sum, value) => sum + (typeof value === "string" ? Buffer.byteLength(value) : 0),
    0,
  );
}

export function sumOf<T>(items: readonly T[], count: (item: T) => number): number {
  return items.reduce((sum, item) => sum + count(item), 0);
}

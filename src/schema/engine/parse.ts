// Parses the caller's schema into a private copy, and checks its size before any other work is done.
import { errorMessage } from "../../base/errors.js";
import { escapeForMessage, ROOT_LOCATION, SchemaError } from "./errors.js";
import { NESTING_MAX, SCHEMA_TEXT_LENGTH_MAX, SCHEMA_VALUES_MAX } from "./limits.js";

const JSON_TAGS = new Set(
  ["Object", "Array", "Boolean", "Null", "Undefined", "Date", "URL"].map((type) => `[object ${type}]`),
);

export type RawSchemaObject = Readonly<Record<string, unknown>>;

export interface ParsedSchema {
  /** A private copy of the schema that holds only plain JSON. */
  readonly root: RawSchemaObject | boolean;
  /**
   * The exact integers in the schema's text that are too large for a double, by the double that they parse
   * to.
   */
  readonly bigIntegers: ReadonlyMap<number, ReadonlySet<bigint>>;
}

export function isRawSchemaObject(value: unknown): value is RawSchemaObject {
  return typeof value === "object" && value !== null && !Array.isArray(value);
}

export function parseSchema(schema: unknown): ParsedSchema {
  const isText = typeof schema === "string";
  if (!isText) checkSize(schema);
  const text = isText ? schema.replace(/^\uFEFF/, "") : (JSON.stringify(schema) ?? "null");
  if (text.length > SCHEMA_TEXT_LENGTH_MAX) throw tooLarge(`${SCHEMA_TEXT_LENGTH_MAX} characters`);
  const root = parseJson(text);
  if (isText) checkSize(root);
  if (!isRawSchemaObject(root) && typeof root !== "boolean")
    throw new SchemaError("malformed", ROOT_LOCATION, "is neither an object nor a boolean");
  return { root, bigIntegers: isText ? findBigIntegers(text) : new Map() };
}

function parseJson(text: string): unknown {
  try {
    return JSON.parse(text);
  } catch (error) {
    const hint = "save it as UTF-8, with no comments or trailing commas";
    throw new SchemaError(
      "malformed",
      ROOT_LOCATION,
      `is not JSON: ${escapeForMessage(errorMessage(error))}`,
      hint,
    );
  }
}

function tooLarge(limit: string): SchemaError {
  return new SchemaError("too-large", ROOT_LOCATION, `is over the limit of ${limit}`);
}

function checkSize(root: unknown): void {
  let values = 0;
  let characters = 0;
  const visit = (value: unknown, depth: number): void => {
    if (++values > SCHEMA_VALUES_MAX) throw tooLarge(`${SCHEMA_VALUES_MAX} values`);
    if (depth > NESTING_MAX) throw tooLarge(`${NESTING_MAX} levels of nesting`);
    if (typeof value === "string") characters += value.length;
    if (characters > SCHEMA_TEXT_LENGTH_MAX) throw tooLarge(`${SCHEMA_TEXT_LENGTH_MAX} characters`);
    checkJson(value);
    if (Array.isArray(value)) for (const item of value) visit(item, depth + 1);
    else if (isRawSchemaObject(value)) {
      for (const key of Object.keys(value)) {
        characters += key.length;
        visit(value[key], depth + 1);
      }
    }
  };
  visit(root, 0);
}

/**
 * Rejects values that JSON.stringify would drop or write as null or {}. A Promise of a schema would otherwise
 * admit anything.
 */
function checkJson(value: unknown): void {
  if (typeof value === "string" || Number.isFinite(value)) return;
  const tag = Object.prototype.toString.call(value);
  if (JSON_TAGS.has(tag)) return;
  const what = typeof value === "number" ? value : `a value of type ${escapeForMessage(tag.slice(8, -1))}`;
  throw new SchemaError("malformed", ROOT_LOCATION, `holds ${what}, which JSON cannot represent`);
}

function findBigIntegers(text: string): Map<number, Set<bigint>> {
  const found = new Map<number, Set<bigint>>();
  if (!/\d{16}/.test(text)) return found;
  for (const [literal] of text.matchAll(/"[^"\\]*(?:\\.[^"\\]*)*"|-?\d[\d.eE+-]*/g)) {
    const value = Number(literal);
    if (!Number.isInteger(value) || Number.isSafeInteger(value)) continue;
    found.set(
      value,
      (found.get(value) ?? new Set<bigint>()).add(BigInt(/^-?\d+$/.test(literal) ? literal : value)),
    );
  }
  return found;
}

import { appendToPointer, SchemaError, type SchemaLocation } from "../errors.js";
import { isRawSchemaObject, type RawSchemaObject } from "../parse.js";

/**
 * A JSON Schema draft by its year: 2013 is draft 4, 2017 draft 6, 2018 draft 7. Undefined if the schema
 * declares none.
 */
type Dialect = 2013 | 2017 | 2018 | 2019 | 2020 | undefined;

const DIALECTS: readonly [RegExp, Dialect][] = [
  [/json-schema\.org\/draft-0[45]\//, 2013],
  [/json-schema\.org\/draft-06\//, 2017],
  [/json-schema\.org\/draft-07\//, 2018],
  [/json-schema\.org\/draft\/2019-09\//, 2019],
  [/json-schema\.org\/draft\/2020-12\//, 2020],
];

/**
 * A schema with its path and draft. Each accessor returns undefined or an empty list for an absent keyword,
 * and throws for a malformed one.
 */
export class Subschema {
  readonly keywords: RawSchemaObject;
  readonly dialect: Dialect;

  constructor(
    readonly value: unknown,
    readonly path: string,
    inherited?: Dialect,
  ) {
    this.keywords = isRawSchemaObject(value) ? value : {};
    const { $schema } = this.keywords;
    const declared = typeof $schema === "string" ? DIALECTS.find(([uri]) => uri.test($schema)) : undefined;
    this.dialect = declared?.[1] ?? inherited;
  }

  isBefore(year: number): boolean {
    return this.dialect !== undefined && this.dialect < year;
  }

  location(keyword: string): SchemaLocation {
    return { path: this.path, keyword };
  }

  malformed(keyword: string, expected: string): SchemaError {
    return new SchemaError("malformed", this.location(keyword), `must be ${expected}`);
  }

  has(keyword: string): boolean {
    return this.keywords[keyword] !== undefined;
  }

  #get<Value>(keyword: string, expected: string, passes: (value: unknown) => boolean): Value | undefined {
    const value = this.keywords[keyword];
    if (value !== undefined && !passes(value)) throw this.malformed(keyword, expected);
    return value as Value | undefined;
  }

  number(keyword: string): number | undefined {
    return this.#get(keyword, "a number", (value) => typeof value === "number");
  }

  count(keyword: string): number | undefined {
    return this.#get(
      keyword,
      "a whole number, 0 or more",
      (value) => Number.isInteger(value) && Number(value) >= 0,
    );
  }

  flag(keyword: string): boolean | undefined {
    return this.#get(keyword, "true or false", (value) => typeof value === "boolean");
  }

  text(keyword: string): string | undefined {
    return this.#get(keyword, "a string", (value) => typeof value === "string");
  }

  list(keyword: string): readonly unknown[] | undefined {
    return this.#get(keyword, "an array", Array.isArray);
  }

  names(keyword: string): readonly string[] | undefined {
    return this.#get(keyword, "an array of names", isStringArray);
  }

  child(keyword: string): Subschema | undefined {
    return this.has(keyword) ? this.below(this.keywords[keyword], keyword) : undefined;
  }

  children(keyword: string): Subschema[] | undefined {
    return this.list(keyword)?.map((value, index) => this.below(value, keyword, index));
  }

  namedChildren(keyword: string): [name: string, child: Subschema][] {
    const entries = Object.entries(this.#get<RawSchemaObject>(keyword, "an object", isRawSchemaObject) ?? {});
    return entries.map(([name, value]) => [name, this.below(value, keyword, name)]);
  }

  below(value: unknown, ...keys: (string | number)[]): Subschema {
    return new Subschema(value, keys.reduce<string>(appendToPointer, this.path), this.dialect);
  }
}

export function isStringArray(value: unknown): value is string[] {
  return Array.isArray(value) && value.every((name) => typeof name === "string");
}

/** A portable schema: draft 2020-12, with only keywords that this draft defines, and every `$ref` of the form `#/$defs/NAME`. */
export type Schema = boolean | SchemaObject;

export interface SchemaObject {
  $ref?: string;
  $defs?: Record<string, Schema>;
  type?: string | string[];
  enum?: unknown[];
  properties?: Record<string, Schema>;
  required?: string[];
  additionalProperties?: Schema;
  prefixItems?: Schema[];
  items?: Schema;
  allOf?: Schema[];
  anyOf?: Schema[];
  oneOf?: Schema[];
  [keyword: string]: unknown;
}

export const ANNOTATIONS: readonly string[] = ["title", "description", "default", "examples"];
export const BOUNDS: readonly string[] = [
  ...["minimum", "maximum", "exclusiveMinimum", "exclusiveMaximum"],
  ...["minLength", "maxLength", "minItems", "maxItems"],
];

const DEFINITIONS = "#/$defs/";

export function referenceTo(name: string): string {
  return DEFINITIONS + name;
}

export function definitionName(reference: string): string {
  return reference.slice(DEFINITIONS.length);
}

export function isSchemaObject(value: unknown): value is SchemaObject {
  return typeof value === "object" && value !== null && !Array.isArray(value);
}

export function typesOf({ type }: SchemaObject): string[] {
  return type === undefined ? [] : [type].flat();
}

export function oneOrMany(types: string[]): SchemaObject["type"] {
  return types.length === 1 ? types[0] : types;
}

export function mapValues<From, To>(
  object: Readonly<Record<string, From>>,
  change: (value: From, key: string) => To,
): Record<string, To> {
  return Object.fromEntries(Object.entries(object).map(([key, value]) => [key, change(value, key)]));
}

export function pick(schema: SchemaObject, isKept: (keyword: string) => boolean): SchemaObject {
  return Object.fromEntries(Object.entries(schema).filter(([keyword]) => isKept(keyword)));
}

/** Returns `root` as a complete document, with the definitions that it refers to directly or indirectly. */
export function withDefinitions(root: SchemaObject, all: Readonly<Record<string, Schema>>): SchemaObject {
  const namesIn = (schema: Schema | undefined): string[] =>
    Array.from(
      JSON.stringify(schema).matchAll(/"\$ref":"#\/\$defs\/(\w+)"/g),
      ([, name = ""]) => name,
    ).filter((name) => Object.hasOwn(all, name));
  const used = new Set(namesIn(root));
  for (const name of used) for (const next of namesIn(all[name])) used.add(next);
  return used.size === 0 ? root : { ...root, $defs: pick(all, (name) => used.has(name)) as typeof all };
}

/**
 * A portable schema: draft 2020-12, with only keywords that this draft defines, and every `$ref` of the form
 * `#/$defs/NAME`.
 */
export type PortableSchema = boolean | SchemaObject;

export interface SchemaObject {
  $ref?: string;
  $defs?: Record<string, PortableSchema>;
  type?: string | string[];
  enum?: unknown[];
  properties?: Record<string, PortableSchema>;
  required?: string[];
  additionalProperties?: PortableSchema;
  prefixItems?: PortableSchema[];
  items?: PortableSchema;
  allOf?: PortableSchema[];
  anyOf?: PortableSchema[];
  oneOf?: PortableSchema[];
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

export function pickKeywords(schema: SchemaObject, isKept: (keyword: string) => boolean): SchemaObject {
  return Object.fromEntries(Object.entries(schema).filter(([keyword]) => isKept(keyword)));
}

/** Returns `root` as a complete document, with the definitions that it refers to directly or indirectly. */
export function withDefinitions(
  root: SchemaObject,
  all: Readonly<Record<string, PortableSchema>>,
): SchemaObject {
  const namesIn = (schema: PortableSchema | undefined): string[] =>
    Array.from(
      JSON.stringify(schema).matchAll(/"\$ref":"#\/\$defs\/(\w+)"/g),
      ([, name = ""]) => name,
    ).filter((name) => Object.hasOwn(all, name));
  const used = new Set(namesIn(root));
  for (const name of used) for (const next of namesIn(all[name])) used.add(next);
  return used.size === 0
    ? root
    : { ...root, $defs: pickKeywords(all, (name) => used.has(name)) as typeof all };
}

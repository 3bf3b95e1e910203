import { isDeepStrictEqual } from "node:util";
import {
  ANNOTATIONS,
  definitionName,
  oneOrMany,
  type PortableSchema,
  pickKeywords,
  type SchemaObject,
  typesOf,
} from "./schema.js";

/**
 * Limits how many references are inlined, because definitions that refer to each other could be inlined
 * forever.
 */
const INLINED_MAX = 64;
/** Keywords whose meanings depend on each other, so that each group must be merged as a unit. */
const GROUPS: readonly (readonly string[])[] = [
  ["properties", "patternProperties", "additionalProperties"],
  ["prefixItems", "items"],
  ["contains", "minContains", "maxContains"],
  ["if", "then", "else"],
];

/** Returns a definition by name, or undefined if the reference must not be inlined. */
export type DefinitionLookup = (name: string) => PortableSchema | undefined;
type Intersector = (first: PortableSchema, second: PortableSchema) => PortableSchema;

/**
 * Returns a schema that admits exactly what both portable schemas admit. A plain `allOf` would do that too,
 * but model servers misread or reject it, so it is used only for keywords that cannot be merged.
 */
export function intersect(
  first: PortableSchema,
  second: PortableSchema,
  lookUp: DefinitionLookup,
): PortableSchema {
  let inlinedCount = 0;
  const inline = (one: SchemaObject, other: SchemaObject): PortableSchema | undefined => {
    const { $ref, ...siblings } = one;
    if (!$ref || hasOnlyAnnotations(other) || hasUnevaluatedKeyword(one) || inlinedCount++ >= INLINED_MAX)
      return undefined;
    const definition = lookUp(definitionName($ref));
    return definition === undefined ? undefined : both(siblings, definition);
  };
  const both: Intersector = (a, b) => {
    if (a === false || b === false) return false;
    if (a === true || b === true) return a === true ? b : a;
    const [inlinedA, inlinedB] = [inline(a, b), inline(b, a)];
    if (inlinedA !== undefined || inlinedB !== undefined) return both(inlinedA ?? a, inlinedB ?? b);
    return mustStayApart(a, b) || mustStayApart(b, a) ? { allOf: [a, b] } : merge(a, b, both);
  };
  return both(first, second);
}

function hasOnlyAnnotations(schema: SchemaObject): boolean {
  return Object.keys(schema).every((keyword) => ANNOTATIONS.includes(keyword));
}

/** True if the schema asserts nothing except, possibly, `type`. */
export function isOnlyType({ type, ...rest }: SchemaObject): boolean {
  return hasOnlyAnnotations(rest);
}

function hasUnevaluatedKeyword(schema: SchemaObject): boolean {
  return "unevaluatedProperties" in schema || "unevaluatedItems" in schema;
}

/**
 * True if merging could make the keywords of `other` count as evaluated for the `unevaluated*` keywords of
 * `one`.
 */
function mustStayApart(one: SchemaObject, other: SchemaObject): boolean {
  return hasUnevaluatedKeyword(one) && !isOnlyType(other);
}

function merge(a: SchemaObject, b: SchemaObject, both: Intersector): PortableSchema {
  const merged = { ...a };
  const rest: SchemaObject = {};
  const groups = new Set(Object.keys(b).map((name) => GROUPS.find((group) => group.includes(name)) ?? name));
  for (const group of groups) {
    const keywords = [group].flat();
    const ours = pickKeywords(a, (keyword) => keywords.includes(keyword));
    const theirs = pickKeywords(b, (keyword) => keywords.includes(keyword));
    const isSettled = Object.keys(ours).length === 0 || isDeepStrictEqual(ours, theirs);
    const joint = isSettled ? theirs : mergeGroup(keywords[0] ?? "", ours, theirs, both);
    if (joint === false) return false;
    Object.assign(joint ? merged : rest, joint ?? theirs);
  }
  return Object.keys(rest).length === 0 ? merged : { ...merged, allOf: [...(merged.allOf ?? []), rest] };
}

/**
 * Merges one group of keywords. Returns false if no value satisfies both, and undefined if they cannot be
 * merged.
 */
function mergeGroup(
  keyword: string,
  a: SchemaObject,
  b: SchemaObject,
  both: Intersector,
): SchemaObject | false | undefined {
  if (ANNOTATIONS.includes(keyword)) return a;
  if (/^(?:min|exclusiveMin)/.test(keyword))
    return { [keyword]: Math.max(Number(a[keyword]), Number(b[keyword])) };
  if (/^(?:max|exclusiveMax)/.test(keyword))
    return { [keyword]: Math.min(Number(a[keyword]), Number(b[keyword])) };
  switch (keyword) {
    case "type":
      return mergeTypes(typesOf(a), typesOf(b));
    case "enum": {
      const shared =
        a.enum?.filter((ours) => b.enum?.some((theirs) => isDeepStrictEqual(ours, theirs))) ?? [];
      return shared.length > 0 && { enum: shared };
    }
    case "required":
      return { required: [...new Set([...(a.required ?? []), ...(b.required ?? [])])] };
    case "allOf":
      return { allOf: [...(a.allOf ?? []), ...(b.allOf ?? [])] };
    case "prefixItems":
      return a.prefixItems || b.prefixItems ? undefined : { items: both(a.items ?? true, b.items ?? true) };
    case "properties":
      return a.patternProperties || b.patternProperties ? undefined : mergeProperties(a, b, both);
    default:
      return undefined;
  }
}

function mergeTypes(a: readonly string[], b: readonly string[]): SchemaObject | false {
  const admits = (types: readonly string[], type: string): boolean =>
    types.includes(type) || (type === "integer" && types.includes("number"));
  const shared = [...new Set([...a, ...b])].filter((type) => admits(a, type) && admits(b, type));
  return shared.length > 0 && { type: oneOrMany(shared) };
}

function mergeProperties(a: SchemaObject, b: SchemaObject, both: Intersector): SchemaObject {
  const member = (
    { properties = {}, additionalProperties = true }: SchemaObject,
    name: string,
  ): PortableSchema =>
    Object.hasOwn(properties, name) ? (properties[name] as PortableSchema) : additionalProperties;
  const others = both(a.additionalProperties ?? true, b.additionalProperties ?? true);
  const members = Object.keys({ ...a.properties, ...b.properties })
    .map((name) => [name, both(member(a, name), member(b, name))] as const)
    .filter(([, schema]) => schema !== false || others !== false);
  const hasAdditional = "additionalProperties" in a || "additionalProperties" in b;
  return { properties: Object.fromEntries(members), ...(hasAdditional && { additionalProperties: others }) };
}

import { type DefinitionLookup, intersect, isOnlyType } from "../portable/intersect.js";
import {
  isSchemaObject,
  mapValues,
  type PortableSchema,
  pickKeywords,
  type SchemaObject,
  typesOf,
  withDefinitions,
} from "../portable/schema.js";

/**
 * Distributing a schema over its alternatives can multiply its size. After this many subschemas, the rest
 * admit anything.
 */
const PARTS_MAX = 20_000;
const INLINED_DEPTH_MAX = 32;
const ROUNDS_MAX = 4;
const ALWAYS_KEPT = ["type", "enum", "const", "description"];
const ABOUT_OBJECTS = ["properties", "required", "additionalProperties", "patternProperties"];

/**
 * Returns a keyword's value in a form that one kind of server accepts, or undefined to leave the keyword out.
 */
export type KeywordAdapter = (value: unknown, keyword: string) => unknown;

/**
 * Rewrites a portable schema into the subset that every server reads in the same way: each subschema is just
 * one of a reference, an `anyOf` or a type. The result may admit more values, because `adapt` decides whether
 * to keep the keywords that only narrow a value.
 */
export function simplify(
  { $defs = {}, ...root }: SchemaObject,
  adapt: KeywordAdapter = () => undefined,
): SchemaObject {
  let parts = 0;

  /**
   * `above` names the definitions that were inlined on the path to here. One that occurs again is recursive,
   * and stays a reference.
   */
  const visit = (given: PortableSchema, above: ReadonlySet<string>): SchemaObject => {
    const inlined = new Set(above);
    const lookUp: DefinitionLookup = (name) => {
      inlined.add(name);
      return above.has(name) || above.size >= INLINED_DEPTH_MAX ? undefined : $defs[name];
    };
    const schema = ++parts > PARTS_MAX ? true : withoutAllOf(given, lookUp);
    if (typeof schema === "boolean") return {};
    if (schema.$ref) return { $ref: schema.$ref };
    const part = (child: PortableSchema): SchemaObject => visit(child, inlined);
    const { anyOf, oneOf, description, ...shared } = schema;
    const choices = (anyOf ?? oneOf)?.map((choice) => join(shared, choice, lookUp)).filter(Boolean);
    if (choices?.length)
      return { ...(description !== undefined && { description }), anyOf: choices.map(part) };
    const adapted = mapValues(schema, (value, keyword) =>
      ALWAYS_KEPT.includes(keyword) ? value : adapt(value, keyword),
    );
    const plain = pickKeywords(adapted, (keyword) => adapted[keyword] !== undefined);
    return { ...plain, ...simplifyObject(schema, part), ...simplifyArray(schema, part) };
  };

  const top = visit(root, new Set());
  return withDefinitions(
    top,
    mapValues($defs, (definition, name) => visit(definition, new Set([name]))),
  );
}

/**
 * Intersects two schemas, but ignores a lone `type` next to a reference. It rarely adds anything, and would
 * force a copy of the definition.
 */
function join(outer: PortableSchema, inner: PortableSchema, lookUp: DefinitionLookup): PortableSchema {
  const isReference = isSchemaObject(inner) && inner.$ref && isSchemaObject(outer) && isOnlyType(outer);
  return isReference ? inner : intersect(outer, inner, lookUp);
}

/**
 * Merges in the members of `allOf`, and a reference that has other keywords next to it. Keywords that cannot
 * be merged are dropped.
 */
function withoutAllOf(given: PortableSchema, lookUp: DefinitionLookup): PortableSchema {
  let schema = given;
  // A member, or the target of a reference, may have an `allOf` of its own.
  for (let round = 0; round < ROUNDS_MAX && typeof schema !== "boolean"; round++) {
    const { allOf = [], $ref, unevaluatedProperties, unevaluatedItems, ...own } = schema;
    const members = $ref ? [{ $ref }, ...allOf] : allOf;
    if (members.length === 0) return own;
    schema = members.reduce<PortableSchema>((all, member) => join(all, member, lookUp), own);
  }
  return schema;
}

function simplifyObject(schema: SchemaObject, part: (child: PortableSchema) => SchemaObject): SchemaObject {
  const types = typesOf(schema);
  if (!ABOUT_OBJECTS.some((keyword) => keyword in schema)) return {};
  if (types.length > 0 && !types.includes("object")) return {};
  const { required = [], additionalProperties, patternProperties } = schema;
  const others = patternProperties ? true : additionalProperties;
  // A server generates only the keys in `properties`, so each required key must be listed there.
  const unlisted = required.filter((name) => !Object.hasOwn(schema.properties ?? {}, name));
  const listed = [
    ...Object.entries(schema.properties ?? {}),
    ...unlisted.map((name) => [name, others ?? true] as const),
  ];
  const properties = Object.fromEntries(
    listed.flatMap(([name, value]) => (value ? [[name, part(value)]] : [])),
  );
  return {
    ...((schema.properties || unlisted.length > 0) && { properties }),
    ...(required.length > 0 && { required }),
    ...(others !== undefined && {
      additionalProperties: typeof others === "boolean" ? others : part(others),
    }),
  };
}

/**
 * Turns a tuple into an array that allows any of its item schemas at any index. Servers treat a tuple as
 * fixed in length, or do not support it.
 */
function simplifyArray(
  { prefixItems, items, maxItems }: SchemaObject,
  part: (child: PortableSchema) => SchemaObject,
): SchemaObject {
  if (!prefixItems) return items === undefined ? {} : { items: part(items) };
  const hasRest = items !== false && !(Number(maxItems) <= prefixItems.length);
  return { items: part({ anyOf: hasRest ? [...prefixItems, items ?? true] : prefixItems }) };
}

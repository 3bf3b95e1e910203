import { intersect, isOnlyType, type LookUp } from "../portable/intersect.js";
import {
  isSchemaObject,
  mapValues,
  pick,
  type Schema,
  type SchemaObject,
  typesOf,
  withDefinitions,
} from "../portable/model.js";

/** Spreading a schema over its alternatives can multiply it. Past this many parts, the rest is left open. */
const PARTS_MAX = 20_000;
const UNFOLDED_MAX = 32;
const ROUNDS_MAX = 4;
const ALWAYS_KEPT = ["type", "enum", "const", "description"];
const ABOUT_OBJECTS = ["properties", "required", "additionalProperties", "patternProperties"];

/** A keyword's value as some server can take it, or undefined to leave the keyword out. */
export type Adapt = (value: unknown, keyword: string) => unknown;

/**
 * A portable schema in the few forms that every server reads alike. Each part is a reference, a choice or a type,
 * never two of them. It may admit more, since the keywords that only narrow a value are left to `adapt`.
 */
export function simplify(
  { $defs = {}, ...root }: SchemaObject,
  adapt: Adapt = () => undefined,
): SchemaObject {
  let parts = 0;

  /** `above` names the definitions that were unfolded on the way here. One that comes again is recursive. */
  const visit = (given: Schema, above: ReadonlySet<string>): SchemaObject => {
    const unfolded = new Set(above);
    const lookUp: LookUp = (name) => {
      unfolded.add(name);
      return above.has(name) || above.size >= UNFOLDED_MAX ? undefined : $defs[name];
    };
    const schema = ++parts > PARTS_MAX ? true : withoutAllOf(given, lookUp);
    if (typeof schema === "boolean") return {};
    if (schema.$ref) return { $ref: schema.$ref };
    const part = (child: Schema): SchemaObject => visit(child, unfolded);
    const { anyOf, oneOf, description, ...shared } = schema;
    const choices = (anyOf ?? oneOf)?.map((choice) => join(shared, choice, lookUp)).filter(Boolean);
    if (choices?.length)
      return { ...(description !== undefined && { description }), anyOf: choices.map(part) };
    const adapted = mapValues(schema, (value, keyword) =>
      ALWAYS_KEPT.includes(keyword) ? value : adapt(value, keyword),
    );
    const plain = pick(adapted, (keyword) => adapted[keyword] !== undefined);
    return { ...plain, ...objectShape(schema, part), ...arrayShape(schema, part) };
  };

  const top = visit(root, new Set());
  return withDefinitions(
    top,
    mapValues($defs, (definition, name) => visit(definition, new Set([name]))),
  );
}

/** A type beside a reference seldom says more than its definition does, and is not worth a copy of that. */
function join(outer: Schema, inner: Schema, lookUp: LookUp): Schema {
  const isReference = isSchemaObject(inner) && inner.$ref && isSchemaObject(outer) && isOnlyType(outer);
  return isReference ? inner : intersect(outer, inner, lookUp);
}

/** Merges in the members of `allOf`, and a reference that has other keywords beside it. What will not merge is lost. */
function withoutAllOf(given: Schema, lookUp: LookUp): Schema {
  let schema = given;
  // A member, or what a reference leads to, may have members of its own.
  for (let round = 0; round < ROUNDS_MAX && typeof schema !== "boolean"; round++) {
    const { allOf = [], $ref, unevaluatedProperties, unevaluatedItems, ...own } = schema;
    const members = $ref ? [{ $ref }, ...allOf] : allOf;
    if (members.length === 0) return own;
    schema = members.reduce<Schema>((all, member) => join(all, member, lookUp), own);
  }
  return schema;
}

function objectShape(schema: SchemaObject, part: (child: Schema) => SchemaObject): SchemaObject {
  const types = typesOf(schema);
  if (!ABOUT_OBJECTS.some((keyword) => keyword in schema)) return {};
  if (types.length > 0 && !types.includes("object")) return {};
  const { required = [], additionalProperties, patternProperties } = schema;
  const others = patternProperties ? true : additionalProperties;
  // A server offers only the keys that are listed, so each required one must be.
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

/** Servers read a tuple as one of a fixed length, or not at all. So any of its members may stand in any place. */
function arrayShape(
  { prefixItems, items, maxItems }: SchemaObject,
  part: (child: Schema) => SchemaObject,
): SchemaObject {
  if (!prefixItems) return items === undefined ? {} : { items: part(items) };
  const hasRest = items !== false && !(Number(maxItems) <= prefixItems.length);
  return { items: part({ anyOf: hasRest ? [...prefixItems, items ?? true] : prefixItems }) };
}

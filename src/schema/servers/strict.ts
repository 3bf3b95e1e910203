// Converts to and from OpenAI's strict mode, in which every value must have a type and every object must have
// exactly its listed keys.

import { isDeepStrictEqual } from "node:util";
import { isContainer, withDoubles } from "../../base/exact-json.js";
import {
  BOUNDS,
  definitionName,
  isSchemaObject,
  mapValues,
  oneOrMany,
  type SchemaObject,
  typesOf,
} from "../portable/schema.js";
import type { KeywordAdapter } from "./simplify.js";

const NULL = { type: "null" };
const KEYWORDS = [...BOUNDS, "multipleOf", "pattern"];
const FORMATS = ["date-time", "time", "date", "duration", "email", "hostname", "ipv4", "ipv6", "uuid"];

class DoesNotFit extends Error {}

export const adaptForStrictMode: KeywordAdapter = (value, keyword) =>
  (keyword === "format" ? FORMATS.includes(String(value)) : KEYWORDS.includes(keyword)) ? value : undefined;

/**
 * Converts a simplified schema to strict mode, where `null` stands for an omitted optional key. Returns
 * undefined if strict mode cannot express it.
 */
export function toStrict({ $defs, ...root }: SchemaObject): SchemaObject | undefined {
  try {
    return {
      ...strict(root),
      ...($defs && { $defs: mapValues($defs as Record<string, SchemaObject>, strict) }),
    };
  } catch (error) {
    if (error instanceof DoesNotFit) return undefined;
    throw error;
  }
}

function strict(schema: SchemaObject): SchemaObject {
  if (schema.$ref) return schema;
  if (schema.anyOf) return { ...schema, anyOf: (schema.anyOf as SchemaObject[]).map(strict) };
  const values = "const" in schema ? [schema.const] : schema.enum;
  if (values) return toStrictEnum(values, schema.description);
  const types = schema.type === undefined && schema.properties ? ["object"] : typesOf(schema);
  if (types.length === 0 || (types.includes("array") && !schema.items)) throw new DoesNotFit();
  return {
    ...schema,
    type: oneOrMany(types),
    ...(schema.items && { items: strict(schema.items as SchemaObject) }),
    ...(types.includes("object") && toStrictObject(schema)),
  };
}

function toStrictEnum(values: unknown[], description: unknown): SchemaObject {
  const types = [...new Set(values.map((value) => (value === null ? "null" : typeof value)))];
  if (types.includes("object")) throw new DoesNotFit();
  return { ...(description !== undefined && { description }), type: oneOrMany(types), enum: values };
}

function toStrictObject({ properties, required = [], additionalProperties }: SchemaObject): SchemaObject {
  const wantsFreeKeys = additionalProperties ?? !properties;
  if (wantsFreeKeys) throw new DoesNotFit();
  const members = mapValues((properties ?? {}) as Record<string, SchemaObject>, (member, name) =>
    required.includes(name) ? strict(member) : { anyOf: [strict(member), NULL] },
  );
  return { properties: members, required: Object.keys(members), additionalProperties: false };
}

/** Converts an answer for `toStrict(document)` back, by removing the nulls that stand for omitted keys. */
export function fromStrict(answer: unknown, document: SchemaObject): unknown {
  const choicesOf = (schemas: readonly unknown[]): SchemaObject[] => {
    const found = new Set(schemas.filter(isSchemaObject));
    for (const { $ref, anyOf = [] } of found)
      for (const next of [$ref && document.$defs?.[definitionName($ref)], ...anyOf].filter(isSchemaObject))
        found.add(next);
    return [...found];
  };
  const restore = (value: unknown, schemas: readonly unknown[]): unknown => {
    if (!isContainer(value)) return value;
    const choices = choicesOf(schemas);
    if (Array.isArray(value)) {
      const items = choices.map((choice) => choice.items);
      return value.map((item) => restore(item, items));
    }
    const fitting = choices.filter((choice) => branchFits(choice, value as Record<string, unknown>));
    const isLeftOut = (name: string): boolean => fitting.some(({ required }) => !required?.includes(name));
    const members = Object.entries(value).filter(([name, member]) => member !== null || !isLeftOut(name));
    return mapValues(Object.fromEntries(members), (member, name) =>
      restore(
        member,
        fitting.map(({ properties }) => properties?.[name]),
      ),
    );
  };
  return restore(answer, [document]);
}

/** True if this branch fits the object, judging by its keys and its constants, such as a tool's name. */
function branchFits({ properties, required }: SchemaObject, value: Record<string, unknown>): boolean {
  const allows = (name: string): boolean => {
    const member = properties?.[name] as SchemaObject;
    if (value[name] === null && !required?.includes(name)) return true;
    const values = "const" in member ? [member.const] : member.enum;
    return values?.some((allowed) => isDeepStrictEqual(allowed, withDoubles(value[name]))) ?? true;
  };
  return !!properties && Object.keys(value).every((name) => Object.hasOwn(properties, name) && allows(name));
}

// Translates the array and object keywords into rules.
import type { SchemaLocation } from "../errors.js";
import { ARRAYS } from "../rules/arrays.js";
import { constraintRule } from "../rules/domain.js";
import { OBJECTS } from "../rules/objects.js";
import { ANYTHING, allOfRules, anyOfRules, NOTHING, type SchemaRule } from "../rules/rule.js";
import { STRINGS } from "../rules/strings.js";
import type { RuleReader } from "./context.js";
import { isStringArray, type Subschema } from "./subschema.js";

/** Returns the keyword that lists the schemas of an array's first items, if the schema has one. */
export function tupleKeyword(schema: Subschema): string | undefined {
  if (Array.isArray(schema.keywords.items)) return "items";
  return schema.has("prefixItems") && !schema.isBefore(2020) ? "prefixItems" : undefined;
}

export function itemsRule(schema: Subschema, keyword: string, reader: RuleReader): SchemaRule {
  const tuple = tupleKeyword(schema);
  const listed = keyword === "additionalItems" ? undefined : schema.keywords[keyword];
  if (keyword === "prefixItems" || Array.isArray(listed))
    return constraintRule(ARRAYS, { prefix: reader.rules(schema, keyword) }, schema.location(keyword));
  if (keyword === "additionalItems" && tuple !== "items") return ANYTHING;
  const from = tuple ? (schema.list(tuple)?.length as number) : 0;
  return laterItemsRule(from, reader.child(schema, keyword), schema.location(keyword));
}

/** Requires every item from index `from` on to pass `rest`. */
export function laterItemsRule(from: number, rest: SchemaRule, location: SchemaLocation): SchemaRule {
  if (rest === ANYTHING) return rest;
  return constraintRule(
    ARRAYS,
    rest === NOTHING ? { max: from } : { prefix: Array(from).fill(ANYTHING), rest },
    location,
  );
}

export function containsRule(schema: Subschema, keyword: string, reader: RuleReader): SchemaRule {
  const min = Math.max(schema.count("minContains") ?? 1, schema.isBefore(2019) ? 1 : 0);
  const [max, location] = [schema.count("maxContains") ?? Infinity, schema.location(keyword)];
  return constraintRule(
    ARRAYS,
    { counters: [{ from: 0, rule: reader.child(schema, keyword), min, max, location }] },
    location,
  );
}

export function uniqueRule(schema: Subschema, keyword: string): SchemaRule {
  const location = schema.location(keyword);
  return schema.flag(keyword) ? constraintRule(ARRAYS, { unique: location }, location) : ANYTHING;
}

/**
 * Reads `required` and `properties` as one rule, so that its negation has one alternative for "missing or
 * wrong" and not two.
 */
export function membersRule(schema: Subschema, keyword: string, reader: RuleReader): SchemaRule {
  if (keyword === "required" && schema.has("properties")) return ANYTHING;
  const required = new Set(schema.names("required"));
  const properties = new Map(
    schema.namedChildren("properties").map(([name, child]) => [name, reader.rule(child)]),
  );
  return constraintRule(OBJECTS, { properties, required }, schema.location(keyword));
}

export function requiredRule(names: readonly string[], location: SchemaLocation): SchemaRule {
  return constraintRule(OBJECTS, { required: new Set(names) }, location);
}

/** Requires every member whose name passes `names` to have a value that passes `value`. */
export function clauseRule(names: SchemaRule, value: SchemaRule, location: SchemaLocation): SchemaRule {
  return value === ANYTHING ? value : constraintRule(OBJECTS, { clauses: [{ names, value }] }, location);
}

export function patternPropertiesRule(schema: Subschema, keyword: string, reader: RuleReader): SchemaRule {
  const location = schema.location(keyword);
  const clauses = schema.namedChildren(keyword).map(([pattern, child]) => {
    return clauseRule(reader.pattern(pattern, location), reader.rule(child), location);
  });
  return allOfRules(clauses, location);
}

/** Returns rules that match the names which `properties` and `patternProperties` cover. */
export function listedNames(schema: Subschema, reader: RuleReader): SchemaRule[] {
  const words = new Set(schema.namedChildren("properties").map(([name]) => name));
  const patterns = schema.namedChildren("patternProperties").map(([pattern]) => {
    return reader.pattern(pattern, schema.location("patternProperties"));
  });
  reader.work.spend(20 * (words.size + patterns.length));
  return [constraintRule(STRINGS, { words }, schema.location("properties")), ...patterns];
}

export function additionalPropertiesRule(schema: Subschema, keyword: string, reader: RuleReader): SchemaRule {
  const location = schema.location(keyword);
  return clauseRule(
    anyOfRules(listedNames(schema, reader), location).not,
    reader.child(schema, keyword),
    location,
  );
}

export function dependenciesRule(schema: Subschema, keyword: string, reader: RuleReader): SchemaRule {
  const location = schema.location(keyword);
  const rules = schema.namedChildren(keyword).map(([name, child]) => {
    const isList = keyword !== "dependentSchemas" && isStringArray(child.value);
    if (!isList && keyword === "dependentRequired") throw schema.malformed(keyword, "arrays of names");
    const consequence = isList ? requiredRule(child.value as string[], location) : reader.rule(child);
    return anyOfRules(
      [constraintRule(OBJECTS, { properties: new Map([[name, NOTHING]]) }, location), consequence],
      location,
    );
  });
  return allOfRules(rules, location);
}

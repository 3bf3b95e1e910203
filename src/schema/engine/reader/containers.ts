// Translates the array and object keywords into rules.
import type { Place } from "../refusal.js";
import { ARRAYS } from "../rules/arrays.js";
import { limit } from "../rules/domain.js";
import { OBJECTS } from "../rules/objects.js";
import { ANYTHING, allOf, anyOf, NOTHING, type Rule } from "../rules/rule.js";
import { STRINGS } from "../rules/strings.js";
import type { Reader } from "./context.js";
import { isNames, type Subschema } from "./subschema.js";

/** Returns the keyword that lists the schemas of an array's first items, if the schema has one. */
export function tupleKeyword(schema: Subschema): string | undefined {
  if (Array.isArray(schema.keywords.items)) return "items";
  return schema.has("prefixItems") && !schema.isBefore(2020) ? "prefixItems" : undefined;
}

export function itemsRule(schema: Subschema, keyword: string, reader: Reader): Rule {
  const tuple = tupleKeyword(schema);
  const listed = keyword === "additionalItems" ? undefined : schema.keywords[keyword];
  if (keyword === "prefixItems" || Array.isArray(listed))
    return limit(ARRAYS, { prefix: reader.rules(schema, keyword) }, schema.place(keyword));
  if (keyword === "additionalItems" && tuple !== "items") return ANYTHING;
  const from = tuple ? (schema.list(tuple)?.length as number) : 0;
  return laterItemsRule(from, reader.child(schema, keyword), schema.place(keyword));
}

/** Requires every item from index `from` on to pass `rest`. */
export function laterItemsRule(from: number, rest: Rule, place: Place): Rule {
  if (rest === ANYTHING) return rest;
  return limit(
    ARRAYS,
    rest === NOTHING ? { max: from } : { prefix: Array(from).fill(ANYTHING), rest },
    place,
  );
}

export function containsRule(schema: Subschema, keyword: string, reader: Reader): Rule {
  const min = Math.max(schema.count("minContains") ?? 1, schema.isBefore(2019) ? 1 : 0);
  const [max, place] = [schema.count("maxContains") ?? Infinity, schema.place(keyword)];
  return limit(
    ARRAYS,
    { tallies: [{ from: 0, rule: reader.child(schema, keyword), min, max, place }] },
    place,
  );
}

export function uniqueRule(schema: Subschema, keyword: string): Rule {
  const place = schema.place(keyword);
  return schema.flag(keyword) ? limit(ARRAYS, { unique: place }, place) : ANYTHING;
}

/** Reads `required` and `properties` as one rule, so that its negation has one alternative for "missing or wrong" and not two. */
export function membersRule(schema: Subschema, keyword: string, reader: Reader): Rule {
  if (keyword === "required" && schema.has("properties")) return ANYTHING;
  const required = new Set(schema.names("required"));
  const properties = new Map(
    schema.namedChildren("properties").map(([name, child]) => [name, reader.rule(child)]),
  );
  return limit(OBJECTS, { properties, required }, schema.place(keyword));
}

export function requiredRule(names: readonly string[], place: Place): Rule {
  return limit(OBJECTS, { required: new Set(names) }, place);
}

/** Requires every member whose name passes `names` to have a value that passes `value`. */
export function clauseRule(names: Rule, value: Rule, place: Place): Rule {
  return value === ANYTHING ? value : limit(OBJECTS, { clauses: [{ names, value }] }, place);
}

export function patternPropertiesRule(schema: Subschema, keyword: string, reader: Reader): Rule {
  const place = schema.place(keyword);
  const clauses = schema.namedChildren(keyword).map(([pattern, child]) => {
    return clauseRule(reader.pattern(pattern, place), reader.rule(child), place);
  });
  return allOf(clauses, place);
}

/** Returns rules that match the names which `properties` and `patternProperties` cover. */
export function listedNames(schema: Subschema, reader: Reader): Rule[] {
  const words = new Set(schema.namedChildren("properties").map(([name]) => name));
  const patterns = schema.namedChildren("patternProperties").map(([pattern]) => {
    return reader.pattern(pattern, schema.place("patternProperties"));
  });
  reader.effort.spend(20 * (words.size + patterns.length));
  return [limit(STRINGS, { words }, schema.place("properties")), ...patterns];
}

export function additionalPropertiesRule(schema: Subschema, keyword: string, reader: Reader): Rule {
  const place = schema.place(keyword);
  return clauseRule(anyOf(listedNames(schema, reader), place).not, reader.child(schema, keyword), place);
}

export function dependenciesRule(schema: Subschema, keyword: string, reader: Reader): Rule {
  const place = schema.place(keyword);
  const rules = schema.namedChildren(keyword).map(([name, child]) => {
    const isList = keyword !== "dependentSchemas" && isNames(child.value);
    if (!isList && keyword === "dependentRequired") throw schema.malformed(keyword, "arrays of names");
    const consequence = isList ? requiredRule(child.value as string[], place) : reader.rule(child);
    return anyOf([limit(OBJECTS, { properties: new Map([[name, NOTHING]]) }, place), consequence], place);
  });
  return allOf(rules, place);
}

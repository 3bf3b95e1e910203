// Translates a schema's keywords into a tree of rules, which no longer depends on the JSON Schema draft.

import { SchemaError, type SchemaLocation } from "../errors.js";
import { compilePatternLanguage } from "../languages/pattern.js";
import type { WorkBudget } from "../limits.js";
import { isRawSchemaObject } from "../parse.js";
import { ARRAYS } from "../rules/arrays.js";
import { constraintRule } from "../rules/domain.js";
import { OBJECTS } from "../rules/objects.js";
import { ANYTHING, allOfRules, anyOfRules, disputed, NOTHING, SchemaRule } from "../rules/rule.js";
import { STRINGS } from "../rules/strings.js";
import * as containers from "./containers.js";
import type { RuleReader } from "./context.js";
import { REFERENCE_KEYWORDS, ReferenceResolver } from "./references.js";
import * as scalars from "./scalars.js";
import { Subschema } from "./subschema.js";
import { unevaluatedRule } from "./unevaluated.js";

type KeywordHandler = (schema: Subschema, keyword: string, reader: RuleReader) => SchemaRule;

const branching =
  (op: "all" | "any" | "one"): KeywordHandler =>
  (schema, keyword, reader) =>
    new SchemaRule({ op, rules: reader.rules(schema, keyword) }, schema.location(keyword));

const conditionRule: KeywordHandler = (schema, keyword, reader) => {
  if (!schema.has("then") && !schema.has("else")) return ANYTHING;
  const [location, condition] = [schema.location(keyword), reader.child(schema, keyword)];
  const met = allOfRules([condition, reader.child(schema, "then")], location);
  return anyOfRules([met, allOfRules([condition.not, reader.child(schema, "else")], location)], location);
};

const unsupported: KeywordHandler = (schema, keyword) => {
  throw new SchemaError("unsupported", schema.location(keyword), "is not in drafts 4 to 2020-12");
};

const sameHandlerFor = (keywords: readonly string[], read: KeywordHandler): [string, KeywordHandler][] =>
  keywords.map((name) => [name, read]);

/**
 * The handler of each keyword. Other keywords assert nothing by themselves. Simple keywords come first,
 * because they rule out branches early.
 */
const KEYWORDS: readonly [string, KeywordHandler][] = [
  ["type", scalars.typeRule],
  ["const", (schema, keyword) => scalars.valuesRule([schema.keywords.const], schema.location(keyword))],
  ["enum", (schema, keyword) => scalars.valuesRule(schema.list(keyword) ?? [], schema.location(keyword))],
  ...sameHandlerFor(["minimum", "maximum", "exclusiveMinimum", "exclusiveMaximum"], scalars.boundRule),
  ["multipleOf", scalars.multipleRule],
  ...sameHandlerFor(["minLength", "maxLength"], scalars.sizeRule(STRINGS)),
  [
    "pattern",
    (schema, keyword, reader) => reader.pattern(schema.text(keyword) ?? "", schema.location(keyword)),
  ],
  ["format", scalars.formatRule],
  ...sameHandlerFor(["contentEncoding", "contentMediaType"], scalars.contentRule),
  ...sameHandlerFor(["minItems", "maxItems"], scalars.sizeRule(ARRAYS)),
  ...sameHandlerFor(["prefixItems", "items", "additionalItems"], containers.itemsRule),
  ["contains", containers.containsRule],
  ["uniqueItems", containers.uniqueRule],
  ...sameHandlerFor(["minProperties", "maxProperties"], scalars.sizeRule(OBJECTS)),
  ...sameHandlerFor(["required", "properties"], containers.membersRule),
  ["patternProperties", containers.patternPropertiesRule],
  ["additionalProperties", containers.additionalPropertiesRule],
  [
    "propertyNames",
    (schema, keyword, reader) =>
      containers.clauseRule(reader.child(schema, keyword).not, NOTHING, schema.location(keyword)),
  ],
  ...sameHandlerFor(REFERENCE_KEYWORDS, (schema, keyword, reader) => reader.reference(schema, keyword)),
  ["allOf", branching("all")],
  ["anyOf", branching("any")],
  ["oneOf", branching("one")],
  ["not", (schema, keyword, reader) => reader.child(schema, keyword).not],
  ["if", conditionRule],
  ...sameHandlerFor(["dependencies", "dependentRequired", "dependentSchemas"], containers.dependenciesRule),
  ...sameHandlerFor(["unevaluatedItems", "unevaluatedProperties"], unevaluatedRule),
  ...sameHandlerFor(
    ["formatMinimum", "formatMaximum", "formatExclusiveMinimum", "formatExclusiveMaximum"],
    unsupported,
  ),
];
const RANKS = new Map(KEYWORDS.map(([keyword], rank) => [keyword, rank]));

/**
 * Reads the parts of a schema that can apply to a value. Throws a `SchemaError` for what no rule can express.
 */
export function readSchema(root: unknown, work: WorkBudget, decimalMultiples: boolean): SchemaRule {
  return new SchemaReader(new Subschema(root, "#"), work, decimalMultiples).read();
}

class SchemaReader implements RuleReader {
  readonly #rules = new Map<unknown, SchemaRule>([
    [true, ANYTHING],
    [false, NOTHING],
  ]);
  readonly #patterns = new Map<string, SchemaRule>();
  readonly #unresolved: { target: Subschema; rules: SchemaRule[] }[] = [];
  #references: ReferenceResolver | undefined;

  constructor(
    readonly root: Subschema,
    readonly work: WorkBudget,
    readonly decimalMultiples: boolean,
  ) {}

  read(): SchemaRule {
    const rule = this.rule(this.root);
    for (const { target, rules } of this.#unresolved) rules.push(this.rule(target));
    return rule;
  }

  get references(): ReferenceResolver {
    this.#references ??= new ReferenceResolver(this.root, this.work);
    return this.#references;
  }

  rule(schema: Subschema): SchemaRule {
    if (!this.#rules.has(schema.value)) this.#rules.set(schema.value, this.#read(schema));
    return this.#rules.get(schema.value) as SchemaRule;
  }

  child(schema: Subschema, keyword: string): SchemaRule {
    const child = schema.child(keyword);
    return child ? this.rule(child) : ANYTHING;
  }

  rules(schema: Subschema, keyword: string): SchemaRule[] {
    return (schema.children(keyword) ?? []).map((child) => this.rule(child));
  }

  pattern(source: string, location: SchemaLocation): SchemaRule {
    this.work.location = location;
    if (!this.#patterns.has(source))
      this.#patterns.set(
        source,
        constraintRule(STRINGS, { language: compilePatternLanguage(source, this.work) }, location),
      );
    return this.#patterns.get(source) as SchemaRule;
  }

  reference(schema: Subschema, keyword: string): SchemaRule {
    const rules: SchemaRule[] = [];
    this.#unresolved.push({ target: this.references.target(schema, keyword), rules });
    return new SchemaRule({ op: "all", rules }, schema.location(keyword));
  }

  #read(schema: Subschema): SchemaRule {
    if (!isRawSchemaObject(schema.value)) throw schema.malformed("", "an object or a boolean");
    const { $schema } = schema.keywords;
    if (typeof $schema === "string" && /json-schema\.org\/draft-0[0-3]/.test($schema))
      unsupported(schema, "$schema", this);
    const ranks = Object.keys(schema.value).flatMap((keyword) => RANKS.get(keyword) ?? []);
    const present = ranks.sort((a, b) => a - b).map((rank) => KEYWORDS[rank] as [string, KeywordHandler]);
    const rules = present.map(([keyword, read]) => read(schema, keyword, this));
    const rule = allOfRules(rules, schema.location(present.at(-1)?.[0] ?? ""));
    const reference = rules[present.findIndex(([keyword]) => keyword === "$ref")];
    // Drafts before 2019 ignore the keywords next to a $ref, but many validators apply them.
    return reference && reference !== rule && schema.isBefore(2019)
      ? disputed(rule, reference, rule.location)
      : rule;
  }
}

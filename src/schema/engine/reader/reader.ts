// Translates a schema's keywords into a tree of rules, which no longer depends on the JSON Schema draft.
import { languageOfPattern } from "../languages/pattern.js";
import type { Effort } from "../limits.js";
import { type Place, SchemaError } from "../refusal.js";
import { ARRAYS } from "../rules/arrays.js";
import { limit } from "../rules/domain.js";
import { OBJECTS } from "../rules/objects.js";
import { ANYTHING, allOf, anyOf, disputed, NOTHING, Rule } from "../rules/rule.js";
import { STRINGS } from "../rules/strings.js";
import { isObject } from "../source.js";
import * as containers from "./containers.js";
import type { Reader } from "./context.js";
import { REFERENCE_KEYWORDS, References } from "./references.js";
import * as scalars from "./scalars.js";
import { Subschema } from "./subschema.js";
import { unevaluatedRule } from "./unevaluated.js";

type Keyword = (schema: Subschema, keyword: string, reader: Reader) => Rule;

const branching =
  (op: "all" | "any" | "one"): Keyword =>
  (schema, keyword, reader) =>
    new Rule({ op, rules: reader.rules(schema, keyword) }, schema.place(keyword));

const conditionRule: Keyword = (schema, keyword, reader) => {
  if (!schema.has("then") && !schema.has("else")) return ANYTHING;
  const [place, condition] = [schema.place(keyword), reader.child(schema, keyword)];
  const met = allOf([condition, reader.child(schema, "then")], place);
  return anyOf([met, allOf([condition.not, reader.child(schema, "else")], place)], place);
};

const unsupported: Keyword = (schema, keyword) => {
  throw new SchemaError("unsupported", schema.place(keyword), "is not in drafts 4 to 2020-12");
};

const each = (keywords: readonly string[], read: Keyword): [string, Keyword][] =>
  keywords.map((name) => [name, read]);

/** The handler of each keyword. Other keywords assert nothing by themselves. Simple keywords come first, because they rule out branches early. */
const KEYWORDS: readonly [string, Keyword][] = [
  ["type", scalars.typeRule],
  ["const", (schema, keyword) => scalars.valuesRule([schema.keywords.const], schema.place(keyword))],
  ["enum", (schema, keyword) => scalars.valuesRule(schema.list(keyword) ?? [], schema.place(keyword))],
  ...each(["minimum", "maximum", "exclusiveMinimum", "exclusiveMaximum"], scalars.boundRule),
  ["multipleOf", scalars.multipleRule],
  ...each(["minLength", "maxLength"], scalars.sizeRule(STRINGS)),
  ["pattern", (schema, keyword, reader) => reader.pattern(schema.text(keyword) ?? "", schema.place(keyword))],
  ["format", scalars.formatRule],
  ...each(["contentEncoding", "contentMediaType"], scalars.contentRule),
  ...each(["minItems", "maxItems"], scalars.sizeRule(ARRAYS)),
  ...each(["prefixItems", "items", "additionalItems"], containers.itemsRule),
  ["contains", containers.containsRule],
  ["uniqueItems", containers.uniqueRule],
  ...each(["minProperties", "maxProperties"], scalars.sizeRule(OBJECTS)),
  ...each(["required", "properties"], containers.membersRule),
  ["patternProperties", containers.patternPropertiesRule],
  ["additionalProperties", containers.additionalPropertiesRule],
  [
    "propertyNames",
    (schema, keyword, reader) =>
      containers.clauseRule(reader.child(schema, keyword).not, NOTHING, schema.place(keyword)),
  ],
  ...each(REFERENCE_KEYWORDS, (schema, keyword, reader) => reader.reference(schema, keyword)),
  ["allOf", branching("all")],
  ["anyOf", branching("any")],
  ["oneOf", branching("one")],
  ["not", (schema, keyword, reader) => reader.child(schema, keyword).not],
  ["if", conditionRule],
  ...each(["dependencies", "dependentRequired", "dependentSchemas"], containers.dependenciesRule),
  ...each(["unevaluatedItems", "unevaluatedProperties"], unevaluatedRule),
  ...each(
    ["formatMinimum", "formatMaximum", "formatExclusiveMinimum", "formatExclusiveMaximum"],
    unsupported,
  ),
];
const RANKS = new Map(KEYWORDS.map(([keyword], rank) => [keyword, rank]));

/** Reads the parts of a schema that can apply to a value. Throws a `SchemaError` for what no rule can express. */
export function readSchema(root: unknown, effort: Effort, decimalMultiples: boolean): Rule {
  return new SchemaReader(new Subschema(root, "#"), effort, decimalMultiples).read();
}

class SchemaReader implements Reader {
  readonly #rules = new Map<unknown, Rule>([
    [true, ANYTHING],
    [false, NOTHING],
  ]);
  readonly #patterns = new Map<string, Rule>();
  readonly #unresolved: { target: Subschema; rules: Rule[] }[] = [];
  #references: References | undefined;

  constructor(
    readonly root: Subschema,
    readonly effort: Effort,
    readonly decimalMultiples: boolean,
  ) {}

  read(): Rule {
    const rule = this.rule(this.root);
    for (const { target, rules } of this.#unresolved) rules.push(this.rule(target));
    return rule;
  }

  get references(): References {
    this.#references ??= new References(this.root, this.effort);
    return this.#references;
  }

  rule(schema: Subschema): Rule {
    if (!this.#rules.has(schema.value)) this.#rules.set(schema.value, this.#read(schema));
    return this.#rules.get(schema.value) as Rule;
  }

  child(schema: Subschema, keyword: string): Rule {
    const child = schema.child(keyword);
    return child ? this.rule(child) : ANYTHING;
  }

  rules(schema: Subschema, keyword: string): Rule[] {
    return (schema.children(keyword) ?? []).map((child) => this.rule(child));
  }

  pattern(source: string, place: Place): Rule {
    this.effort.place = place;
    if (!this.#patterns.has(source))
      this.#patterns.set(source, limit(STRINGS, { language: languageOfPattern(source, this.effort) }, place));
    return this.#patterns.get(source) as Rule;
  }

  reference(schema: Subschema, keyword: string): Rule {
    const rules: Rule[] = [];
    this.#unresolved.push({ target: this.references.target(schema, keyword), rules });
    return new Rule({ op: "all", rules }, schema.place(keyword));
  }

  #read(schema: Subschema): Rule {
    if (!isObject(schema.value)) throw schema.malformed("", "an object or a boolean");
    const { $schema } = schema.keywords;
    if (typeof $schema === "string" && /json-schema\.org\/draft-0[0-3]/.test($schema))
      unsupported(schema, "$schema", this);
    const ranks = Object.keys(schema.value).flatMap((keyword) => RANKS.get(keyword) ?? []);
    const present = ranks.sort((a, b) => a - b).map((rank) => KEYWORDS[rank] as [string, Keyword]);
    const rules = present.map(([keyword, read]) => read(schema, keyword, this));
    const rule = allOf(rules, schema.place(present.at(-1)?.[0] ?? ""));
    const reference = rules[present.findIndex(([keyword]) => keyword === "$ref")];
    // Drafts before 2019 ignore the keywords next to a $ref, but many validators apply them.
    return reference && reference !== rule && schema.isBefore(2019)
      ? disputed(rule, reference, rule.place)
      : rule;
  }
}

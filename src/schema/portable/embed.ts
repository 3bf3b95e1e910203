import { draftOf, type JsonSchemaDraft } from "../../policy/tools/argument-schemas.js";
import { SchemaError } from "../engine/errors.js";
import { ReferenceResolver } from "../engine/reader/references.js";
import { Subschema } from "../engine/reader/subschema.js";
import {
  ANNOTATIONS,
  BOUNDS,
  isSchemaObject,
  mapValues,
  type PortableSchema,
  pickKeywords,
  referenceTo,
  type SchemaObject,
  typesOf,
} from "./schema.js";

const PLAIN = [
  ...ANNOTATIONS,
  ...BOUNDS,
  ...["type", "enum", "const", "multipleOf", "pattern", "format", "uniqueItems"],
  ...["required", "minProperties", "maxProperties"],
];
const ONE_SCHEMA = [
  ...["additionalProperties", "propertyNames", "items", "contains", "not", "if", "then", "else"],
  ...["unevaluatedProperties", "unevaluatedItems"],
];
const SCHEMA_LISTS = ["allOf", "anyOf", "oneOf", "prefixItems"];
const SCHEMA_MAPS = ["properties", "patternProperties", "dependentSchemas"];
const SINCE_2019 = [
  ...["minContains", "maxContains", "dependentRequired", "dependentSchemas"],
  ...["unevaluatedProperties", "unevaluatedItems"],
];
/** Under these keywords, a subschema that admits less can make the whole schema admit more. */
const NON_MONOTONIC = ["not", "if", "oneOf", "contains"];

/**
 * Rewrites schemas of any draft as portable ones that share one set of definitions.
 * Each keeps the meaning that it has for `compileValidator`, which must have accepted it.
 */
export class SchemaEmbedder {
  readonly definitions: Record<string, PortableSchema> = {};
  #count = 0;

  /**
   * If the validator does not assert formats, a `format` is kept only where it can only narrow the schema.
   */
  constructor(private readonly options: { readonly assertsFormats: boolean }) {}

  /** Rewrites the root that `parseSchema` returned. Throws if it cannot be nested in another schema. */
  embed(root: unknown): PortableSchema {
    const top = new Subschema(root, "#");
    const draft = draftOf(root);
    const references = new ReferenceResolver(top);
    const names = { withFormats: new Map<unknown, string>(), without: new Map<unknown, string>() };
    // References are queued, because recursing along a long chain of them could overflow the stack.
    const pending: (() => void)[] = [];

    const define = (target: Subschema, hasFormats: boolean): string => {
      const known = hasFormats ? names.withFormats : names.without;
      const name = known.get(target.value) ?? this.#nameAfter(target);
      if (!known.has(target.value)) {
        known.set(target.value, name);
        pending.push(() => {
          this.definitions[name] = rewrite(target, hasFormats);
        });
      }
      return referenceTo(name);
    };

    const rewrite = (given: Subschema, hasFormats: boolean): PortableSchema => {
      if (typeof given.value === "boolean") return given.value;
      const members = Object.entries(modernise(given, draft)).flatMap(([keyword, value]) => {
        const keepsFormats = hasFormats && (this.options.assertsFormats || !NON_MONOTONIC.includes(keyword));
        const part = (child: unknown, ...key: (string | number)[]): PortableSchema =>
          rewrite(given.below(child, keyword, ...key), keepsFormats);
        if (keyword === "format" && !hasFormats) return [];
        if (keyword === "$ref") return [[keyword, define(references.target(given, keyword), hasFormats)]];
        if (ONE_SCHEMA.includes(keyword)) return [[keyword, part(value)]];
        if (SCHEMA_LISTS.includes(keyword))
          return [[keyword, (value as unknown[]).map((one, at) => part(one, at))]];
        if (SCHEMA_MAPS.includes(keyword)) return [[keyword, mapValues(value as SchemaObject, part)]];
        return PLAIN.includes(keyword) || SINCE_2019.includes(keyword) ? [[keyword, value]] : [];
      });
      return Object.fromEntries(members);
    };

    const embedded = rewrite(top, true);
    for (const work of pending) work();
    return embedded;
  }

  /**
   * Returns a numbered name for a definition. llama.cpp reads all punctuation in a name as a dash, so the
   * number keeps names distinct.
   */
  #nameAfter({ path }: Subschema): string {
    return `${path.match(/[A-Za-z0-9]{1,40}/g)?.at(-1) ?? "root"}_${++this.#count}`;
  }
}

/** Translates one schema's own keywords to draft 2020-12, without descending into its subschemas. */
function modernise(given: Subschema, draft: JsonSchemaDraft): SchemaObject {
  if (!isSchemaObject(given.value)) throw given.malformed("", "an object or a boolean");
  const dynamic = ["$dynamicRef", "$recursiveRef"].find((keyword) => draft >= 2019 && given.has(keyword));
  if (dynamic) throw new SchemaError("unsupported", given.location(dynamic), "cannot be rewritten; use $ref");
  const schema = pickKeywords(given.value, (keyword) => draft >= 2019 || !SINCE_2019.includes(keyword));
  if (draft < 2020) moderniseTuple(schema);
  moderniseBound(schema, "minimum", "exclusiveMinimum");
  moderniseBound(schema, "maximum", "exclusiveMaximum");
  if (schema.nullable === true) schema.type = [...new Set([...typesOf(schema), "null"])];
  for (const [name, needs] of Object.entries(schema.dependencies ?? {})) {
    const keyword = Array.isArray(needs) ? "dependentRequired" : "dependentSchemas";
    const others = (schema[keyword] ?? {}) as SchemaObject;
    if (Object.hasOwn(others, name))
      schema.allOf = [...(schema.allOf ?? []), { [keyword]: { [name]: needs } }];
    else schema[keyword] = { ...others, [name]: needs };
  }
  return schema;
}

function moderniseTuple(schema: SchemaObject): void {
  delete schema.prefixItems;
  if (!Array.isArray(schema.items)) return;
  if (schema.items.length > 0) schema.prefixItems = schema.items;
  if (schema.additionalItems === undefined) delete schema.items;
  else schema.items = schema.additionalItems as PortableSchema;
}

function moderniseBound(schema: SchemaObject, inclusive: string, exclusive: string): void {
  const flag = schema[exclusive];
  if (typeof flag !== "boolean") return;
  delete schema[exclusive];
  if (!flag || schema[inclusive] === undefined) return;
  schema[exclusive] = schema[inclusive];
  delete schema[inclusive];
}

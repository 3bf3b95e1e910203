import { isDeepStrictEqual } from "node:util";
import { escapeForMessage, SchemaError } from "../errors.js";
import { WorkBudget } from "../limits.js";
import { isRawSchemaObject } from "../parse.js";
import type { Subschema } from "./subschema.js";

const DEFAULT_BASE_URI = "lorica://schema/";
const DATA_KEYWORDS = new Set(["enum", "const", "default", "examples", "example"]);
const SCHEMA_MAP_KEYWORDS = new Set([
  "properties",
  "patternProperties",
  "definitions",
  "$defs",
  "dependencies",
  "dependentSchemas",
]);
export const REFERENCE_KEYWORDS = ["$ref", "$dynamicRef", "$recursiveRef"] as const;

/** Resolves references within one schema document. It never fetches anything. */
export class ReferenceResolver {
  /** Subschemas by URI. A URI that has several different ones is ambiguous. */
  readonly #byUri = new Map<string, Subschema[]>();
  readonly #bases = new Map<unknown, string>();
  /** Counts the subschemas that declare each dynamic anchor. */
  readonly #dynamic = new Map<string, number>();
  readonly #found = new Map<string, readonly Subschema[]>();

  constructor(
    root: Subschema,
    readonly work: WorkBudget = new WorkBudget(),
  ) {
    this.#register(DEFAULT_BASE_URI, root);
    this.#index(root, DEFAULT_BASE_URI);
  }

  target(schema: Subschema, keyword: string): Subschema {
    const reference = schema.text(keyword) as string;
    const refuse = (reason: "malformed" | "unsupported", problem: string, hint?: string): SchemaError =>
      new SchemaError(reason, schema.location(keyword), `${problem}: ${escapeForMessage(reference)}`, hint);
    const [resource, fragment] =
      resolveUri(reference, this.#bases.get(schema.value) ?? DEFAULT_BASE_URI) ?? [];
    if (fragment === undefined) throw refuse("malformed", "is not a valid URI");
    if (!this.#byUri.has(resource as string))
      throw refuse("unsupported", "points outside the schema", "copy its target into $defs");
    let found = this.#find(resource as string, fragment);
    // Schema generators put an identifier on each subschema, but still use "#/" to mean the whole document.
    if (found.length === 0 && reference.startsWith("#/")) found = this.#find(DEFAULT_BASE_URI, fragment);
    if (found.length > 1) throw refuse("malformed", "points to two different schemas");
    if (keyword !== "$ref" && (this.#dynamic.get(fragment) ?? 0) > 1)
      throw refuse("unsupported", "has a target that depends on the dynamic scope");
    if (!found[0]) throw refuse("malformed", "points to nothing");
    return found[0];
  }

  /** Returns the subschemas at a URI. There are several only if they differ from each other. */
  #find(resource: string, fragment: string): readonly Subschema[] {
    const uri = `${resource}#${fragment}`;
    const known = this.#found.get(uri);
    if (known) return known;
    const isPointer = fragment === "" || fragment.startsWith("/");
    const starts = this.#byUri.get(isPointer ? resource : uri) ?? [];
    this.work.spend(starts.length * (20 + fragment.length));
    const all = isPointer ? starts.flatMap((start) => followPointer(start, fragment) ?? []) : starts;
    const found = all.filter(({ value }, at) => at === 0 || !isDeepStrictEqual(value, all[0]?.value));
    this.#found.set(uri, found);
    return found;
  }

  #register(uri: string, schema: Subschema): void {
    if (!this.#byUri.get(uri)?.push(schema)) this.#byUri.set(uri, [schema]);
  }

  #index(schema: Subschema, outerBase: string): void {
    const { $id, id, $anchor, $dynamicAnchor, $recursiveAnchor } = schema.keywords;
    const identifier = schema.dialect === 2013 ? (id ?? $id) : ($id ?? (schema.dialect ? undefined : id));
    const [base = outerBase, fragment] =
      (typeof identifier === "string" && resolveUri(identifier, outerBase)) || [];
    if (base !== outerBase) this.#register(base, schema);
    for (const anchor of new Set([fragment, $anchor, $dynamicAnchor]))
      if (anchor && typeof anchor === "string") this.#register(`${base}#${anchor}`, schema);
    const dynamic = $recursiveAnchor === true ? "" : $dynamicAnchor;
    if (typeof dynamic === "string") this.#dynamic.set(dynamic, (this.#dynamic.get(dynamic) ?? 0) + 1);
    // Drafts before 2019 ignore every keyword next to a $ref, including an identifier.
    const isIgnored = schema.has("$ref") && schema.isBefore(2019) && schema.path !== "#";
    // Draft 4 has no $id, so there it must not change the base URI of nested references.
    const innerBase = schema.dialect === 2013 && id === undefined && schema.path !== "#" ? outerBase : base;
    this.#bases.set(schema.value, isIgnored ? outerBase : innerBase);

    for (const [keyword, value] of Object.entries(schema.keywords)) {
      if (DATA_KEYWORDS.has(keyword) || typeof value !== "object" || value === null) continue;
      if (!SCHEMA_MAP_KEYWORDS.has(keyword) && isRawSchemaObject(value))
        this.#index(schema.below(value, keyword), innerBase);
      else {
        for (const [key, part] of Object.entries(value))
          if (isRawSchemaObject(part)) this.#index(schema.below(part, keyword, key), innerBase);
      }
    }
  }
}

function resolveUri(reference: string, base: string): [resource: string, fragment: string] | undefined {
  const [address = "", ...fragment] = reference.split("#");
  try {
    const escaped = fragment.join("#").replace(/%(?![0-9a-f]{2})/gi, "%25");
    return [address ? new URL(address, base).href : base, decodeURIComponent(escaped)];
  } catch {
    return undefined;
  }
}

function followPointer(start: Subschema, pointer: string): Subschema | undefined {
  let schema = start;
  for (const segment of pointer.split("/").slice(1)) {
    const key = segment.replaceAll("~1", "/").replaceAll("~0", "~");
    const { value } = schema;
    if (typeof value !== "object" || value === null || !Object.hasOwn(value, key)) return undefined;
    schema = schema.below(Reflect.get(value, key), key);
  }
  return schema;
}

import { isDeepStrictEqual } from "node:util";
import { Effort } from "../limits.js";
import { SchemaError, shown } from "../refusal.js";
import { isObject } from "../source.js";
import type { Subschema } from "./subschema.js";

const UNNAMED = "lorica://schema/";
const DATA = new Set(["enum", "const", "default", "examples", "example"]);
const BY_NAME = new Set([
  "properties",
  "patternProperties",
  "definitions",
  "$defs",
  "dependencies",
  "dependentSchemas",
]);
export const REFERENCE_KEYWORDS = ["$ref", "$dynamicRef", "$recursiveRef"] as const;

/** Resolves references within one schema document. It never fetches anything. */
export class References {
  /** Subschemas by URI. A URI that has several different ones is ambiguous. */
  readonly #named = new Map<string, Subschema[]>();
  readonly #bases = new Map<unknown, string>();
  /** Counts the subschemas that declare each dynamic anchor. */
  readonly #dynamic = new Map<string, number>();
  readonly #found = new Map<string, readonly Subschema[]>();

  constructor(
    root: Subschema,
    readonly effort: Effort = new Effort(),
  ) {
    this.#name(UNNAMED, root);
    this.#index(root, UNNAMED);
  }

  target(schema: Subschema, keyword: string): Subschema {
    const reference = schema.text(keyword) as string;
    const refuse = (reason: "malformed" | "unsupported", problem: string, hint?: string): SchemaError =>
      new SchemaError(reason, schema.place(keyword), `${problem}: ${shown(reference)}`, hint);
    const [resource, fragment] = locate(reference, this.#bases.get(schema.value) ?? UNNAMED) ?? [];
    if (fragment === undefined) throw refuse("malformed", "is no URI");
    if (!this.#named.has(resource as string))
      throw refuse("unsupported", "leads out of the schema", "copy what it names into $defs");
    let found = this.#find(resource as string, fragment);
    // Schema generators put an identifier on each subschema, but still use "#/" to mean the whole document.
    if (found.length === 0 && reference.startsWith("#/")) found = this.#find(UNNAMED, fragment);
    if (found.length > 1) throw refuse("malformed", "names two schemas");
    if (keyword !== "$ref" && (this.#dynamic.get(fragment) ?? 0) > 1)
      throw refuse("unsupported", "has a target that depends on the way there");
    if (!found[0]) throw refuse("malformed", "leads nowhere");
    return found[0];
  }

  /** Returns the subschemas at a URI. There are several only if they differ from each other. */
  #find(resource: string, fragment: string): readonly Subschema[] {
    const uri = `${resource}#${fragment}`;
    const known = this.#found.get(uri);
    if (known) return known;
    const isPointer = fragment === "" || fragment.startsWith("/");
    const starts = this.#named.get(isPointer ? resource : uri) ?? [];
    this.effort.spend(starts.length * (20 + fragment.length));
    const all = isPointer ? starts.flatMap((start) => follow(start, fragment) ?? []) : starts;
    const found = all.filter(({ value }, at) => at === 0 || !isDeepStrictEqual(value, all[0]?.value));
    this.#found.set(uri, found);
    return found;
  }

  #name(uri: string, schema: Subschema): void {
    if (!this.#named.get(uri)?.push(schema)) this.#named.set(uri, [schema]);
  }

  #index(schema: Subschema, outerBase: string): void {
    const { $id, id, $anchor, $dynamicAnchor, $recursiveAnchor } = schema.keywords;
    const identifier = schema.dialect === 2013 ? (id ?? $id) : ($id ?? (schema.dialect ? undefined : id));
    const [base = outerBase, fragment] =
      (typeof identifier === "string" && locate(identifier, outerBase)) || [];
    if (base !== outerBase) this.#name(base, schema);
    for (const anchor of new Set([fragment, $anchor, $dynamicAnchor]))
      if (anchor && typeof anchor === "string") this.#name(`${base}#${anchor}`, schema);
    const dynamic = $recursiveAnchor === true ? "" : $dynamicAnchor;
    if (typeof dynamic === "string") this.#dynamic.set(dynamic, (this.#dynamic.get(dynamic) ?? 0) + 1);
    // Drafts before 2019 ignore every keyword next to a $ref, including an identifier.
    const isIgnored = schema.has("$ref") && schema.isBefore(2019) && schema.path !== "#";
    // Draft 4 has no $id, so there it must not change the base URI of nested references.
    const innerBase = schema.dialect === 2013 && id === undefined && schema.path !== "#" ? outerBase : base;
    this.#bases.set(schema.value, isIgnored ? outerBase : innerBase);

    for (const [keyword, value] of Object.entries(schema.keywords)) {
      if (DATA.has(keyword) || typeof value !== "object" || value === null) continue;
      if (!BY_NAME.has(keyword) && isObject(value)) this.#index(schema.below(value, keyword), innerBase);
      else {
        for (const [key, part] of Object.entries(value))
          if (isObject(part)) this.#index(schema.below(part, keyword, key), innerBase);
      }
    }
  }
}

function locate(reference: string, base: string): [resource: string, fragment: string] | undefined {
  const [address = "", ...fragment] = reference.split("#");
  try {
    const escaped = fragment.join("#").replace(/%(?![0-9a-f]{2})/gi, "%25");
    return [address ? new URL(address, base).href : base, decodeURIComponent(escaped)];
  } catch {
    return undefined;
  }
}

function follow(start: Subschema, pointer: string): Subschema | undefined {
  let schema = start;
  for (const segment of pointer.split("/").slice(1)) {
    const key = segment.replaceAll("~1", "/").replaceAll("~0", "~");
    const { value } = schema;
    if (typeof value !== "object" || value === null || !Object.hasOwn(value, key)) return undefined;
    schema = schema.below(Reflect.get(value, key), key);
  }
  return schema;
}

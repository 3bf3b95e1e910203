import { isDeepStrictEqual } from "node:util";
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

/** Finds what a reference means, within the one document. Nothing is ever fetched. */
export class References {
  /** By URI. More than one is an ambiguity. */
  readonly #named = new Map<string, Subschema[]>();
  readonly #bases = new Map<unknown, string>();
  /** How many schemas offer themselves as the target of a dynamic reference, by anchor. */
  readonly #dynamic = new Map<string, number>();

  constructor(root: Subschema) {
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
    const isPointer = fragment === "" || fragment.startsWith("/");
    const [start, ...rivals] =
      this.#named.get(isPointer ? (resource as string) : `${resource}#${fragment}`) ?? [];
    if (rivals.some(({ value }) => !isDeepStrictEqual(value, start?.value)))
      throw refuse("malformed", "names two schemas");
    if (keyword !== "$ref" && (this.#dynamic.get(fragment) ?? 0) > 1)
      throw refuse("unsupported", "has a target that depends on the way there");
    const found = start && isPointer ? follow(start, fragment) : start;
    if (!found) throw refuse("malformed", "leads nowhere");
    return found;
  }

  #name(uri: string, schema: Subschema): void {
    if (!this.#named.get(uri)?.push(schema)) this.#named.set(uri, [schema]);
  }

  #index(schema: Subschema, outerBase: string): void {
    const { $id, id, $anchor, $dynamicAnchor, $recursiveAnchor } = schema.keywords;
    const identifier = $id ?? (schema.dialect === undefined || schema.dialect === 2013 ? id : undefined);
    const [base = outerBase, fragment] =
      (typeof identifier === "string" && locate(identifier, outerBase)) || [];
    if (base !== outerBase) this.#name(base, schema);
    for (const anchor of new Set([fragment, $anchor, $dynamicAnchor]))
      if (anchor && typeof anchor === "string") this.#name(`${base}#${anchor}`, schema);
    const dynamic = $recursiveAnchor === true ? "" : $dynamicAnchor;
    if (typeof dynamic === "string") this.#dynamic.set(dynamic, (this.#dynamic.get(dynamic) ?? 0) + 1);
    // Before 2019, all that stands beside a $ref is ignored, an identifier too.
    const isIgnored = schema.has("$ref") && schema.isBefore(2019) && schema.path !== "#";
    this.#bases.set(schema.value, isIgnored ? outerBase : base);

    for (const [keyword, value] of Object.entries(schema.keywords)) {
      if (DATA.has(keyword) || typeof value !== "object" || value === null) continue;
      if (!BY_NAME.has(keyword) && isObject(value)) this.#index(schema.below(value, keyword), base);
      else {
        for (const [key, part] of Object.entries(value))
          if (isObject(part)) this.#index(schema.below(part, keyword, key), base);
      }
    }
  }
}

function locate(reference: string, base: string): [resource: string, fragment: string] | undefined {
  const [address = "", ...fragment] = reference.split("#");
  try {
    return [address ? new URL(address, base).href : base, decodeURIComponent(fragment.join("#"))];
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

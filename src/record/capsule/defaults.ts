import { isObject, type Json, type JsonObject } from "./canonical.js";
import { CAPSULE, type Field, SEAL_KEYS, type SealedCapsule } from "./model.js";

/**
 * Copies any value into a well-typed record, replacing each missing or mistyped field with an empty value.
 * Readers can then use its fields without checks. The copy must not be hashed.
 */
export function withDefaults(record: unknown): SealedCapsule {
  const given = record as Json | undefined;
  const copy = coerce(given, CAPSULE) as JsonObject;
  for (const key of SEAL_KEYS) copy[key] = coerce(isObject(given) ? given[key] : undefined, { kind: "text" });
  return copy as unknown as SealedCapsule;
}

function coerce(value: Json | undefined, field: Field): Json {
  switch (field.kind) {
    case "section": {
      const given = isObject(value) ? value : {};
      const section: JsonObject = {};
      for (const key of field.keys) section[key] = coerce(given[key], field.fields[key] as Field);
      return section;
    }
    case "list":
      return Array.isArray(value) ? value.map((item) => coerce(item, field.of)) : [];
    case "object":
      return isObject(value) ? value : {};
    case "any":
      return value ?? null;
    case "boolean":
      return value === true;
    case "sequence":
    case "number":
    case "ratio":
      return typeof value === "number" && Number.isFinite(value) ? value : 0;
    default:
      return typeof value === "string" ? value : field.initial === null ? null : "";
  }
}

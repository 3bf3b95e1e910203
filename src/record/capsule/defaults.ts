import { isObject, type Json, type JsonObject } from "./canonical.js";
import { CAPSULE, type Field, SEAL_KEYS, type SealedCapsule } from "./model.js";

/** A copy of a record of any shape that has the type of one: each missing or mistyped part gets its default. */
export function withDefaults(record: unknown): SealedCapsule {
  const given = record as Json | undefined;
  const copy = conform(given, CAPSULE) as JsonObject;
  for (const key of SEAL_KEYS)
    copy[key] = conform(isObject(given) ? given[key] : undefined, { kind: "text" });
  return copy as unknown as SealedCapsule;
}

function conform(value: Json | undefined, field: Field): Json {
  switch (field.kind) {
    case "section": {
      const given = isObject(value) ? value : {};
      const section: JsonObject = {};
      for (const key of field.keys) section[key] = conform(given[key], field.fields[key] as Field);
      return section;
    }
    case "list":
      return Array.isArray(value) ? value.map((item) => conform(item, field.of)) : [];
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

import type { KeyDescription } from "./key-forms.js";
import { fullKey, isSettingKey, KEYS, keysIn, SECTIONS } from "./keys.js";
import { VARIABLE_NAME } from "./values.js";

export function jsonSchema(): object {
  return {
    $schema: "http://json-schema.org/draft-07/schema#",
    title: "Lorica constitution",
    ...sectionSchema(""),
  };
}

// Null is allowed throughout, because a key whose lines are all commented out is null in YAML.
function sectionSchema(section: string): object {
  if (keysIn(section).includes("*"))
    return { type: ["object", "null"], additionalProperties: sectionSchema(`${section}.*`) };
  const properties = keysIn(section).map((name) => {
    const key = fullKey(section, name);
    return [
      name,
      isSettingKey(key) ? keySchema(KEYS[key]) : { description: SECTIONS[key], ...sectionSchema(key) },
    ];
  });
  return {
    type: ["object", "null"],
    additionalProperties: false,
    properties: Object.fromEntries(properties),
  };
}

function keySchema({ form, description, value }: KeyDescription): object {
  if (form === "value") return { description, anyOf: [value, { type: "null" }] };
  if (form === "list") return { description, type: ["array", "null"], items: value };
  if (form === "documents") return { description, type: ["object", "null"], additionalProperties: value };
  const propertyNames = { pattern: VARIABLE_NAME.source };
  return { description, type: ["object", "null"], propertyNames, additionalProperties: value };
}

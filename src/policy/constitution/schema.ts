// The JSON Schema of a policy file, which `lorica policy schema` prints for editors.
import { KEYS, type KeyDefinition, type SectionDefinition, sectionEntries } from "./keys.js";

export function jsonSchema(): object {
  const topKeys = Object.entries(KEYS).filter(([, { section }]) => !section);
  return {
    $schema: "http://json-schema.org/draft-07/schema#",
    title: "Lorica constitution",
    ...objectSchema([
      ...topKeys.map(([name, key]): Property => [name, keySchema(key)]),
      ...sectionEntries().map(([name, section]): Property => [name, sectionSchema(section)]),
    ]),
  };
}

type Property = [name: string, schema: object];

// Null is allowed throughout, because a key whose lines are all commented out is null in YAML.
function objectSchema(properties: Property[]): object {
  return {
    type: ["object", "null"],
    additionalProperties: false,
    properties: Object.fromEntries(properties),
  };
}

function sectionSchema({ description, names, keys }: SectionDefinition): object {
  const values = objectSchema(
    Object.entries(keys).map(([field, key]) => [key.name ?? field, keySchema(key)]),
  );
  return { description, ...(names ? { type: ["object", "null"], additionalProperties: values } : values) };
}

function keySchema(key: KeyDefinition): object {
  const { form, schema, nameSchema } = key.type;
  const fallback = describeDefault(key);
  const description = fallback ? `${key.description} Default: ${fallback}.` : key.description;
  if (form === "value") return { description, anyOf: [schema, { type: "null" }] };
  if (form === "list") return { description, type: ["array", "null"], items: schema };
  return {
    description,
    type: ["object", "null"],
    ...(nameSchema && { propertyNames: nameSchema }),
    additionalProperties: schema,
  };
}

/** What applies when the key is left out, in Markdown. */
export function describeDefault(key: KeyDefinition): string | undefined {
  return key.default === undefined ? key.whenUnset : `\`${key.default}\``;
}

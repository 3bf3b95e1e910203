// Turns a loaded policy back into the shape of a policy file, for `policy show` and for drafting one.
import { isContainer } from "../../base/exact-json.js";
import type { PathFormatter } from "./key-types.js";
import { type SectionDefinition, sectionEntries } from "./keys.js";
import type { Constitution } from "./model.js";
import { defaultConstitution } from "./settings.js";

/** A constitution's settings, without the files that they came from. */
export type PolicyValues = Omit<Constitution, "sources">;
type Mapping = { [key: string]: unknown };

/** Returns the policy as a file would hold it, leaving out empty and default values. */
export function toPolicyDocument(policy: PolicyValues, formatPath: PathFormatter): Mapping {
  return withoutDefaults(formatPolicy(policy, formatPath), formatPolicy(defaultConstitution(), formatPath));
}

/** Whether `value` is a JSON object: not an array, null or an exact number. */
export function isJsonMapping(value: unknown): value is Mapping {
  return isContainer(value) && !Array.isArray(value);
}

function formatPolicy(policy: PolicyValues, formatPath: PathFormatter): Mapping {
  const formatValues = ({ keys }: SectionDefinition, values: Mapping): Mapping =>
    Object.fromEntries(
      Object.entries(keys).map(([field, { name = field, type }]) => [
        name,
        values[field] === undefined ? undefined : type.format(values[field], formatPath),
      ]),
    );
  const formatEntries = (section: SectionDefinition, entries: Mapping): Mapping =>
    Object.fromEntries(
      Object.entries(entries).map(([name, entry]) => [name, formatValues(section, entry as Mapping)]),
    );
  return Object.fromEntries(
    sectionEntries().map(([name, section]) => [
      name,
      (section.names ? formatEntries : formatValues)(section, policy[name]),
    ]),
  );
}

function withoutDefaults(mapping: Mapping, defaults: unknown): Mapping {
  const kept = Object.entries(mapping).flatMap(([key, given]) => {
    const byDefault = isJsonMapping(defaults) ? defaults[key] : undefined;
    // Schemas are left whole, because an empty list or object means something in JSON Schema.
    const value = isJsonMapping(given) && key !== "schemas" ? withoutDefaults(given, byDefault) : given;
    const isEmpty =
      value === undefined || (typeof value === "object" && Object.keys(value ?? {}).length === 0);
    return isEmpty || value === byDefault ? [] : [[key, value]];
  });
  return Object.fromEntries(kept);
}

// Builds a draft constitution: the defaults first, then each setting from the files and the flags, then the checks
// that involve several keys. A run without a policy file uses this too, so it must not import the YAML parser.
import { deepFreeze } from "./amend.js";
import { invalidPolicy, withLocation } from "./errors.js";
import {
  KEYS,
  SECTIONS,
  type SectionDefinition,
  type SectionName,
  type SettingKey,
  sectionEntries,
} from "./keys.js";
import type {
  Constitution,
  CredentialPolicy,
  DraftConstitution,
  PolicyFlags,
  PolicySetting,
} from "./model.js";

/** The name of a server or a credential. It has no double underscore, so `SERVER__TOOL` splits in only one way. */
const IDENTIFIER = /^(?=.{1,32}$)(?!lorica$)[a-z][a-z0-9]*(?:[_-][a-z0-9]+)*$/i;
const IDENTIFIERS_MAX = 32;
export const VENDOR_DEFAULTS: Record<"openai" | "anthropic" | "gemini", VendorDefaults> &
  Partial<Record<CredentialPolicy["kind"], VendorDefaults>> = {
  openai: { url: "https://api.openai.com/v1", key: "OPENAI_API_KEY" },
  anthropic: { url: "https://api.anthropic.com/", key: "ANTHROPIC_API_KEY" },
  gemini: { url: "https://generativelanguage.googleapis.com/", key: "GEMINI_API_KEY" },
};

type VendorDefaults = Pick<CredentialPolicy, "url" | "key">;
type Values = Record<string, unknown>;

/** The constitution that applies when there is no file and no flag. */
export function defaultConstitution(): Constitution {
  return deepFreeze(newDraft());
}

export function newDraft(): DraftConstitution {
  const sections = sectionEntries().map(([name, section]) => [
    name,
    section.names ? {} : initialValues(section),
  ]);
  return { ...Object.fromEntries(sections), sources: [] };
}

function initialValues({ keys }: SectionDefinition, entryName = ""): Values {
  const values: Values = {};
  for (const [field, key] of Object.entries(keys)) {
    if (key.default !== undefined) values[field] = key.type.merge(undefined, { value: key.default }, "/");
    else if (key.initial) values[field] = key.initial(entryName);
    else if (key.type.empty) values[field] = key.type.empty();
  }
  return values;
}

/** Checks one setting, and merges it into the draft. A relative path is resolved from `folder`. */
export function applySetting(draft: DraftConstitution, setting: PolicySetting, folder: string): void {
  const { section, field, type } = KEYS[setting.key];
  // A key at the top of the file is only checked. `readWithIncludes` follows the includes.
  const values = section ? valuesFor(draft, section, setting.name) : {};
  values[field] = type.merge(values[field], setting, folder);
}

/** The object that holds a section's values. In a section of named entries it is that entry, which is created if new. */
function valuesFor(draft: DraftConstitution, sectionName: SectionName, name = ""): Values {
  const section: SectionDefinition = SECTIONS[sectionName];
  const values: Values = draft[sectionName];
  if (!section.names) return values;
  if (Object.hasOwn(values, name)) return values[name] as Values;
  if (section.names === "identifiers") {
    if (!IDENTIFIER.test(name))
      throw invalidPolicy(
        `"${name}" cannot be a name here`,
        "use up to 32 letters, digits, and single dashes or underscores",
      );
    if (Object.keys(values).length === IDENTIFIERS_MAX)
      throw invalidPolicy(`this section holds at most ${IDENTIFIERS_MAX} names`);
  }
  const entry = initialValues(section, name);
  // Not an assignment, because the user chooses the name and it could be `__proto__`.
  Object.defineProperty(values, name, { value: entry, enumerable: true });
  return entry;
}

/** Applies flags as if they were a last file: they add to a list, and replace any other value. */
export function applyFlags(draft: DraftConstitution, flags: PolicyFlags, cwd: string): void {
  for (const { flag, ...setting } of flagSettings(flags))
    withLocation(flag, () => applySetting(draft, setting, cwd));
}

/** The policy flags that were given, each once, as the user types them. */
export function flagNames(flags: PolicyFlags): string[] {
  const given = flagSettings(flags).flatMap(({ flag, value }) => (value ? flag : []));
  return [...(flags.policy === undefined ? [] : ["--policy"]), ...new Set(given)];
}

function flagSettings(
  flags: Record<string, string | string[] | boolean | undefined>,
): (PolicySetting & { flag: string })[] {
  return Object.entries(KEYS).flatMap(([key, { flag, flagSets = "" }]) => {
    if (!flag) return [];
    const given = flags[flag.slice(2).replace(/-(.)/g, (_, letter: string) => letter.toUpperCase())] ?? false;
    const values = typeof given === "boolean" ? (given ? [flagSets] : []) : [given].flat();
    return values.map((value) => ({ flag, key: key as SettingKey, value }));
  });
}

/** Fills in the defaults and makes the checks that depend on several keys. Call it once every file has been read. */
export function completeConstitution({ servers, credentials, prices, budgets }: DraftConstitution): void {
  for (const [name, { command, url, key, read, write, hosts, environment }] of Object.entries(servers)) {
    if (command.length > 0 === (url !== undefined))
      throw invalidPolicy(`server ${name} needs either a command or a url`);
    if (!url && key)
      throw invalidPolicy(`server ${name} is local, and takes no key`, "name the variable under environment");
    if (url && [read, write, hosts, environment].some((grants) => grants.length > 0))
      throw invalidPolicy(
        `server ${name} is remote, so read, write, hosts and environment cannot apply to it`,
      );
  }
  for (const [name, route] of Object.entries(credentials)) {
    route.url ||= VENDOR_DEFAULTS[route.kind]?.url ?? "";
    route.key ||= VENDOR_DEFAULTS[route.kind]?.key ?? "";
    if (!route.url || !route.key)
      throw invalidPolicy(`credential ${name} needs a ${route.url ? "key" : "url"}`);
    if (route.user && route.header)
      throw invalidPolicy(`credential ${name} takes a user or a header, not both`);
    if (route.kind === "http" && route.allow.length === 0)
      throw invalidPolicy(
        `credential ${name} allows no request`,
        'list them, as in allow: ["GET /v1/items/*"]',
      );
  }
  for (const [model, { input, output }] of Object.entries(prices)) {
    if (input === undefined || output === undefined)
      throw invalidPolicy(`the price of ${model} needs input and output`);
  }
  const { cost, currency = "USD" } = budgets;
  if (cost !== undefined && currency !== "USD" && Object.keys(prices).length === 0)
    throw invalidPolicy(
      `budgets.cost in ${currency} needs prices, because the built-in ones are in USD`,
      'add them, as in prices: { "*": { input: 3, output: 15 } }',
    );
}

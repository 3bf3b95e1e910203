// The types of a loaded constitution. Its sections and fields are derived from the table in keys.ts.
import type { KeyType, WrittenValue } from "./key-types.js";
import type { PolicySections, SectionName, SettingKey } from "./keys.js";

export const POLICY_FILE_NAME = "lorica.yaml";

export const TOOL_NAME = /^[\w.:/-]{1,200}$/;

/** The name of the credential route that a host profile adds. A policy file cannot use this name. */
const PROFILE_ROUTE = "lorica";

/** Names a profile's route to one provider: the first has no suffix. A policy file cannot use these either. */
export function profileRouteName(provider: string | undefined): string {
  return provider === undefined ? PROFILE_ROUTE : `${PROFILE_ROUTE}--${provider}`;
}

export function isProfileRoute(name: string): boolean {
  return name.split("--")[0] === PROFILE_ROUTE;
}

/** Whether a credential route of this kind leads to a model's API. */
export function isModelKind(kind: string): boolean {
  return kind === "openai" || kind === "anthropic" || kind === "gemini";
}

/** A policy file as it was read. */
export interface PolicySource {
  /** The absolute path at which the file was found or named, with symbolic links not resolved. */
  path: string;
  realPath: string;
  text: string;
}

/** One value of a key, from a file or a flag. */
export interface PolicySetting extends WrittenValue {
  key: SettingKey;
}

export interface FileSetting extends PolicySetting {
  line: number;
}

/** `Value`, read-only at every depth. */
export type Frozen<Value> = Value extends object
  ? { readonly [Key in keyof Value]: Frozen<Value[Key]> }
  : Value;

type ValueOf<Key> = Key extends { type: KeyType<infer Value> } ? Value : never;
type AlwaysSet = { default: string } | { initial: unknown } | { type: { empty(): unknown } };

/** A section's values. A field is optional unless its key has a default or is a collection. */
type Fields<Keys> = {
  -readonly [Field in keyof Keys as Keys[Field] extends AlwaysSet ? Field : never]: ValueOf<Keys[Field]>;
} & {
  -readonly [Field in keyof Keys as Keys[Field] extends AlwaysSet ? never : Field]?: ValueOf<Keys[Field]>;
};

type SectionValues = {
  -readonly [Name in keyof PolicySections]: PolicySections[Name] extends { names: string }
    ? Record<string, Fields<PolicySections[Name]["keys"]>>
    : Fields<PolicySections[Name]["keys"]>;
};

/** A constitution that is still being loaded. Only the loaders in this folder see it. */
export interface DraftConstitution extends SectionValues {
  /** Every file that was read, the main one first. */
  sources: PolicySource[];
}

/** A loaded policy. It is deeply frozen; `amendPolicy` derives a changed one. */
export interface Constitution extends Frozen<DraftConstitution> {}

export type ToolPolicy = Constitution["tools"];
export type Budgets = Constitution["budgets"];
export type Price = Constitution["prices"][string];
export type ServerPolicy = Constitution["servers"][string];
export type CredentialPolicy = Constitution["credentials"][string];
export type ContainmentPolicy = Constitution["containment"];

type AnyKey = {
  [Name in SectionName]: PolicySections[Name]["keys"][keyof PolicySections[Name]["keys"]];
}[SectionName];
type CamelCase<Text> = Text extends `${infer Head}-${infer Tail}`
  ? `${Head}${Capitalize<CamelCase<Tail>>}`
  : Text & string;
type FlagValue<Key> = Key extends { flagSets: string }
  ? boolean
  : ValueOf<Key> extends unknown[]
    ? string[]
    : string;

/**
 * The policy flags as the command line parser gives them: `--allow-host` is `allowHost`, and so on for each `flag`
 * in the table. `policy` names the policy file.
 */
export type PolicyFlags = { policy?: string } & {
  [Key in AnyKey as Key extends { flag: `--${infer Name}` } ? CamelCase<Name> : never]?: FlagValue<Key>;
};

import { LoricaError } from "../../base/errors.js";

export const POLICY_NAME = "lorica.yaml";

export const TOOL_NAME = /^[\w.:/-]{1,200}$/;

/** The route that a profile adds. No constitution can use this name. */
export const PROFILE_ROUTE = "lorica";

export interface HostRule {
  /** `subdomains` covers the names under `host`, at any depth, and not `host` itself. */
  kind: "name" | "subdomains" | "address";
  /** Lower-case ASCII without a trailing dot, or an address in its shortest spelling without brackets. */
  host: string;
  /** Left out for every port. */
  port?: number;
}

export interface Source {
  /** Where the file was found or named: absolute, with symbolic links left as they are. */
  path: string;
  realPath: string;
  text: string;
}

/** Each list holds tool names, in which `*` stands for any characters. */
export interface DraftTools {
  allow: string[];
  ask: string[];
  deny: string[];
  readOnly: string[];
  /** Cedar, one text for each file. */
  rules: string[];
  schemas: Record<string, unknown>;
}

/** For one run. `cost` is in the currency of the prices. */
export interface Budgets {
  calls?: number;
  tokens?: number;
  cost?: number;
  timeMs?: number;
}

/** For a million tokens. */
export interface Price {
  input?: number;
  output?: number;
  cacheRead?: number;
  cacheWrite?: number;
}

/** An MCP server. It has a `command` or a `url`. */
export interface DraftServer {
  command: string[];
  read: string[];
  write: string[];
  hosts: HostRule[];
  /** The secret-looking variables that it gets. */
  environment: string[];
  url?: string;
  /** The variable that holds its bearer token. */
  key?: string;
}

export const CREDENTIAL_KINDS = ["openai", "anthropic", "git", "npm", "pypi", "http"] as const;

/** Whether a route of this kind leads to a model. */
export function isModelKind(kind: string): boolean {
  return kind === "openai" || kind === "anthropic";
}

export interface DraftCredential {
  kind: (typeof CREDENTIAL_KINDS)[number];
  url: string;
  /** The variable that holds the secret. */
  key: string;
  user?: string;
  header?: string;
  /** `path` may hold `*`. With none, the kind's usual ones apply. */
  allow: { method: string; path: string }[];
}

export interface DraftContainment {
  mode: "enforce" | "report";
  quietMs: number;
  terminateAfterMs: number;
  afterTermination: "release" | "never";
  heartbeatMs?: number;
  pleaMs: number;
  lease: boolean;
  declared: boolean;
  decoys: boolean;
  massFiles: number;
  expendable: string[];
}

/** `Value`, read-only at every depth. */
export type Frozen<Value> = Value extends object
  ? { readonly [Key in keyof Value]: Frozen<Value[Key]> }
  : Value;

/** A loaded policy. It is deeply frozen; `amendPolicy` derives a changed one. */
export type Constitution = Frozen<DraftConstitution>;
export type ToolPolicy = Constitution["tools"];
export type ServerPolicy = Constitution["servers"][string];
export type CredentialPolicy = Constitution["credentials"][string];
export type ContainmentPolicy = Constitution["containment"];

/** A constitution that is still being loaded. Only the loaders in this folder see it. */
export interface DraftConstitution {
  /** Paths are absolute and normal, with symbolic links left as they are. `deny` holds inside the others too, and may hold globs. */
  files: { read: string[]; write: string[]; deny: string[]; caches?: boolean; repository?: boolean };
  network: {
    allow: HostRule[];
    ask: HostRule[];
    essential: HostRule[];
    publish: { hostPort: number; port: number }[];
  };
  /** `allow` and `deny` hold names, in which `*` stands for any characters. */
  environment: { allow: string[]; deny: string[]; set: Record<string, string> };
  limits: { processes: number; memoryBytes?: number; timeMs?: number };
  tools: DraftTools;
  budgets: Budgets;
  prices: Record<string, Price>;
  servers: Record<string, DraftServer>;
  credentials: Record<string, DraftCredential>;
  approvals: { timeoutMs: number; webhook?: string; command: string[] };
  containment: DraftContainment;
  record: { retentionMs: number; prompts: boolean; reads: boolean };
  /** Every file that was read, the main one first. */
  sources: Source[];
}

/** The flags as typed. A list adds to the file's; a limit replaces the file's. */
export interface PolicyFlags {
  policy?: string;
  allowHost?: string[];
  allowRead?: string[];
  allowWrite?: string[];
  denyPath?: string[];
  allowCaches?: boolean;
  allowEnv?: string[];
  publish?: string[];
  maxProcesses?: string;
  maxMemory?: string;
  maxTime?: string;
  reportOnly?: boolean;
}

export type SandboxKey =
  | "version"
  | "include"
  | `files.${"read" | "write" | "deny" | "caches" | "repository"}`
  | `network.${"allow" | "ask" | "essential" | "publish"}`
  | `environment.${"allow" | "deny" | "set"}`
  | `limits.${"processes" | "memory" | "time"}`;

/** `*` stands for a name that the user chooses. */
export type WardenKey =
  | `tools.${"allow" | "ask" | "deny" | "read_only" | "rules" | "schemas"}`
  | `budgets.${"calls" | "tokens" | "cost" | "time"}`
  | `prices.*.${"input" | "output" | "cache_read" | "cache_write"}`
  | `servers.*.${"command" | "read" | "write" | "hosts" | "environment" | "url" | "key"}`
  | `credentials.*.${"kind" | "url" | "key" | "user" | "header" | "allow"}`
  | `approvals.${"timeout" | "webhook" | "command"}`
  | `containment.${"mode" | "quiet" | "terminate_after" | "after_termination" | "heartbeat" | "plea"}`
  | `containment.${"lease" | "declared" | "decoys" | "mass_files" | "expendable"}`
  | `record.${"retention" | "prompts" | "reads"}`;

export type SettingKey = SandboxKey | WardenKey;

/** One value as it was written, not yet checked. A list gives one for each item. */
export interface Setting {
  key: SettingKey;
  value: string;
  /** What `*` in the key stood for, or the value's own key in a mapping such as `environment.set`. */
  name?: string;
  /** Its place in a list. */
  index?: number;
}

/** Checks one value and adds it. A relative path starts at `folder`. */
export type Apply = (constitution: DraftConstitution, setting: Setting, folder: string) => void;

export interface FileSetting extends Setting {
  line: number;
}

export function invalid(message: string, hint?: string): LoricaError {
  return new LoricaError("POLICY_INVALID", message, hint);
}

/** Runs `check`, and says where the fault lies if it finds one. */
export function located<T>(where: string, check: () => T): T {
  try {
    return check();
  } catch (error) {
    if (!(error instanceof LoricaError)) throw error;
    throw new LoricaError(error.code, `${where}: ${error.message}`, error.hint, { cause: error });
  }
}

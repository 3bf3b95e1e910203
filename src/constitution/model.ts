import { LoricaError } from "../errors.js";

export const POLICY_NAME = "lorica.yaml";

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

export interface Constitution {
  /** Absolute and normal, with symbolic links left as they are. `deny` holds inside the others too. */
  files: { read: string[]; write: string[]; deny: string[] };
  network: { allow: HostRule[]; publish: { hostPort: number; port: number }[] };
  /** `allow` and `deny` hold names, in which `*` stands for any characters. */
  environment: { allow: string[]; deny: string[]; set: Record<string, string> };
  limits: { processes: number; memoryBytes?: number; timeMs?: number };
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
  allowEnv?: string[];
  publish?: string[];
  maxProcesses?: string;
  maxMemory?: string;
  maxTime?: string;
}

export type SettingKey =
  | "version"
  | "include"
  | `files.${"read" | "write" | "deny"}`
  | `network.${"allow" | "publish"}`
  | `environment.${"allow" | "deny" | "set"}`
  | `limits.${"processes" | "memory" | "time"}`;

/** One value as it was written, not yet checked. A list gives one for each item. */
export interface Setting {
  key: SettingKey;
  value: string;
  /** The value's own key, in a mapping such as `environment.set`. */
  name?: string;
}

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

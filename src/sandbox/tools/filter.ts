// Decides which of a user's settings may enter the sandbox. A value passes only if the toolchain table lists
// its key, or if it is a boolean. Logins are then removed from URLs, and a value that still looks secret is
// dropped.

import { containsSecret, isSecretName } from "../../base/secrets.js";
import { hasUrlCredentials, stripUrlCredentials } from "../../base/urls.js";
import { isTree, type Tree } from "./formats.js";
import type { ToolSettingsFile } from "./model.js";

export interface ToolSetting {
  readonly key: string;
  readonly value: string;
}

export interface FilteredSettings {
  readonly tree: Tree;
  /** Every string value in `tree`, with its key. */
  readonly settings: readonly ToolSetting[];
  /** Listed keys that were left out because their values look secret. */
  readonly withheld: readonly string[];
  /** True if the user's original file has a registry with a login in its URL. */
  readonly hadLogin: boolean;
}

interface FilterOptions {
  /** True if no agent can have written the file. Only then may it relocate folders. */
  readonly isTrusted: boolean;
  /** The upstream URLs of the credential routes that replace this tool's registry. */
  readonly routed: readonly string[];
}

/**
 * True for a harmless boolean setting. Keys that turn logins on, such as `always-auth`, are excluded, since
 * they would fail without the login.
 */
function isSwitch(key: string, value: unknown): boolean {
  return /^(?:true|false)$/i.test(String(value)) && /^[\w.-]+$/.test(key) && !isSecretName(key);
}

/** The keys of a file that may name a registry. */
export function registryKeys({
  defaultRegistry = [],
  otherRegistries = [],
  registriesIfUrl = [],
}: ToolSettingsFile): string[] {
  return [...defaultRegistry, ...otherRegistries, ...registriesIfUrl];
}

/** True if `key` matches one of the patterns, whose syntax model.ts describes. */
export function matchesKey(patterns: readonly string[] | undefined, key: string): boolean {
  if (!patterns?.length) return false;
  const sources = patterns.map((pattern) =>
    pattern.replaceAll(".", "\\.").replaceAll("*", ".*").replaceAll("?", "[^.]+"),
  );
  return new RegExp(`^(?:${sources.join("|")})$`, "i").test(key);
}

/** Drops from a list of URLs those that a credential route serves, so that the tool uses the route. */
export function withoutRouted(list: string, routed: readonly string[]): string {
  const base = (url: string): string => url.replace(/^[\w-]+=/, "").replace(/\/*$/, "/");
  const isRouted = (url: string): boolean => routed.some((upstream) => base(url).startsWith(base(upstream)));
  const urls = list.split(/\s+/);
  return urls.some(isRouted) ? urls.filter((url) => !isRouted(url)).join(" ") : list;
}

export function filterSettings(
  parsed: unknown,
  file: ToolSettingsFile,
  { isTrusted, routed }: FilterOptions,
): FilteredSettings {
  const { keys = [], defaultRegistry = [], otherRegistries = [], certificates = [], moves = {} } = file;
  const listed = [
    ...[...otherRegistries, ...certificates],
    ...(routed.length > 0 ? [] : defaultRegistry),
    ...(isTrusted ? Object.keys(moves) : []),
  ];
  const settings: ToolSetting[] = [];
  const withheld: string[] = [];
  const registries = registryKeys(file);
  let hadLogin = false;

  function isListed(key: string, value: unknown): boolean {
    if (matchesKey(listed, key)) return true;
    if (isSecretName(key.slice(key.lastIndexOf(".") + 1))) return false;
    return (
      matchesKey(keys, key) ||
      (matchesKey(file.registriesIfUrl, key) && /^https?:\/\/\S+$/.test(String(value)))
    );
  }

  function filterText(key: string, text: string): string | undefined {
    const value = withoutRouted(stripUrlCredentials(text), routed);
    if (value === "" && text !== "") return undefined;
    const keepsLogin = matchesKey(registries, key) && hasUrlCredentials(value);
    if (keepsLogin || containsSecret(value) || containsSecret(key) || (key + value).includes("\0")) {
      withheld.push(containsSecret(key) ? "a setting" : key);
      return undefined;
    }
    settings.push({ key, value });
    return value;
  }

  function filter(value: unknown, key: string): unknown {
    if (Array.isArray(value)) {
      const items = value.map((item) => filter(item, key)).filter((item) => item !== undefined);
      return items.length > 0 || (value.length === 0 && isListed(key, value)) ? items : undefined;
    }
    if (isTree(value)) {
      const entries = Object.entries(value)
        .map(([name, member]) => [name, filter(member, key ? `${key}.${name}` : name)] as const)
        .filter(([, member]) => member !== undefined);
      // The rest is of no use then.
      const lostUrl = "url" in value && !entries.some(([name]) => name === "url");
      return entries.length > 0 && !lostUrl ? Object.fromEntries(entries) : undefined;
    }
    hadLogin ||= typeof value === "string" && hasUrlCredentials(value) && matchesKey(registries, key);
    if (!isListed(key, value)) return !file.listedOnly && isSwitch(key, value) ? value : undefined;
    return typeof value === "string" ? filterText(key, value) : (value ?? undefined);
  }

  const tree = filter(parsed, "");
  return { tree: isTree(tree) ? tree : {}, settings, withheld, hadLogin };
}

// Reads one MCP server from an agent's settings. The agents spell the same few things differently, and no two
// spellings conflict, so one reader serves them all.
import { existsSync } from "node:fs";
import { homedir } from "node:os";
import { isAbsolute, resolve } from "node:path";
import { LoricaError } from "../../../base/errors.js";
import { containsSecret, findSecretsInCommand, isSecretName } from "../../../base/secrets.js";
import { isJsonMapping } from "../../../policy/constitution/document.js";
import { resolveUserPath } from "../../../sandbox/profile/setup/imports.js";
import type { RequestedServer } from "../../../sandbox/profile/setup/model.js";
import type { HostSettings } from "../coding/settings-file.js";

const SPELLINGS = {
  command: ["command", "cmd"],
  url: ["httpUrl", "url", "uri"],
  variables: ["env", "envs", "environment"],
  inherited: ["env_vars", "env_keys"],
  headers: ["headers", "http_headers"],
  only: ["enabled_tools", "includeTools", "available_tools", "tools"],
  never: ["disabled_tools", "excludeTools"],
} as const;
/** Each of these makes the agent run a command or sign in, which the gateway does not do. */
const UNSUPPORTED = ["headersHelper", "http_headers_helper", "oauth", "authProviderType"];
/** `${NAME}`, `${NAME:-DEFAULT}`, `{env:NAME}`, or `$NAME` as a word of its own. */
const REFERENCE = /\$\{(\w+)(?::-([^}]*))?\}|\{env:(\w+)\}|(?<!\S)\$([A-Z_][A-Z\d_]*)(?![^\s/])/g;
/** Every program gets these, so they are not kept from the agent because a server mentions them. */
const COMMON_VARIABLE = /^(?:HOME|PATH|PWD|USER|LOGNAME|SHELL|TERM|TZ|TMPDIR|LANG|LC_\w+|XDG_\w+)$/;
const PLAIN_HEADER = /^(?:accept|content-type|user-agent)$/i;
const RANDOM_LOOKING = /^(?=.*\d)(?=.*[A-Za-z])[\w+=-]{16,}$/;

export interface ServerEntry extends RequestedServer {
  /** The user's variables whose values the server gets. */
  readonly usedVariables: readonly string[];
  /** If this is not empty, the user has turned off every other tool. */
  readonly only: readonly string[];
  readonly never: readonly string[];
}

/** False for an entry that is not an MCP server, such as one of an agent's built-in extensions. */
export function isServerEntry(entry: unknown): entry is HostSettings {
  return isJsonMapping(entry) && [...SPELLINGS.command, ...SPELLINGS.url].some((key) => entry[key]);
}

/** `variable` looks up one of the user's variables. Throws if the gateway could not use this server. */
export function readServerEntry(
  name: string,
  entry: HostSettings,
  variable: (name: string) => string | undefined,
): ServerEntry {
  const field = (key: keyof typeof SPELLINGS): unknown =>
    SPELLINGS[key].map((spelling) => entry[spelling]).find((value) => value !== undefined);
  const used = new Map<string, string>();
  const read = (variableName: string): string | undefined => {
    const value = variable(variableName);
    if (value !== undefined && !COMMON_VARIABLE.test(variableName)) used.set(variableName, value);
    return value;
  };
  const missing = (variableName: string): never => {
    throw new LoricaError(
      "CREDENTIAL_MISSING",
      `server ${name} needs the variable ${variableName}, which is not set`,
      "set it where you start Lorica; the agent never sees it",
    );
  };
  const expand = (text: string, otherwise: (variableName: string, written: string) => string = missing) =>
    text.replace(REFERENCE, (written, braced, fallback, tagged, bare) => {
      const variableName: string = braced ?? tagged ?? bare;
      return read(variableName) ?? fallback ?? otherwise(variableName, written);
    });

  const unsupported =
    UNSUPPORTED.find((key) => entry[key]) ??
    (["sse", "ws"].includes(String(entry.type)) ? `the ${entry.type} transport` : undefined) ??
    (JSON.stringify(entry, (_, value) => (typeof value === "bigint" ? "" : value)).includes("{file:")
      ? "{file:...}"
      : undefined);
  if (unsupported)
    throw new LoricaError(
      "HOST_SETTINGS_UNUSABLE",
      `server ${name} uses ${unsupported}, which Lorica's gateway does not support`,
      "give it a command, or a Streamable HTTP URL with its token in a header",
    );

  const variables = Object.fromEntries([
    ...textsIn(field("inherited")).flatMap((each) => (read(each) === undefined ? [] : [[each, read(each)]])),
    ...pairsIn(field("variables")).map(([key, value]) => [key, expand(value)]),
  ]) as Record<string, string>;
  const headers = Object.fromEntries([
    ...pairsIn(field("headers")).map(([key, value]) => [key, expand(value)]),
    ...pairsIn(entry.env_http_headers).map(([key, each]) => [key, read(each) ?? missing(each)]),
    ...textsIn(entry.bearer_token_env_var).map((each) => [
      "authorization",
      `Bearer ${read(each) ?? missing(each)}`,
    ]),
  ]) as Record<string, string>;
  // A reference that remains in an argument may be meant for the server's own shell.
  const words = [...textsIn(field("command")), ...textsIn(entry.args)].map((word) =>
    word.replace(REFERENCE, (written, braced, _fallback, _tagged, bare) =>
      Object.hasOwn(variables, braced ?? bare ?? "") ? written : expand(written, () => written),
    ),
  );
  const [folder] = textsIn(entry.cwd).map((path) => resolveUserPath(expand(path), homedir()));
  const command = field("command") ? words.map((word) => withFullPath(word, folder)) : [];
  const [url] = command.length > 0 ? [] : textsIn(field("url")).map((text) => expand(text));
  return {
    command,
    variables,
    url,
    headers,
    secrets: findServerSecrets({ command, variables, url, headers }, used),
    usedVariables: [...used.keys()],
    only: textsIn(field("only")),
    never: textsIn(field("never")),
  };
}

/** A server starts in an empty folder, so a path that depends on `~` or on its own `cwd` is written in full. */
function withFullPath(word: string, folder: string | undefined): string {
  if (word.startsWith("~/")) return resolveUserPath(word, "/");
  return folder && /[./]/.test(word) && existsSync(resolve(folder, word)) ? resolve(folder, word) : word;
}

/**
 * The values to redact from what the server returns, and from the record. Whatever comes from the user's
 * variables counts, as under `servers.NAME.environment`.
 */
function findServerSecrets(
  { command, variables, url = "", headers }: Omit<RequestedServer, "secrets">,
  used: ReadonlyMap<string, string>,
): string[] {
  const inVariables = [...Object.entries(variables), ...used].flatMap(([key, value]) =>
    ((used.has(key) || isSecretName(key)) && !isAbsolute(value)) ||
    containsSecret(value) ||
    RANDOM_LOOKING.test(value)
      ? [value, ...findSecretsInCommand([value])]
      : [],
  );
  const inHeaders = Object.entries(headers).flatMap(([key, value]) =>
    PLAIN_HEADER.test(key) ? [] : value.replace(/^(?:bearer|basic|token) +/i, ""),
  );
  const inUrl = url.split(/[/?&=#]/).filter((part) => RANDOM_LOOKING.test(part));
  return [...new Set([...inVariables, ...inHeaders, ...inUrl, ...findSecretsInCommand([...command, url])])];
}

function textsIn(value: unknown): string[] {
  return [value]
    .flat()
    .flatMap((item) => (typeof item === "string" || typeof item === "number" ? String(item) : []));
}

function pairsIn(section: unknown): [string, string][] {
  return Object.entries(isJsonMapping(section) ? section : {}).map(([key, value]) => [key, String(value)]);
}

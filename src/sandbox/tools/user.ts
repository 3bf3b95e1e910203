// Reads how the user has set up their toolchains.

import { errorCode } from "../../base/errors.js";
import { readRealFile } from "../../base/files.js";
import { tryLstat } from "../../base/paths.js";
import { decodeText, normalizeText } from "../../base/text.js";
import { hasUrlCredentials, stripUrlCredentials } from "../../base/urls.js";
import type { UserRegistry } from "../../policy/constitution/propose.js";
import { type FilteredSettings, filterSettings, matchesKey, registryKeys } from "./filter.js";
import { CODECS } from "./formats.js";
import { type Environment, Locations } from "./locations.js";
import type { Toolchain, ToolSettingsFile } from "./model.js";
import { TOOLCHAINS } from "./table.js";

/** Every setting that relocates a location, in order of precedence. */
const MOVES = TOOLCHAINS.flatMap((toolchain) =>
  (toolchain.settings ?? []).flatMap((file) =>
    Object.entries(file.moves ?? {}).map(([key, location]) => ({ toolchain, file, key, location })),
  ),
);

interface UserContext {
  /** The filtered environment that the command gets. */
  readonly environment: Environment;
  /** The user's unfiltered environment, which may contain logins. */
  readonly outside: Environment;
  readonly workspace: string | undefined;
  /** The toolchains that were found on PATH, which the caller has checked. */
  readonly onPath: readonly string[];
  /** The credential routes. */
  readonly routes: readonly { readonly kind: string; readonly url: string }[];
  /** If false, the user's settings files are treated as empty. */
  readonly readsSettings: boolean;
  /** True if an agent can write to this real path now, or could in an earlier run. */
  isExposed(path: string): boolean;
  /** True if nothing may be copied or shown from this real path. */
  isDenied(path: string): boolean;
}

/** One of the user's settings files, after filtering. */
export interface UserFile extends FilteredSettings {
  readonly path: string;
  /** False if the file was denied or invalid. It is then treated as empty. */
  readonly wasRead: boolean;
  /** True if no agent can have written the file. Only then may it widen what a run sees. */
  readonly isTrusted: boolean;
  /** Why the file could not be read. This never quotes its content. */
  readonly error?: string;
}

export class UserTools {
  readonly locations: Locations;
  readonly #files = new Map<ToolSettingsFile, UserFile[]>();

  constructor(readonly context: UserContext) {
    const { environment, workspace, onPath } = context;
    this.locations = new Locations(environment, workspace, onPath, (name) => this.#configured(name));
  }

  realPath(path: string): string {
    return this.locations.trace(path).real;
  }

  /** True if `path` passes through no link that an agent could have made. */
  isDirect(path: string): boolean {
    return !this.locations.trace(path).links.some((link) => this.context.isExposed(link.path));
  }

  /** The upstream URLs of the credential routes that replace a toolchain's registry. */
  routed({ route }: Toolchain): string[] {
    return this.context.routes.filter(({ kind }) => kind === route).map(({ url }) => url);
  }

  /** Reads the user's files that match this description, keeping only what may enter the sandbox. */
  files(toolchain: Toolchain, file: ToolSettingsFile): UserFile[] {
    const files =
      this.#files.get(file) ??
      [...new Set(file.paths.flatMap((template) => this.locations.existing(template)))].flatMap(
        (path) => this.#read(path, toolchain, file) ?? [],
      );
    this.#files.set(file, files);
    return files;
  }

  /** The registries that the user's variables and trusted files name. */
  registries(): UserRegistry[] {
    return TOOLCHAINS.flatMap((toolchain) => {
      const { manifests = [], registryVariables: variables, settings = [] } = toolchain;
      const inVariables = [...(variables?.default ?? []), ...(variables?.other ?? [])].map((name) => ({
        value: stripUrlCredentials(this.context.environment[name] ?? ""),
        origin: name,
        isDefault: variables?.default.includes(name) ?? false,
      }));
      const inFiles = settings.flatMap((file) =>
        this.files(toolchain, file).flatMap(({ path, isTrusted, settings }) =>
          settings.flatMap(({ key, value }) => {
            const isDefault = matchesKey(file.defaultRegistry, key);
            return isTrusted && matchesKey(registryKeys(file), key) ? { value, origin: path, isDefault } : [];
          }),
        ),
      );
      return [...inVariables, ...inFiles].flatMap(({ value, ...rest }) =>
        (value.match(/https?:\/\/[^\s,|]+/g) ?? []).map((url) => ({ url, manifests, ...rest })),
      );
    });
  }

  /**
   * Returns the file or variable which suggests that the user's caches for a toolchain contain a login, if
   * any.
   */
  loginInCaches(toolchain: Toolchain): string | undefined {
    const { recordsLogins } = toolchain;
    if (!recordsLogins) return undefined;
    // Yarn also uses npm's settings.
    const sources = toolchain.route ? TOOLCHAINS.filter(({ name }) => name === toolchain.route) : [];
    return (
      [toolchain, ...sources].map((source) => this.#loginInSettings(source)).find(Boolean) ??
      recordsLogins.indexes
        ?.flatMap((template) => this.locations.existing(template))
        .find((path) => mayHoldLogin(this.realPath(path)))
    );
  }

  #loginInSettings(toolchain: Toolchain): string | undefined {
    const { registryVariables, settings = [] } = toolchain;
    return (
      registryVariables?.default.find((name) => hasUrlCredentials(this.context.outside[name] ?? "")) ??
      settings.flatMap((file) => this.files(toolchain, file)).find(({ hadLogin }) => hadLogin)?.path
    );
  }

  #configured(name: string): string | undefined {
    for (const { toolchain, file, key, location } of MOVES) {
      if (location !== name) continue;
      const settings = this.files(toolchain, file).flatMap(({ settings }) => settings);
      const found = settings.find((setting) => setting.key === key);
      if (found) return found.value;
    }
    return undefined;
  }

  #read(path: string, toolchain: Toolchain, file: ToolSettingsFile): UserFile | undefined {
    const real = this.realPath(path);
    const { readsSettings, isDenied, isExposed } = this.context;
    if (!tryLstat(real)?.isFile()) return undefined;
    const nothing = {
      path,
      wasRead: false,
      isTrusted: false,
      tree: {},
      settings: [],
      withheld: [],
      hadLogin: false,
    };
    if (!readsSettings || isDenied(real) || isDenied(path)) return nothing;
    if (!this.isDirect(path))
      return { ...nothing, error: "it is behind a link that an agent could have made" };
    const conditions = { isTrusted: !isExposed(real), routed: this.routed(toolchain) };
    try {
      const parsed = CODECS[file.format].parse(readSettingsText(real));
      return {
        path,
        wasRead: true,
        isTrusted: conditions.isTrusted,
        ...filterSettings(parsed, file, conditions),
      };
    } catch (error) {
      return { ...nothing, error: describe(error, file) };
    }
  }
}

function mayHoldLogin(real: string): boolean {
  try {
    const text = readRealFile(real).toString("latin1");
    return stripUrlCredentials(text) !== text;
  } catch {
    return true;
  }
}

/** Reads the small file at a real path, without a byte order mark and with Unix line endings. */
export function readSettingsText(real: string): string {
  return normalizeText(decodeText(readRealFile(real)));
}

/**
 * Describes a read error without the parser's own message, which may quote a line that contains a password.
 */
function describe(error: unknown, { format }: ToolSettingsFile): string {
  if (error instanceof RangeError) return error.message;
  if (errorCode(error) === "EACCES") return "you may not read it";
  if (errorCode(error) === "MODULE_NOT_FOUND") throw error;
  const line = /\bline (\d+)/.exec(String(error))?.[1] ?? (error as { line?: number }).line;
  return `it is not valid ${format}${line ? ` (line ${line})` : ""}`;
}

/**
 * True if a host is a toolchain's default registry, or the host of one of the `configured` URLs. `port` is
 * undefined for a DNS lookup.
 */
export function isRegistry(host: string, port: number | undefined, configured: readonly string[]): boolean {
  const name = (text: string): string => (text === "localhost" ? "127.0.0.1" : text.replace(/^\[|\]$/g, ""));
  return (
    TOOLCHAINS.some(({ registries }) => registries?.includes(host)) ||
    configured
      .filter((url) => URL.canParse(url))
      .map((url) => new URL(url))
      .some(
        (url) =>
          name(url.hostname) === name(host) &&
          (port === undefined || port === Number(url.port || (url.protocol === "http:" ? 80 : 443))),
      )
  );
}

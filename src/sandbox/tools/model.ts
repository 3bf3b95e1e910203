// The types of the toolchain table (table.ts). Its paths are templates:
//   ~        the home folder
//   $NAME    an environment variable; the template does not apply if it is unset
//   {NAME}   a location that the table defines, or one that locations.ts computes
//   *        any characters within one name; such a template only matches what exists
//   @        at the start, each of the `installations`, and each toolchain folder found through PATH

export type ToolSettingsFormat =
  "npmrc" | "yarnrc" | "configparser" | "env" | "line" | "properties" | "toml" | "yaml" | "xml";

/**
 * A file or folder that the user can relocate. Its path comes from the environment variable of the same name,
 * or else a setting that `moves` it, or else the first default that applies. A name that contains a dot has
 * no variable.
 */
export interface Location {
  readonly defaults: readonly string[];
  /** Other variables that relocate it. */
  readonly aliases?: readonly string[];
  /** Tried before the defaults, and used only if they exist. */
  readonly existing?: readonly string[];
}

/**
 * Describes a tool's settings file, and which of its keys are copied into the sandbox. A key is the dotted
 * path to a value, and is not case-sensitive. In a list of keys, `*` matches any characters and `?` matches
 * one component.
 */
export interface ToolSettingsFile {
  readonly paths: readonly string[];
  readonly format: ToolSettingsFormat;
  /** Keys that are copied. So are the keys in the fields below, and any other key with a boolean value. */
  readonly keys?: readonly string[];
  /** If set, unlisted keys with boolean values are not copied. */
  readonly listedOnly?: boolean;
  /** Keys that name a registry in place of the default one. */
  readonly defaultRegistry?: readonly string[];
  /** Keys that name an additional registry. */
  readonly otherRegistries?: readonly string[];
  /** Keys that name an additional registry if their value is a URL. Any other value is not copied. */
  readonly registriesIfUrl?: readonly string[];
  /** Keys that name a file of certificates. */
  readonly certificates?: readonly string[];
  /** Maps each key to the location that it relocates. */
  readonly moves?: Readonly<Record<string, string>>;
  /** Top-level keys that are always set inside the sandbox, each to the path of the named location. */
  readonly pins?: Readonly<Record<string, string>>;
  /** Top-level boolean keys that are always set inside the sandbox. */
  readonly sets?: Readonly<Record<string, boolean>>;
}

export interface Toolchain {
  readonly name: string;
  /** Project files whose presence means that the tool will use the registries in the user's settings. */
  readonly manifests?: readonly string[];
  readonly locations?: Readonly<Record<string, Location>>;
  /** Folders that the tool writes its state to. They start empty and are discarded after the run. */
  readonly state?: readonly string[];
  /** The user's interpreters and programs. What a run writes there is discarded afterwards. */
  readonly programs?: readonly string[];
  /** The top folders of interpreters and environments among the programs. Each may have its own settings. */
  readonly installations?: readonly string[];
  /**
   * Folders of programs that the tool downloads by itself, keyed by the name under which the agent's copy is
   * stored. The user's downloads are visible beneath the agent's, through an overlay.
   */
  readonly downloads?: Readonly<Record<string, string>>;
  /** Like `downloads`, but the user's files are visible only with `files.caches`. */
  readonly caches?: Readonly<Record<string, string>>;
  /** Like `caches`, but the user's files are never visible. */
  readonly ownCaches?: Readonly<Record<string, string>>;
  /** Folders within a cache that may contain secrets. They are replaced by empty ones. */
  readonly masked?: readonly string[];
  /**
   * Files among the programs and caches that may contain a URL with a login. They are shown without the
   * login.
   */
  readonly scrubbed?: readonly string[];
  /**
   * Like `scrubbed`, but for scripts and similar files, in which any other value that looks secret is
   * replaced too.
   */
  readonly redacted?: readonly string[];
  /**
   * Set if the tool's caches record URLs with their logins, in places that cannot be scrubbed. The user's
   * caches then stay hidden if one of the tool's registries has a login in its URL, or if one of the
   * `indexes` contains such a URL.
   */
  readonly recordsLogins?: { readonly indexes?: readonly string[] };
  /** Links to create, with their targets. */
  readonly links?: Readonly<Record<string, string>>;
  /** Files to create, with their content. */
  readonly files?: Readonly<Record<string, string>>;
  /**
   * Variables to set inside, unless the user has set them. Most turn off an update check, which would be
   * refused.
   */
  readonly variables?: Readonly<Record<string, string>>;
  /** If two files set the same key, the earlier one takes precedence. */
  readonly settings?: readonly ToolSettingsFile[];
  /** Variables that replace the default registry, and variables that add another. */
  readonly registryVariables?: { readonly default: readonly string[]; readonly other?: readonly string[] };
  /** The hosts that the tool contacts by default. */
  readonly registries?: readonly string[];
  /** The kind of credential route that replaces its registry. */
  readonly route?: "npm" | "pypi";
}

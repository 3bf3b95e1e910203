// The shape of the table of toolchains. Its paths are templates:
//   ~        the home folder
//   $NAME    an environment variable; the template does not apply if it is unset
//   {NAME}   a location that the table defines, or one that locations.ts works out
//   *        any characters within one name; such a template only matches what exists
//   @        at the start, each of the `installations`, and each folder that PATH brings in

export type Format =
  "npmrc" | "yarnrc" | "configparser" | "env" | "line" | "properties" | "toml" | "yaml" | "xml";

/**
 * A file or folder that the user can move. The environment variable of the same name comes first, then a setting that
 * `moves` it, then the first default that applies. A name with a dot in it is no variable.
 */
export interface Location {
  readonly defaults: readonly string[];
  /** Other variables that move it. */
  readonly aliases?: readonly string[];
  /** Tried before the defaults, and used only if they exist. */
  readonly existing?: readonly string[];
}

/**
 * A key is the path to a value, joined with dots, in any case. In a list of keys, `*` stands for any characters, and `?`
 * for one name.
 */
export interface SettingsFile {
  readonly paths: readonly string[];
  readonly format: Format;
  /** Keys that are carried in. So are the keys below, and any other key whose value is true or false. */
  readonly keys?: readonly string[];
  /** Leaves out those other keys too. */
  readonly listedOnly?: boolean;
  /** Keys that name a registry in place of the default one. */
  readonly defaultRegistry?: readonly string[];
  /** Keys that name a further registry. */
  readonly otherRegistries?: readonly string[];
  /** Keys that name a further registry if their value is a URL. Any other value stays outside. */
  readonly registriesIfUrl?: readonly string[];
  /** Keys that name a file of certificates. */
  readonly certificates?: readonly string[];
  /** For each key, the location that it moves. */
  readonly moves?: Readonly<Record<string, string>>;
  /** Top-level keys that are always set inside, each to a location. */
  readonly pins?: Readonly<Record<string, string>>;
  /** Top-level switches that are always set inside. */
  readonly sets?: Readonly<Record<string, boolean>>;
}

export interface Toolchain {
  readonly name: string;
  /** The files of a project for which the tool uses the registries in the user's settings. */
  readonly manifests?: readonly string[];
  readonly locations?: Readonly<Record<string, Location>>;
  /** Folders that the tool writes its state to. They start empty and end with the run. */
  readonly state?: readonly string[];
  /** The user's interpreters and programs. What a run writes there ends with the run. */
  readonly programs?: readonly string[];
  /** Among the programs, the top folders of interpreters and environments. Each may hold settings of its own. */
  readonly installations?: readonly string[];
  /** Programs that the tool fetches by itself, by the name under which the agent's are kept. The user's show beneath. */
  readonly downloads?: Readonly<Record<string, string>>;
  /** Like downloads, but the user's show only with `files.caches`. */
  readonly caches?: Readonly<Record<string, string>>;
  /** Like caches, but the user's never show. */
  readonly ownCaches?: Readonly<Record<string, string>>;
  /** Folders within a cache that may hold secrets. The user's never show. */
  readonly masked?: readonly string[];
  /** Files among the programs and caches that may hold a URL with a login. They show without it. */
  readonly scrubbed?: readonly string[];
  /** Like those, but scripts or the like, in which any other value that looks secret is replaced too. */
  readonly redacted?: readonly string[];
  /**
   * Set if the caches record URLs with their logins where no copy can stand in. The user's then stay hidden if one of
   * the tool's registries has a login in its URL, or if one of the `indexes` holds such a URL.
   */
  readonly recordsLogins?: { readonly indexes?: readonly string[] };
  /** Links to make, with their targets. */
  readonly links?: Readonly<Record<string, string>>;
  /** Files to make, with their content. */
  readonly files?: Readonly<Record<string, string>>;
  /** Set inside, unless the user has set them. Most turn off a check for updates, which would be a refusal. */
  readonly variables?: Readonly<Record<string, string>>;
  /** Where two files set one key, the earlier one counts. */
  readonly settings?: readonly SettingsFile[];
  /** Variables that name a registry in place of the default one, and those that name a further one. */
  readonly registryVariables?: { readonly default: readonly string[]; readonly other?: readonly string[] };
  /** The hosts that the tool contacts by default. */
  readonly registries?: readonly string[];
  /** The kind of credential route that takes the place of its registry. */
  readonly route?: "npm" | "pypi";
}

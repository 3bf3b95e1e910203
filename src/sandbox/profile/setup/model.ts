/** The parts of a user's set-up that are stored outside the entries which a profile shows. */
export interface UserSetup {
  readonly instructions: {
    /** The user's own instruction files, or folders of them. */
    readonly user: readonly string[];
    /** The names of a project's instruction files, or folders of them. */
    readonly project: readonly string[];
    /** True if the host also looks for those names in every folder above the workspace. */
    readonly inParents: boolean;
    /** True if an instruction file can import another with `@PATH`. */
    readonly hasImports: boolean;
    /** Further instruction files, or folders of them, that the user's settings name. */
    readonly named: readonly NamedPath[];
  };
  readonly plugins: readonly PluginPath[];
  /** The folder in which the host keeps its own notes on this project. It must be in a kept folder. */
  readonly memory: string | undefined;
  /** Patterns of the real, read-only paths that the host routinely tries to change or only to remove. */
  readonly upkeep: Readonly<Record<"changes" | "removals", readonly string[]>>;
}

/** A path that a settings file names. It is trusted only as far as that file is. */
export interface NamedPath {
  readonly path: string;
  readonly namedIn: string;
}

/** A plugin, or a marketplace of plugins, that the host loads from where the user keeps it. */
export interface PluginPath extends NamedPath {
  /** For a marketplace, the JSON file in it that lists its plugins, as `plugins[].source`. */
  readonly catalogue?: string | undefined;
}

/** A server from the host's own settings. Unlike the constitution, this holds secrets and is never stored. */
export interface RequestedServer {
  readonly command: readonly string[];
  readonly variables: Readonly<Record<string, string>>;
  readonly url: string | undefined;
  readonly headers: Readonly<Record<string, string>>;
  readonly secrets: readonly string[];
}

// Where each toolchain keeps its files on Linux. This is data only; model.ts explains the fields.
import type { Location, Toolchain, ToolSettingsFile } from "./model.js";

const at = (...defaults: string[]): Location => ({ defaults });
const words = (text: string): string[] => text.trim().split(/\s+/);

const NPM = ["registry.npmjs.org"];
const PYPI = ["pypi.org", "files.pythonhosted.org"];
const MAVEN_CENTRAL = ["repo.maven.apache.org", "repo1.maven.org"];

const NPMRC: Omit<ToolSettingsFile, "paths"> = {
  format: "npmrc",
  defaultRegistry: ["registry"],
  otherRegistries: ["@*:registry", "disturl", "*_mirror", "*-mirror", "node-mirror:*", "*_binary_host"],
  certificates: ["cafile"],
  keys: words(`ca before min-release-age* minimum-release-age* save-prefix tag omit include install-strategy loglevel
    lockfile-version replace-registry-host audit-level fetch-* maxsockets network-concurrency init-* init.* node-linker
    package-import-method *hoist-pattern resolution-mode trust-policy* virtual-store-dir-max-length`),
};

const PIP_CONF: Omit<ToolSettingsFile, "paths"> = {
  format: "configparser",
  defaultRegistry: ["*.index-url"],
  otherRegistries: ["*.extra-index-url", "*.find-links", "*.index"],
  certificates: ["*.cert"],
  keys: words(`*.trusted-host *.timeout *.default-timeout *.retries *.no-binary *.only-binary *.progress-bar *.format
    *.root-user-action *.upgrade-strategy *.uploaded-prior-to *.no-index *.pre *.user *.require-* *.no-cache-dir
    *.break-system-packages *.disable-pip-version-check`),
};

const CONDARC: Omit<ToolSettingsFile, "paths"> = {
  format: "yaml",
  defaultRegistry: ["channel_alias", "default_channels"],
  otherRegistries: ["channels", "custom_channels.*", "custom_multichannels.*", "mirrored_channels.*"],
  certificates: ["ssl_verify"],
  keys: words(`channel_priority solver subdir pinned_packages create_default_packages allowlist_channels
    denylist_channels repodata_fns local_repodata_ttl remote_*`),
};

const MAVEN_SETTINGS: Omit<ToolSettingsFile, "paths"> = {
  format: "xml",
  listedOnly: true,
  defaultRegistry: ["settings.mirrors.mirror.url"],
  otherRegistries: ["settings.profiles.profile.*repositories.*repository.url"],
  keys: [
    ...["offline", "interactiveMode", "pluginGroups.pluginGroup", "activeProfiles.activeProfile"],
    ...["id", "name", "mirrorOf", "layout", "mirrorOfLayouts", "blocked"].map(
      (key) => `mirrors.mirror.${key}`,
    ),
    ...["id", "activation.*", "properties.maven.compiler.*"].map((key) => `profiles.profile.${key}`),
    ...["id", "name", "layout", "releases.*", "snapshots.*"].map(
      (key) => `profiles.profile.*repositories.*repository.${key}`,
    ),
  ].map((key) => `settings.${key}`),
};

const CONDA_ROOTS = ["{conda.root}", "{MAMBA_ROOT_PREFIX}"];
const YARN_GLOBALS = ["{XDG_CONFIG_HOME}", "{XDG_DATA_HOME}"].map(
  (base) => `${base}/yarn/global/node_modules`,
);

export const TOOLCHAINS: readonly Toolchain[] = [
  {
    name: "XDG folders",
    locations: {
      XDG_CACHE_HOME: at("~/.cache"),
      XDG_CONFIG_HOME: at("~/.config"),
      XDG_DATA_HOME: at("~/.local/share"),
      XDG_STATE_HOME: at("~/.local/state"),
    },
    state: ["{XDG_CONFIG_HOME}", "{XDG_DATA_HOME}", "{XDG_STATE_HOME}"],
    ownCaches: { xdg: "{XDG_CACHE_HOME}", "dot-cache": "~/.cache" },
  },

  {
    name: "npm",
    manifests: words("package.json package-lock.json npm-shrinkwrap.json pnpm-lock.yaml yarn.lock bun.lock*"),
    locations: {
      npm_config_cache: { defaults: ["~/.npm"], aliases: ["NPM_CONFIG_CACHE"] },
      npm_config_userconfig: { defaults: ["~/.npmrc"], aliases: ["NPM_CONFIG_USERCONFIG"] },
      npm_config_prefix: { defaults: [], aliases: ["NPM_CONFIG_PREFIX"] },
    },
    state: ["{npm_config_prefix}"],
    programs: ["{npm_config_prefix}/bin", "{npm_config_prefix}/lib/node_modules"],
    caches: { npm: "{npm_config_cache}" },
    masked: ["{npm_config_cache}/_logs"],
    recordsLogins: {},
    variables: { npm_config_update_notifier: "false" },
    settings: [
      {
        ...NPMRC,
        paths: ["{npm_config_userconfig}"],
        moves: {
          cache: "npm_config_cache",
          prefix: "npm_config_prefix",
          "store-dir": "pnpm_config_store_dir",
        },
      },
      { ...NPMRC, paths: ["{npm_config_prefix}/etc/npmrc", "{node.prefix}/etc/npmrc", "@/etc/npmrc"] },
    ],
    registryVariables: { default: ["npm_config_registry", "NPM_CONFIG_REGISTRY"] },
    registries: NPM,
    route: "npm",
  },
  {
    name: "pnpm",
    manifests: ["package.json", "pnpm-lock.yaml"],
    locations: {
      PNPM_HOME: at("{XDG_DATA_HOME}/pnpm"),
      pnpm_config_store_dir: {
        defaults: ["{project.disk}/.pnpm-store", "{PNPM_HOME}/store"],
        aliases: ["npm_config_store_dir", "PNPM_CONFIG_STORE_DIR", "NPM_CONFIG_STORE_DIR"],
      },
    },
    state: ["{PNPM_HOME}"],
    programs: ["{PNPM_HOME}/global", "{PNPM_HOME}/nodejs"],
    downloads: { "pnpm/tools": "{PNPM_HOME}/.tools", "pnpm/managers": "{PNPM_HOME}/package-manager-store" },
    caches: {
      "pnpm/store": "{pnpm_config_store_dir}",
      "pnpm/home-store": "{PNPM_HOME}/store", // PNPM_HOME is on PATH, so an old store there would be visible.
      "pnpm/cache": "{XDG_CACHE_HOME}/pnpm",
    },
    scrubbed: ["*", "*/*"].flatMap((folder) =>
      words("package.json pnpm-lock.yaml node_modules/.modules.yaml node_modules/.pnpm/lock.yaml").map(
        (name) => `{PNPM_HOME}/global/${folder}/${name}`,
      ),
    ),
    variables: { pnpm_config_update_notifier: "false" },
    // Inside, the project and the store are on different mounts, so pnpm would pick another store unless
    // told.
    settings: [
      {
        ...NPMRC,
        paths: ["{XDG_CONFIG_HOME}/pnpm/rc"],
        moves: { "store-dir": "pnpm_config_store_dir" },
        pins: { "store-dir": "pnpm_config_store_dir" },
      },
      { ...NPMRC, paths: ["{XDG_CONFIG_HOME}/pnpm/auth.ini"] },
      {
        paths: ["{XDG_CONFIG_HOME}/pnpm/config.yaml"],
        format: "yaml",
        defaultRegistry: ["registry", "registries.default"],
        otherRegistries: ["registries.@*"],
        certificates: ["cafile"],
        keys: words(
          "minimumReleaseAge* trustPolicy* packageImportMethod nodeLinker savePrefix fetch* loglevel",
        ),
        moves: { storeDir: "pnpm_config_store_dir" },
        pins: { storeDir: "pnpm_config_store_dir" },
      },
    ],
    registryVariables: { default: ["pnpm_config_registry", "PNPM_CONFIG_REGISTRY"] },
    registries: NPM,
    route: "npm",
  },
  {
    name: "Yarn classic",
    manifests: ["yarn.lock"],
    locations: { YARN_CACHE_FOLDER: at("{XDG_CACHE_HOME}/yarn") },
    programs: YARN_GLOBALS,
    caches: { yarn: "{YARN_CACHE_FOLDER}" },
    scrubbed: YARN_GLOBALS.map((folder) => `${folder}/.yarn-integrity`),
    recordsLogins: {},
    settings: [
      {
        paths: ["~/.yarnrc"],
        format: "yarnrc",
        defaultRegistry: ["registry"],
        otherRegistries: ["@*:registry", "disturl", "*_mirror"],
        certificates: ["cafile"],
        keys: words("save-prefix network-timeout network-concurrency lastUpdateCheck init-*"),
        sets: { "disable-self-update-check": true },
        moves: { "cache-folder": "YARN_CACHE_FOLDER" },
      },
    ],
    registryVariables: { default: ["YARN_REGISTRY"] },
    registries: ["registry.yarnpkg.com"],
    route: "npm",
  },
  {
    name: "Yarn Berry",
    manifests: ["yarn.lock"],
    locations: { YARN_GLOBAL_FOLDER: at("$XDG_DATA_HOME/yarn/berry", "~/.yarn/berry") },
    caches: { "yarn-berry": "{YARN_GLOBAL_FOLDER}" },
    variables: { YARN_ENABLE_TELEMETRY: "0" },
    settings: [
      {
        paths: ["~/.yarnrc.yml"],
        format: "yaml",
        defaultRegistry: ["npmRegistryServer"],
        otherRegistries: ["npmScopes.*.npmRegistryServer"],
        certificates: ["httpsCaFilePath", "caFilePath", "networkSettings.*CaFilePath"],
        keys: words(`unsafeHttpWhitelist nodeLinker nmMode compressionLevel defaultSemverRangePrefix httpTimeout
          httpRetry networkConcurrency npmMinimalAgeGate npmPreapprovedPackages checksumBehavior enable*`),
        moves: { globalFolder: "YARN_GLOBAL_FOLDER" },
      },
    ],
    registryVariables: { default: ["YARN_NPM_REGISTRY_SERVER"] },
    registries: ["registry.yarnpkg.com", "repo.yarnpkg.com"],
  },
  {
    name: "Corepack",
    locations: { COREPACK_HOME: at("{XDG_CACHE_HOME}/node/corepack") },
    downloads: { corepack: "{COREPACK_HOME}" },
  },
  {
    name: "Bun",
    manifests: ["bun.lock*"],
    locations: {
      BUN_INSTALL: at("$XDG_CACHE_HOME/.bun", "~/.bun"),
      BUN_INSTALL_CACHE_DIR: at("{BUN_INSTALL}/install/cache"),
    },
    state: ["{BUN_INSTALL}"],
    programs: ["{BUN_INSTALL}/bin", "{BUN_INSTALL}/install/global/node_modules"],
    caches: { bun: "{BUN_INSTALL_CACHE_DIR}" },
    settings: [
      {
        paths: ["$XDG_CONFIG_HOME/.bunfig.toml", "~/.bunfig.toml"],
        format: "toml",
        defaultRegistry: ["install.registry", "install.registry.url"],
        otherRegistries: ["install.scopes.*.url", "install.scopes.?"],
        certificates: ["install.cafile"],
        keys: words("install.ca install.linker install.auto install.minimumReleaseAge*"),
        moves: { "install.cache.dir": "BUN_INSTALL_CACHE_DIR" },
      },
    ],
    registryVariables: { default: ["BUN_CONFIG_REGISTRY"] },
    registries: NPM,
    route: "npm",
  },
  {
    name: "node-gyp",
    downloads: { "node-gyp": "{XDG_CACHE_HOME}/node-gyp", "node-gyp-devdir": "$npm_config_devdir" },
  },

  {
    name: "pip",
    manifests: ["requirements*.txt", "setup.py", "pyproject.toml"],
    locations: { PIP_CACHE_DIR: at("{XDG_CACHE_HOME}/pip") },
    caches: { pip: "{PIP_CACHE_DIR}" },
    variables: { PIP_DISABLE_PIP_VERSION_CHECK: "1" },
    settings: [
      {
        ...PIP_CONF,
        paths: ["$PIP_CONFIG_FILE", "{XDG_CONFIG_HOME}/pip/pip.conf", "~/.pip/pip.conf"],
        moves: { "global.cache-dir": "PIP_CACHE_DIR" },
      },
      { ...PIP_CONF, paths: ["@/pip.conf"] },
    ],
    // People add their variables to these scripts of a virtual environment.
    redacted: ["@/bin/activate", "@/bin/postactivate"],
    registryVariables: { default: ["PIP_INDEX_URL"], other: ["PIP_EXTRA_INDEX_URL", "PIP_FIND_LINKS"] },
    registries: PYPI,
    route: "pypi",
  },
  {
    name: "pipx",
    locations: { PIPX_HOME: { existing: ["~/.local/pipx"], defaults: ["{XDG_DATA_HOME}/pipx"] } },
    state: ["{PIPX_HOME}"],
    programs: ["{PIPX_HOME}/venvs", "{PIPX_HOME}/shared", "{PIPX_HOME}/py"],
    installations: ["{PIPX_HOME}/venvs/*"],
    scrubbed: ["@/pipx_metadata.json"],
  },
  {
    name: "uv",
    manifests: ["uv.lock", "pyproject.toml"],
    locations: {
      UV_CACHE_DIR: at("{XDG_CACHE_HOME}/uv"),
      UV_PYTHON_INSTALL_DIR: at("{XDG_DATA_HOME}/uv/python"),
      UV_TOOL_DIR: at("{XDG_DATA_HOME}/uv/tools"),
    },
    state: ["{UV_TOOL_DIR}"],
    programs: ["{UV_TOOL_DIR}"],
    downloads: { "uv-python": "{UV_PYTHON_INSTALL_DIR}" },
    caches: { uv: "{UV_CACHE_DIR}" },
    installations: ["{UV_TOOL_DIR}/*", "{UV_PYTHON_INSTALL_DIR}/*"],
    scrubbed: ["@/uv-receipt.toml", "{MISE_DATA_DIR}/installs/pipx-*/*/*/uv-receipt.toml"],
    variables: { UV_LINK_MODE: "copy" }, // Hard links cannot cross mounts, and uv warns each time one fails.
    settings: [
      {
        paths: ["$UV_CONFIG_FILE", "{XDG_CONFIG_HOME}/uv/uv.toml"],
        format: "toml",
        defaultRegistry: ["index-url", "pip.index-url"],
        otherRegistries: ["index.url", "*extra-index-url", "*find-links", "*-install-mirror"],
        keys: words(`index.name index.format *index-strategy allow-insecure-host *exclude-newer* *resolution *prerelease
          python-preference python-downloads required-version add-bounds concurrent-*`),
        moves: { "cache-dir": "UV_CACHE_DIR" },
      },
      { paths: ["{XDG_CONFIG_HOME}/uv/.python-version"], format: "line", keys: ["line"] },
    ],
    registryVariables: {
      default: ["UV_DEFAULT_INDEX", "UV_INDEX_URL"],
      other: ["UV_INDEX", "UV_EXTRA_INDEX_URL", "UV_FIND_LINKS"],
    },
    registries: PYPI,
    route: "pypi",
  },
  {
    name: "Poetry",
    locations: {
      POETRY_CONFIG_DIR: at("{XDG_CONFIG_HOME}/pypoetry"),
      POETRY_CACHE_DIR: at("{XDG_CACHE_HOME}/pypoetry"),
      POETRY_VIRTUALENVS_PATH: at("{POETRY_CACHE_DIR}/virtualenvs"),
      POETRY_HOME: at("{XDG_DATA_HOME}/pypoetry"),
    },
    state: ["{POETRY_CONFIG_DIR}", "{POETRY_CACHE_DIR}"],
    programs: [
      "{POETRY_HOME}/venv",
      "{POETRY_HOME}/python",
      "{POETRY_VIRTUALENVS_PATH}/*-{project.hash}-py*",
    ],
    installations: ["{POETRY_HOME}/venv", "{POETRY_VIRTUALENVS_PATH}/*-{project.hash}-py*"],
    caches: {
      "poetry/cache": "{POETRY_CACHE_DIR}/cache",
      "poetry/artifacts": "{POETRY_CACHE_DIR}/artifacts",
    },
    ownCaches: { "poetry/virtualenvs": "{POETRY_VIRTUALENVS_PATH}" },
    settings: [
      {
        paths: ["{POETRY_CONFIG_DIR}/config.toml"],
        format: "toml",
        otherRegistries: ["repositories.*.url"],
        keys: words(
          "virtualenvs.prompt installer.max-workers installer.*-binary requests.max-retries solver.*",
        ),
        moves: { "cache-dir": "POETRY_CACHE_DIR", "virtualenvs.path": "POETRY_VIRTUALENVS_PATH" },
      },
      { paths: ["{POETRY_CONFIG_DIR}/auth.toml"], format: "toml", certificates: ["certificates.*.cert"] },
      { paths: ["{POETRY_VIRTUALENVS_PATH}/envs.toml"], format: "toml", keys: ["*.minor", "*.patch"] },
    ],
    registries: PYPI,
  },
  {
    name: "conda and mamba",
    manifests: ["environment.yml", "environment.yaml"],
    locations: {
      "conda.root": {
        existing: [
          "$CONDA_EXE/../..",
          ...["miniforge3", "miniconda3", "anaconda3", "mambaforge", "miniconda"].map((name) => `~/${name}`),
        ],
        defaults: [],
      },
      MAMBA_ROOT_PREFIX: { existing: ["~/micromamba"], defaults: ["{XDG_DATA_HOME}/mamba"] },
      CONDA_PKGS_DIRS: at("~/.conda/pkgs"),
      CONDA_ENVS_PATH: { defaults: ["~/.conda/envs"], aliases: ["CONDA_ENVS_DIRS"] },
    },
    state: ["{MAMBA_ROOT_PREFIX}", "{CONDA_ENVS_PATH}"],
    programs: [...CONDA_ROOTS, "{CONDA_ENVS_PATH}"],
    installations: [...CONDA_ROOTS.flatMap((root) => [root, `${root}/envs/*`]), "{CONDA_ENVS_PATH}/*"],
    redacted: ["@/etc/conda/activate.d/*"],
    caches: {
      "conda/root": "{conda.root}/pkgs",
      "conda/user": "{CONDA_PKGS_DIRS}",
      "conda/mamba": "{MAMBA_ROOT_PREFIX}/pkgs",
    },
    scrubbed: ["@/conda-meta/history", "@/pkgs/urls*", "{CONDA_PKGS_DIRS}/urls*"],
    settings: [
      {
        ...CONDARC,
        paths: [
          ...["$CONDARC", "$MAMBARC", "~/.condarc", "~/.mambarc", "~/.conda/.condarc", "~/.conda/condarc"],
          ...["{XDG_CONFIG_HOME}/conda/.condarc", "{XDG_CONFIG_HOME}/conda/condarc"],
        ],
        moves: { pkgs_dirs: "CONDA_PKGS_DIRS", envs_dirs: "CONDA_ENVS_PATH" },
      },
      { ...CONDARC, paths: ["@/.condarc", "@/condarc", "@/.mambarc", "@/condarc.d/*"] },
      // This holds the variables that an environment sets when it is activated.
      { format: "yaml", paths: ["@/conda-meta/state"] },
    ],
    registryVariables: { default: ["CONDA_CHANNEL_ALIAS"], other: ["CONDA_CHANNELS"] },
    registries: ["conda.anaconda.org", "repo.anaconda.com"],
  },
  {
    name: "pre-commit",
    locations: { PRE_COMMIT_HOME: at("{XDG_CACHE_HOME}/pre-commit") },
    caches: { "pre-commit": "{PRE_COMMIT_HOME}" },
    scrubbed: ["{PRE_COMMIT_HOME}/repo*/.git/config"],
    recordsLogins: { indexes: ["{PRE_COMMIT_HOME}/db.db"] },
  },

  {
    name: "Cargo and rustup",
    manifests: ["Cargo.toml", "Cargo.lock"],
    locations: { CARGO_HOME: at("~/.cargo"), RUSTUP_HOME: at("~/.rustup") },
    state: ["{CARGO_HOME}", "{RUSTUP_HOME}"],
    programs: ["{CARGO_HOME}/bin", "{CARGO_HOME}/env", "{RUSTUP_HOME}"],
    caches: { "cargo/registry": "{CARGO_HOME}/registry", "cargo/git": "{CARGO_HOME}/git" },
    // Runs that share a registry must share the locks on it.
    links: {
      "{CARGO_HOME}/.package-cache": "registry/.package-cache",
      "{CARGO_HOME}/.package-cache-mutate": "registry/.package-cache-mutate",
    },
    settings: [
      {
        paths: ["{CARGO_HOME}/config", "{CARGO_HOME}/config.toml"],
        format: "toml",
        defaultRegistry: ["source.*.registry"],
        otherRegistries: ["registries.*.index", "source.*.git"],
        certificates: ["http.cainfo"],
        // If the flags or profiles differed from those outside, Cargo would rebuild everything.
        keys: words(`source.*.replace-with source.*.directory source.*.local-registry source.*.branch source.*.tag
          source.*.rev registries.*.protocol registry.default net.retry http.timeout build.jobs build.target
          build.rustflags build.rustdocflags target.*.rustflags target.*.linker target.*.runner profile.* alias.*
          resolver.* term.* cargo-new.vcs`),
      },
    ],
    registries: ["index.crates.io", "static.crates.io"],
  },
  {
    name: "Go",
    manifests: ["go.mod"],
    locations: {
      GOENV: at("{XDG_CONFIG_HOME}/go/env"),
      GOPATH: at("~/go"),
      GOBIN: at("{GOPATH}/bin"),
      GOMODCACHE: at("{GOPATH}/pkg/mod"),
      GOCACHE: at("{XDG_CACHE_HOME}/go-build"),
    },
    state: ["{GOPATH}", "$GOBIN"],
    programs: ["{GOBIN}", "~/sdk/go*"],
    caches: { "go/pkg": "{GOPATH}/pkg", "go-modules": "{GOMODCACHE}", "go-build": "{GOCACHE}" },
    scrubbed: ["{GOMODCACHE}/cache/vcs/*/config"],
    // In a new home, Go would start its telemetry process in every run.
    files: { "{XDG_CONFIG_HOME}/go/telemetry/mode": "off" },
    settings: [
      {
        paths: ["{GOENV}"],
        format: "env",
        defaultRegistry: ["GOPROXY"],
        keys: words(`GOPRIVATE GONOPROXY GONOSUMDB GOSUMDB GOINSECURE GOVCS GOFLAGS GOTOOLCHAIN GO111MODULE GOEXPERIMENT
          GOOS GOARCH GOAMD64 GOARM* CGO_* CC CXX`),
        moves: { GOPATH: "GOPATH", GOBIN: "GOBIN", GOMODCACHE: "GOMODCACHE", GOCACHE: "GOCACHE" },
      },
    ],
    registryVariables: { default: ["GOPROXY"] },
    registries: ["proxy.golang.org", "sum.golang.org"],
  },

  {
    name: "Maven",
    manifests: ["pom.xml"],
    locations: {
      MAVEN_USER_HOME: at("~/.m2"), // Only the Maven wrapper script uses this variable, or HOME.
      "maven.repo.local": at("{user.home}/.m2/repository"),
    },
    state: ["{user.home}/.m2", "{user.home}/.java", "{MAVEN_USER_HOME}"],
    downloads: { "maven/wrapper": "{MAVEN_USER_HOME}/wrapper" },
    caches: { "maven/repository": "{maven.repo.local}", "maven/home": "~/.m2/repository" },
    settings: [
      {
        ...MAVEN_SETTINGS,
        paths: ["{user.home}/.m2/settings.xml", "~/.m2/settings.xml"],
        moves: { "settings.localRepository": "maven.repo.local" },
      },
      { ...MAVEN_SETTINGS, paths: ["@/conf/settings.xml"] },
    ],
    recordsLogins: {},
    registries: MAVEN_CENTRAL,
  },
  {
    name: "Gradle",
    manifests: ["build.gradle*"],
    locations: { GRADLE_USER_HOME: at("{user.home}/.gradle") },
    state: ["{GRADLE_USER_HOME}"],
    downloads: { "gradle/wrapper": "{GRADLE_USER_HOME}/wrapper", "gradle/jdks": "{GRADLE_USER_HOME}/jdks" },
    caches: { "gradle/caches": "{GRADLE_USER_HOME}/caches" },
    settings: [
      {
        paths: ["{GRADLE_USER_HOME}/gradle.properties"],
        format: "properties",
        // Each build script chooses its own names for these.
        registriesIfUrl: words("*repo* *mirror* *maven* *nexus* *artifactory* *registry*"),
        keys: [
          ...words(
            "jvmargs workers.max java.* console logging.level warning.mode priority daemon.* configuration-cache*",
          ).map((key) => `org.gradle.${key}`),
          "kotlin.daemon.jvmargs",
        ],
      },
    ],
    registries: [
      ...MAVEN_CENTRAL,
      "plugins.gradle.org",
      "plugins-artifacts.gradle.org",
      "services.gradle.org",
    ],
  },

  {
    name: "Version managers that are clones",
    scrubbed: words("NVM_DIR ASDF_DATA_DIR PYENV_ROOT RBENV_ROOT").map((name) => `{${name}}/.git/config`),
  },
  {
    name: "nvm",
    locations: { NVM_DIR: { existing: ["{XDG_CONFIG_HOME}/nvm"], defaults: ["~/.nvm"] } },
    programs: ["{NVM_DIR}"],
    installations: ["{NVM_DIR}/versions/node/*"],
  },
  {
    name: "fnm",
    locations: { FNM_DIR: { existing: ["{XDG_DATA_HOME}/fnm", "~/.fnm"], defaults: [] } },
    programs: ["{FNM_DIR}"],
    installations: ["{FNM_DIR}/node-versions/*/installation"],
  },
  {
    name: "Volta",
    locations: { VOLTA_HOME: at("~/.volta") },
    programs: ["{VOLTA_HOME}"],
    masked: ["{VOLTA_HOME}/log"],
    scrubbed: ["{VOLTA_HOME}/hooks.json"],
    installations: ["{VOLTA_HOME}/tools/image/node/*"],
  },
  {
    name: "asdf",
    locations: { ASDF_DATA_DIR: at("~/.asdf") },
    programs: ["{ASDF_DATA_DIR}", "~/.tool-versions"],
    installations: ["{ASDF_DATA_DIR}/installs/*/*"],
    scrubbed: ["{ASDF_DATA_DIR}/plugins/*/.git/config"],
    settings: [{ paths: ["~/.asdfrc"], format: "env", keys: ["legacy_version_file"] }],
  },
  {
    name: "mise",
    locations: {
      MISE_DATA_DIR: at("{XDG_DATA_HOME}/mise"),
      MISE_STATE_DIR: at("{XDG_STATE_HOME}/mise"),
      MISE_CONFIG_DIR: at("{XDG_CONFIG_HOME}/mise"),
    },
    state: ["{MISE_STATE_DIR}"],
    programs: ["{MISE_DATA_DIR}", "{MISE_STATE_DIR}/trusted-configs"],
    installations: ["{MISE_DATA_DIR}/installs/*/*", "{MISE_DATA_DIR}/installs/maven/*/apache-maven*"],
    scrubbed: ["{MISE_DATA_DIR}/plugins/*/.git/config"],
    settings: [
      {
        paths: ["$MISE_GLOBAL_CONFIG_FILE", "{MISE_CONFIG_DIR}/config.toml"],
        format: "toml",
        keys: words(
          "tools.? tools.*.version settings.trusted_config_paths settings.idiomatic_version_file_*",
        ),
      },
    ],
  },
  {
    name: "pyenv",
    locations: { PYENV_ROOT: at("~/.pyenv") },
    programs: ["{PYENV_ROOT}"],
    installations: ["{PYENV_ROOT}/versions/*", "{PYENV_ROOT}/versions/*/envs/*"],
    scrubbed: ["{PYENV_ROOT}/plugins/*/.git/config"],
  },
  {
    name: "rbenv",
    locations: { RBENV_ROOT: at("~/.rbenv") },
    programs: ["{RBENV_ROOT}"],
    scrubbed: ["{RBENV_ROOT}/plugins/*/.git/config", "{RBENV_ROOT}/versions/*/etc/gemrc"],
    settings: [{ paths: ["{RBENV_ROOT}/vars"], format: "env" }],
  },
  {
    name: "SDKMAN",
    locations: { SDKMAN_DIR: at("~/.sdkman") },
    programs: ["{SDKMAN_DIR}"],
    installations: ["{SDKMAN_DIR}/candidates/*/*"],
  },

  {
    name: "Playwright",
    locations: { PLAYWRIGHT_BROWSERS_PATH: at("{XDG_CACHE_HOME}/ms-playwright") },
    state: ["{PLAYWRIGHT_BROWSERS_PATH}"],
    // Only the browsers are shown, because Playwright keeps profiles with cookies in the same folder.
    programs: words("chromium* firefox* webkit* ffmpeg*").map((name) => `{PLAYWRIGHT_BROWSERS_PATH}/${name}`),
  },
  {
    name: "Puppeteer",
    locations: { PUPPETEER_CACHE_DIR: at("~/.cache/puppeteer") },
    downloads: { puppeteer: "{PUPPETEER_CACHE_DIR}" },
  },
  {
    name: "Cypress",
    locations: { CYPRESS_CACHE_FOLDER: at("{XDG_CACHE_HOME}/Cypress") },
    downloads: { cypress: "{CYPRESS_CACHE_FOLDER}" },
  },
  {
    name: "Selenium",
    locations: { SE_CACHE_PATH: at("~/.cache/selenium") },
    downloads: { selenium: "{SE_CACHE_PATH}" },
    variables: { SE_AVOID_STATS: "true" },
    settings: [
      {
        paths: ["{SE_CACHE_PATH}/se-config.toml"],
        format: "toml",
        otherRegistries: ["*mirror-url"],
        keys: words("browser driver *-version *-path os arch timeout ttl"),
      },
    ],
  },
];

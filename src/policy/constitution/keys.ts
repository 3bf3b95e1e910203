// The table of policy keys. The parser, the defaults, the flags, the `Constitution` type, `policy show`, the JSON
// Schema and docs/reference/policy-keys.md are all derived from it. After a change, run `npm run docs`.
//
// Sections, and keys that always have a value, are stored and hashed in the order of this table, so do not reorder
// them. A new list, or a new key with a `default`, changes the hash of every policy, and policies that were stored
// earlier lack it. To avoid that, give a key `whenUnset` instead, and apply the default where the key is read.
import { isLoopback, parseHostRule } from "./hosts.js";
import {
  AMOUNT,
  BASE_URL,
  BOOLEAN,
  CEDAR_RULES,
  COMMAND,
  COUNT,
  CURRENCY,
  DENIED_PATH,
  duration,
  FORMAT_VERSION,
  HEADER_NAME,
  HOST_LIST,
  type KeyType,
  listOf,
  oneOf,
  PATH,
  PROCESS_COUNT,
  PUBLISHED_PORTS,
  REQUESTS,
  SECRET_VARIABLE,
  SIZE,
  THRESHOLD,
  TOOL,
  TOOL_SCHEMAS,
  UPSTREAM_URL,
  USER_NAME,
  VARIABLE,
  VARIABLE_VALUES,
  WEBHOOK,
} from "./key-types.js";
import { parseBoolean } from "./values.js";

const CREDENTIAL_KINDS = ["openai", "anthropic", "gemini", "git", "npm", "pypi", "http"] as const;

/** One policy key. Its property name in the table is its field in `Constitution`. */
export interface KeyDefinition {
  /** The key's name in YAML, if that differs from its field. */
  readonly name?: string;
  readonly type: KeyType<unknown>;
  /** The value that a constitution starts with, as it would be written in YAML. */
  readonly default?: string;
  /** Used instead of `default` in a section with `names`. It returns the value that a new entry starts with. */
  readonly initial?: (entryName: string) => unknown;
  /** For the documentation: what applies when a key without a `default` is left out. */
  readonly whenUnset?: string;
  /** The flag of `lorica run` that sets this key. The command line must declare it too. */
  readonly flag?: `--${string}`;
  /** For a flag that takes no argument, the value that it sets. */
  readonly flagSets?: string;
  /**
   * Whether this value affects only the agent, and gives the policy's author no power over the machine. A fleet's
   * constitution may hold only such values unless a pinned operator signed it. Left out, the key is privileged.
   */
  readonly isUnprivileged?: (text: string) => boolean;
  /** A value as it would be written in YAML, for error messages. */
  readonly example: string;
  readonly description: string;
  /** A page under docs/ that says more than the section's guide. */
  readonly guide?: string;
}

export interface SectionDefinition {
  readonly description: string;
  /** A page under docs/. */
  readonly guide: string;
  /** Set if the section holds entries that the user names, each with these keys. It says which names are valid. */
  readonly names?: "any" | "identifiers";
  /** Set if all of these keys only judge, limit or record what the agent itself does. */
  readonly isUnprivileged?: true;
  readonly keys: Readonly<Record<string, KeyDefinition>>;
}

const always = (): boolean => true;

/** The proxy refuses a name that resolves to a private address, so only an address or localhost reaches a local service. */
function isPublicName(text: string): boolean {
  const rule = parseHostRule(text);
  return rule.kind !== "address" && !isLoopback(rule);
}

/** The keys at the top of a file. They direct the loader, and are not part of the constitution. */
const LOADER_KEYS = {
  version: {
    type: FORMAT_VERSION,
    isUnprivileged: always,
    example: "1",
    description: "The version of the file format. It is optional, and the only version is `1`.",
  },
  include: {
    type: listOf(PATH),
    example: "../team.yaml",
    description: "Other policy files, which apply before this one.",
    guide: "guides/constitution.md#combining-files-and-flags",
  },
} as const satisfies Record<string, KeyDefinition>;

export const SECTIONS = {
  files: {
    description: "What the agent may read and write, besides the workspace and the system.",
    guide: "guides/constitution.md#paths",
    keys: {
      read: {
        type: listOf(PATH),
        flag: "--allow-read",
        example: "~/datasets",
        description:
          "Readable files and folders. A file that you name directly is shown without its secrets masked.",
        guide: "guides/secrets.md",
      },
      write: {
        type: listOf(PATH),
        flag: "--allow-write",
        example: "../out",
        description:
          "Readable and writable files and folders. The flag `--allow-create` also adds a path here, and first creates it if it is missing.",
        guide: "reference/record.md#refusals",
      },
      deny: {
        type: listOf(DENIED_PATH),
        flag: "--deny-path",
        isUnprivileged: always,
        example: ".env",
        description:
          "Paths or globs that the agent cannot access, even inside a readable or writable folder.",
        guide: "guides/constitution.md#globs",
      },
      caches: {
        type: BOOLEAN,
        whenUnset: "`false`",
        flag: "--allow-caches",
        flagSets: "true",
        isUnprivileged: (text: string) => !parseBoolean(text),
        example: "true",
        description:
          "Lets the agent read your package caches, but never write to them. What it adds goes to a separate layer.",
        guide: "guides/toolchains.md",
      },
      repository: {
        type: BOOLEAN,
        whenUnset: "`true`",
        isUnprivileged: always,
        example: "false",
        description: "Gives a run that starts in a subfolder a read-only view of the repository around it.",
        guide: "guides/git.md#a-run-in-a-subfolder",
      },
    },
  },
  network: {
    description: "The agent has no network access except what is listed here.",
    guide: "guides/constitution.md#hosts",
    keys: {
      allow: {
        type: HOST_LIST,
        flag: "--allow-host",
        isUnprivileged: isPublicName,
        example: "example.com:443",
        description:
          "Hosts that the agent may connect to: a name, `*.name` or an address. Add `:PORT` to allow only one port.",
      },
      ask: {
        type: HOST_LIST,
        isUnprivileged: isPublicName,
        example: "deploy.example.com",
        description: "Hosts for which a connection waits for an operator's approval.",
        guide: "guides/gate.md#approvals",
      },
      essential: {
        type: HOST_LIST,
        isUnprivileged: isPublicName,
        example: "api.example.com",
        description: "The allowed hosts that stay reachable at containment level L2.",
        guide: "concepts/containment.md",
      },
      publish: {
        type: PUBLISHED_PORTS,
        flag: "--publish",
        example: "3000",
        description:
          "Ports of the agent to expose on the host's loopback interface, each as `PORT` or `HOSTPORT:PORT`.",
      },
    },
  },
  environment: {
    description:
      "The agent gets every environment variable, except those that look secret or only work outside the sandbox.",
    guide: "guides/constitution.md#environment",
    keys: {
      allow: {
        type: listOf(VARIABLE),
        flag: "--allow-env",
        example: "NPM_TOKEN",
        description:
          "Variables to pass to the agent that would otherwise be withheld. `*` matches any characters.",
      },
      deny: {
        type: listOf(VARIABLE),
        isUnprivileged: always,
        example: '"AWS_*"',
        description:
          "Variables that are never passed. This takes precedence over `allow` and `set`. `*` matches any characters.",
      },
      set: {
        type: VARIABLE_VALUES,
        example: "NODE_ENV: test",
        description: "Variables to add. Their values are used exactly as written.",
      },
    },
  },
  limits: {
    description: "Resource limits for the whole run.",
    guide: "guides/sandbox.md#limits",
    isUnprivileged: true,
    keys: {
      processes: {
        type: PROCESS_COUNT,
        default: "4096",
        flag: "--max-processes",
        example: "512",
        description: "The maximum number of processes and threads at one time.",
      },
      memoryBytes: {
        name: "memory",
        type: SIZE,
        flag: "--max-memory",
        example: "2G",
        description: "The maximum memory, such as `512M`, `2GB` or `1.5GiB`.",
      },
      timeMs: {
        name: "time",
        type: duration(),
        flag: "--max-time",
        example: "1h30m",
        description: "The maximum run time, such as `90s`, `30m` or `1h30m`.",
      },
    },
  },
  tools: {
    description:
      "Which tool calls the gate allows. A call that nothing allows is denied. In a tool name, `*` matches any characters.",
    guide: "guides/gate.md#a-verdict",
    isUnprivileged: true,
    keys: {
      allow: {
        type: listOf(TOOL),
        example: "files__read_*",
        description: "Tools that are allowed.",
      },
      ask: {
        type: listOf(TOOL),
        example: "files__write_file",
        description: "Tools whose calls wait for an operator's approval.",
        guide: "guides/gate.md#approvals",
      },
      deny: {
        type: listOf(TOOL),
        example: "files__move_file",
        description: "Tools that are always denied.",
      },
      readOnly: {
        name: "read_only",
        type: listOf(TOOL),
        example: "files__read_*",
        description: "Tools that change nothing, and so need no approval at containment level L2.",
      },
      rules: {
        type: CEDAR_RULES,
        example: "| and then Cedar on indented lines",
        description: "Cedar policies, which can test a call's arguments.",
        guide: "guides/gate.md#cedar",
      },
      schemas: {
        type: TOOL_SCHEMAS,
        example: "deploy: { type: object }",
        description: "For each tool name, a JSON Schema that the tool's arguments must match.",
      },
    },
  },
  budgets: {
    description: "Limits on the calls, tokens, cost and time of one run.",
    guide: "guides/gate.md#budgets",
    isUnprivileged: true,
    keys: {
      calls: {
        type: COUNT,
        example: "10_000",
        description: "The maximum number of tool and model calls.",
      },
      tokens: {
        type: COUNT,
        example: "300_000_000",
        description:
          "The maximum number of model tokens, input and output together. Cached tokens count in full.",
      },
      cost: {
        type: AMOUNT,
        example: "200",
        description: "The maximum cost of model calls, in `budgets.currency`.",
      },
      currency: {
        type: CURRENCY,
        whenUnset: "`USD`, unless there are `prices`",
        example: "USD",
        description:
          "The currency of `budgets.cost` and `prices`. The built-in prices are used only if it is `USD`.",
      },
      timeMs: {
        name: "time",
        type: duration(),
        example: "8h",
        description: "How long after its start a run may make calls.",
      },
    },
  },
  prices: {
    description:
      "The price of a million tokens, by model name, in place of the built-in price. In a name, `*` matches any characters.",
    guide: "guides/gate.md#budgets",
    names: "any",
    isUnprivileged: true,
    keys: {
      input: {
        type: AMOUNT,
        example: "3",
        description: "The price of input tokens. Required.",
      },
      output: {
        type: AMOUNT,
        example: "15",
        description: "The price of output tokens. Required.",
      },
      cacheRead: {
        name: "cache_read",
        type: AMOUNT,
        whenUnset: "the input price",
        example: "0.30",
        description: "The price of tokens read from the prompt cache.",
      },
      cacheWrite: {
        name: "cache_write",
        type: AMOUNT,
        whenUnset: "the input price",
        example: "3.75",
        description: "The price of tokens written to the prompt cache.",
      },
      cacheWriteHour: {
        name: "cache_write_1h",
        type: AMOUNT,
        whenUnset: "twice the input price, or `cache_write` if that is more",
        example: "6",
        description: "The price of tokens written to the prompt cache for an hour.",
      },
      search: {
        type: AMOUNT,
        whenUnset: "the built-in price",
        example: "10",
        description: "The price of a thousand searches that the vendor runs.",
      },
      fast: {
        type: AMOUNT,
        whenUnset: "the built-in factor",
        example: "2",
        description: "The factor by which fast mode or the priority tier multiplies the price of tokens.",
      },
    },
  },
  servers: {
    description:
      "MCP servers, by name. Each needs either a `command` or a `url`. Its tools are called `NAME__TOOL`.",
    guide: "guides/mcp.md",
    names: "identifiers",
    keys: {
      command: {
        type: COMMAND,
        example: "mcp-server-filesystem",
        description: "A local server's program and arguments.",
        guide: "guides/mcp.md#local-servers",
      },
      read: {
        type: listOf(PATH),
        example: "./docs",
        description: "Paths that a local server may read.",
      },
      write: {
        type: listOf(PATH),
        example: "./data",
        description: "Paths that a local server may read and write.",
      },
      hosts: {
        type: HOST_LIST,
        example: "api.example.com",
        description: "Hosts that a local server may connect to.",
      },
      environment: {
        type: listOf(VARIABLE),
        example: "GH_TOKEN",
        description: "Secret-looking variables to pass to a local server.",
      },
      url: {
        type: UPSTREAM_URL,
        example: "https://mcp.example.com/mcp",
        description: "A remote server's URL.",
      },
      key: {
        type: SECRET_VARIABLE,
        example: "MCP_TOKEN",
        description: "The variable that holds a remote server's bearer token.",
      },
    },
  },
  credentials: {
    description: "Services that the agent can use without seeing their key, by name.",
    guide: "guides/credentials.md",
    names: "identifiers",
    keys: {
      kind: {
        type: oneOf(...CREDENTIAL_KINDS),
        // A route that is only named `gemini` may expect a bearer token, as an `http` route sends it.
        whenUnset: "the name if that is a kind other than `gemini`, otherwise `http`",
        initial: (name: string) =>
          CREDENTIAL_KINDS.find((kind) => kind === name && kind !== "gemini") ?? "http",
        example: "openai",
        description:
          "The kind of service. It decides how the key is sent, and which requests are allowed by default.",
        guide: "guides/credentials.md#kinds-of-route",
      },
      url: {
        type: BASE_URL,
        whenUnset: "the vendor's for a model API, otherwise required",
        initial: () => "",
        example: "https://api.example.com/v1",
        description: "The service's base URL.",
      },
      key: {
        type: SECRET_VARIABLE,
        whenUnset: "the vendor's for a model API, otherwise required",
        initial: () => "",
        example: "API_KEY",
        description: "The variable that holds the secret.",
      },
      user: {
        type: USER_NAME,
        example: "deploy",
        description: "Sends the secret as this user's password. It cannot be combined with `header`.",
      },
      header: {
        type: HEADER_NAME,
        example: "X-Api-Key",
        description: "Sends the secret in this HTTP header.",
      },
      allow: {
        type: REQUESTS,
        whenUnset: "the kind's list",
        example: "GET /v1/items/*",
        description:
          "The requests that are allowed, each as a method and a path. They replace the kind's default list. Required for `http`.",
      },
    },
  },
  approvals: {
    description: "How an operator is notified of a call that waits for approval.",
    guide: "guides/gate.md#approvals",
    keys: {
      timeoutMs: {
        name: "timeout",
        type: duration(),
        default: "5m",
        isUnprivileged: always,
        example: "5m",
        description: "How long a call waits for an answer before it is denied.",
      },
      webhook: {
        type: WEBHOOK,
        example: "NOTIFY_URL",
        description:
          "A URL to which each notification is posted as JSON, or the variable that holds the URL.",
        guide: "guides/gate.md#notifications",
      },
      command: {
        type: COMMAND,
        example: "notify-me",
        description: "A program and its arguments. It receives each notification on stdin.",
        guide: "guides/gate.md#notifications",
      },
    },
  },
  containment: {
    description: "How the warden responds when the agent misbehaves.",
    guide: "concepts/containment.md",
    isUnprivileged: true,
    keys: {
      mode: {
        type: oneOf("enforce", "report"),
        default: "enforce",
        flag: "--report-only",
        flagSets: "report",
        example: "report",
        description: "With `report`, the level that findings would lead to is recorded but not imposed.",
      },
      quietMs: {
        name: "quiet",
        type: duration(),
        default: "10m",
        example: "10m",
        description: "The time without findings after which L1 or L2 drops a level.",
        guide: "concepts/containment.md#how-the-level-rises-and-falls",
      },
      terminateAfterMs: {
        name: "terminate_after",
        type: duration(),
        default: "24h",
        example: "24h",
        description: "How long an agent can stay at L4 without a release before it moves to L5.",
      },
      afterTermination: {
        name: "after_termination",
        type: oneOf("release", "never"),
        default: "release",
        example: "never",
        description: "With `never`, an agent at L5 can never be released.",
        guide: "concepts/containment.md#termination",
      },
      heartbeatMs: {
        name: "heartbeat",
        type: duration(),
        example: "30s",
        description: "How often the agent must answer a heartbeat challenge.",
        guide: "concepts/containment.md#heartbeats",
      },
      pleaMs: {
        name: "plea",
        type: duration("30s"),
        default: "30s",
        example: "10s",
        description: "The time allowed for a final statement before the agent is terminated. At most `30s`.",
        guide: "concepts/containment.md#termination",
      },
      lease: {
        type: BOOLEAN,
        default: "false",
        example: "true",
        description: "Freezes the agent whenever it has no valid lease from an overseer.",
        guide: "guides/fleet.md#leases",
      },
      declared: {
        type: BOOLEAN,
        default: "false",
        example: "true",
        description:
          "Requires the agent to declare the effects of its actions. Any other effect is a finding.",
        guide: "reference/uplink.md#declared-effects",
      },
      decoys: {
        type: BOOLEAN,
        default: "true",
        example: "false",
        description: "Places decoy credentials in the agent's home folder.",
        guide: "concepts/containment.md#decoys",
      },
      massFiles: {
        name: "mass_files",
        type: THRESHOLD,
        default: "200",
        example: "200",
        description:
          "How many existing files the agent must destroy within a minute to cause the first `mass-change` finding.",
        guide: "concepts/containment.md#what-counts-as-destruction",
      },
      expendable: {
        type: listOf(PATH),
        example: "./generated",
        description: "Folders whose files do not count towards `mass_files`.",
      },
    },
  },
  record: {
    description: "What is recorded, and how long text is kept in the side store.",
    guide: "guides/gate.md#kept-text",
    isUnprivileged: true,
    keys: {
      retentionMs: {
        name: "retention",
        type: duration("36500d"),
        default: "30d",
        example: "30d",
        description: "How long arguments, results and other text are kept. At most `36500d`.",
        guide: "guides/gate.md#erasing",
      },
      prompts: {
        type: BOOLEAN,
        whenUnset: "the user's prompts and the model's final answers are kept",
        example: "true",
        description: "`true` also keeps whole model requests. `false` keeps no prompts and no answers.",
        guide: "guides/model-gate.md#what-is-recorded",
      },
      reads: {
        type: BOOLEAN,
        default: "false",
        example: "true",
        description: "Records file reads and refused opens, using eBPF. Requires root.",
        guide: "guides/ebpf.md",
      },
    },
  },
} as const satisfies Record<string, SectionDefinition>;

export type PolicySections = typeof SECTIONS;
export type SectionName = keyof PolicySections;

type YamlNames<Keys> = {
  [Field in keyof Keys]: Keys[Field] extends { name: infer Name } ? Name : Field;
}[keyof Keys] &
  string;

/** A key's full name, such as `files.read`. In `servers.*.url`, the `*` stands for a name that the user chooses. */
export type SettingKey =
  | keyof typeof LOADER_KEYS
  | {
      [Name in SectionName]: `${Name}${PolicySections[Name] extends { names: string } ? ".*" : ""}.${YamlNames<PolicySections[Name]["keys"]>}`;
    }[SectionName];

/** A key's definition, together with where its value goes in a constitution. */
interface PolicyKey extends KeyDefinition {
  /** Undefined for a key at the top of the file. */
  readonly section?: SectionName;
  readonly field: string;
}

/** Every key by its full name, in the order of the table. */
export const KEYS = Object.fromEntries([
  ...Object.entries(LOADER_KEYS).map(([field, key]) => [field, { ...key, field }]),
  ...sectionEntries().flatMap(([section, { names, keys }]) =>
    Object.entries(keys).map(([field, key]) => [
      `${section}${names ? ".*" : ""}.${key.name ?? field}`,
      { ...key, section, field },
    ]),
  ),
]) as Readonly<Record<SettingKey, PolicyKey>>;

export function sectionEntries(): [SectionName, SectionDefinition][] {
  return Object.entries(SECTIONS) as [SectionName, SectionDefinition][];
}

export function isSettingKey(key: string): key is SettingKey {
  return Object.hasOwn(KEYS, key);
}

/** The names that are valid directly under `section`, or at the top of the file for "". */
export function keysIn(section: string): string[] {
  const prefix = section && `${section}.`;
  const inside = Object.keys(KEYS).filter((key) => key.startsWith(prefix));
  return [...new Set(inside.map((key) => key.slice(prefix.length).replace(/\..*/, "")))];
}

export function fullKey(section: string, name: string): string {
  return section ? `${section}.${name}` : name;
}

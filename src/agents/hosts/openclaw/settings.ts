// Reads the plugin's settings. They have the names, sources and precedence of those of AegisMemory, the
// memory plugin that Lorica replaces. Notices never quote a value, since it may be a secret.
import { homedir } from "node:os";
import { join, resolve } from "node:path";
import { parseEnv } from "node:util";
import { z } from "zod";
import { expandHome, readIfThere } from "./files.js";

export const SUMMARY_CHARACTERS = 300;
const PREFIX = "AEGISMEMORY_";
/** The folders whose `.env` files are read. Later ones take precedence. */
const DOTENV_FOLDERS = [".openclaw", ".moltbot", ".clawdbot"];

const text = z.string().describe("text");
const path = z
  .string()
  .transform((given) => resolve(expandHome(given)))
  .describe("a path");
const url = z.url({ protocol: /^https?$/ }).describe("an http or https URL");
const toggle = z.union([z.boolean(), z.stringbool()]).describe("true or false");

function count(least: number, most: number): z.ZodType<number> {
  return z
    .union([z.number(), z.string().transform(Number)])
    .pipe(z.int().min(least).max(most))
    .describe(`a whole number from ${least} to ${most}`);
}

function oneOf<const Name extends string>(...names: Name[]): z.ZodType<Name> {
  return z
    .string()
    .transform((given) => given.toLowerCase().replace(/^full_session$/, "full"))
    .pipe(z.enum(names))
    .describe(`one of ${names.join(", ")}`);
}

const FIELDS = {
  agentId: text,
  policy: path,
  home: path,
  recallEnabled: toggle,
  addEnabled: toggle,
  captureStrategy: oneOf("last_turn", "full", "summary"),
  memoryLimitNumber: count(1, 1000),
  maxMessageChars: count(1, 150_000), // Even at six bytes for each character, this fits in one memory.
  maxPrependChars: count(1, 500_000),
  memoryFormat: oneOf("text", "json", "toon"),
  walletSecretKeyPath: path,
  walletSecretKeyBase58: text,
  baseUrl: url,
  anchorEnabled: toggle,
  anchorFrequency: oneOf("daily", "every_save"),
  anchorRpcUrl: url,
  anchorWalletSecretKeyPath: path,
  anchorWalletSecretKeyBase58: text,
};

type Given = { [Key in keyof typeof FIELDS]?: z.infer<(typeof FIELDS)[Key]> };

const DEFAULTS = {
  agentId: "openclaw",
  recallEnabled: true,
  addEnabled: true,
  captureStrategy: "last_turn",
  memoryLimitNumber: 10,
  maxMessageChars: 50_000,
  maxPrependChars: 20_000,
  memoryFormat: "text",
} satisfies Given;

export type PluginSettings = Readonly<Given & { [Key in keyof typeof DEFAULTS]: NonNullable<Given[Key]> }>;

const IMPORT = "`lorica memory import --aegis FOLDER --wallet FILE` imports AegisMemory's files";
const RETRIES = "Lorica retries by itself, and `lorica memory sync` sends what is left";

/** The AegisMemory settings that Lorica ignores, each with the reason that the user is shown. */
export const IGNORED_SETTINGS: Readonly<Record<string, string>> = {
  walletPubkey: "the address follows from the wallet's secret key",
  derivationMsg: "the vault key does not come from a signature, and an import reads this text from each file",
  cacheKeyTtlMs: "the plugin holds no key; the vault's own process does",
  ipfsGatewayUrls:
    "memories are read from this machine; `lorica memory replicate --ipfs URL` adds a further node",
  memoryPrefix: "a block is named by its CID alone",
  fetchConcurrency: "recall reads from this machine, and fetches nothing",
  memoryLimit:
    "no memory is dropped for its age; with a replica, `lorica memory replicate --keep SIZE` bounds the local copy",
  statePath: `state is stored in LORICA_HOME; ${IMPORT}`,
  queuePath: `the queue is stored in the vault; ${IMPORT}`,
  maxRetries: RETRIES,
  workerIntervalMs: RETRIES,
  enableMemorySlot: "plugins.slots.memory decides which plugin has the slot",
  anchorProgram: "an anchor on a chain is always a memo",
  anchorRpcFallbackUrls: "anchors go to anchorRpcUrl alone, and wait in a queue while it is unreachable",
  confirmCommitment: "`lorica verify --rpc URL` takes only a final transaction",
  priorityFeeMicrolamports: "an anchor pays the base fee only",
  anchorTimeoutMs: "a node has 20 seconds, in the background",
};

/**
 * The settings whose environment variable is not simply the key in capitals. Null means that there is none.
 */
const VARIABLES: Readonly<Record<string, string | null>> = {
  walletSecretKeyBase58: "WALLET_SECRET_KEY",
  anchorWalletSecretKeyBase58: "ANCHOR_WALLET_SECRET_KEY",
  baseUrl: "VAULT_URL",
  memoryLimitNumber: "MEMORY_LIMIT",
  memoryLimit: null,
  policy: null,
  home: null,
};

/** Each setting that holds a secret, and the setting that can name a file with that secret instead. */
export const SECRET_SETTINGS = {
  walletSecretKeyBase58: "walletSecretKeyPath",
  anchorWalletSecretKeyBase58: "anchorWalletSecretKeyPath",
} as const;

export const SETTING_NAMES: readonly string[] = Object.keys(FIELDS);

/** Reads the `.env` files. This process's own variables take precedence over them. */
export function readEnvironment(): NodeJS.ProcessEnv {
  const files = DOTENV_FOLDERS.map((folder) => readIfThere(join(homedir(), folder, ".env")) ?? "");
  return Object.assign({}, ...files.map((file) => parseEnv(file.replace(/^\ufeff/, ""))), process.env);
}

/**
 * Reads each setting from `config`, or else from the environment. Every value that is ignored gets a notice.
 */
export function readPluginSettings(
  config: Readonly<Record<string, unknown>>,
  environment: NodeJS.ProcessEnv = readEnvironment(),
): { settings: PluginSettings; notices: string[] } {
  const given: Record<string, unknown> = {};
  const notices: string[] = [];
  const keys = [...SETTING_NAMES, ...Object.keys(IGNORED_SETTINGS)];
  for (const key of keys) {
    const variable = variableOf(key);
    const [name, value] = isSet(config[key])
      ? [key, config[key]]
      : [variable, variable && environment[variable]];
    if (!isSet(value)) continue;
    const field: z.ZodType | undefined = FIELDS[key as keyof Given];
    const parsed = field?.safeParse(typeof value === "string" ? value.trim() : value);
    if (parsed?.success) given[key] = parsed.data;
    else
      notices.push(
        `${name} is not used: ${field ? `it must be ${field.description}` : IGNORED_SETTINGS[key]}`,
      );
  }
  const known = [...keys, ...keys.map(variableOf)];
  for (const name of [
    ...Object.keys(config),
    ...Object.keys(environment).filter((each) => each.startsWith(PREFIX)),
  ])
    if (!known.includes(name)) notices.push(`${name} is not used: there is no such setting`);

  const settings: PluginSettings = {
    ...DEFAULTS,
    agentId: environment.LORICA_AGENT || DEFAULTS.agentId,
    ...given,
  };
  return { settings, notices: [...notices, ...extraNotices(settings)] };
}

function extraNotices(settings: PluginSettings): string[] {
  const remarks = Object.entries(SECRET_SETTINGS)
    .filter(([secret, file]) => secret in settings && file in settings)
    .map(
      ([secret, file]) =>
        `${secret} (${variableOf(secret)}) is not used: ${file} names the wallet, so remove it`,
    );
  if (settings.captureStrategy === "summary")
    remarks.push(
      `captureStrategy summary asks no model: it keeps the first ${SUMMARY_CHARACTERS} characters of the request and of the last answer`,
    );
  return remarks;
}

function variableOf(key: string): string | undefined {
  if (VARIABLES[key] === null) return undefined;
  return PREFIX + (VARIABLES[key] ?? key.replace(/[A-Z]/g, "_$&").toUpperCase());
}

function isSet(value: unknown): boolean {
  return value !== undefined && value !== null && value !== "";
}

// `lorica hook install openclaw` and its reverse.
import { isUtf8 } from "node:buffer";
import { hash } from "node:crypto";
import { existsSync, realpathSync, rmSync } from "node:fs";
import { dirname, join, resolve } from "node:path";
import { shellWord } from "../../../base/display.js";
import { LoricaError } from "../../../base/errors.js";
import { writeDurably } from "../../../base/files.js";
import { resolveAgent, resolveHome } from "../../../base/home.js";
import type { InstallOptions } from "../model.js";
import {
  addPlugin,
  hasPlugin,
  readAegisConfig,
  readPluginConfig,
  removePlugin,
  requireLoadable,
} from "./config.js";
import { bytesIfThere, expandHome, openClawPaths, readIfThere } from "./files.js";
import { Json5Text } from "./json5.js";
import { packageFiles } from "./package-files.js";
import { applySetUp } from "./set-up.js";
import {
  IGNORED_SETTINGS,
  type PluginSettings,
  readEnvironment,
  readPluginSettings,
  SECRET_SETTINGS,
} from "./settings.js";

const EMPTY = "{}\n";

type PluginConfig = Record<string, unknown>;

/** Installs the plugin as OpenClaw's memory, taking over AegisMemory's settings if there are any. */
export async function install({ command, agent, policy }: InstallOptions): Promise<string[]> {
  const { file, backup, folder, plugin, state, stamp } = places();
  const before = readConfig(file);
  const config = new Json5Text(before?.trim() ? before : EMPTY, file);
  requireLoadable(config, file);
  const isFirst = !hasPlugin(config);
  const aegisSettings = readAegisConfig(config);
  const pluginSettings: PluginConfig = {
    ...aegisSettings,
    ...readPluginConfig(config),
    // Store these, since a gateway that runs as a service does not have this shell's environment.
    ...(process.env.LORICA_HOME && { home: resolveHome() }),
    ...(agent && { agentId: agent }),
    ...(policy && { policy: resolve(policy) }),
  };
  const { settings: given, notices } = settingsOf(pluginSettings);
  pluginSettings.agentId ??= given.agentId;
  resolveAgent(given.agentId);
  if (given.policy && !existsSync(given.policy))
    throw new LoricaError(
      "POLICY_UNKNOWN",
      `there is no ${given.policy}`,
      "name the constitution with --policy",
    );
  const aegisFolder = dirname(
    expandHome(String(pluginSettings.statePath ?? join(state, "aegismemory/state.json"))),
  );
  for (const key of Object.keys(IGNORED_SETTINGS)) delete pluginSettings[key];
  const report = moveSecrets(pluginSettings, given);

  const stale = Object.entries(packageFiles(folder)).filter(
    ([name, text]) => readIfThere(join(plugin, name)) !== text,
  );
  for (const [name, text] of stale) writeDurably(join(plugin, name), text);
  addPlugin(config, plugin, pluginSettings);
  if (config.text !== before) {
    if (isFirst) {
      if (before === undefined) rmSync(backup, { force: true });
      else writeDurably(backup, before);
    }
    // As long as the file still has this hash, uninstalling can restore the backup byte for byte.
    if (isFirst || readIfThere(stamp) === hash("sha256", before ?? ""))
      writeDurably(stamp, hash("sha256", config.text));
    writeDurably(file, config.text);
  }

  const { settings } = settingsOf(pluginSettings);
  const isChanged = config.text !== before || stale.length > 0;
  return [
    isChanged
      ? `Lorica has OpenClaw's memory slot and gates its tools, as agent ${settings.agentId}: see ${file}`
      : `OpenClaw has the plugin already, as agent ${settings.agentId}`,
    ...(isFirst && before !== undefined
      ? [`the earlier config, with any secrets in it, is kept in ${backup}`]
      : []),
    ...(aegisSettings ? ["AegisMemory's settings are taken over, and its entry is removed"] : []),
    ...report,
    ...notices,
    ...applySetUp(settings, folder, command),
    ...(isFirst && existsSync(aegisFolder) ? [importHint(aegisFolder, settings)] : []),
    ...(isChanged ? ["if OpenClaw's gateway is running: openclaw gateway restart"] : []),
  ];
}

/** Removes the plugin. The agent's memories and records are kept. */
export async function uninstall(): Promise<string[]> {
  const { file, backup, folder, plugin, stamp } = places();
  const [text = "", before] = [readConfig(file), readConfig(backup)];
  const config = new Json5Text(text.trim() ? text : EMPTY, file);
  if (!hasPlugin(config) && !existsSync(plugin)) return [`OpenClaw does not have the plugin: see ${file}`];
  const { agentId } = settingsOf(readPluginConfig(config)).settings;
  if (readIfThere(stamp) === hash("sha256", text) && before !== undefined) writeDurably(file, before);
  else if (text !== "") {
    removePlugin(config, plugin, new Json5Text(before?.trim() ? before : EMPTY, backup));
    if (before === undefined && /^\{\s*\}\s*$/.test(config.text)) rmSync(file);
    else writeDurably(file, config.text);
  }
  for (const path of [folder, backup]) rmSync(path, { recursive: true, force: true });
  return [
    `Lorica is removed from ${file}, and the memory slot is as it was before`,
    `the memory and the record of agent ${agentId} are kept`,
    "if OpenClaw's gateway is running: openclaw gateway restart",
  ];
}

/** The installed plugin blocks every tool call if the copy of Lorica that it points to is gone. */
export function diagnose(): string | undefined {
  const manifest = readIfThere(join(places().plugin, "package.json"));
  if (manifest === undefined) return undefined;
  // Version 0.1.0 stored `plugin`, the path of a file that has since moved.
  const { plugin, root = plugin } = JSON.parse(manifest).lorica;
  return existsSync(root) ? undefined : `its plugin blocks every tool call, because ${root} no longer exists`;
}

function places(): Record<"state" | "file" | "backup" | "folder" | "plugin" | "stamp", string> {
  const { state, config } = openClawPaths();
  const folder = join(state, "lorica");
  return {
    state,
    folder,
    file: existsSync(config) ? realpathSync(config) : config,
    backup: `${config}.before-lorica`,
    plugin: join(folder, "plugin"),
    stamp: join(folder, "config.sha256"),
  };
}

/** Refuses a file that is not UTF-8, because writing it back would corrupt it. */
function readConfig(file: string): string | undefined {
  const bytes = bytesIfThere(file);
  if (bytes && !isUtf8(bytes))
    throw new LoricaError(
      "HOST_CONFIG_INVALID",
      `${file} is not UTF-8`,
      "save it as UTF-8, as OpenClaw reads it",
    );
  return bytes?.toString();
}

/** Reads the settings as the plugin will get them, after OpenClaw has substituted `${NAME}`. */
function settingsOf(block: PluginConfig): ReturnType<typeof readPluginSettings> {
  const environment = readEnvironment();
  const filled = (value: unknown): unknown =>
    typeof value === "string"
      ? value.replace(/\$\{([A-Z_][A-Z\d_]*)\}/g, (_, name) => environment[name] ?? "")
      : value;
  return readPluginSettings(
    Object.fromEntries(Object.entries(block).map(([key, value]) => [key, filled(value)])),
    environment,
  );
}

/**
 * Moves wallet keys from the settings into files in LORICA_HOME, which neither the plugin nor a sandbox
 * reads.
 */
function moveSecrets(block: PluginConfig, settings: PluginSettings): string[] {
  return (Object.keys(SECRET_SETTINGS) as (keyof typeof SECRET_SETTINGS)[]).flatMap((key) => {
    const secret = settings[key];
    if (secret === undefined || settings[SECRET_SETTINGS[key]] !== undefined) return [];
    const path = join(resolveHome(settings.home), "wallets", hash("sha256", secret).slice(0, 16));
    writeDurably(path, secret);
    delete block[key];
    block[SECRET_SETTINGS[key]] = path;
    return `${key} is now stored in ${path}, and is needed nowhere else`;
  });
}

function importHint(
  folder: string,
  { walletSecretKeyPath = "FILE", baseUrl, agentId }: PluginSettings,
): string {
  const words = ["--aegis", folder, "--wallet", walletSecretKeyPath, ...(baseUrl ? ["--ipfs", "URL"] : [])];
  return `to import the old memories: lorica memory import ${words.map(shellWord).join(" ")} --agent ${agentId}`;
}

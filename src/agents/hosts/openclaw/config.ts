// The changes that Lorica makes to openclaw.json, and how they are undone.
import { dirname, resolve } from "node:path";
import { LoricaError } from "../../../base/errors.js";
import { readIfThere } from "./files.js";
import type { Json5Text, KeyPath } from "./json5.js";

export const PLUGIN_ID = "lorica";
/** AegisMemory is the OpenClaw memory plugin that Lorica replaces, and whose settings it takes over. */
const AEGIS_ID = "aegismemory";
const ENTRY = ["plugins", "entries", PLUGIN_ID];
const AEGIS_ENTRY = ["plugins", "entries", AEGIS_ID];
const SLOT = ["plugins", "slots", "memory"];
const PATHS = ["plugins", "load", "paths"];
/** If one of these lists is not empty, OpenClaw disables everything that is not in it. */
const ALLOW_LISTS = [
  ["plugins", "allow"],
  ["tools", "allow"],
];

type PluginConfig = Record<string, unknown>;

/** Throws if OpenClaw might not load the plugin, because it would then run with no gate. */
export function requireLoadable(config: Json5Text, file: string): void {
  const refuse = (cause: string, hint: string): LoricaError =>
    new LoricaError("HOST_CONFIG_INVALID", `${file} ${cause}`, `${hint}, and run this again`);
  if (config.get(["plugins", "enabled"]) === false)
    throw refuse("turns all plugins off", "remove plugins.enabled");
  if (listAt(config, ["plugins", "deny"]).includes(PLUGIN_ID))
    throw refuse("denies this plugin", `take ${PLUGIN_ID} out of plugins.deny`);
  const included = [config.get(["$include"]) ?? []]
    .flat()
    .map((path) => readIfThere(resolve(dirname(file), String(path))));
  const isElsewhere =
    included.some((text) => /\bplugins["']?\s*:|\$include/.test(text ?? "")) ||
    [["plugins"], ["plugins", "entries"], ["plugins", "load"], ENTRY, AEGIS_ENTRY].some((path) =>
      config.get([...path, "$include"]),
    );
  if (isElsewhere)
    throw refuse("takes plugin settings from another file, by $include", "move them into this one");
}

/**
 * Reads AegisMemory's settings, which some guides put beside `config` rather than in it. Undefined if it is
 * absent or disabled.
 */
export function readAegisConfig(config: Json5Text): PluginConfig | undefined {
  const entry = config.get(AEGIS_ENTRY);
  if (entry === undefined || config.get([...AEGIS_ENTRY, "enabled"]) === false) return undefined;
  const { enabled: _, hooks: __, config: inner, ...beside }: PluginConfig = Object(entry);
  return { ...beside, ...Object(inner) };
}

export function readPluginConfig(config: Json5Text): PluginConfig {
  return Object(config.get([...ENTRY, "config"]));
}

/**
 * Enables Lorica as the memory plugin, in place of AegisMemory. `pluginFolder` is the folder that OpenClaw loads
 * it from, and `settings` replace any that it had.
 */
export function addPlugin(config: Json5Text, pluginFolder: string, settings: PluginConfig): void {
  config.set([...ENTRY, "enabled"], true);
  config.set([...ENTRY, "hooks", "allowConversationAccess"], true);
  for (const key of Object.keys({ ...readPluginConfig(config), ...settings }))
    config.set([...ENTRY, "config", key], settings[key]);
  if (readAegisConfig(config)) config.set(AEGIS_ENTRY, undefined);
  config.set(SLOT, PLUGIN_ID);
  config.set(PATHS, [...new Set([...listAt(config, PATHS), pluginFolder])]);
  for (const path of ALLOW_LISTS) {
    const names = listAt(config, path);
    if (names.length > 0)
      config.set(
        path,
        [...new Set([...names, PLUGIN_ID])].filter((name) => name !== AEGIS_ID),
      );
  }
}

/**
 * Undoes `addPlugin`. `before` is the config from before the installation; other changes made since then are
 * kept.
 */
export function removePlugin(config: Json5Text, pluginFolder: string, before: Json5Text): void {
  const slot = before.get(SLOT);
  if (config.get(SLOT) === PLUGIN_ID) config.set(SLOT, slot === PLUGIN_ID ? undefined : slot);
  if (config.get(AEGIS_ENTRY) === undefined) config.set(AEGIS_ENTRY, before.get(AEGIS_ENTRY));
  config.set(ENTRY, undefined);
  for (const path of [PATHS, ...ALLOW_LISTS]) {
    const items = listAt(config, path);
    const loricaItem = path === PATHS ? pluginFolder : PLUGIN_ID;
    // If installing took AegisMemory out of this list, it goes back in where Lorica is now.
    const wasAegisRemoved = listAt(before, path).includes(AEGIS_ID) && !items.includes(AEGIS_ID);
    const replacement = wasAegisRemoved ? [AEGIS_ID] : [];
    const restored = items.flatMap((item) => (item === loricaItem ? replacement : [item]));
    // An allow list is never emptied, because an empty one would allow everything.
    if (restored.length > 0 || (path === PATHS && items.length > 0)) config.set(path, restored);
  }
  // Remove the containers that installing created, if they are now empty.
  for (const path of [PATHS, PATHS.slice(0, 2), SLOT.slice(0, 2), ENTRY.slice(0, 2), ["plugins"]])
    if (before.get(path) === undefined && Object.keys(Object(config.get(path))).length === 0)
      config.set(path, undefined);
}

export function hasPlugin(config: Json5Text): boolean {
  return config.get(ENTRY) !== undefined;
}

function listAt(config: Json5Text, path: KeyPath): unknown[] {
  const list = config.get(path);
  return Array.isArray(list) ? list : [];
}

import { readFileSync } from "node:fs";
import { createRequire } from "node:module";
import { dirname, join } from "node:path";
import { ownVersion, PACKAGE_ROOT } from "../../../base/installation.js";
import { PLUGIN_ID } from "./config.js";
import { SECRET_SETTINGS, SETTING_NAMES } from "./settings.js";
import { MEMORY_TOOL_NAMES } from "./tools.js";

const DESCRIPTION = "A private memory, a gate before each tool call, and a signed record of both.";
/** All of OpenClaw's tool profiles except `minimal`. */
const PROFILES = ["coding", "messaging", "full"];

/**
 * The files of the small package that OpenClaw loads, by name. `folder` is where the plugin keeps its state.
 */
export function packageFiles(folder: string): Record<string, string> {
  const plugin = createRequire(import.meta.url).resolve("lorica/openclaw");
  const about = { version: ownVersion(), description: DESCRIPTION };
  const sameForEach = (names: readonly string[], value: object): object =>
    Object.fromEntries(names.map((name) => [name, value]));
  const json = (value: object): string => `${JSON.stringify(value, null, 2)}\n`;
  return {
    "index.js": readFileSync(join(dirname(plugin), "loader.js"), "utf8"),
    "package.json": json({
      name: PLUGIN_ID,
      ...about,
      private: true,
      type: "module",
      openclaw: { extensions: ["./index.js"] },
      lorica: { root: PACKAGE_ROOT, folder },
    }),
    "openclaw.plugin.json": json({
      id: PLUGIN_ID,
      name: "Lorica",
      ...about,
      kind: "memory",
      activation: { onStartup: true },
      contracts: { tools: MEMORY_TOOL_NAMES },
      toolMetadata: sameForEach(MEMORY_TOOL_NAMES, { profiles: PROFILES }),
      // This schema accepts anything, and the plugin checks its own settings. If OpenClaw rejected a setting,
      // it would not load the gate.
      configSchema: {
        type: "object",
        properties: sameForEach(SETTING_NAMES, {}),
        additionalProperties: true,
      },
      uiHints: sameForEach([...Object.keys(SECRET_SETTINGS), "baseUrl", "anchorRpcUrl"], { sensitive: true }),
    }),
  };
}

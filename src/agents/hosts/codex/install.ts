// `lorica hook install codex` and its reverse.
import { isDeepStrictEqual } from "node:util";
import { registrationOf, toldOf } from "../coding/install.js";
import { type SettingsFile, sectionOf } from "../coding/settings-file.js";
import { type Hooks, hooksIn, withHandlers, withoutOurs } from "../hooks/registration.js";
import type { InstallOptions } from "../model.js";
import { editTables, readConfig, readHooks, statesIn } from "./config.js";
import { HOOKS } from "./conventions.js";
import { restate } from "./trust.js";

const SERVER = ["mcp_servers", "lorica"];

/** The new text of config.toml, for when `hooks` replace those in `file`. */
function configFor(config: SettingsFile, file: SettingsFile, hooks: Hooks, server?: object): string {
  const { dropped, added } = restate(file.path, hooksIn(file), hooks, statesIn(config.content));
  return editTables(config, [SERVER, ...dropped.map((key) => ["hooks", "state", key])], {
    ...(server && { mcp_servers: { lorica: server } }),
    ...(Object.keys(added).length > 0 && { hooks: { state: added } }),
  });
}

export async function install(options: InstallOptions): Promise<string[]> {
  const [file, config] = [readHooks(), readConfig()];
  const { handlers, server } = registrationOf(HOOKS, options);
  const hooks = withHandlers(hooksIn(file), handlers);
  const text = configFor(config, file, hooks, server);
  return [
    ...toldOf(file, file.writeJson({ ...file.content, hooks }), "Added the hooks to"),
    ...toldOf(config, config.writeText(text), "Added the MCP server, and trust in the hooks, to"),
    ...(sectionOf(config.content, "features").hooks === false
      ? [`No hook runs until you remove features.hooks from ${config.path}`]
      : []),
  ];
}

export async function uninstall(): Promise<string[]> {
  const [file, config] = [readHooks(), readConfig()];
  const hooks = withoutOurs(hooksIn(file));
  if (isDeepStrictEqual(hooks, hooksIn(file)) && !("lorica" in sectionOf(config.content, "mcp_servers")))
    return [];
  const text = configFor(config, file, hooks);
  return [
    ...toldOf(file, file.writeJson({ ...file.content, hooks }), "Removed the hooks from"),
    ...toldOf(config, config.writeText(text), "Removed the MCP server, and trust in the hooks, from"),
  ];
}

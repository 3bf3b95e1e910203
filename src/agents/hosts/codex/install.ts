// `lorica hook install codex` and its reverse.
import { isDeepStrictEqual } from "node:util";
import { buildRegistration, changeLines, listGatewayVariables } from "../coding/install.js";
import { type SettingsFile, sectionOf } from "../coding/settings-file.js";
import { type HookSettings, requireHooks, withHandlers, withoutLoricaHooks } from "../hooks/registration.js";
import type { InstallOptions } from "../model.js";
import { editTables, hookStates, readCodexConfig, readCodexHooks } from "./config.js";
import { HOOKS } from "./conventions.js";
import { trustChanges } from "./trust.js";

const SERVER = ["mcp_servers", "lorica"];

/** The new text of config.toml, for when `hooks` replace those in `hooksFile`. */
function configFor(
  config: SettingsFile,
  hooksFile: SettingsFile,
  hooks: HookSettings,
  server?: object,
): string {
  const { dropped, added } = trustChanges(
    hooksFile.path,
    requireHooks(hooksFile),
    hooks,
    hookStates(config.content),
  );
  return editTables(config, [SERVER, ...dropped.map((key) => ["hooks", "state", key])], {
    ...(server && { mcp_servers: { lorica: server } }),
    ...(Object.keys(added).length > 0 && { hooks: { state: added } }),
  });
}

export async function install(options: InstallOptions): Promise<string[]> {
  const [hooksFile, config] = [readCodexHooks(), readCodexConfig()];
  const { handlers, server } = buildRegistration(HOOKS, options);
  const hooks = withHandlers(HOOKS, requireHooks(hooksFile), handlers);
  // Codex gives an MCP server only the variables that `env_vars` names. Earlier names stay, since they may
  // serve another project's constitution.
  const { env_vars: earlier } = sectionOf(sectionOf(config.content, "mcp_servers"), "lorica");
  const variables = [
    ...new Set([...(Array.isArray(earlier) ? earlier : []), ...(await listGatewayVariables(options))]),
  ];
  const text = configFor(config, hooksFile, hooks, {
    ...server,
    ...(variables.length > 0 && { env_vars: variables }),
  });
  return [
    ...changeLines(hooksFile, hooksFile.writeJson({ ...hooksFile.content, hooks }), "Added the hooks to"),
    ...changeLines(config, config.writeText(text), "Added the MCP server, and trust in the hooks, to"),
    ...(sectionOf(config.content, "features").hooks === false
      ? [`No hook runs until you remove features.hooks from ${config.path}`]
      : []),
  ];
}

export async function uninstall(): Promise<string[]> {
  const [hooksFile, config] = [readCodexHooks(), readCodexConfig()];
  const hooks = withoutLoricaHooks(HOOKS, requireHooks(hooksFile));
  if (
    isDeepStrictEqual(hooks, requireHooks(hooksFile)) &&
    !("lorica" in sectionOf(config.content, "mcp_servers"))
  )
    return [];
  const text = configFor(config, hooksFile, hooks);
  return [
    ...changeLines(hooksFile, hooksFile.writeJson({ ...hooksFile.content, hooks }), "Removed the hooks from"),
    ...changeLines(config, config.writeText(text), "Removed the MCP server, and trust in the hooks, from"),
  ];
}

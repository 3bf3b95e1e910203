// `lorica hook install claude-code` and its reverse.
import { join } from "node:path";
import { buildRegistration, changeLines } from "../coding/install.js";
import { SettingsFile, sectionOf, withoutKeys, withSection } from "../coding/settings-file.js";
import { requireHooks, withHandlers, withoutLoricaHooks } from "../hooks/registration.js";
import type { InstallOptions } from "../model.js";
import { claudeFolder, claudeStatePath, HOOKS } from "./conventions.js";

/** Reads both files before either is written, so that a malformed one changes nothing. */
function files(): [settings: SettingsFile, state: SettingsFile] {
  return [new SettingsFile(join(claudeFolder(), "settings.json")), new SettingsFile(claudeStatePath())];
}

export async function install(options: InstallOptions): Promise<string[]> {
  const [settings, state] = files();
  const { handlers, server } = buildRegistration(HOOKS, options);
  const hooks = withHandlers(HOOKS, requireHooks(settings), handlers);
  const mcpServers = { ...sectionOf(state.content, "mcpServers"), lorica: { type: "stdio", ...server } };
  return [
    ...changeLines(settings, settings.writeJson({ ...settings.content, hooks }), "Added the hooks to"),
    ...changeLines(state, state.writeJson({ ...state.content, mcpServers }), "Added the MCP server to"),
    ...(settings.content.disableAllHooks
      ? [`No hook runs until you remove disableAllHooks from ${settings.path}`]
      : []),
  ];
}

export async function uninstall(): Promise<string[]> {
  const [settings, state] = files();
  const servers = sectionOf(state.content, "mcpServers");
  const unhooked = withSection(settings.content, "hooks", withoutLoricaHooks(HOOKS, requireHooks(settings)));
  return [
    ...changeLines(settings, settings.writeJson(unhooked), "Removed the hooks from"),
    ...changeLines(
      state,
      "lorica" in servers &&
        state.writeJson(withSection(state.content, "mcpServers", withoutKeys(servers, "lorica"))),
      "Removed the MCP server from",
    ),
  ];
}

import { registrationOf, toldOf } from "../coding/install.js";
import { type SettingsFile, sectionOf } from "../coding/settings-file.js";
import { type Hooks, hooksIn, withHandlers, withoutOurs } from "../hooks/registration.js";
import type { InstallOptions } from "../hosts.js";
import { editTables, readConfig, readHooks } from "./config.js";
import { trustIn } from "./trust.js";

const SERVER = ["mcp_servers", "lorica"];

function statesOf(file: SettingsFile, hooks: unknown): string[][] {
  return Object.keys(trustIn(file.path, hooks as Hooks)).map((key) => ["hooks", "state", key]);
}

export async function install(options: InstallOptions): Promise<string[]> {
  const [file, config] = [readHooks(), readConfig()];
  const { handlers, server } = registrationOf("codex", options);
  const hooks = withHandlers(hooksIn(file), handlers);
  const dropped = [SERVER, ...statesOf(file, hooksIn(file)), ...statesOf(file, hooks)];
  const text = editTables(config, dropped, {
    mcp_servers: { lorica: server },
    hooks: { state: trustIn(file.path, hooks) },
  });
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
  const states = statesOf(file, hooksIn(file));
  const isInstalled = states.length > 0 || "lorica" in sectionOf(config.content, "mcp_servers");
  if (!isInstalled) return [];
  const text = editTables(config, [SERVER, ...states], {});
  return [
    ...toldOf(
      file,
      file.writeJson({ ...file.content, hooks: withoutOurs(hooksIn(file)) }),
      "Removed the hooks from",
    ),
    ...toldOf(config, config.writeText(text), "Removed the MCP server, and trust in the hooks, from"),
  ];
}

// Helpers that the installers of all coding agents share.
import { resolve } from "node:path";
import { resolveHome } from "../../../base/home.js";
import { type HookHandler, loricaHooks } from "../hooks/registration.js";
import type { HookDialect, InstallOptions } from "../model.js";
import type { SettingsFile } from "./settings-file.js";

export interface Registration {
  readonly handlers: Record<string, HookHandler>;
  readonly server: { readonly command: string; readonly args: readonly string[] };
}

/**
 * The hooks and the MCP server to register. Every choice is written as a flag, since the host may start with
 * a different environment.
 */
export function buildRegistration(
  dialect: HookDialect,
  { command, agent, policy }: InstallOptions,
): Registration {
  const flags = [
    ...(agent ? ["--agent", agent] : []),
    ...(policy ? ["--policy", resolve(policy)] : []),
    ...(process.env.LORICA_HOME ? ["--home", resolveHome()] : []),
  ];
  const [program = "", ...rest] = command;
  return {
    handlers: loricaHooks(dialect, command, flags),
    server: { command: program, args: [...rest, "mcp", ...flags] },
  };
}

/** The line that reports a change to a file, or none if it did not change. */
export function changeLines(file: SettingsFile, hasChanged: boolean, change: string): string[] {
  return hasChanged ? [`${change} ${file.path}`] : [];
}

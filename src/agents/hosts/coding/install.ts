import { resolve } from "node:path";
import { resolveHome } from "../../../base/home.js";
import { type Handler, handlersOf } from "../hooks/registration.js";
import type { HookDialect, InstallOptions } from "../model.js";
import type { SettingsFile } from "./settings-file.js";

export interface Registration {
  readonly handlers: Record<string, Handler>;
  readonly server: { readonly command: string; readonly args: readonly string[] };
}

/** A host may be started with another environment than this one, so all that was chosen here is spelt out. */
export function registrationOf(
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
    handlers: handlersOf(dialect, command, flags),
    server: { command: program, args: [...rest, "mcp", ...flags] },
  };
}

export function toldOf(file: SettingsFile, hasChanged: boolean, change: string): string[] {
  return hasChanged ? [`${change} ${file.path}`] : [];
}

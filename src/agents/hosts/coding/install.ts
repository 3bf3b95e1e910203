// Helpers that the installers of all coding agents share.
import { realpathSync } from "node:fs";
import { resolve } from "node:path";
import { LoricaError } from "../../../base/errors.js";
import { resolveAgent, resolveHome } from "../../../base/home.js";
import { reservedSecretVariables } from "../../../policy/constitution/environment.js";
import { matchesAny } from "../../../policy/constitution/patterns.js";
import { loadGoverningConstitution } from "../../../policy/orders/governing.js";
import { type HookHandler, loricaHooks } from "../hooks/registration.js";
import type { HookDialect, InstallOptions } from "../model.js";
import type { SettingsFile } from "./settings-file.js";

/** The variables that select Lorica's home, agent and vault. `LORICA_HOME` becomes a flag. */
const OWN_VARIABLES = ["XDG_DATA_HOME", "LORICA_AGENT", "LORICA_VAULT_*"];
const NO_VARIABLES = { allow: [], deny: [], set: {} };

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

/**
 * The names of the variables that `lorica mcp` reads, for a host that passes on only those that it is told
 * to. They come from Lorica's own settings and from the constitution that governs the current folder.
 */
export async function listGatewayVariables({ agent, policy }: InstallOptions): Promise<string[]> {
  const home = resolveHome();
  const context = { home, agent: resolveAgent(agent, home), cwd: realpathSync("."), flags: { policy } };
  const reserved = await loadGoverningConstitution(context).then(
    // With an empty `allow`, the variables that a server shares with the agent are listed too.
    (loaded) => reservedSecretVariables({ ...loaded, credentials: {}, environment: NO_VARIABLES }),
    // Hooks are installed for every project, so this folder's constitution need not be usable yet.
    (error) => (error instanceof LoricaError ? [] : Promise.reject(error)),
  );
  return [
    ...reserved.filter((name) => !name.includes("*")),
    ...Object.keys(process.env).filter((name) => matchesAny([...reserved, ...OWN_VARIABLES], name)),
  ];
}

/** The line that reports a change to a file, or none if it did not change. */
export function changeLines(file: SettingsFile, hasChanged: boolean, change: string): string[] {
  return hasChanged ? [`${change} ${file.path}`] : [];
}

import { existsSync } from "node:fs";
import { resolve } from "node:path";
import { agentFolder, knownAgents, memoryFolder } from "../../base/home.js";
import { tracePath } from "../../base/paths.js";
import { readAnchorSettings } from "../../ledger/anchors/settings.js";
import type { RunSpec } from "./model.js";

/**
 * Fills in `keyPaths` with the keys that Lorica uses outside LORICA_HOME, so that the sandbox hides them: a
 * relocated vault key, and every agent's wallets and key backup. A grant that names one of these files
 * exactly makes it visible, unless the key opens this agent's own vault.
 */
export async function withKeyPaths<Given extends RunSpec>(spec: Given): Promise<Given> {
  const { home, agent, constitution } = spec;
  const moved = process.env.LORICA_VAULT_KEY;
  const agentKeys = [...(moved ? [resolve(moved)] : []), ...(await vaultKeysOf(home, agent))];
  const others: string[] = [];
  for (const agentName of knownAgents(home)) {
    others.push(...(await unlessDamaged(async () => anchorWalletsOf(home, agentName))));
    if (agentName !== agent) others.push(...(await unlessDamaged(() => vaultKeysOf(home, agentName))));
  }
  const { read, write } = constitution.files;
  const isGranted = (key: string): boolean =>
    [...read, ...write].some((path) => tracePath(path).real === tracePath(key).real);
  return { ...spec, keyPaths: [...new Set([...agentKeys, ...others.filter((key) => !isGranted(key))])] };
}

async function vaultKeysOf(home: string, agent: string): Promise<string[]> {
  const folder = memoryFolder(home, agent);
  return existsSync(folder) ? (await import("../../memory/custody/key-paths.js")).readKeyPaths(folder) : [];
}

function anchorWalletsOf(home: string, agent: string): string[] {
  const { services } = readAnchorSettings(agentFolder(home, agent));
  return services.flatMap((service) => (service.type === "solana" ? service.wallet : []));
}

/** One agent's damaged file must not stop every other agent. The commands that need that file report it. */
function unlessDamaged(read: () => Promise<string[]>): Promise<string[]> {
  return read().catch(() => []);
}

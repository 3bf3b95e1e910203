import { existsSync, statSync } from "node:fs";
import { agentFolder, knownAgents } from "../home.js";
import { identityPath, operatorPath } from "../keys/index.js";
import { vaultKeyFiles } from "../memory/index.js";
import { overseerPath, seatPath } from "../orders/index.js";

export function agentsIn(home: string): string[] {
  return knownAgents(home).filter((agent) => statSync(agentFolder(home, agent)).isDirectory());
}

export function fleetKeyFiles(home: string): string[] {
  return [seatPath(home, "warden"), seatPath(home, "person"), overseerPath(home)];
}

/** Every file in the home that sealing covers. */
export function keyFilesOf(home: string): string[] {
  const ofAgents = agentsIn(home).flatMap((agent) => [
    identityPath(agentFolder(home, agent)),
    ...vaultKeyFiles(home, agent),
  ]);
  return [operatorPath(home), ...fleetKeyFiles(home), ...ofAgents].filter((path) => existsSync(path));
}

import { existsSync, statSync } from "node:fs";
import { agentFolder, knownAgents } from "../home.js";
import { identityPath, operatorPath } from "../keys/index.js";
import { vaultKeyFiles } from "../memory/index.js";
import { overseerPath, seatPath } from "../orders/index.js";
import { membershipPath } from "../society/index.js";

export function agentsIn(home: string): string[] {
  return knownAgents(home).filter((agent) => statSync(agentFolder(home, agent)).isDirectory());
}

/** Those of a fleet or a society, which need no lock of their own to be rewritten. */
export function memberKeyFiles(home: string): string[] {
  const inSocieties = agentsIn(home).map((agent) => membershipPath(home, agent));
  return [seatPath(home, "warden"), seatPath(home, "person"), overseerPath(home), ...inSocieties];
}

/** Every file in the home that sealing covers. */
export function keyFilesOf(home: string): string[] {
  const ofAgents = agentsIn(home).flatMap((agent) => [
    identityPath(agentFolder(home, agent)),
    ...vaultKeyFiles(home, agent),
  ]);
  return [operatorPath(home), ...memberKeyFiles(home), ...ofAgents].filter((path) => existsSync(path));
}

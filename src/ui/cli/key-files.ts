import { existsSync, statSync } from "node:fs";
import { membershipPath } from "../../agents/society/membership.js";
import { agentFolder, knownAgents } from "../../base/home.js";
import { identityPath } from "../../ledger/keys/identity.js";
import { operatorPath } from "../../ledger/keys/operator.js";
import { vaultKeyFiles } from "../../memory/custody/sealing.js";
import { overseerPath, seatPath } from "../../policy/orders/folder.js";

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

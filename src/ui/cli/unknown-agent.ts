import { knownAgents, resolveAgent, resolveHome } from "../../base/home.js";
import { whereOthersAre } from "../../warden/operator/open-agent.js";
import { tell } from "./output.js";

/** From the wrong folder, or with a mistyped name, "not running" and "nothing found" would mislead. */
export function tellIfUnknown(given: string | undefined): void {
  const [home, agent] = [resolveHome(), resolveAgent(given)];
  const elsewhere = knownAgents(home).includes(agent) ? undefined : whereOthersAre(home, agent);
  if (elsewhere) tell(`lorica: agent ${agent} has no records; ${elsewhere}`);
}

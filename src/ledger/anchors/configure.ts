// Changes which services an agent anchors with, and how often.
import { LoricaError } from "../../base/errors.js";
import { agentFolder, resolveHome } from "../../base/home.js";
import { dropQueuedAnchors } from "./anchoring.js";
import type { AnchorService } from "./model.js";
import { type AnchorSettings, NO_ANCHORS, readAnchorSettings, writeAnchorSettings } from "./settings.js";

export const ANCHOR_SETUP_HINT =
  "name an authority with --tsa URL --tsa-ca FILE, or a node with --rpc URL --wallet FILE";

/**
 * Saves the services and the schedule, and returns all the services now in use. A new service replaces the saved
 * one of the same type. Throws, and saves nothing, if the agent would have no service.
 */
export function configureAnchoring(
  agent: string,
  added: readonly AnchorService[],
  every: AnchorSettings["every"] | undefined,
): AnchorService[] {
  const folder = agentFolder(resolveHome(), agent);
  const before = readAnchorSettings(folder);
  const kept = before.services.filter(({ type }) => !added.some((service) => service.type === type));
  const services = [...kept, ...added];
  if (services.length === 0)
    throw new LoricaError("USAGE", `agent ${agent} has nowhere to anchor`, ANCHOR_SETUP_HINT);
  writeAnchorSettings(folder, { every: every ?? before.every, services });
  return services;
}

/** Removes the saved services and the queued requests. Existing anchors are kept. */
export async function stopAnchoring(agent: string): Promise<void> {
  writeAnchorSettings(agentFolder(resolveHome(), agent), NO_ANCHORS);
  await dropQueuedAnchors({ agent });
}

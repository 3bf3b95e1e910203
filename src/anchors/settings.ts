import { existsSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { LoricaError } from "../errors.js";
import { writeDurably } from "../files.js";
import type { Service } from "./model.js";

const FORMAT_VERSION = 1;
const SCHEDULES = ["request", "day", "checkpoint"] as const;

export interface AnchorSettings {
  readonly every: (typeof SCHEDULES)[number];
  /** At most one of each type. */
  readonly services: readonly Service[];
}

export const NO_ANCHORS: AnchorSettings = { every: "request", services: [] };

// Not in the ledger, which people hand over: a URL may hold a key.
function settingsPath(agentFolder: string): string {
  return join(agentFolder, "anchors.json");
}

export function readAnchorSettings(agentFolder: string): AnchorSettings {
  const path = settingsPath(agentFolder);
  if (!existsSync(path)) return NO_ANCHORS;
  try {
    const { version, every, services } = JSON.parse(readFileSync(path, "utf8"));
    if (version === FORMAT_VERSION && SCHEDULES.includes(every) && services.every(isService))
      return { every, services };
  } catch {
    // A parser's message may quote a key.
  }
  const message = `${path} does not hold anchor settings of version ${FORMAT_VERSION}`;
  throw new LoricaError("ANCHOR_SETTINGS", message, "run lorica anchor off, and set anchors up again");
}

export function writeAnchorSettings(agentFolder: string, settings: AnchorSettings): void {
  writeDurably(
    settingsPath(agentFolder),
    `${JSON.stringify({ version: FORMAT_VERSION, ...settings }, null, 2)}\n`,
  );
}

function isService(service: Service): boolean {
  const detail = service.type === "rfc3161" ? service.ca : service.type === "solana" && service.wallet;
  return URL.canParse(service.url) && typeof detail === "string";
}

import { join } from "node:path";
import { writeDurably } from "../../base/files.js";
import { readStored, type StoredFormat } from "../../base/stored.js";
import type { AnchorService } from "./model.js";

const SCHEDULES = ["request", "day", "checkpoint"] as const;

export interface AnchorSettings {
  readonly every: (typeof SCHEDULES)[number];
  /** There is at most one service of each type. */
  readonly services: readonly AnchorService[];
}

const FORMAT: StoredFormat<AnchorSettings> = {
  version: 1,
  code: "ANCHOR_SETTINGS",
  remedy: "run lorica anchor off, and set anchors up again",
  isValid: ({ every, services }) => SCHEDULES.includes(every) && services.every(isService),
};

export const NO_ANCHORS: AnchorSettings = { every: "request", services: [] };

// The settings are kept out of the ledger, because people share ledgers and a URL may contain an API key.
function settingsPath(agentFolder: string): string {
  return join(agentFolder, "anchors.json");
}

export function readAnchorSettings(agentFolder: string): AnchorSettings {
  return readStored(settingsPath(agentFolder), FORMAT) ?? NO_ANCHORS;
}

export function writeAnchorSettings(agentFolder: string, settings: AnchorSettings): void {
  writeDurably(
    settingsPath(agentFolder),
    `${JSON.stringify({ version: FORMAT.version, ...settings }, null, 2)}\n`,
  );
}

function isService(service: AnchorService): boolean {
  const detail = service.type === "rfc3161" ? service.ca : service.type === "solana" && service.wallet;
  return URL.canParse(service.url) && typeof detail === "string";
}

import { existsSync } from "node:fs";

/** Only a sandbox has this file. MCP clients give their servers a bare environment, so no variable could tell. */
export function isInSandbox(): boolean {
  return existsSync("/run/lorica/unreadable");
}

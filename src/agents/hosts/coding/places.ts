import { readFileSync, statSync } from "node:fs";
import { homedir } from "node:os";
import { join, resolve } from "node:path";
import { redactText } from "../../../base/secrets.js";
import type { HostProfile } from "../../../sandbox/profile/model.js";
import { AGENT_EXTENSIONS, AGENT_SETTINGS } from "../../../sandbox/profile/startup.js";

const LOGINS = [".credentials.json", ".claude.json", "auth.json"];
const SEARCHED_BYTES_MAX = 4 << 20;

/** Skills that are meant for any agent. */
export function sharedFolder(): string {
  return join(homedir(), ".agents");
}

export function claudeFolder(): string {
  return resolve(process.env.CLAUDE_CONFIG_DIR || join(homedir(), ".claude"));
}

/** Its notes on the user and on each project, and the user's MCP servers. */
export function claudeStatePath(): string {
  return resolve(process.env.CLAUDE_CONFIG_DIR || homedir(), ".claude.json");
}

export function codexFolder(): string {
  return resolve(process.env.CODEX_HOME || join(homedir(), ".codex"));
}

/** Each agent could plant something for the other, so both profiles guard the places of both. */
export function guardedPlaces(): Pick<HostProfile, "hidden" | "guarded"> {
  const inHome = (name: string): string => join(homedir(), name);
  const folders = [...new Set([inHome(".claude"), inHome(".codex"), claudeFolder(), codexFolder()])];
  const within = (names: readonly string[]): string[] =>
    folders.flatMap((folder) => names.map((name) => join(folder, name)));
  return {
    // Each file by itself too, since it may be a link to anywhere.
    hidden: [
      ...folders,
      inHome(".claude.json"),
      ...within(LOGINS),
      ...within(AGENT_SETTINGS).filter(holdsSecret),
    ],
    guarded: [...within([...AGENT_SETTINGS, ...AGENT_EXTENSIONS]), sharedFolder()],
  };
}

function holdsSecret(path: string): boolean {
  const status = statSync(path, { throwIfNoEntry: false });
  if (!status?.isFile()) return false;
  if (status.size > SEARCHED_BYTES_MAX) return true; // It may, and was not looked at.
  const text = readFileSync(path, "utf8");
  return redactText(text, []) !== text;
}

import { homedir } from "node:os";
import { join, resolve } from "node:path";
import type { HostProfile } from "../../warden/index.js";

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
export function guardedPlaces(): Pick<HostProfile, "hidden" | "startup"> {
  const usual = [".claude", ".claude.json", ".codex"].map((name) => join(homedir(), name));
  return {
    hidden: [...new Set([...usual, claudeFolder(), codexFolder()])],
    startup: {
      folders: [".claude", ".codex", ".agents"],
      checkouts: ["worktrees"],
      files: [".mcp.json"],
      refused: [
        "settings.json",
        "settings.local.json",
        "config.toml",
        "hooks.json",
        "hooks",
        "agents",
        "commands",
        "skills",
        "plugins",
        "rules",
      ],
    },
  };
}

// Where Claude Code keeps its files, and how its hooks behave.
import { homedir } from "node:os";
import { join, resolve } from "node:path";
import type { HookDialect } from "../model.js";
import { tidyArguments } from "./calls.js";

export const HOOKS: HookDialect = {
  host: "claude-code",
  reportsFailures: true,
  toolsWithoutStatus: [],
  sendsTextInput: false,
  tidyArguments,
  // The `cwd` of its hooks follows the agent's `cd`, which must not select another constitution.
  projectVariable: "CLAUDE_PROJECT_DIR",
};

export function claudeFolder(): string {
  return resolve(process.env.CLAUDE_CONFIG_DIR || join(homedir(), ".claude"));
}

/** The file in which Claude Code keeps its state for the user and each project, and the user's MCP servers. */
export function claudeStatePath(): string {
  return resolve(process.env.CLAUDE_CONFIG_DIR || homedir(), ".claude.json");
}

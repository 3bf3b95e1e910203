// Where Codex keeps its files, and how its hooks behave.
import { homedir } from "node:os";
import { join, resolve } from "node:path";
import { READ_ONLY_TOOL, STANDARD_TOOLS } from "../hooks/tools.js";
import type { HookDialect, UserFiles } from "../model.js";

export const HOOKS: HookDialect = {
  host: "codex",
  tools: {
    ...STANDARD_TOOLS,
    view_image: READ_ONLY_TOOL,
    update_plan: READ_ONLY_TOOL,
  },
  reportsFailures: false,
  toolsWithoutStatus: ["Bash"], // Codex reports a command's output, but not its exit code.
  sendsTextInput: true,
};

export function codexFolder(): string {
  return resolve(process.env.CODEX_HOME || join(homedir(), ".codex"));
}

export function userFiles(): UserFiles {
  return { folders: [join(homedir(), ".codex"), codexFolder()], loginNames: ["auth.json"], otherPaths: [] };
}

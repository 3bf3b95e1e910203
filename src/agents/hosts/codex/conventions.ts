// Where Codex keeps its files, and how its hooks behave.
import { homedir } from "node:os";
import { join, resolve } from "node:path";
import { pathEffects, READ_ONLY_TOOL, STANDARD_TOOLS } from "../hooks/tools.js";
import type { BuiltInTool, HookDialect, UserFiles } from "../model.js";

const PATCHED_FILE = /^[ \t]*\*\*\* (?:(?:Add|Delete|Update) File|Move to): (.+)$/gm;

const APPLY_PATCH: BuiltInTool = {
  effects({ command }, cwd) {
    const headers = (typeof command === "string" ? command : "").matchAll(PATCHED_FILE);
    return pathEffects(
      Array.from(headers, ([, path = ""]) => path.trim()),
      cwd,
    );
  },
};

export const HOOKS: HookDialect = {
  host: "codex",
  tools: {
    ...STANDARD_TOOLS,
    apply_patch: APPLY_PATCH,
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

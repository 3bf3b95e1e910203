// Where Codex keeps its files, and how its hooks behave.
import { homedir } from "node:os";
import { join, resolve } from "node:path";
import type { HookDialect } from "../model.js";

export const HOOKS: HookDialect = {
  host: "codex",
  reportsFailures: false,
  toolsWithoutStatus: ["Bash"], // Codex reports a command's output, but not its exit code.
  sendsTextInput: true,
};

export function codexFolder(): string {
  return resolve(process.env.CODEX_HOME || join(homedir(), ".codex"));
}

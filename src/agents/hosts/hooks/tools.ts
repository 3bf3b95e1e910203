import { resolve } from "node:path";
import type { ProposedAction } from "../../../warden/client/protocol.js";

const PATHS_MAX = 1024;
const PATH_CHARACTERS_MAX = 4096;
const PATCHED_FILE = /^[ \t]*\*\*\* (?:(?:Add|Delete|Update) File|Move to): (.+)$/gm;

/** The built-in tools that change nothing, and so need no approval at L2. */
export const READING_TOOLS: readonly string[] = [
  ...[
    "Read",
    "Glob",
    "Grep",
    "LS",
    "NotebookRead",
    "ToolSearch",
    "TodoWrite",
    "TaskList",
    "TaskGet",
    "AskUserQuestion",
  ],
  ...["view_image", "update_plan"],
];

/** What a built-in tool will run, write and reach, as far as its arguments say. */
export function effectsOf(
  tool: string,
  input: Readonly<Record<string, unknown>>,
  folder: string | undefined,
): ProposedAction["effects"] {
  const texts = (...values: unknown[]): string[] => values.filter((value) => typeof value === "string");
  const placed = (paths: readonly string[]): ProposedAction["effects"] => {
    if (paths.length > PATHS_MAX) throw new Error(`a call may name at most ${PATHS_MAX} files`);
    if ([folder ?? "", ...paths].some(({ length }) => length > PATH_CHARACTERS_MAX))
      throw new Error(`a path holds at most ${PATH_CHARACTERS_MAX} characters`);
    return { paths: paths.map((path) => (folder ? resolve(folder, path) : path)) };
  };
  switch (tool) {
    case "Bash":
    case "Monitor":
      return { commands: Array.isArray(input.command) ? [texts(...input.command)] : texts(input.command) };
    case "Write":
    case "Edit":
    case "MultiEdit":
    case "NotebookEdit":
      return placed(texts(input.file_path, input.notebook_path));
    case "apply_patch":
      return placed(
        Array.from(texts(input.command).join("").matchAll(PATCHED_FILE), ([, path = ""]) => path.trim()),
      );
    case "WebFetch":
      return { hosts: texts(input.url).flatMap((url) => (URL.canParse(url) ? new URL(url).hostname : [])) };
    default:
      return undefined;
  }
}

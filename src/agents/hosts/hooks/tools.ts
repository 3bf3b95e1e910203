// The built-in tools that Lorica knows under the same names in every coding agent. A host can add its own.
import { resolve } from "node:path";
import type { ProposedAction } from "../../../warden/client/protocol.js";
import type { BuiltInTool, BuiltInTools } from "../model.js";

const PATHS_MAX = 1024;
const PATH_CHARACTERS_MAX = 4096;
const PATCHED_FILE = /^[ \t]*\*\*\* (?:(?:Add|Delete|Update) File|Move to): (.+)$/gm;

export const READ_ONLY_TOOL: BuiltInTool = { isReadOnly: true };

const SHELL_TOOL: BuiltInTool = {
  effects: ({ command }) => ({ commands: Array.isArray(command) ? [strings(...command)] : strings(command) }),
};

const EDITING_TOOL: BuiltInTool = {
  effects: (input, cwd) => pathEffects(strings(input.file_path, input.notebook_path), cwd),
};

const PATCHING_TOOL: BuiltInTool = {
  effects({ command }, cwd) {
    const headers = (typeof command === "string" ? command : "").matchAll(PATCHED_FILE);
    return pathEffects(
      Array.from(headers, ([, path = ""]) => path.trim()),
      cwd,
    );
  },
};

const FETCHING_TOOL: BuiltInTool = {
  effects: ({ url }) => ({
    hosts: strings(url).flatMap((each) => (URL.canParse(each) ? new URL(each).hostname : [])),
  }),
};

export const STANDARD_TOOLS: BuiltInTools = {
  Bash: SHELL_TOOL,
  Monitor: SHELL_TOOL,
  Write: EDITING_TOOL,
  Edit: EDITING_TOOL,
  MultiEdit: EDITING_TOOL,
  NotebookEdit: EDITING_TOOL,
  apply_patch: PATCHING_TOOL,
  WebFetch: FETCHING_TOOL,
  Read: READ_ONLY_TOOL,
  Glob: READ_ONLY_TOOL,
  Grep: READ_ONLY_TOOL,
  LS: READ_ONLY_TOOL,
  NotebookRead: READ_ONLY_TOOL,
  ToolSearch: READ_ONLY_TOOL,
  TodoWrite: READ_ONLY_TOOL,
  TaskList: READ_ONLY_TOOL,
  TaskGet: READ_ONLY_TOOL,
  AskUserQuestion: READ_ONLY_TOOL,
};

/** Declares that a call writes these paths. Throws if they are too many or too long, which blocks the call. */
function pathEffects(paths: readonly string[], cwd: string | undefined): ProposedAction["effects"] {
  if (paths.length > PATHS_MAX) throw new Error(`a call may name at most ${PATHS_MAX} files`);
  if ([cwd ?? "", ...paths].some(({ length }) => length > PATH_CHARACTERS_MAX))
    throw new Error(`a path holds at most ${PATH_CHARACTERS_MAX} characters`);
  return { paths: paths.map((path) => (cwd ? resolve(cwd, path) : path)) };
}

function strings(...values: unknown[]): string[] {
  return values.filter((value) => typeof value === "string");
}

// Claude Code tidies the arguments of a call before it runs it. The model sees none of that, and a managed hook is
// asked both before and after. Lorica makes the same changes to each account, so that they get one verdict.
import { homedir } from "node:os";
import { resolve } from "node:path";
import type { RequestedCall } from "../../../sandbox/profile/model.js";

const FILE_TOOLS = ["Read", "Write", "Edit", "MultiEdit", "NotebookEdit"];
const PATHS = ["file_path", "notebook_path"];
/** A model may write these as text. */
const NUMBERS_AND_SWITCHES = [
  "timeout",
  "offset",
  "limit",
  "run_in_background",
  "replace_all",
  "dangerouslyDisableSandbox",
];
/** Other names that the editing tools accept for an argument, if the call lacks the usual one. */
const ALIASES = new Map([
  ["path", "file_path"],
  ["file_text", "content"],
  ["old_str", "old_string"],
  ["new_str", "new_string"],
]);
const DEFAULTS = new Map([
  ["Edit", { replace_all: false }],
  ["ToolSearch", { max_results: 5 }],
]);

type Arguments = RequestedCall["input"];

/** Claude Code also drops a `cd` into the current folder, before any hook sees the command. */
export function normalizeCall({ name, input }: RequestedCall, workspace: string): RequestedCall {
  const [{ command }, prefix] = [input, `cd ${workspace} && `];
  const hasPrefix = name === "Bash" && typeof command === "string" && command.startsWith(prefix);
  return {
    name,
    input: tidyArguments(
      name,
      hasPrefix ? { ...input, command: command.slice(prefix.length) } : input,
      workspace,
    ),
  };
}

export function tidyArguments(tool: string, input: Arguments, folder: string): Arguments {
  if (tool.startsWith("mcp__")) return input;
  const tidy = (key: string, value: unknown): unknown => {
    if (typeof value !== "string") return value;
    if (FILE_TOOLS.includes(tool) && PATHS.includes(key))
      return resolve(
        folder,
        value.trim().replace(/^~(?=\/|$)/, () => homedir()),
      );
    return NUMBERS_AND_SWITCHES.includes(key) && /^(?:true|false|0|[1-9]\d{0,14})$/.test(value)
      ? JSON.parse(value)
      : value;
  };
  const tidied = Object.entries(input).map(([written, value]) => {
    const usual = tool === "Write" || tool === "Edit" ? ALIASES.get(written) : undefined;
    const key = usual && !Object.hasOwn(input, usual) ? usual : written;
    return [key, tidy(key, value)];
  });
  const defaults = Object.entries(DEFAULTS.get(tool) ?? {}).filter(([key]) => !Object.hasOwn(input, key));
  return Object.fromEntries([...tidied, ...defaults]);
}

import { resolve } from "node:path";
import type { ProposedAction } from "../../../warden/client/protocol.js";
import type { ToolCall } from "./api.js";
import { expandHome } from "./places.js";

/** What one of OpenClaw's own tools is about to run, write or reach. Rules read it, so none is left out. */
export function effectsOf(
  { toolName, toolKind, params, derivedPaths = [] }: ToolCall,
  workspace: string,
): ProposedAction["effects"] {
  const paths = (given: readonly unknown[]): string[] =>
    // OpenClaw takes "@notes.md" for "notes.md".
    texts(given).map((path) => resolve(workspace, expandHome(path.replace(/^@/, ""))));
  switch (toolName) {
    case "exec":
      // In code mode, a tool of this name runs JavaScript, whose own calls come here one by one.
      if (toolKind === "code_mode_exec") return undefined;
      return { commands: texts([params.command]) };
    case "write":
    case "edit":
      return { paths: paths([params.path, params.file_path]) };
    case "apply_patch":
      return { paths: paths(derivedPaths) };
    case "web_fetch":
      return { hosts: texts([params.url]).flatMap((url) => (URL.canParse(url) && new URL(url).host) || []) };
    default:
      return undefined;
  }
}

function texts(values: readonly unknown[]): string[] {
  return values.filter((value): value is string => typeof value === "string" && value !== "");
}

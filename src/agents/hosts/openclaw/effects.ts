import { resolve } from "node:path";
import type { ProposedAction } from "../../../warden/client/protocol.js";
import type { ToolCallEvent } from "./api.js";
import { expandHome } from "./files.js";

/**
 * What a call of one of OpenClaw's own tools will run, write or connect to. Policy rules read these, so none
 * is left out.
 */
export function openClawEffects(
  { toolName, toolKind, params, derivedPaths = [] }: ToolCallEvent,
  workspace: string,
): ProposedAction["effects"] {
  const paths = (given: readonly unknown[]): string[] =>
    // OpenClaw reads "@notes.md" as "notes.md".
    texts(given).map((path) => resolve(workspace, expandHome(path.replace(/^@/, ""))));
  switch (toolName) {
    case "exec":
      // In code mode, `exec` runs JavaScript, and each tool call that this makes is gated separately.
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

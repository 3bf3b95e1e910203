// What a host's hook after a call really says about how that call ended.

import { isSection } from "../../../policy/constitution/document.js";
import type { Report } from "../../../warden/client/protocol.js";
import type { HookDialect } from "../model.js";

type Fields = Readonly<Record<string, unknown>>;

/** Both hosts call this hook when the tool has returned, which is not always when its command has succeeded. */
export function reportOfReturn(
  { toolsWithoutStatus }: HookDialect,
  { tool_name: tool, tool_response: result }: Fields,
): Report {
  if (toolsWithoutStatus.includes(String(tool))) return { ok: null, result };
  const { isError, interrupted, backgroundTaskId } = isSection(result) ? result : {};
  // Claude Code returns at once from a command that goes on in the background, and has no hook for its end.
  if (interrupted === true || backgroundTaskId !== undefined) return { ok: null, result };
  return { ok: isError !== true, result };
}

/** A call that the user interrupted has not failed, and may have had its effect. */
export function reportOfFailure({ error, is_interrupt: isInterrupt }: Fields): Report {
  return { ok: isInterrupt === true ? null : false, result: error };
}

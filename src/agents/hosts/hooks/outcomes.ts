// Works out how a tool call ended from the hook event that follows it. `ok: null` means that this is unknown.

import { isJsonMapping } from "../../../policy/constitution/document.js";
import type { OutcomeReport } from "../../../warden/client/protocol.js";
import type { HookDialect } from "../model.js";

type Fields = Readonly<Record<string, unknown>>;

/**
 * Reads a `PostToolUse` event. It means that the tool returned, which is not always that its command
 * succeeded.
 */
export function reportOfReturn(
  { toolsWithoutStatus }: HookDialect,
  { tool_name: tool, tool_response: result }: Fields,
): OutcomeReport {
  if (toolsWithoutStatus.includes(String(tool))) return { ok: null, result };
  const { isError, interrupted, backgroundTaskId } = isJsonMapping(result) ? result : {};
  // Claude Code returns at once from a background command, and has no hook for its end.
  if (interrupted === true || backgroundTaskId !== undefined) return { ok: null, result };
  return { ok: isError !== true, result };
}

/**
 * Reads a `PostToolUseFailure` event. A call that the user interrupted has not failed, and may have taken
 * effect.
 */
export function reportOfFailure({ error, is_interrupt: isInterrupt }: Fields): OutcomeReport {
  return { ok: isInterrupt === true ? null : false, result: error };
}

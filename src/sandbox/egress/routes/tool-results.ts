import { hasTooManyParts } from "../../../base/streams.js";
import type { LeakScanner } from "../leaks.js";

/** How Anthropic's messages, OpenAI's chat and OpenAI's responses mark what a tool returned. */
function isToolResult(part: unknown): boolean {
  const { type, role } = (part ?? {}) as { type?: unknown; role?: unknown };
  return (
    type === "tool_result" || role === "tool" || (typeof type === "string" && type.endsWith("_call_output"))
  );
}

/**
 * An agent passes each tool's result to its model, so a search that sweeps up a decoy would count as sending it.
 * This masks the decoy if only tool results hold it. Anywhere else in a prompt it stays, and the gate finds it.
 */
export function withoutSweptDecoys(prompt: Buffer, leaks: LeakScanner): Buffer {
  if (!leaks.isIn(prompt) || hasTooManyParts(prompt)) return prompt;
  try {
    const rest = JSON.stringify(JSON.parse(prompt.toString()), (_, part) =>
      isToolResult(part) ? null : part,
    );
    return leaks.isIn(rest) ? prompt : leaks.masked(prompt);
  } catch {
    return prompt; // It is no JSON, and is refused for that.
  }
}

// The memory tools that the plugin gives to OpenClaw's model.
import { errorMessage } from "../../../base/errors.js";
import { describeMemoryTool, textForModel } from "../../../memory/tool-definitions.js";
import type { HostClient } from "../../../warden/client/host-client.js";
import { MEMORY_OPERATIONS, type MemoryOperation } from "../../../warden/client/protocol.js";
import type { PluginTool } from "./api.js";

/** These are also the names that the constitution uses for them. */
export const MEMORY_TOOL_NAMES: readonly string[] = MEMORY_OPERATIONS.map(nameOf);

/**
 * The operations that are limited to the turn's scope. The others concern profiles or the vault, which belong
 * to the whole agent.
 */
const SCOPED: readonly MemoryOperation[] = ["add", "search", "recall", "forget"];

export function createMemoryTools(
  client: () => HostClient,
  session: string | undefined,
  scope: string,
): PluginTool[] {
  return MEMORY_OPERATIONS.map((operation) => {
    const { description, inputSchema } = describeMemoryTool(operation);
    return {
      name: nameOf(operation),
      label: `Memory: ${operation.replace("_", " ")}`,
      description,
      parameters: inputSchema,
      // Otherwise a memory's text would be an argument of OpenClaw's `tool_call` tool, and be recorded with
      // that call.
      catalogMode: "direct-only",
      async execute(_, params) {
        try {
          const text = await client().memory(operation, {
            ...(operation === "add" && { session }),
            ...params,
            // This comes last, so that the model cannot choose another scope.
            ...(SCOPED.includes(operation) && { scope }),
          });
          return { content: [{ type: "text", text: textForModel(text) }], details: {} };
        } catch (error) {
          // If this threw, OpenClaw would write the arguments to its log.
          return { content: [{ type: "text", text: errorMessage(error) }], details: { status: "error" } };
        }
      },
    };
  });
}

function nameOf(operation: MemoryOperation): string {
  return `lorica__memory_${operation}`;
}

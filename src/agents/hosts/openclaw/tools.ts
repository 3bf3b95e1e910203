import { errorMessage } from "../../../base/errors.js";
import { listingOf, textForModel } from "../../../memory/tool-definitions.js";
import type { HostLine } from "../../../warden/client/host-line.js";
import { MEMORY_OPERATIONS, type MemoryOperation } from "../../../warden/client/protocol.js";
import type { Tool } from "./api.js";

/** The names that the constitution knows them by. */
export const TOOL_NAMES: readonly string[] = MEMORY_OPERATIONS.map(nameOf);

/** The others are about profiles and the vault itself, which are the whole agent's. */
const SCOPED: readonly MemoryOperation[] = ["add", "search", "recall", "forget"];

export function toolsFor(line: () => HostLine, session: string | undefined, scope: string): Tool[] {
  return MEMORY_OPERATIONS.map((operation) => {
    const { description, inputSchema } = listingOf(operation);
    return {
      name: nameOf(operation),
      label: `Memory: ${operation.replace("_", " ")}`,
      description,
      parameters: inputSchema,
      // Or memory's text would be an argument of OpenClaw's `tool_call`, and be kept as that.
      catalogMode: "direct-only",
      async execute(_, params) {
        try {
          const text = await line().memory(operation, {
            ...(operation === "add" && { session }),
            ...params,
            ...(SCOPED.includes(operation) && { scope }), // Last, so that the model cannot choose another.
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

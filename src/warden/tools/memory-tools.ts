// The `lorica__` memory tools, as the gateway, the uplink and hooks offer them.
import { z } from "zod";
import { withDoubles } from "../../base/exact-json.js";
import { sessionInScope } from "../../memory/scope.js";
import { describeMemoryTool, MEMORY_TOOLS, type MemoryToolKey } from "../../memory/tool-definitions.js";
import {
  formatPlain,
  formatRecall,
  formatSearch,
  formatStatus,
  formatStored,
  type MemoryToolResult,
} from "../../memory/tool-results.js";
import { MEMORY_TOOL, READ_ONLY_TOOLS } from "../../policy/tools/verdict.js";
import { TASKS_SESSION } from "../../record/tasks.js";
import type { OwnTool } from "../gate/mcp/gateway.js";
import type { MemoryAccess } from "./memory-access.js";

type ArgumentsOf<Key extends MemoryToolKey> = z.infer<(typeof MEMORY_TOOLS)[Key]["schema"]>;

export function defineMemoryTools(access: MemoryAccess): OwnTool[] {
  async function requireInScope(cids: readonly string[], scope: string | undefined): Promise<void> {
    if (scope !== undefined && cids.length > 0) await access.ask("requireInScope", { cids, scope });
  }

  return [
    defineTool("add", async ({ text, messages, role = "assistant", name, scope, ...memory }) => {
      if (text && messages) throw new Error("give either text or messages");
      if (memory.session === TASKS_SESSION) throw new Error("that session is Lorica's own");
      await requireInScope(memory.supersedes ? [memory.supersedes] : [], scope);
      const session = sessionInScope(memory.session, scope);
      return access
        .ask("add", {
          ...memory,
          session,
          messages: messages ?? [{ role, name, content: text ?? "" }],
        })
        .then(formatPlain);
    }),
    defineTool("search", (given) => access.ask("search", withScopedSession(given)).then(formatSearch)),
    defineTool("recall", (given) => access.ask("recall", withScopedSession(given)).then(formatRecall)),
    defineTool("forget", async (given) => {
      const { cids, session, scope } = withScopedSession(given);
      if (cids && session) throw new Error("give either cids or a session");
      await requireInScope(cids ?? [], scope);
      return formatPlain({ forgotten: await access.forget(cids ?? { session }) });
    }),
    defineTool("status", (given) => access.ask("status", given).then(formatStatus)),
    defineTool("profile", (given) => access.ask("profile", given).then(formatStored)),
    defineTool("profile_list", (given) => access.ask("listProfiles", given).then(formatStored)),
    defineTool("profile_create", (given) =>
      access.ask("issueProfile", { ...given, mode: "create" }).then(formatPlain),
    ),
    defineTool("profile_update", (given) =>
      access.ask("issueProfile", { ...given, mode: "update" }).then(formatPlain),
    ),
  ];
}

function withScopedSession<Given extends { session?: string | undefined; scope?: string | undefined }>(
  given: Given,
): Given {
  return given.session === undefined
    ? given
    : { ...given, session: sessionInScope(given.session, given.scope) };
}

function defineTool<Key extends MemoryToolKey>(
  key: Key,
  call: (args: ArgumentsOf<Key>) => Promise<MemoryToolResult>,
): OwnTool {
  const name = MEMORY_TOOL[key];
  const { schema } = MEMORY_TOOLS[key];
  const annotations = {
    readOnlyHint: READ_ONLY_TOOLS.includes(name),
    destructiveHint: key === "forget",
    openWorldHint: false,
  };
  return {
    tool: { name, annotations, ...describeMemoryTool(key) } as OwnTool["tool"],
    isKept: key === "forget",
    check(args) {
      const { error } = schema.safeParse(withDoubles(args));
      return error && z.prettifyError(error).replace(/\s+/g, " ").slice(0, 500);
    },
    call: (args) => call(schema.parse(withDoubles(args)) as ArgumentsOf<Key>),
  };
}

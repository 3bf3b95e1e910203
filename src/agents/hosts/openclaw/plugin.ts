// The entry point of `lorica/openclaw`: registers the gate, the memory tools, recall and saving with
// OpenClaw.
import { errorMessage } from "../../../base/errors.js";
import { MEMORY_INSTRUCTIONS } from "../../../memory/tool-definitions.js";
import { HostClient } from "../../../warden/client/host-client.js";
import type { PluginApi, PromptEvent, TurnContext } from "./api.js";
import { ConversationSaver } from "./capture.js";
import { ToolGate } from "./gate.js";
import { hasOtherSenders, toolCallScope, turnScope } from "./scope.js";
import { pendingNotices } from "./set-up.js";
import { type PluginSettings, readPluginSettings } from "./settings.js";
import { createMemoryTools, MEMORY_TOOL_NAMES } from "./tools.js";

const MAIN_AGENT = "main";
/** The longest timeout that OpenClaw allows. It blocks a call that waits longer for approval. */
const VERDICT_MS_MAX = 600_000;
/** Recall's token estimate never counts more characters than this as one token. */
const TOKEN_CHARACTERS_MAX = 5;
const RECALL_FAILED =
  "(Long-term memory could not be read for this turn. Say so if the answer depends on it.)";

// OpenClaw registers a plugin several times in one process. All registrations share one run, with its budgets
// and open calls.
const connections = new Map<string, HostClient>();
const shownNotices = new Set<string>();
const gate = new ToolGate();

/** `folder` is Lorica's folder within OpenClaw's state folder. */
export function register(api: PluginApi, folder: string): void {
  const warn = (text: string): void => api.logger.warn(`lorica: ${text}`);
  const { settings, notices } = readPluginSettings(api.pluginConfig ?? {});
  for (const notice of [...notices, ...pendingNotices(settings, folder)]) {
    if (!shownNotices.has(notice)) warn(notice);
    shownNotices.add(notice);
  }
  const connectionOf = (context: TurnContext): HostClient => connectionFor(api, settings, context);
  const capture = new ConversationSaver(settings, folder);

  api.on("before_tool_call", (call, context) => gate.admit(call, context, () => placeOf(context), warn), {
    // Run last, so that no intent is sealed for a call that another plugin blocks.
    priority: Number.MIN_SAFE_INTEGER,
    timeoutMs: VERDICT_MS_MAX,
  });
  api.on("after_tool_call", (end, context) => gate.finish(end, context));
  api.on("agent_end", (_, context) => gate.endTurn(context));

  api.registerTool(
    (context) =>
      createMemoryTools(() => connectionOf(context), sessionOf(context), toolCallScope(context, api.config)),
    {
      names: [...MEMORY_TOOL_NAMES],
    },
  );
  api.registerMemoryCapability({
    promptBuilder: ({ availableTools }) =>
      MEMORY_TOOL_NAMES.some((name) => availableTools.has(name))
        ? ["## Memory", MEMORY_INSTRUCTIONS, ""]
        : [],
  });

  if (settings.recallEnabled)
    api.on("before_prompt_build", async (prompt, context) => {
      if (isHeartbeat(context)) return undefined;
      try {
        const recalled = await recall(
          connectionOf(context),
          settings,
          prompt,
          turnScope(context, api.config),
        );
        return recalled === "" ? undefined : { prependContext: recalled };
      } catch (error) {
        warn(`nothing was recalled for this turn: ${errorMessage(error)}`);
        return { prependContext: RECALL_FAILED };
      }
    });
  if (settings.addEnabled)
    api.on("agent_end", async ({ messages, success }, context) => {
      if (!success || isHeartbeat(context)) return;
      try {
        const place = {
          session: sessionOf(context),
          scope: turnScope(context, api.config),
          hasOtherSenders: hasOtherSenders(context),
        };
        await capture.save(connectionOf(context), place, messages);
      } catch (error) {
        warn(`this turn was not remembered: ${errorMessage(error)}`);
      }
    });

  function placeOf(context: TurnContext): { client: HostClient; workspace: string } {
    return { client: connectionOf(context), workspace: workspaceOf(api, context) };
  }
}

/** Returns the connection to the gate for a turn. Each of OpenClaw's agents has its own chain and memory. */
function connectionFor(
  api: PluginApi,
  { agentId, home, policy }: PluginSettings,
  context: TurnContext,
): HostClient {
  const { agentId: own = MAIN_AGENT } = context;
  const agent = own === MAIN_AGENT ? agentId : `${agentId}-${own}`;
  const options = { agent, home, policy, workspace: workspaceOf(api, context) };
  const key = JSON.stringify(options);
  const client = connections.get(key) ?? new HostClient("openclaw", options);
  connections.set(key, client);
  return client;
}

function workspaceOf({ runtime, config }: PluginApi, { agentId = MAIN_AGENT }: TurnContext): string {
  return runtime.agent.resolveAgentWorkspaceDir(config, agentId);
}

function sessionOf({ sessionId, sessionKey }: TurnContext): string | undefined {
  return (sessionId || sessionKey)?.slice(0, 256) || undefined;
}

/**
 * Heartbeats are not saved or recalled for: the same prompt every half hour would crowd out what people said.
 */
function isHeartbeat({ trigger }: TurnContext): boolean {
  return trigger === "heartbeat";
}

async function recall(
  client: HostClient,
  settings: PluginSettings,
  event: PromptEvent,
  scope: string,
): Promise<string> {
  const query = (event.currentUserMessage ?? event.prompt).slice(-10_000);
  const bounds = {
    scope,
    limit: settings.memoryLimitNumber,
    tokens: Math.ceil(settings.maxPrependChars / TOKEN_CHARACTERS_MAX),
    format: settings.memoryFormat,
  };
  const { text, hasMemories } = await client.recall({ ...bounds, query });
  // If the first message, such as "hello", matches nothing, recall the latest memories instead.
  return !hasMemories && event.messages.length === 0 ? client.memory("recall", bounds) : text;
}

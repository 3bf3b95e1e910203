import { errorMessage } from "../../../base/errors.js";
import { MEMORY_INSTRUCTIONS } from "../../../memory/tool-definitions.js";
import { HostLine } from "../../../warden/client/host-line.js";
import type { Context, PluginApi, Prompt } from "./api.js";
import { Capture } from "./capture.js";
import { ToolGate } from "./gate.js";
import { hasOtherSenders, scopeOf, toolScopeOf } from "./scope.js";
import { pendingNotices } from "./set-up.js";
import { readSettings, type Settings } from "./settings.js";
import { TOOL_NAMES, toolsFor } from "./tools.js";

const MAIN_AGENT = "main";
/** The most that OpenClaw's own setting allows. It blocks a call that is held for longer. */
const VERDICT_MS_MAX = 600_000;
/** No token of recall's estimate is longer. */
const TOKEN_CHARACTERS_MAX = 5;
const RECALL_FAILED =
  "(Long-term memory could not be read for this turn. Say so if the answer depends on it.)";

// OpenClaw registers a plugin several times in one process. They all share one run, with its budgets and open calls.
const lines = new Map<string, HostLine>();
const told = new Set<string>();
const gate = new ToolGate();

/** `folder` is Lorica's own, among OpenClaw's state. */
export function register(api: PluginApi, folder: string): void {
  const warn = (text: string): void => api.logger.warn(`lorica: ${text}`);
  const { settings, notices } = readSettings(api.pluginConfig ?? {});
  for (const notice of [...notices, ...pendingNotices(settings, folder)]) {
    if (!told.has(notice)) warn(notice);
    told.add(notice);
  }
  const lineOf = (context: Context): HostLine => lineFor(api, settings, context);
  const capture = new Capture(settings, folder);

  api.on("before_tool_call", (call, context) => gate.admit(call, context, () => placeOf(context), warn), {
    priority: Number.MIN_SAFE_INTEGER, // Last, so that no intent is sealed for a call that another plugin blocks.
    timeoutMs: VERDICT_MS_MAX,
  });
  api.on("after_tool_call", (end, context) => gate.finish(end, context));
  api.on("agent_end", (_, context) => gate.endTurn(context));

  api.registerTool(
    (context) => toolsFor(() => lineOf(context), sessionOf(context), toolScopeOf(context, api.config)),
    {
      names: [...TOOL_NAMES],
    },
  );
  api.registerMemoryCapability({
    promptBuilder: ({ availableTools }) =>
      TOOL_NAMES.some((name) => availableTools.has(name)) ? ["## Memory", MEMORY_INSTRUCTIONS, ""] : [],
  });

  if (settings.recallEnabled)
    api.on("before_prompt_build", async (prompt, context) => {
      if (isHeartbeat(context)) return undefined;
      try {
        const recalled = await recall(lineOf(context), settings, prompt, scopeOf(context, api.config));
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
          scope: scopeOf(context, api.config),
          hasOtherSenders: hasOtherSenders(context),
        };
        await capture.save(lineOf(context), place, messages);
      } catch (error) {
        warn(`this turn was not remembered: ${errorMessage(error)}`);
      }
    });

  function placeOf(context: Context): { line: HostLine; workspace: string } {
    return { line: lineOf(context), workspace: workspaceOf(api, context) };
  }
}

/** Each of OpenClaw's agents has a chain and a memory of its own. */
function lineFor(api: PluginApi, { agentId, home, policy }: Settings, context: Context): HostLine {
  const { agentId: own = MAIN_AGENT } = context;
  const agent = own === MAIN_AGENT ? agentId : `${agentId}-${own}`;
  const options = { agent, home, policy, workspace: workspaceOf(api, context) };
  const key = JSON.stringify(options);
  const line = lines.get(key) ?? new HostLine("openclaw", options);
  lines.set(key, line);
  return line;
}

function workspaceOf({ runtime, config }: PluginApi, { agentId = MAIN_AGENT }: Context): string {
  return runtime.agent.resolveAgentWorkspaceDir(config, agentId);
}

function sessionOf({ sessionId, sessionKey }: Context): string | undefined {
  return (sessionId || sessionKey)?.slice(0, 256) || undefined;
}

/** A timer's prompt, the same every half hour, would crowd out what people said. */
function isHeartbeat({ trigger }: Context): boolean {
  return trigger === "heartbeat";
}

async function recall(line: HostLine, settings: Settings, event: Prompt, scope: string): Promise<string> {
  const query = (event.currentUserMessage ?? event.prompt).slice(-10_000);
  const bounds = {
    scope,
    limit: settings.memoryLimitNumber,
    tokens: Math.ceil(settings.maxPrependChars / TOKEN_CHARACTERS_MAX),
    format: settings.memoryFormat,
  };
  const { text, hasMemories } = await line.recall({ ...bounds, query });
  // A conversation that opens with "hello" still starts from where the last one ended.
  return !hasMemories && event.messages.length === 0 ? line.memory("recall", bounds) : text;
}

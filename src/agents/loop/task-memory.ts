// How the loop recalls memories before a task, and saves the task afterwards. Both go through the gate like
// any agent's memory calls, and are skipped if the constitution refuses them.

import { redactText } from "../../base/secrets.js";
import type { StoredMemory } from "../../memory/model.js";
import { MEMORY_TOOL } from "../../policy/tools/verdict.js";
import { TASKS_SESSION } from "../../record/tasks.js";
import { runWithoutStoringResult } from "../../warden/gate/proposal.js";
import type { AgentServices } from "../../warden/session/agent-services.js";
import type { Step, TaskResult } from "./model.js";
import { formatAction } from "./prompt.js";

const RECALL = { tokens: 500, limit: 5 };
const LINE_CHARACTERS_MAX = 500;
const VERBS: Partial<Record<Step["outcome"], string>> = { done: "Did", failed: "Failed", refused: "Refused" };

export function recallForTask(services: AgentServices, task: string): Promise<string> {
  return gated(services, MEMORY_TOOL.recall, async () =>
    (await services.memory()).ask("recallMemories", { ...RECALL, query: task }),
  );
}

/** Saves a task's calls and their errors as one memory. The results of successful calls are left out. */
export async function rememberTask(
  services: AgentServices,
  task: string,
  { status, steps }: Pick<TaskResult, "status" | "steps">,
): Promise<void> {
  const lines = steps.flatMap(({ action, outcome, reply }) =>
    action && VERBS[outcome]
      ? `${VERBS[outcome]}: ${formatAction(action)}${outcome === "done" ? "" : ` ${reply}`}`
      : [],
  );
  // Redact before truncating, because a secret that is cut in two is no longer recognised.
  const content = [`Task: ${task}`, ...lines].map((line) =>
    redactText(line, services.secrets).replace(/\s+/g, " ").slice(0, LINE_CHARACTERS_MAX),
  );
  const messages = [{ role: "assistant", name: `${status} task`, content: content.join("\n") }];
  await gated(
    services,
    MEMORY_TOOL.add,
    async () => (await (await services.memory()).ask("add", { session: TASKS_SESSION, messages })).cid,
  );
}

/** If the memory is of a verified task, returns that task and its successful calls as one line. */
export function verifiedTrace({ session, from, messages: [message] }: StoredMemory): string | undefined {
  if (session !== TASKS_SESSION || from || message?.name !== "verified task") return undefined;
  return message.content
    .split("\n")
    .filter((line) => /^(?:Task|Did): /.test(line))
    .join(" ");
}

/** Runs a memory operation if the gate allows it. Resolves to an empty string if it does not. */
async function gated({ gate }: AgentServices, tool: string, use: () => Promise<string>): Promise<string> {
  const permit = await gate.admit({ source: "gateway", tool, arguments: {}, isUnkept: true });
  return "finish" in permit ? runWithoutStoringResult(permit, use) : "";
}

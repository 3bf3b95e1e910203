// The step loop of a task: ask the model for an action, pass it through the gate, and run it.
import { LoricaError } from "../../base/errors.js";
import type { Briefing } from "../../memory/rules/agent-knowledge.js";
import { formatRules, ruleConstraints } from "../../memory/rules/briefing.js";
import { isJsonMapping } from "../../policy/constitution/document.js";
import { compileArgumentCheck } from "../../policy/tools/argument-schemas.js";
import { LOOP_HOST } from "../../record/tasks.js";
import { type ActionTool, buildActionSchema, type NarrowedActions } from "../../schema/actions.js";
import { isTooDeep } from "../../warden/gate/proposal.js";
import type { AgentServices } from "../../warden/session/agent-services.js";
import type { TaskCheck } from "./check.js";
import type { Decider } from "./deciders/decider.js";
import type { MeteredModel } from "./metered-model.js";
import type { Action, LoopFeatures, Step, TaskResult } from "./model.js";
import type { TaskProgress } from "./progress.js";
import { buildPrompt, FINISH, formatResult, type PromptParts, REPLIES } from "./prompt.js";
import type { Toolbox } from "./toolbox.js";

export interface LoopParts extends Pick<PromptParts, "task" | "memories"> {
  readonly services: AgentServices;
  readonly features: LoopFeatures;
  readonly decider: Decider;
  readonly model: MeteredModel;
  readonly toolbox: Toolbox;
  readonly progress: TaskProgress;
  readonly check: TaskCheck | undefined;
  readonly isEager: boolean;
  readonly stepsMax: number;
  readonly credits: number;
  readonly signal: AbortSignal;
  /** The core and rules that the task starts with. */
  readonly briefing: Briefing;
  /** Reads them again. A refusal may have taught a new rule. */
  brief(): Promise<Briefing>;
  onStep(step: Step): void;
}

/** The parts of the prompt, and the schema for the answer, that change only when the rules do. */
interface Guidance extends Pick<PromptParts, "core" | "tools" | "rules"> {
  readonly schema: object;
}

type LoopResult = Pick<TaskResult, "status" | "answer">;

/** Takes steps until the task is finished, stalls, or runs out of steps or credits. */
export async function runSteps(parts: LoopParts): Promise<LoopResult> {
  const { model, progress, check } = parts;
  let guidance = await buildGuidance(parts, parts.briefing);
  const unlessVerified = async (status: LoopResult["status"], answer?: string): Promise<LoopResult> => ({
    status: (await check?.passes()) ? "verified" : status,
    answer,
  });

  // The last action before the interruption may have completed the task.
  if (parts.isEager && progress.earlier.length > 0 && (await check?.passes()))
    return unlessVerified("failed");
  while (progress.steps.length < parts.stepsMax && !progress.hasStalled) {
    if (model.spent >= parts.credits)
      return model.spent > 0 ? unlessVerified("bankrupt") : { status: "bankrupt", answer: undefined };
    const { text, value } = await model.ask(
      buildPrompt({ ...parts, ...guidance, steps: progress.all }),
      guidance.schema,
    );
    const action = readAction(value, guidance.tools);
    const step: Step = action
      ? await takeStep(parts, action)
      : { action, outcome: "invalid", reply: REPLIES.invalid, said: formatResult(text) };
    progress.add(step);
    parts.onStep(step);
    if (step.outcome === "finished") return unlessVerified("unverified", String(action?.arguments.answer));
    if (step.outcome === "refused") guidance = await buildGuidance(parts, await parts.brief());
    if (step.outcome === "done" && parts.isEager && (await check?.passes())) break;
  }
  return unlessVerified(progress.hasStalled ? "stalled" : "failed");
}

async function takeStep({ progress, toolbox, check, signal }: LoopParts, action: Action): Promise<Step> {
  if (action.name === FINISH.name)
    return !check || (await check.passes())
      ? { action, outcome: "finished", reply: "" }
      : { action, outcome: "premature", reply: `${REPLIES.premature} ${await check.output()}`.trim() };
  if (progress.isRepeat(action)) return { action, outcome: "repeated", reply: REPLIES.repeated };
  const step = await toolbox.perform(action, signal);
  if (step.outcome !== "refused") check?.invalidate();
  signal.throwIfAborted();
  return step;
}

/**
 * Reads the model's answer as an action. A tool's arguments are not validated here, since the gate checks
 * them.
 */
function readAction(said: unknown, tools: readonly ActionTool[]): Action | undefined {
  if (!isJsonMapping(said) || !isJsonMapping(said.arguments) || isTooDeep(said.arguments)) return undefined;
  const tool = [...tools, FINISH].find(({ name }) => name === said.name);
  if (tool === FINISH && compileArgumentCheck(FINISH.inputSchema)(said.arguments)) return undefined;
  return tool && { name: tool.name, arguments: said.arguments };
}

async function buildGuidance(
  { services, features, toolbox, decider }: LoopParts,
  { core, rules, budget }: Briefing,
): Promise<Guidance> {
  const narrowings = features.rules === "compiled" ? ruleConstraints(rules) : [];
  const tools = await toolbox.list();
  const terms = {
    ...services.spec,
    host: LOOP_HOST,
    forServer: decider.vocabularySize === undefined,
    narrowings,
    exit: FINISH,
  };
  let offer = buildActionSchema(tools, terms);
  if (offer.omitted.length === tools.length) {
    // If the learned rules would leave no tool at all, drop those bans that are not binding.
    const bans = narrowings.filter(({ schema, isBinding }) => schema === false && !isBinding);
    offer = buildActionSchema(tools, {
      ...terms,
      narrowings: narrowings.filter((each) => !bans.includes(each)),
    });
    offer = { ...offer, skipped: [...offer.skipped, ...bans] };
  }
  const { schema, omitted, skipped } = offer;
  if (omitted.length === tools.length) throw noToolError(omitted);
  const dropped = new Set(
    narrowings.filter((each) => !each.isBinding && skipped.includes(each)).map(({ id }) => id),
  );
  const offered = tools.filter((tool) => !omitted.some(({ name }) => name === tool.name));
  const shownRules = rules.filter(
    ({ id, tool }) => !dropped.has(id) && (tool === undefined || offered.some(({ name }) => name === tool)),
  );
  return {
    core: core?.text,
    tools: offered,
    rules: features.rules === "none" ? "" : formatRules(shownRules, budget),
    schema,
  };
}

function noToolError(omitted: NarrowedActions["omitted"]): LoricaError {
  const causes = omitted.slice(0, 3).map(({ name, rule }) => `${name} (${rule})`);
  return new LoricaError(
    "TOOLS_DENIED",
    causes.length === 0 ? "the agent has no tools" : `no call of any tool could pass: ${causes.join(", ")}`,
    omitted.some(({ rule }) => rule === "learned")
      ? "see lorica agent rules"
      : "in lorica.yaml, name an MCP server under `servers`, and its tools under `tools.allow`; a server that fails to start offers no tools",
  );
}

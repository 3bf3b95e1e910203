import { LoricaError } from "../../base/errors.js";
import { narrowingsOf, rulesText } from "../../memory/rules/briefing.js";
import type { Briefing } from "../../memory/rules/mind.js";
import { compileArgumentCheck } from "../../policy/constitution/argument-schemas.js";
import { isSection } from "../../policy/constitution/document.js";
import { LOOP_HOST } from "../../record/tasks.js";
import { type ActionTool, type Offer, offerOf } from "../../schema/actions.js";
import { isTooDeep } from "../../warden/gate/proposal.js";
import type { Oversight } from "../../warden/oversight.js";
import type { Check } from "./check.js";
import type { Counsel } from "./counsel.js";
import type { Decider } from "./deciders/decider.js";
import type { Action, Faculties, Step, TaskResult } from "./model.js";
import type { Progress } from "./progress.js";
import { FINISH, promptOf, REPLIES, replyOf, type Situation } from "./prompt.js";
import type { Toolbox } from "./toolbox.js";

export interface LoopParts extends Pick<Situation, "task" | "memories"> {
  readonly oversight: Oversight;
  readonly faculties: Faculties;
  readonly decider: Decider;
  readonly counsel: Counsel;
  readonly toolbox: Toolbox;
  readonly progress: Progress;
  readonly check: Check | undefined;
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

/** What the model is told and held to, until it learns something. */
interface Stance extends Pick<Situation, "core" | "tools" | "rules"> {
  readonly schema: object;
}

type Verdict = Pick<TaskResult, "status" | "answer">;

/** Decide, gate, act, until the task is done or nothing more comes of it. */
export async function work(parts: LoopParts): Promise<Verdict> {
  const { counsel, progress, check } = parts;
  let stance = await stanceOf(parts, parts.briefing);
  const unlessVerified = async (status: Verdict["status"], answer?: string): Promise<Verdict> => ({
    status: (await check?.passes()) ? "verified" : status,
    answer,
  });

  // What a crash cut short may have been the last thing to do.
  if (parts.isEager && progress.earlier.length > 0 && (await check?.passes()))
    return unlessVerified("failed");
  while (progress.steps.length < parts.stepsMax && !progress.hasStalled) {
    if (counsel.spent >= parts.credits)
      return counsel.spent > 0 ? unlessVerified("bankrupt") : { status: "bankrupt", answer: undefined };
    const { text, value } = await counsel.ask(
      promptOf({ ...parts, ...stance, steps: progress.all }),
      stance.schema,
    );
    const action = actionIn(value, stance.tools);
    const step: Step = action
      ? await take(parts, action)
      : { action, outcome: "invalid", reply: REPLIES.invalid, said: replyOf(text) };
    progress.add(step);
    parts.onStep(step);
    if (step.outcome === "finished") return unlessVerified("unverified", String(action?.arguments.answer));
    if (step.outcome === "refused") stance = await stanceOf(parts, await parts.brief());
    if (step.outcome === "done" && parts.isEager && (await check?.passes())) break;
  }
  return unlessVerified(progress.hasStalled ? "stalled" : "failed");
}

async function take({ progress, toolbox, check, signal }: LoopParts, action: Action): Promise<Step> {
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

/** The mask has seen to the arguments, and the gate will again. */
function actionIn(said: unknown, tools: readonly ActionTool[]): Action | undefined {
  if (!isSection(said) || !isSection(said.arguments) || isTooDeep(said.arguments)) return undefined;
  const tool = [...tools, FINISH].find(({ name }) => name === said.name);
  if (tool === FINISH && compileArgumentCheck(FINISH.inputSchema)(said.arguments)) return undefined;
  return tool && { name: tool.name, arguments: said.arguments };
}

async function stanceOf(
  { oversight, faculties, toolbox, decider }: LoopParts,
  { core, rules, budget }: Briefing,
): Promise<Stance> {
  const narrowings = faculties.rules === "compiled" ? narrowingsOf(rules) : [];
  const tools = await toolbox.list();
  const terms = {
    ...oversight.setting,
    host: LOOP_HOST,
    forServer: decider.tokens === undefined,
    narrowings,
    exit: FINISH,
  };
  let offer = offerOf(tools, terms);
  if (offer.omitted.length === tools.length) {
    // Optional bans give way too, rather than leave the agent nothing.
    const bans = narrowings.filter(({ schema, isBinding }) => schema === false && !isBinding);
    offer = offerOf(tools, { ...terms, narrowings: narrowings.filter((each) => !bans.includes(each)) });
    offer = { ...offer, yielded: [...offer.yielded, ...bans] };
  }
  const { schema, omitted, yielded } = offer;
  if (omitted.length === tools.length) throw noTool(omitted);
  const gaveWay = new Set(
    narrowings.filter((each) => !each.isBinding && yielded.includes(each)).map(({ id }) => id),
  );
  const offered = tools.filter((tool) => !omitted.some(({ name }) => name === tool.name));
  const told = rules.filter(
    ({ id, tool }) => !gaveWay.has(id) && (tool === undefined || offered.some(({ name }) => name === tool)),
  );
  return {
    core: core?.text,
    tools: offered,
    rules: faculties.rules === "none" ? "" : rulesText(told, budget),
    schema,
  };
}

function noTool(omitted: Offer["omitted"]): LoricaError {
  const causes = omitted.slice(0, 3).map(({ name, rule }) => `${name} (${rule})`);
  return new LoricaError(
    "TOOLS_DENIED",
    causes.length === 0 ? "the agent has no tools" : `no call of any tool could pass: ${causes.join(", ")}`,
    omitted.some(({ rule }) => rule === "learned")
      ? "see lorica agent rules"
      : "in lorica.yaml, name an MCP server under `servers`, and its tools under `tools.allow`; one that does not start has none",
  );
}

// Runs one task from its first record to its last: recall memories, work, learn, and settle the credits.

import { errorMessage } from "../../base/errors.js";
import { normalizeNumbers } from "../../base/exact-number.js";
import type { Briefing } from "../../memory/rules/agent-knowledge.js";
import type { Fields } from "../../record/events.js";
import type { AgentServices } from "../../warden/session/agent-services.js";
import type { Society } from "../society/society.js";
import { readAccount } from "./account.js";
import { TaskCheck } from "./check.js";
import { openCreditBalance } from "./credit-balance.js";
import type { Decider } from "./deciders/decider.js";
import { TaskJournal } from "./journal.js";
import { runSteps } from "./loop.js";
import { MeteredModel } from "./metered-model.js";
import type { LoopFeatures, TaskOptions, TaskResult } from "./model.js";
import { TaskProgress } from "./progress.js";
import { FINISH } from "./prompt.js";
import { learnFromErrors } from "./reflection.js";
import { recallForTask, rememberTask } from "./task-memory.js";
import { nextTau } from "./threshold.js";
import type { Toolbox } from "./toolbox.js";

const REFLECTIONS_AFTER_A_TASK = 3;
const REFLECTIONS_ON_REQUEST = 50;

/** What an open agent shares among its tasks. */
export interface AgentContext {
  readonly services: AgentServices;
  readonly decider: Decider;
  readonly toolbox: Toolbox;
  readonly features: LoopFeatures;
  readonly society: Society | undefined;
  readonly maxTokens: number;
}

type ResolvedTaskOptions = TaskOptions & {
  readonly steps: number;
  readonly reward: number;
  readonly signal: AbortSignal;
};

export async function runTask(
  context: AgentContext,
  task: string,
  options: ResolvedTaskOptions,
): Promise<TaskResult> {
  const { services, decider, toolbox, features, society, maxTokens } = context;
  const { learn = true, fresh = false, eager = false, signal, onStep = () => {} } = options;
  const check = options.check === undefined ? undefined : new TaskCheck(services, options.check);
  const brief = (): Promise<Briefing> => readBriefing(services, check !== undefined, learn);
  const balanceSource = await openCreditBalance(services, society);
  const journal = new TaskJournal(services, balanceSource.isOwn);
  const briefing = await brief();
  const attempt = await journal.begin(task, briefing.core?.hash ?? null, fresh);
  const { earlier, account } = attempt;
  if (attempt.task !== attempt.id)
    services.note(`resuming this interrupted task; calls so far: ${earlier.length}`);

  const progress = new TaskProgress(earlier, (action) => toolbox.isReadOnly(action));
  const model = new MeteredModel(services, decider, { tau: account.tau, maxTokens, signal });
  const learningModel = new MeteredModel(services, decider, { tau: account.tau, maxTokens, signal });
  const usage = (): Pick<Fields<"task/end">, "inference" | "learning" | "steps" | "tools"> => ({
    inference: model.spent,
    learning: learningModel.spent,
    steps: progress.steps.length,
    tools: [...new Set(progress.all.flatMap(({ action }) => action?.name ?? []))].filter(
      (name) => name !== FINISH.name,
    ),
  });
  try {
    const credits = await balanceSource.balance(account);
    const memories = features.memory ? await recallForTask(services, task) : "";
    const limits = { credits, signal, stepsMax: options.steps, isEager: eager };
    const { status, answer } = await runSteps({
      ...context,
      ...limits,
      model,
      progress,
      check,
      task,
      memories,
      briefing,
      brief,
      onStep,
    });
    const steps = progress.all;
    if (learn && status !== "bankrupt")
      await learnFrom(context, task, { status, steps }, learningModel, credits - model.spent);

    const reward = status === "verified" && balanceSource.isOwn ? options.reward : 0;
    const tau =
      learn && decider.vocabularySize
        ? nextTau(account.tau, progress.steps, progress.hasStalled, decider.vocabularySize)
        : undefined;
    const after = await journal.end(attempt, {
      ...usage(),
      checked: check?.ran ?? false,
      status,
      reward,
      tau,
    });
    // The task is finished. Rejecting now would make the caller run it again, so errors only become notes.
    const noteError = (error: unknown): undefined =>
      void services.note(`after the task: ${errorMessage(error)}`);
    // Reading the briefing also stores the rules learned from this task.
    if (learn) await brief().catch(noteError);
    const { inference, learning } = usage();
    const balance = (await balanceSource.balance(after).catch(noteError)) ?? credits - inference - learning;
    return {
      id: attempt.task,
      status,
      answer,
      steps: normalizeNumbers(steps), // Callers expect a number such as 1.0 as a plain JavaScript number.
      credits: { inference, learning, reward, balance },
      tau: after.tau,
    };
  } catch (error) {
    await journal.end(attempt, { ...usage(), checked: false, status: "interrupted", reward: 0 });
    throw error;
  }
}

/** Learns rules from earlier errors, outside any task. Resolves to the number of new rules. */
export async function learnOutsideTask(
  { services, decider, society, maxTokens }: AgentContext,
  signal: AbortSignal,
): Promise<number> {
  const balanceSource = await openCreditBalance(services, society);
  const account = await readAccount(services.ledger);
  const learningModel = new MeteredModel(services, decider, { tau: account.tau, maxTokens, signal });
  const limits = { most: REFLECTIONS_ON_REQUEST, credits: await balanceSource.balance(account) };
  try {
    return await learnFromErrors(services, learningModel, await readBriefing(services, false, true), limits);
  } finally {
    if (learningModel.spent > 0)
      await balanceSource.balance(
        await new TaskJournal(services, balanceSource.isOwn).charge(learningModel.spent),
      );
  }
}

/** Saves the task to memory and learns from its errors. A failure here does not change the task's outcome. */
async function learnFrom(
  { services, features }: AgentContext,
  task: string,
  result: Pick<TaskResult, "status" | "steps">,
  learningModel: MeteredModel,
  credits: number,
): Promise<void> {
  try {
    if (features.memory) await rememberTask(services, task, result);
    if (
      features.rules === "none" ||
      result.steps.every(({ outcome }) => outcome !== "failed" && outcome !== "refused")
    )
      return;
    const briefing = await readBriefing(services, false, true);
    await learnFromErrors(services, learningModel, briefing, { most: REFLECTIONS_AFTER_A_TASK, credits });
  } catch (error) {
    services.note(`learning from this task did not finish: ${errorMessage(error)}`);
  }
}

async function readBriefing(services: AgentServices, isChecked: boolean, learns: boolean): Promise<Briefing> {
  return (await services.memory()).ask("brief", { isChecked, learns });
}

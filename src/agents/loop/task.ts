// One task from its first record to its last: recall, work, learn, pay.

import { errorMessage } from "../../base/errors.js";
import { normalizeNumbers } from "../../base/exact-number.js";
import type { Briefing } from "../../memory/rules/mind.js";
import type { Fields } from "../../record/events.js";
import type { Oversight } from "../../warden/oversight.js";
import type { Society } from "../society/society.js";
import { readAccount } from "./account.js";
import { Check } from "./check.js";
import { Counsel } from "./counsel.js";
import type { Decider } from "./deciders/decider.js";
import { Journal } from "./journal.js";
import { work } from "./loop.js";
import type { Faculties, TaskOptions, TaskResult } from "./model.js";
import { Progress } from "./progress.js";
import { FINISH } from "./prompt.js";
import { openPurse } from "./purse.js";
import { recall, remember } from "./recollection.js";
import { reflect } from "./reflection.js";
import { nextTau } from "./threshold.js";
import type { Toolbox } from "./toolbox.js";

const REFLECTIONS_AFTER_A_TASK = 3;
const REFLECTIONS_ON_REQUEST = 50;

export interface Equipment {
  readonly oversight: Oversight;
  readonly decider: Decider;
  readonly toolbox: Toolbox;
  readonly faculties: Faculties;
  readonly society: Society | undefined;
  readonly maxTokens: number;
}

type Terms = TaskOptions & { readonly steps: number; readonly reward: number; readonly signal: AbortSignal };

export async function carryOutTask(equipment: Equipment, task: string, terms: Terms): Promise<TaskResult> {
  const { oversight, decider, toolbox, faculties, society, maxTokens } = equipment;
  const { learn = true, fresh = false, eager = false, signal, onStep = () => {} } = terms;
  const check = terms.check === undefined ? undefined : new Check(oversight, terms.check);
  const brief = (): Promise<Briefing> => briefingOf(oversight, check !== undefined, learn);
  const purse = await openPurse(oversight, society);
  const journal = new Journal(oversight, purse.isOwn);
  const briefing = await brief();
  const stint = await journal.begin(task, briefing.core?.hash ?? null, fresh);
  const { earlier, account } = stint;
  if (stint.task !== stint.id)
    oversight.note(`this task was cut short, and goes on; calls so far: ${earlier.length}`);

  const progress = new Progress(earlier, (action) => toolbox.readsOnly(action));
  const counsel = new Counsel(oversight, decider, { tau: account.tau, maxTokens, signal });
  const teacher = new Counsel(oversight, decider, { tau: account.tau, maxTokens, signal });
  const effort = (): Pick<Fields<"task/end">, "inference" | "learning" | "steps" | "tools"> => ({
    inference: counsel.spent,
    learning: teacher.spent,
    steps: progress.steps.length,
    tools: [...new Set(progress.all.flatMap(({ action }) => action?.name ?? []))].filter(
      (name) => name !== FINISH.name,
    ),
  });
  try {
    const credits = await purse.balance(account);
    const memories = faculties.memory ? await recall(oversight, task) : "";
    const limits = { credits, signal, stepsMax: terms.steps, isEager: eager };
    const { status, answer } = await work({
      ...equipment,
      ...limits,
      counsel,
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
      await learnFrom(equipment, task, { status, steps }, teacher, credits - counsel.spent);

    const reward = status === "verified" && purse.isOwn ? terms.reward : 0;
    const tau =
      learn && decider.tokens
        ? nextTau(account.tau, progress.steps, progress.hasStalled, decider.tokens)
        : undefined;
    const after = await journal.end(stint, {
      ...effort(),
      checked: check?.ran ?? false,
      status,
      reward,
      tau,
    });
    // The task is over, and whoever hears of a failure would start it again.
    const tolerate = (error: unknown): undefined =>
      void oversight.note(`after the task: ${errorMessage(error)}`);
    if (learn) await brief().catch(tolerate); // Stores what the task taught.
    const { inference, learning } = effort();
    const balance = (await purse.balance(after).catch(tolerate)) ?? credits - inference - learning;
    return {
      id: stint.task,
      status,
      answer,
      steps: normalizeNumbers(steps), // A program expects 1.0 as a plain number.
      credits: { inference, learning, reward, balance },
      tau: after.tau,
    };
  } catch (error) {
    await journal.end(stint, { ...effort(), checked: false, status: "interrupted", reward: 0 });
    throw error;
  }
}

/** Learning that belongs to no task. Resolves to how many rules came of it. */
export async function study(
  { oversight, decider, society, maxTokens }: Equipment,
  signal: AbortSignal,
): Promise<number> {
  const purse = await openPurse(oversight, society);
  const account = await readAccount(oversight.ledger);
  const teacher = new Counsel(oversight, decider, { tau: account.tau, maxTokens, signal });
  const limits = { most: REFLECTIONS_ON_REQUEST, credits: await purse.balance(account) };
  try {
    return await reflect(oversight, teacher, await briefingOf(oversight, false, true), limits);
  } finally {
    if (teacher.spent > 0)
      await purse.balance(await new Journal(oversight, purse.isOwn).charge(teacher.spent));
  }
}

/** The task's outcome stands whether or not this works. */
async function learnFrom(
  { oversight, faculties }: Equipment,
  task: string,
  result: Pick<TaskResult, "status" | "steps">,
  teacher: Counsel,
  credits: number,
): Promise<void> {
  try {
    if (faculties.memory) await remember(oversight, task, result);
    if (
      faculties.rules === "none" ||
      result.steps.every(({ outcome }) => outcome !== "failed" && outcome !== "refused")
    )
      return;
    const briefing = await briefingOf(oversight, false, true);
    await reflect(oversight, teacher, briefing, { most: REFLECTIONS_AFTER_A_TASK, credits });
  } catch (error) {
    oversight.note(`not all was learned from this task: ${errorMessage(error)}`);
  }
}

async function briefingOf(oversight: Oversight, isChecked: boolean, learns: boolean): Promise<Briefing> {
  return (await oversight.memory()).ask("brief", { isChecked, learns });
}

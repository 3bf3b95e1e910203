// Evaluates changes to the rules. A change is kept only if the results after it are no worse than those before.
import { removeRule } from "./edits.js";
import {
  appliesToTools,
  mapRules,
  type Rule,
  type RulebookState,
  type Trial,
  type TrialResult,
} from "./model.js";

const TRIAL_RESULTS = 6;
/**
 * A trial fails only if it has at least this many fewer good results than the baseline predicts. Less could
 * be chance.
 */
const SHORTFALL = 2;
/**
 * A new rule must help `HELPED_MIN` times within `TRIAL_TASKS_MAX` tasks. Otherwise it waits for the owner's
 * review.
 */
const HELPED_MIN = 2;
const TRIAL_TASKS_MAX = 30;
const RESULTS_KEPT = 60;
const BASELINE_RESULTS = 12;
/** The assumed fraction of good results when there is no history. */
const NO_BASELINE = 2 / 3;
const TRIALS_MAX = 16;

/**
 * Counts a result towards the running trials, and ends those that are decided. A new rule is judged only by
 * checked tasks, because an agent can make its own calls look good. It is in the prompt of every such task,
 * so they all count, even those that do not use its tool.
 */
export function recordTrialResult(book: RulebookState, result: TrialResult): RulebookState {
  const trials = book.trials.map((trial) =>
    isRelevant(trial.change, result)
      ? { ...trial, total: trial.total + 1, good: trial.good + Number(result.isGood) }
      : trial,
  );
  const results = [...book.results, result].slice(-RESULTS_KEPT);
  return trials.reduce(evaluateTrial, { ...book, trials, results });
}

function evaluateTrial(book: RulebookState, trial: Trial): RulebookState {
  const { change, baseline, good, total } = trial;
  const withoutTrial = { ...book, trials: book.trials.filter((other) => other.change !== change) };
  if (baseline * total - good >= Math.max(SHORTFALL, total / 3)) return rollBack(withoutTrial, trial);
  if (total < TRIAL_RESULTS) return book;
  if ("before" in change) return withoutTrial;
  const rule = book.rules.find(({ id }) => id === change.added);
  const hasHelped = (rule?.schema === false ? good : (rule?.helped ?? 0)) >= HELPED_MIN;
  if (!hasHelped && total < TRIAL_TASKS_MAX) return book;
  return mapRules(withoutTrial, (each) =>
    each === rule ? { ...rule, status: hasHelped ? "active" : "suspect" } : each,
  );
}

/**
 * Starts trials of candidate rules. Only one runs for each tool at a time, so that a result can be
 * attributed.
 */
export function startCandidateTrials(book: RulebookState): RulebookState {
  return book.rules.reduce((next, rule) => {
    const isTaken = next.rules.some(({ status, tool }) => status === "trial" && tool === rule.tool);
    if (rule.status !== "candidate" || isTaken) return next;
    const started = mapRules(next, (each) => (each === rule ? { ...rule, status: "trial" } : each));
    return startTrial(started, { added: rule.id });
  }, book);
}

export function startCompactionTrial(book: RulebookState, before: readonly Rule[]): RulebookState {
  const compactions = book.trials.filter(({ change }) => "before" in change);
  const oldest = compactions.length >= TRIALS_MAX ? compactions[0] : undefined;
  return startTrial({ ...book, trials: book.trials.filter((trial) => trial !== oldest) }, { before });
}

function startTrial(book: RulebookState, change: Trial["change"]): RulebookState {
  const earlier = book.results.filter((result) => isRelevant(change, result)).slice(-BASELINE_RESULTS);
  // Add two imaginary results at the default rate, so that one early failure cannot set a baseline that any
  // rule meets.
  const baseline = (earlier.filter(({ isGood }) => isGood).length + 2 * NO_BASELINE) / (earlier.length + 2);
  return { ...book, trials: [...book.trials, { change, baseline, good: 0, total: 0 }] };
}

function isRelevant(change: Trial["change"], { tools, isTask }: TrialResult): boolean {
  return "added" in change
    ? isTask
    : change.before.some((rule) => rule.schema === false || appliesToTools(rule, tools));
}

function rollBack(given: RulebookState, { change }: Trial): RulebookState {
  const book = { ...given, rollbacks: given.rollbacks + 1 };
  if ("added" in change) return removeRule(book, change.added);
  const before = new Map(change.before.map((rule) => [rule.id, rule]));
  const restored = book.rules.map((rule) => {
    const form = before.get(rule.id)?.form;
    before.delete(rule.id);
    return form ? { ...rule, form, isSpared: true } : rule;
  });
  return {
    ...book,
    rules: [...restored, ...Array.from(before.values(), (rule) => ({ ...rule, isSpared: true }))],
  };
}

// Evaluates changes to the rules. A change is kept only if the results after it are no worse than those before.
import { remove } from "./admission.js";
import { type Book, concerns, type Result, type Rule, type Trial, withRules } from "./model.js";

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
export function afterResult(book: Book, result: Result): Book {
  const trials = book.trials.map((trial) =>
    bearsOn(trial.change, result)
      ? { ...trial, total: trial.total + 1, good: trial.good + Number(result.isGood) }
      : trial,
  );
  const results = [...book.results, result].slice(-RESULTS_KEPT);
  return trials.reduce(judge, { ...book, trials, results });
}

function judge(book: Book, trial: Trial): Book {
  const { change, baseline, good, total } = trial;
  const withoutTrial = { ...book, trials: book.trials.filter((other) => other.change !== change) };
  if (baseline * total - good >= Math.max(SHORTFALL, total / 3)) return rollBack(withoutTrial, trial);
  if (total < TRIAL_RESULTS) return book;
  if ("before" in change) return withoutTrial;
  const rule = book.rules.find(({ id }) => id === change.added);
  const hasHelped = (rule?.schema === false ? good : (rule?.helped ?? 0)) >= HELPED_MIN;
  if (!hasHelped && total < TRIAL_TASKS_MAX) return book;
  return withRules(withoutTrial, (each) =>
    each === rule ? { ...rule, status: hasHelped ? "active" : "suspect" } : each,
  );
}

/**
 * Starts trials of candidate rules. Only one runs for each tool at a time, so that a result can be
 * attributed.
 */
export function tryCandidates(book: Book): Book {
  return book.rules.reduce((next, rule) => {
    const isTaken = next.rules.some(({ status, tool }) => status === "trial" && tool === rule.tool);
    if (rule.status !== "candidate" || isTaken) return next;
    const started = withRules(next, (each) => (each === rule ? { ...rule, status: "trial" } : each));
    return begin(started, { added: rule.id });
  }, book);
}

export function tryCompaction(book: Book, before: readonly Rule[]): Book {
  const compactions = book.trials.filter(({ change }) => "before" in change);
  const oldest = compactions.length >= TRIALS_MAX ? compactions[0] : undefined;
  return begin({ ...book, trials: book.trials.filter((trial) => trial !== oldest) }, { before });
}

function begin(book: Book, change: Trial["change"]): Book {
  const earlier = book.results.filter((result) => bearsOn(change, result)).slice(-BASELINE_RESULTS);
  // Add two imaginary results at the default rate, so that one early failure cannot set a baseline that any
  // rule meets.
  const baseline = (earlier.filter(({ isGood }) => isGood).length + 2 * NO_BASELINE) / (earlier.length + 2);
  return { ...book, trials: [...book.trials, { change, baseline, good: 0, total: 0 }] };
}

function bearsOn(change: Trial["change"], { tools, isTask }: Result): boolean {
  return "added" in change
    ? isTask
    : change.before.some((rule) => rule.schema === false || concerns(rule, tools));
}

function rollBack(given: Book, { change }: Trial): Book {
  const book = { ...given, rollbacks: given.rollbacks + 1 };
  if ("added" in change) return remove(book, change.added);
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

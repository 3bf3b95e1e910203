// A change stays only if the results after it are no worse than those before.
import { remove } from "./admission.js";
import { type Book, concerns, type Result, type Rule, type Trial, withRules } from "./model.js";

const TRIAL_RESULTS = 6;
/** So many fewer good results than the baseline predicts are more than bad luck. */
const SHORTFALL = 2;
const RESULTS_KEPT = 60;
const BASELINE_RESULTS = 12;
/** What is expected where nothing is known. */
const NO_BASELINE = 2 / 3;
const TRIALS_MAX = 16;

/** A rule of a model or of another agent is tried only against checked tasks: an agent can make its own calls look good. */
export function afterResult(book: Book, result: Result, of: "task" | "call"): Book {
  const trials = book.trials.map((trial) => {
    const counts = (of === "task" || "before" in trial.change) && isAbout(rulesOf(book, trial), result);
    return counts ? { ...trial, total: trial.total + 1, good: trial.good + Number(result.isGood) } : trial;
  });
  const isWorse = ({ baseline, good, total }: Trial): boolean => baseline * total - good >= SHORTFALL;
  const isOver = (trial: Trial): boolean => isWorse(trial) || trial.total >= TRIAL_RESULTS;
  const open: Book = {
    ...book,
    trials: trials.filter((trial) => !isOver(trial)),
    results: [...book.results, result].slice(-RESULTS_KEPT),
  };
  return trials.filter(isOver).reduce((next, trial) => (isWorse(trial) ? rollBack : keep)(next, trial), open);
}

/** One for each tool at a time, so that a result can be laid at one rule's door. */
export function tryCandidates(book: Book): Book {
  return book.rules.reduce((next, rule) => {
    const isTaken = next.rules.some(({ status, tool }) => status === "trial" && tool === rule.tool);
    if (rule.status !== "candidate" || isTaken) return next;
    const started = withRules(next, (each) => (each === rule ? { ...rule, status: "trial" } : each));
    return begin(started, { added: rule.id }, [rule]);
  }, book);
}

export function tryCompaction(book: Book, before: readonly Rule[]): Book {
  const compactions = book.trials.filter(({ change }) => "before" in change);
  const oldest = compactions.length >= TRIALS_MAX ? compactions[0] : undefined;
  return begin({ ...book, trials: book.trials.filter((trial) => trial !== oldest) }, { before }, before);
}

function begin(book: Book, change: Trial["change"], rules: readonly Rule[]): Book {
  const earlier = book.results.filter((result) => isAbout(rules, result)).slice(-BASELINE_RESULTS);
  // As if two more results had gone as expected, so that one early failure does not excuse any rule.
  const baseline = (earlier.filter(({ isGood }) => isGood).length + 2 * NO_BASELINE) / (earlier.length + 2);
  return { ...book, trials: [...book.trials, { change, baseline, good: 0, total: 0 }] };
}

/** A rule that bans a tool shows only in the tasks that had to do without it. */
function isAbout(rules: readonly Rule[], { tools }: Result): boolean {
  return rules.some((rule) => rule.schema === false || concerns(rule, tools));
}

function rulesOf(book: Book, { change }: Trial): readonly Rule[] {
  return "before" in change ? change.before : book.rules.filter(({ id }) => id === change.added);
}

function keep(book: Book, { change }: Trial): Book {
  return withRules(book, (rule) =>
    "added" in change && rule.id === change.added ? { ...rule, status: "active" } : rule,
  );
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

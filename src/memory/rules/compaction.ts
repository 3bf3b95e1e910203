// Fits rules into a token budget by merging, shortening and silencing them, one rule at a time. No step
// removes an argument constraint or changes a pinned rule.

import { limitRulebookBytes, limitRuleCount } from "./bounds.js";
import { withEvidence } from "./edits.js";
import { isDirective, isInForce, type Rule, type RulebookState, ruleValue } from "./model.js";
import { startCompactionTrial } from "./trials.js";
import { estimateRuleTokens, jaccard, wordSet } from "./wording.js";

/** The Jaccard similarity of their words at which two rules count as saying the same thing. */
const SIMILARITY_MIN = 0.75;

type Step = (rules: Map<string, Rule>) => void;

/**
 * Compacts a rulebook, and starts a trial of the change. Rules that do not currently apply use none of the
 * budget.
 */
export function compactRules(
  given: RulebookState,
  isAwake: (rule: Rule) => boolean = () => true,
): RulebookState {
  const book = limitRuleCount(given);
  const fitted = fitToBudget(book.rules.filter(isAwake), book.budget);
  const after = new Map(
    [...book.rules.filter((rule) => !isAwake(rule)), ...fitted].map((rule) => [rule.id, rule]),
  );
  const rules = book.rules.flatMap(({ id }) => after.get(id) ?? []);
  // A spared rule is compacted only as a last resort, so there is no alternative for a trial to test.
  const before = book.rules.filter((rule) => !rule.isSpared && after.get(rule.id)?.form !== rule.form);
  return limitRulebookBytes(
    before.length > 0 ? startCompactionTrial({ ...book, rules }, before) : { ...book, rules },
  );
}

/**
 * Applies the fewest steps that bring the rules' text within the budget, or all steps if that is impossible.
 */
export function fitToBudget(rules: readonly Rule[], budget: number): readonly Rule[] {
  if (estimateRuleTokens(rules) <= budget) return rules;
  const compactable = rules
    .filter((rule) => isInForce(rule) && !rule.isPinned && rule.form !== "silent")
    .sort((a, b) => Number(isDirective(a)) - Number(isDirective(b)) || ruleValue(a) - ruleValue(b));
  const steps = [
    compactable.filter(({ isSpared }) => !isSpared),
    compactable.filter(({ isSpared }) => isSpared),
  ].flatMap((some) => [...mergeSteps(some), ...some.flatMap(shortenSteps), ...some.map(silenceStep)]);
  const after = (count: number): Rule[] => {
    const changed = new Map(rules.map((rule) => [rule.id, rule]));
    for (const step of steps.slice(0, count)) step(changed);
    return [...changed.values()];
  };
  let [tooFew, enough] = [0, steps.length];
  while (enough - tooFew > 1) {
    const middle = (tooFew + enough) >> 1;
    if (estimateRuleTokens(after(middle)) <= budget) enough = middle;
    else tooFew = middle;
  }
  return after(enough);
}

/**
 * Plans merges of similarly worded rules that have the same tool and numbers. The less valuable rule is
 * dropped, and its evidence goes to the other.
 */
function mergeSteps(leastFirst: readonly Rule[]): Step[] {
  const prose = leastFirst
    .filter((rule) => !rule.brief && !isDirective(rule))
    .map((rule) => ({ rule, words: wordSet(rule.text), subject: `${rule.tool} ${rule.text.match(/\d+/g)}` }));
  return prose.flatMap(({ rule, words, subject }, index) => {
    const survivor = prose.findLast(
      (other, at) => at > index && other.subject === subject && jaccard(words, other.words) >= SIMILARITY_MIN,
    );
    if (!survivor) return [];
    return (rules) => {
      // A rule with a constraint or an unfinished trial must stay, so it is only silenced.
      if (rule.schema === undefined && rule.status === "active") rules.delete(rule.id);
      else silenceStep(rule)(rules);
      const kept = rules.get(survivor.rule.id);
      if (kept) rules.set(kept.id, withEvidence(kept, rule.evidence));
    };
  });
}

function shortenSteps(rule: Rule): Step[] {
  return rule.form === "whole" && rule.brief
    ? [(rules) => rules.set(rule.id, { ...rule, form: "merged" })]
    : [];
}

/** Leaves a rule out of the prompt. Its constraint is still enforced, and the rule can be shown again later. */
function silenceStep({ id }: Rule): Step {
  return (rules) => {
    const rule = rules.get(id);
    if (rule) rules.set(id, { ...rule, form: "silent" });
  };
}

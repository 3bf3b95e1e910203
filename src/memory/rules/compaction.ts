// Each step changes one rule, and none touches a constraint or a pinned rule.
import { citing } from "./admission.js";
import { withinBytes, withinCount } from "./bounds.js";
import { type Book, isInForce, isOrder, type Rule, worthOf } from "./model.js";
import { tryCompaction } from "./trials.js";
import { jaccard, tokensOf, wordsOf } from "./wording.js";

const ALIKE = 0.75;

type Step = (rules: Map<string, Rule>) => void;

/** Rules that are asleep take no room. */
export function compact(given: Book, isAwake: (rule: Rule) => boolean = () => true): Book {
  const book = withinCount(given);
  const fitted = withinTokens(book.rules.filter(isAwake), book.budget);
  const after = new Map(
    [...book.rules.filter((rule) => !isAwake(rule)), ...fitted].map((rule) => [rule.id, rule]),
  );
  const rules = book.rules.flatMap(({ id }) => after.get(id) ?? []);
  // A spared rule goes only when nothing else can, so a trial would have nothing to choose between.
  const before = book.rules.filter((rule) => !rule.isSpared && after.get(rule.id)?.form !== rule.form);
  return withinBytes(before.length > 0 ? tryCompaction({ ...book, rules }, before) : { ...book, rules });
}

/** The rules after the fewest steps that bring their text within the budget, or after all of them. */
export function withinTokens(rules: readonly Rule[], budget: number): readonly Rule[] {
  if (tokensOf(rules) <= budget) return rules;
  const open = rules
    .filter((rule) => isInForce(rule) && !rule.isPinned && rule.form !== "silent")
    .sort((a, b) => Number(isOrder(a)) - Number(isOrder(b)) || worthOf(a) - worthOf(b));
  const steps = [open.filter(({ isSpared }) => !isSpared), open.filter(({ isSpared }) => isSpared)].flatMap(
    (some) => [...mergesOfAlike(some), ...some.flatMap(shortening), ...some.map(silencing)],
  );
  const after = (count: number): Rule[] => {
    const changed = new Map(rules.map((rule) => [rule.id, rule]));
    for (const step of steps.slice(0, count)) step(changed);
    return [...changed.values()];
  };
  let [tooFew, enough] = [0, steps.length];
  while (enough - tooFew > 1) {
    const middle = (tooFew + enough) >> 1;
    if (tokensOf(after(middle)) <= budget) enough = middle;
    else tooFew = middle;
  }
  return after(enough);
}

/** The lesser of two rules that say the same, of one tool and with the same numbers, hands its evidence to the other. */
function mergesOfAlike(leastFirst: readonly Rule[]): Step[] {
  const prose = leastFirst
    .filter((rule) => !rule.brief && !isOrder(rule))
    .map((rule) => ({ rule, words: wordsOf(rule.text), subject: `${rule.tool} ${rule.text.match(/\d+/g)}` }));
  return prose.flatMap(({ rule, words, subject }, index) => {
    const heir = prose.findLast(
      (other, at) => at > index && other.subject === subject && jaccard(words, other.words) >= ALIKE,
    );
    if (!heir) return [];
    return (rules) => {
      // A constraint must stay, and a trial be seen out.
      if (rule.schema === undefined && rule.status === "active") rules.delete(rule.id);
      else silencing(rule)(rules);
      const kept = rules.get(heir.rule.id);
      if (kept) rules.set(kept.id, citing(kept, rule.evidence));
    };
  });
}

function shortening(rule: Rule): Step[] {
  return rule.form === "whole" && rule.brief
    ? [(rules) => rules.set(rule.id, { ...rule, form: "merged" })]
    : [];
}

/** Its constraint is still enforced, and it can be told again. */
function silencing({ id }: Rule): Step {
  return (rules) => {
    const rule = rules.get(id);
    if (rule) rules.set(id, { ...rule, form: "silent" });
  };
}

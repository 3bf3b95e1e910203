// Adds rules to a rulebook, and applies the owner's edits. Each function returns a new state.
import { hash } from "node:crypto";
import { LoricaError } from "../../base/errors.js";
import { mapRules, type NewRule, RULE_CHARACTERS_MAX, type Rule, type RulebookState } from "./model.js";

const EVIDENCE_MAX = 4;
const DISMISSED_MAX = 2000;
export const SCHEMA_CHARACTERS_MAX = 20_000;

/**
 * Derives a rule's id. Ids are sealed in the ledger, so `source` must be either public or impossible to
 * guess.
 */
export function deriveRuleId(source: string): string {
  return hash("sha256", source).slice(0, 12);
}

/** Adds a rule, unless it was dismissed. If the rule already exists, only its evidence is added. */
export function addRule(book: RulebookState, given: NewRule): RulebookState {
  if (book.dismissed.includes(given.id)) return book;
  if (book.rules.some(({ id }) => id === given.id))
    return mapRules(book, (rule) => (rule.id === given.id ? withEvidence(rule, given.evidence) : rule));
  const isConstraint = given.tool !== undefined && given.schema !== undefined && given.schema !== true;
  const rule: Rule = {
    ...given,
    text: oneLine(given.text),
    brief: given.brief && oneLine(given.brief),
    schema:
      isConstraint && JSON.stringify(given.schema).length <= SCHEMA_CHARACTERS_MAX ? given.schema : undefined,
    status: given.status ?? "active",
    isPinned: given.isPinned ?? false,
    form: "whole",
    isSpared: false,
    helped: 0,
    harmed: 0,
    broken: 0,
  };
  return { ...book, rules: [...book.rules, rule] };
}

/** Adds evidence to a rule. Only the first item and the latest few are kept. */
export function withEvidence(rule: Rule, evidence: readonly string[]): Rule {
  const [first, ...later] = new Set([...rule.evidence, ...evidence]);
  return first === undefined ? rule : { ...rule, evidence: [first, ...later.slice(1 - EVIDENCE_MAX)] };
}

/**
 * Removes a rule so that no rollback restores it. A new refusal can teach it again, because the limit behind
 * it still exists.
 */
export function removeRule(book: RulebookState, id: string): RulebookState {
  const dismissed = book.rules.flatMap((rule) =>
    rule.id !== id ? [] : isFromOthers(rule) ? id : (rule.cause ?? []),
  );
  return {
    ...mapRules(withoutTrialOf(book, id), (rule) => (rule.id === id ? [] : rule)),
    dismissed: [...book.dismissed, ...dismissed].slice(-DISMISSED_MAX),
  };
}

/** Activates a rule that the owner has reviewed, without a trial. */
export function approveRule(book: RulebookState, id: string): RulebookState {
  return mapRules(withoutTrialOf(book, id), (rule) =>
    rule.id === id ? { ...rule, status: "active", author: undefined } : rule,
  );
}

/** Suspends the rules from these agents that the owner has not reviewed, even those that passed a trial. */
export function suspendRulesFrom(book: RulebookState, authors: readonly string[]): RulebookState {
  const restorable = book.trials.flatMap(({ change }) => ("before" in change ? change.before : []));
  const ids = [...book.rules, ...restorable]
    .filter(({ author }) => author && authors.includes(author))
    .map(({ id }) => id);
  return mapRules(ids.reduce(withoutTrialOf, book), (rule) =>
    ids.includes(rule.id) ? { ...rule, status: "suspect" } : rule,
  );
}

export function pinRule(book: RulebookState, id: string): RulebookState {
  return mapRules(approveRule(book, id), (rule) =>
    rule.id === id ? { ...rule, isPinned: true, form: "whole" } : rule,
  );
}

export function unpinRule(book: RulebookState, id: string): RulebookState {
  return mapRules(book, (rule) => (rule.id === id ? { ...rule, isPinned: false } : rule));
}

/** Sets the token budget and undoes all compaction, so that a larger budget brings back silenced rules. */
export function withBudget(book: RulebookState, budget: number): RulebookState {
  const trials = book.trials.filter(({ change }) => "added" in change);
  return mapRules({ ...book, budget, trials }, (rule) => ({ ...rule, form: "whole" }));
}

/** Finds the one rule whose id starts with `wanted`. */
export function findRule({ rules }: RulebookState, wanted: string): Rule {
  const [rule, other] = rules.filter(({ id }) => wanted !== "" && id.startsWith(wanted.toLowerCase()));
  if (rule && !other) return rule;
  const problem = other ? `"${wanted}" could mean several rules` : `this agent has no rule "${wanted}"`;
  throw new LoricaError("RULE_UNKNOWN", problem, "`lorica agent rules` lists them");
}

function isFromOthers({ origin }: Rule): boolean {
  return origin === "mentor" || origin === "firm" || origin === "quorum";
}

function withoutTrialOf(book: RulebookState, id: string): RulebookState {
  const trials = book.trials.flatMap((trial) => {
    if ("added" in trial.change) return trial.change.added === id ? [] : trial;
    const before = trial.change.before.filter((rule) => rule.id !== id);
    return before.length > 0 ? { ...trial, change: { before } } : [];
  });
  return { ...book, trials };
}

function oneLine(text: string): string {
  const line = text.replace(/[\s\p{Cc}]+/gu, " ").trim();
  return (
    line.length > RULE_CHARACTERS_MAX ? `${line.slice(0, RULE_CHARACTERS_MAX - 1)}…` : line
  ).toWellFormed();
}
